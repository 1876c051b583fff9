//! Gathering the rows of one tensor.

use super::ragged::Bounds;
use crate::batch::{Columns, Owner, name};
use crate::error::{Error, Result};
use crate::graph::{Aggregate, Neighbors, Rows, total_dtype};
use crate::kernel::DType;
use crate::sample::Stop;
use crate::tensor::{Layout, Tensor};

/// Between pieces of about this many bytes, a gather looks whether it is still wanted.
const PIECE: usize = 32 << 20;
/// The more rows are fetched in one go, the more of them share a read or a request.
const PIECE_TO_FETCH: usize = 512 << 20;

#[derive(Clone)]
pub(crate) struct RowSource {
    /// Its position among a batch's columns.
    pub column: usize,
    /// The nodes or edges that it has a row for.
    pub owner: Owner,
    pub tensor: Tensor,
    /// The tensor's, with the dtype that a batch has.
    pub layout: Layout,
    /// If there is one, the owner is an edge type, and each of its destinations gets one row for all its neighbours.
    pub aggregate: Option<Aggregate>,
    /// If there are any, the tensor is ragged, and each node gets its run of rows.
    pub bounds: Option<Bounds>,
}

impl RowSource {
    /// A tensor may be gathered as floats of any `dtype`. An aggregate has the [dtype of totals](total_dtype).
    pub fn new(
        column: usize,
        owner: Owner,
        tensor: Tensor,
        dtype: DType,
        aggregate: Option<Aggregate>,
    ) -> Result<Self> {
        let dtype = if aggregate.is_some() { total_dtype(tensor.layout())? } else { dtype };
        tensor.check_converts_to(dtype)?;
        let layout = Layout::new(&tensor.layout().label, dtype, tensor.shape())?;
        Ok(Self { column, owner, tensor, layout, aggregate, bounds: None })
    }

    pub fn has_rows_like(&self, other: &Self) -> bool {
        self.layout.dtype() == other.layout.dtype() && self.layout.shape()[1..] == other.layout.shape()[1..]
    }

    fn ids<'a>(&self, batch: &'a Columns, name: &str) -> Result<&'a [i64]> {
        let unlisted = || Error::bad_argument(format!("{} cannot be gathered with no {name}", self.layout.label));
        batch.ids(self.owner, name).ok_or_else(unlisted)
    }

    fn row_ids<'a>(&self, batch: &'a Columns) -> Result<&'a [i64]> {
        self.ids(batch, if matches!(self.owner, Owner::Nodes(_)) { name::N_ID } else { name::E_ID })
    }

    /// The IDs of the rows that it reads for this batch.
    pub fn read_ids<'a>(&self, batch: &'a Columns) -> Result<&'a [i64]> {
        if self.aggregate.is_some() { self.ids(batch, name::NEIGHBOR_ID) } else { self.row_ids(batch) }
    }

    fn may_fetch_ahead(&self) -> bool {
        self.tensor.is_constant() && self.tensor.may_fetch() && self.bounds.is_none()
    }

    /// Whether it reads some of its rows from a file, and could do so at any time.
    pub fn reads_a_file(&self) -> bool {
        self.may_fetch_ahead() && self.tensor.is_on_disk()
    }

    /// Whether it asks other machines for some of its rows, and could do so at any time.
    pub fn asks_machines(&self) -> bool {
        self.may_fetch_ahead() && !self.tensor.is_on_disk()
    }

    /// The same source, over another handle to its tensor.
    pub fn over(&self, tensor: &Tensor) -> Self {
        Self { tensor: tensor.clone(), ..self.clone() }
    }

    /// The dtype and the shape of its column in this batch.
    pub fn layout_in(&self, batch: &Columns) -> Result<Layout> {
        let mut layout = self.layout.clone();
        layout.set_rows(match (self.aggregate, &self.bounds) {
            (Some(_), _) => self.ids(batch, name::NEIGHBOR_PTR)?.len() - 1,
            (None, Some(bounds)) => bounds.runs(self.row_ids(batch)?)?.map(|run| (run.end - run.start) as usize).sum(),
            (None, None) => self.row_ids(batch)?.len(),
        })?;
        Ok(layout)
    }

    /// Fills its column.
    pub fn gather(&self, batch: &mut Columns, stop: &Stop) -> Result<()> {
        batch.write_gathered(self.column, &self.layout_in(batch)?, |batch, out| self.fill(batch, out, stop))
    }

    /// Writes the bytes of its column in this batch to `out`.
    pub fn fill(&self, batch: &Columns, out: &mut [u8], stop: &Stop) -> Result<()> {
        if let Some(bounds) = &self.bounds {
            return self.copy(&Vec::from_iter(bounds.runs(self.row_ids(batch)?)?.flatten()), out, stop);
        }
        let Some(how) = self.aggregate else { return self.copy(self.row_ids(batch)?, out, stop) };
        let (indptr, indices) = (self.ids(batch, name::NEIGHBOR_PTR)?, self.ids(batch, name::NEIGHBOR_ID)?);
        let neighbors = Neighbors { indptr: indptr.into(), indices: indices.into(), weights: None };
        let Some(rows) = self.piece_rows() else { return Ok(()) };
        if matches!(Rows::of(&self.tensor), Rows::InPlace(..)) {
            self.tensor.count_hits(indices.len());
        }
        for (first, out) in (0..).step_by(rows).zip(out.chunks_mut(rows * self.layout.row_bytes())) {
            stop.check()?;
            neighbors.aggregate(Rows::of(&self.tensor), how, first, out)?;
        }
        Ok(())
    }

    /// How many rows to write at a time, unless they have no elements.
    fn piece_rows(&self) -> Option<usize> {
        let piece = if self.tensor.may_fetch() { PIECE_TO_FETCH } else { PIECE };
        piece.checked_div(self.layout.row_bytes()).map(|rows| rows.max(1))
    }

    /// Copies the rows `ids`. A negative ID, which no node has, gets zeros.
    fn copy(&self, ids: &[i64], out: &mut [u8], stop: &Stop) -> Result<()> {
        let (tensor, dtype, row_bytes) = (&self.tensor, self.layout.dtype(), self.layout.row_bytes());
        let Some(rows) = self.piece_rows() else { return Ok(()) };
        for (ids, out) in ids.chunks(rows).zip(out.chunks_mut(rows * row_bytes)) {
            stop.check()?;
            if matches!(self.owner, Owner::Nodes(_)) || ids.iter().fold(0, |all, id| all | id) >= 0 {
                tensor.gather_as(dtype, ids, out)?;
                continue;
            }
            // The rows that exist are gathered to the front, and then spread out from the back.
            let real = Vec::from_iter(ids.iter().copied().filter(|&id| id >= 0));
            let mut end = real.len() * row_bytes;
            tensor.gather_as(dtype, &real, &mut out[..end])?;
            for (i, &id) in ids.iter().enumerate().rev() {
                if id < 0 {
                    out[i * row_bytes..][..row_bytes].fill(0);
                } else {
                    end -= row_bytes;
                    out.copy_within(end..end + row_bytes, i * row_bytes);
                }
            }
        }
        Ok(())
    }
}
