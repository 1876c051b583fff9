//! The sum or mean of each node's neighbours' rows, for inference on the whole graph.

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use half::{bf16, f16};

use super::{Csc, Graph, Id, with_ids};
use crate::error::{Error, Result};
use crate::kernel::sum_rows::{self, MOST_AHEAD, Runs, Term};
use crate::kernel::{DType, Element};
use crate::os::memory::budget;
use crate::os::memory::buffer::Buffer;
use crate::tensor::{Tensor, first_out_of_range};

/// The edges in a block, at most.
const MOST_EDGES: usize = 4096;
/// The size of a block's sums, and of the rows that it copies from a mutable tensor. Both stay in the
/// second cache.
const BLOCK_BYTES: usize = 128 << 10;

/// How [`Graph::aggregate`] combines the rows of a node's neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Aggregate {
    /// Their sum.
    Sum,
    /// Their sum over the number of edges.
    Mean,
}

impl Graph {
    /// For each of `nodes`, the sum or mean of the rows of `tensor` at the sources of its in-edges. A
    /// node with none gets zeros.
    ///
    /// `tensor` has a row of floats for each node of the source type. `T` is `f64` if they are, and
    /// otherwise `f32`. Rows are added in the order of edge IDs, on the calling thread. A frozen
    /// tensor is read where it lies, and any other is pulled a few rows at a time, as is one with a
    /// pull handler.
    ///
    /// ```
    /// use hivemem::{Aggregate, Graph, Tensor};
    ///
    /// let graph = Graph::from_edges(3, &[0, 2, 0], &[1, 1, 2])?;
    /// let x = Tensor::frozen(&[3, 1], &[1f32, 10.0, 4.0])?;
    /// assert_eq!(graph.aggregate::<f32>(None, &x, 0..3, Aggregate::Mean)?, [0.0, 2.5, 1.0]);
    /// # Ok::<(), hivemem::Error>(())
    /// ```
    pub fn aggregate<'t, T: Element>(
        &self,
        edge_type: impl Into<Option<&'t str>>,
        tensor: &Tensor,
        nodes: Range<i64>,
        how: Aggregate,
    ) -> Result<Vec<T>> {
        let aggregation = Aggregation::new::<T>(self.csc(edge_type.into())?, tensor, nodes, how)?;
        budget::require(aggregation.len().saturating_mul(size_of::<T>()), "the aggregated rows")?;
        let mut out = vec![T::default(); aggregation.len()];
        aggregation.run(&mut out).map(|()| out)
    }

    /// Like [`aggregate`](Self::aggregate), into a buffer of exactly the right length.
    pub fn aggregate_into<'t, T: Element>(
        &self,
        edge_type: impl Into<Option<&'t str>>,
        tensor: &Tensor,
        nodes: Range<i64>,
        how: Aggregate,
        out: &mut [T],
    ) -> Result<()> {
        Aggregation::new::<T>(self.csc(edge_type.into())?, tensor, nodes, how)?.run(out)
    }
}

/// Arguments that fit each other.
struct Aggregation<'a> {
    csc: Csc<'a>,
    tensor: &'a Tensor,
    nodes: Range<usize>,
    how: Aggregate,
}

impl<'a> Aggregation<'a> {
    fn new<T: Element>(csc: Csc<'a>, tensor: &'a Tensor, nodes: Range<i64>, how: Aggregate) -> Result<Self> {
        let (label, dtype) = (&tensor.layout().label, tensor.dtype());
        if !dtype.is_float() {
            return Err(Error::wrong_dtype(label, "float", dtype));
        }
        let sum = if dtype == DType::F64 { DType::F64 } else { DType::F32 };
        if T::DTYPE != sum {
            return Err(Error::wrong_dtype(format_args!("the output for {dtype} rows"), sum, T::DTYPE));
        }
        if tensor.shape().first() != Some(&csc.sources) {
            let expected = format!("{} rows, one for each node of the source type", csc.sources);
            return Err(Error::wrong_shape(label, expected, format!("shape {:?}", tensor.shape())));
        }
        if nodes.is_empty() {
            return Ok(Self { csc, tensor, nodes: 0..0, how });
        }
        let (ends, count) = ([nodes.start, nodes.end - 1], csc.destinations());
        if let Some(end) = first_out_of_range(&ends, count) {
            return Err(Error::out_of_range(format!("nodes {nodes:?}"), ends[end], "their type", count, "nodes"));
        }
        Ok(Self { csc, tensor, nodes: nodes.start as usize..nodes.end as usize, how })
    }

    fn len(&self) -> usize {
        self.nodes.len().saturating_mul(self.tensor.row_len())
    }

    fn run<T: Element>(&self, out: &mut [T]) -> Result<()> {
        if out.len() != self.len() {
            let expected = format!("{} rows of {} elements", self.nodes.len(), self.tensor.row_len());
            return Err(Error::wrong_shape("the output", expected, format!("{} elements", out.len())));
        }
        T::fill_bytes(out, |out| match self.tensor.dtype() {
            _ if out.is_empty() => Ok(()),
            DType::F16 => self.run_as::<f16>(cast_slice_mut(out)),
            DType::BF16 => self.run_as::<bf16>(cast_slice_mut(out)),
            DType::F64 => self.run_as::<f64>(cast_slice_mut(out)),
            _ => self.run_as::<f32>(cast_slice_mut(out)),
        })
    }

    /// Goes through the edges in blocks. A block may end, and the next begin, amid a node's edges.
    fn run_as<T: Term>(&self, out: &mut [T::Sum]) -> Result<()> {
        let Self { csc, tensor, .. } = self;
        let (width, is_plain) = (tensor.row_len(), tensor.handlers().pull.is_none());
        let in_place = match tensor.view() {
            Ok(view) if is_plain => Some(cast_slice::<_, T>(view.as_bytes())),
            _ => None,
        };
        let most_rows = (BLOCK_BYTES / (width * size_of::<T::Sum>())).clamp(1, MOST_EDGES);
        let most_edges = if in_place.is_some() { MOST_EDGES } else { most_rows };
        let (mut ids, mut lens, mut copies) = (Vec::new(), Vec::new(), Buffer::<T>::new("a block of rows"));

        for (first, sums) in self.nodes.clone().step_by(most_rows).zip(out.chunks_mut(most_rows * width)) {
            let (mut node, last) = (first, first + sums.len() / width);
            let edges = csc.indptr.get(first)..csc.indptr.get(last);
            sums.fill(T::Sum::zeroed());
            for start in edges.clone().step_by(most_edges) {
                let end = edges.end.min(start + most_edges);
                while csc.column(node).end <= start {
                    node += 1;
                }
                let columns = (node..last).map(|node| csc.column(node)).take_while(|column| column.start < end);
                lens.clear();
                lens.extend(columns.map(|column| column.end.min(end) - column.start.max(start)));

                let reach = if in_place.is_some() { csc.indices.len().min(end + MOST_AHEAD) } else { end };
                ids.clear();
                with_ids!(csc.indices, |sources| ids.extend(sources[start..reach].iter().map(|&id| id.get() as i64)));
                if in_place.is_none() {
                    copies.resize(ids.len() * width)?;
                    tensor.gather(&ids, cast_slice_mut(&mut copies))?;
                    ids.iter_mut().zip(0..).for_each(|(id, row)| *id = row);
                }
                let runs = Runs { table: in_place.unwrap_or(&copies), width, ids: &ids, lens: &lens };
                sum_rows::add(runs, &mut sums[(node - first) * width..]);
            }
            if self.how == Aggregate::Mean {
                for (node, sum) in (first..).zip(sums.chunks_exact_mut(width)) {
                    let count = T::count(csc.column(node).len().max(1));
                    sum.iter_mut().for_each(|value| *value /= count);
                }
            }
        }
        Ok(())
    }
}
