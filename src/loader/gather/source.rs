//! Gathering the rows of one tensor.

use crate::batch::{Columns, Owner, name};
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::sample::Stop;
use crate::tensor::{Layout, Tensor};

/// Between pieces of about this many bytes, a gather looks whether it is still wanted.
const PIECE: usize = 32 << 20;
/// The more rows are read from a file in one go, the more of them share a page.
const PIECE_ON_DISK: usize = 512 << 20;

pub(crate) struct RowSource {
    /// Its position among a batch's columns.
    pub column: usize,
    /// The nodes or edges that it has a row for.
    pub owner: Owner,
    pub tensor: Tensor,
    /// The tensor's, with the dtype that a batch has.
    pub layout: Layout,
}

impl RowSource {
    /// Floats may be gathered as floats of another `dtype`.
    pub fn new(column: usize, owner: Owner, tensor: Tensor, dtype: DType) -> Result<Self> {
        tensor.check_converts_to(dtype)?;
        Ok(Self { layout: Layout::new(&tensor.layout().label, dtype, tensor.shape())?, column, owner, tensor })
    }

    pub fn has_rows_like(&self, other: &Self) -> bool {
        self.layout.dtype() == other.layout.dtype() && self.layout.shape()[1..] == other.layout.shape()[1..]
    }

    /// The position of the column that lists the rows.
    fn ids_column(&self, batch: &Columns) -> Result<usize> {
        let name = if matches!(self.owner, Owner::Nodes(_)) { name::N_ID } else { name::E_ID };
        let unlisted = || Error::bad_argument(format!("{} cannot be gathered with no {name}", self.layout.label));
        batch.fields().find_sampled(self.owner, name).ok_or_else(unlisted)
    }

    /// The IDs of the rows that this batch needs.
    pub fn ids<'a>(&self, batch: &'a Columns) -> Result<&'a [i64]> {
        batch.view(self.ids_column(batch)?).map_or(Ok(&[]), |ids| ids.as_slice())
    }

    /// Fills its column.
    pub fn gather(&self, batch: &mut Columns, stop: &Stop) -> Result<()> {
        batch.write_rows(self.column, self.ids_column(batch)?, &self.layout, |ids, out| self.copy(ids, out, stop))
    }

    /// Copies the rows `ids`. A negative ID, which no node has, gets zeros.
    pub fn copy(&self, ids: &[i64], out: &mut [u8], stop: &Stop) -> Result<()> {
        let (tensor, dtype, row_bytes) = (&self.tensor, self.layout.dtype(), self.layout.row_bytes());
        let piece = if tensor.is_on_disk() { PIECE_ON_DISK } else { PIECE };
        let Some(rows) = piece.checked_div(row_bytes).map(|rows| rows.max(1)) else { return Ok(()) };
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
