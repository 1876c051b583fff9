//! A tensor over memory that a binding lends.

use std::sync::atomic::AtomicU8;

use super::Layout;
use crate::error::Result;
use crate::kernel::DType;
use crate::kernel::gather::{gather_lent, is_worth_streaming};
use crate::os::memory::buffer::Buffer;
use crate::os::sync::parallel;

/// Threads take pieces of about this many bytes of a gather. One takes a few times as long as starting a thread.
const PIECE: usize = 1 << 20;

/// A dtype and a shape over row-major memory that its owner may write at any time. A row that is written while it is
/// gathered may come out as a mixture.
///
/// It is borrowed for one call and never kept, since between calls the owner may also move or free the memory.
#[derive(Debug)]
pub struct LentTensor<'a> {
    layout: Layout,
    bytes: &'a [AtomicU8],
}

impl<'a> LentTensor<'a> {
    /// Fails unless `bytes` are as many as the shape needs.
    pub fn new(dtype: DType, shape: &[usize], bytes: &'a [AtomicU8]) -> Result<Self> {
        let layout = Layout::new("the array", dtype, shape)?;
        layout.check_len(layout.rows(), bytes.len() / dtype.size())?;
        Ok(Self { layout, bytes })
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Replaces the contents of `out` by the rows `ids`. So many threads do it, this one among them.
    pub(crate) fn gather(&self, ids: &[i64], out: &mut Buffer<u8>, threads: usize) -> Result<()> {
        self.layout.check_ids(ids)?;
        let row_bytes = self.layout.row_bytes();
        out.truncate(0);
        out.resize(ids.len().saturating_mul(row_bytes))?;
        if out.is_empty() {
            return Ok(());
        }
        let (rows, streams) = (PIECE.div_ceil(row_bytes), is_worth_streaming(out.len(), row_bytes));
        parallel::for_each(threads.max(1), ids.chunks(rows).zip(out.chunks_mut(rows * row_bytes)), |(ids, out)| {
            gather_lent(self.bytes, row_bytes, ids, out, streams);
            Ok(())
        })
    }
}
