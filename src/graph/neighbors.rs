//! Combining the rows of each node's neighbours, wherever the lists and the rows come from.

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::csc::{Id, Ids, with_ids};
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::kernel::combine_rows::{self, Combine, MOST_AHEAD, Runs, Term, Total};
use crate::os::memory::buffer::Buffer;
use crate::tensor::{Layout, Tensor};

/// The edges in a piece, at most, where rows are read in place.
const MOST_EDGES: usize = 4096;
/// The size of a piece's results, and of the rows that it copies from a mutable tensor. Both stay in the second cache.
const PIECE_BYTES: usize = 128 << 10;
/// The more rows are fetched in one go, the more of them share a read or a request.
const PIECE_BYTES_TO_FETCH: usize = 64 << 20;

/// How the rows of a node's neighbours are combined. A node that has none gets zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Aggregate {
    /// Their sum.
    Sum,
    /// Their sum over the number of edges.
    Mean,
    /// The greatest element in each column, or NaN if one is.
    Max,
}

impl Aggregate {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Sum => "sum",
            Self::Mean => "mean",
            Self::Max => "max",
        }
    }
}

/// The dtype in which rows of this dtype are combined.
pub(crate) fn total_dtype(rows: &Layout) -> Result<DType> {
    match rows.dtype() {
        DType::F64 => Ok(DType::F64),
        dtype if dtype.is_float() => Ok(DType::F32),
        dtype => Err(Error::wrong_dtype(&rows.label, "float", dtype)),
    }
}

/// Node `i` has the neighbours `indices[indptr[i]..indptr[i + 1]]`. The pointers rise, and lie within the indices.
#[derive(Clone, Copy)]
pub(crate) struct Neighbors<'a> {
    pub indptr: Ids<'a>,
    pub indices: Ids<'a>,
    /// One for each index, by which its row is multiplied. A maximum takes none.
    pub weights: Option<&'a [f32]>,
}

/// A table of floats.
#[derive(Clone, Copy)]
pub(crate) enum Rows<'a> {
    InPlace(&'a Layout, &'a [u8]),
    /// It is pulled a piece at a time.
    Pulled(&'a Tensor),
}

impl<'a> Rows<'a> {
    pub fn of(tensor: &'a Tensor) -> Self {
        match tensor.whole().map(Tensor::view) {
            Some(Ok(view)) if tensor.is_constant() => Self::InPlace(tensor.layout(), view.as_bytes()),
            _ => Self::Pulled(tensor),
        }
    }

    fn layout(self) -> &'a Layout {
        match self {
            Self::InPlace(layout, _) => layout,
            Self::Pulled(tensor) => tensor.layout(),
        }
    }
}

impl Neighbors<'_> {
    fn edges(&self, node: usize) -> Range<usize> {
        self.indptr.get(node)..self.indptr.get(node + 1)
    }

    /// Writes a row of the [total's dtype](total_dtype) to `out` for each node from `first` on, on this thread. The
    /// order of the additions is that of the lists.
    pub fn aggregate(&self, rows: Rows, how: Aggregate, first: usize, out: &mut [u8]) -> Result<()> {
        match rows.layout().dtype() {
            _ if out.is_empty() => Ok(()),
            DType::F16 => self.aggregate_as::<f16>(rows, how, first, cast_slice_mut(out)),
            DType::BF16 => self.aggregate_as::<bf16>(rows, how, first, cast_slice_mut(out)),
            DType::F64 => self.aggregate_as::<f64>(rows, how, first, cast_slice_mut(out)),
            _ => self.aggregate_as::<f32>(rows, how, first, cast_slice_mut(out)),
        }
    }

    fn aggregate_as<T: Term>(&self, rows: Rows, how: Aggregate, first: usize, out: &mut [T::Total]) -> Result<()> {
        let width = rows.layout().row_len();
        let piece_rows = match matches!(rows, Rows::Pulled(tensor) if tensor.may_fetch()) {
            true => (PIECE_BYTES_TO_FETCH / (width * size_of::<T::Total>())).max(1),
            false => (PIECE_BYTES / (width * size_of::<T::Total>())).clamp(1, MOST_EDGES),
        };
        let piece_edges = if matches!(rows, Rows::InPlace(..)) { MOST_EDGES } else { piece_rows };
        let mut piece = Piece::<T> { rows, ids: Vec::new(), lens: Vec::new(), copies: Buffer::new("a copy of rows") };

        for (first, totals) in (first..).step_by(piece_rows).zip(out.chunks_mut(piece_rows * width)) {
            let (mut node, last) = (first, first + totals.len() / width);
            totals.fill(if how == Aggregate::Max { T::Total::LEAST } else { T::Total::zeroed() });
            // A piece may end, and the next begin, amid a node's edges.
            let edges = self.indptr.get(first)..self.indptr.get(last);
            for start in edges.clone().step_by(piece_edges) {
                while self.edges(node).end <= start {
                    node += 1;
                }
                let edges = start..edges.end.min(start + piece_edges);
                piece.combine(self, how, node..last, edges, &mut totals[(node - first) * width..])?;
            }
            if how != Aggregate::Sum {
                for (node, total) in (first..).zip(totals.chunks_exact_mut(width)) {
                    match (how, self.edges(node).len()) {
                        (_, 0) => total.fill(T::Total::zeroed()),
                        (Aggregate::Mean, count @ 2..) => combine_rows::divide(total, count),
                        _ => {}
                    }
                }
            }
        }
        Ok(())
    }
}

/// The memory in which a run of edges is handed to the kernel.
struct Piece<'a, T> {
    rows: Rows<'a>,
    ids: Vec<i64>,
    lens: Vec<usize>,
    copies: Buffer<T>,
}

impl<T: Term> Piece<'_, T> {
    /// Combines the rows of `edges`, which begin in the list of the first of `nodes`, with those nodes' totals.
    fn combine(
        &mut self,
        neighbors: &Neighbors,
        how: Aggregate,
        nodes: Range<usize>,
        edges: Range<usize>,
        totals: &mut [T::Total],
    ) -> Result<()> {
        let (layout, Range { start, end }) = (self.rows.layout(), edges);
        let lists = nodes.map(|node| neighbors.edges(node)).take_while(|list| list.start < end);
        self.lens.clear();
        self.lens.extend(lists.map(|list| list.end.min(end) - list.start.max(start)));

        let ahead = if matches!(self.rows, Rows::InPlace(..)) { MOST_AHEAD } else { 0 };
        let reach = neighbors.indices.len().min(end + ahead);
        self.ids.clear();
        with_ids!(neighbors.indices, |ids| self.ids.extend(ids[start..reach].iter().map(|&id| id.get() as i64)));
        layout.check_ids(&self.ids[..end - start])?;
        let table = match self.rows {
            Rows::InPlace(_, bytes) => cast_slice(bytes),
            Rows::Pulled(tensor) => {
                self.copies.resize(self.ids.len() * layout.row_len())?;
                tensor.gather(&self.ids, cast_slice_mut(&mut self.copies))?;
                self.ids.iter_mut().zip(0..).for_each(|(id, row)| *id = row);
                &self.copies[..]
            }
        };
        let combine = match (how, neighbors.weights) {
            (Aggregate::Max, _) => Combine::Max,
            (_, Some(weights)) => Combine::AddWeighted(&weights[start..end]),
            (_, None) => Combine::Add,
        };
        combine_rows::combine(
            Runs { table, width: layout.row_len(), ids: &self.ids, lens: &self.lens },
            combine,
            totals,
        );
        Ok(())
    }
}
