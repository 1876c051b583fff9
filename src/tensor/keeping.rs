//! Choosing the rows that a partial tensor keeps, and filling them.

use std::sync::Arc;

use super::storage::{NEVER_STOP, RowCounts, RowSet};
use super::{KeptRows, Layout, Memory, PartialRows, Tensor};
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::progress::Progress;

/// Rows are read about so many bytes at a time.
const PIECE: usize = 32 << 20;

/// Some rows of a tensor.
pub(crate) struct ChosenRows(Buffer<[u64; 2]>);

impl ChosenRows {
    /// The IDs below `rows` that are members, which are asked about in order.
    pub fn new(rows: usize, is_member: impl FnMut(usize) -> bool) -> Result<Self> {
        let mut words = Buffer::zeroed(RowSet::words_for(rows), "a set of rows")?;
        RowSet::write(&mut words, rows, is_member);
        Ok(Self(words))
    }

    /// The memory that a choice among so many rows takes.
    pub fn bytes_for(rows: usize) -> usize {
        RowSet::words_for(rows) * size_of::<[u64; 2]>()
    }

    pub fn count(&self) -> usize {
        RowSet(&self.0).len()
    }

    fn layout(&self) -> Result<Layout> {
        Layout::new("a set of rows", DType::I64, &[self.0.len(), 2])
    }

    pub fn to_tensor(&self) -> Result<Tensor> {
        Tensor::frozen(self.layout()?.shape(), bytemuck::cast_slice::<_, i64>(&self.0))
    }
}

/// What to keep of one tensor on disk.
pub(crate) struct RowsToKeep<'a> {
    pub tensor: &'a Tensor,
    pub chosen: ChosenRows,
    pub budget: usize,
}

impl KeptRows {
    /// `rows` are those of the members of `set`, which [`ChosenRows::to_tensor`] gave.
    pub(crate) fn new(set: Tensor, rows: Tensor, budget: usize) -> Result<Self> {
        let is_a_set = set.as_slice::<i64>().is_ok() && set.shape().get(1..) == Some(&[2]);
        let kept = Self { set: Some(set), rows: Some(rows), budget };
        if !is_a_set || kept.set().len() != kept.count() {
            return Err(Error::refused("the rows that a tensor keeps do not fit their list"));
        }
        Ok(kept)
    }
}

impl Tensor {
    /// New handles to tensors on disk, which keep the chosen rows in one frozen segment.
    pub(crate) fn keep_rows(all: &[RowsToKeep], progress: &Progress) -> Result<Vec<Self>> {
        let mut layouts = Vec::new();
        for RowsToKeep { tensor, chosen, .. } in all {
            let mut rows = tensor.layout.clone();
            if chosen.count() != rows.rows() {
                rows.set_rows(chosen.count())?;
            }
            layouts.extend([chosen.layout()?, rows]);
        }
        let step =
            progress.step("loading the most used rows", layouts.iter().skip(1).step_by(2).map(Layout::bytes).sum());
        let packed = Self::pack("the rows that are kept in memory", layouts, |mut parts| {
            for (keep, [set, rows]) in all.iter().zip(parts.as_chunks_mut().0) {
                let (layout, rest) = (&keep.tensor.layout, &keep.tensor.on_disk_rows()?.rest);
                set.copy_from_slice(bytemuck::cast_slice(&keep.chosen.0));
                let (mut ids, row_bytes) = (RowSet(&keep.chosen.0).ids(), layout.row_bytes().max(1));
                // A narrow row's ID is larger than the row.
                for out in rows.chunks_mut(PIECE.div_ceil(row_bytes + size_of::<i64>()) * row_bytes) {
                    let piece = Vec::from_iter(ids.by_ref().take(out.len() / row_bytes));
                    rest.read(layout, &piece, out, &RowCounts::default(), NEVER_STOP)?;
                    step.advance(out.len());
                }
            }
            Ok(())
        })?;
        let with_kept = |(keep, [set, rows]): (&RowsToKeep, &[Self; 2])| {
            keep.tensor.with_kept(KeptRows::new(set.clone(), rows.clone(), keep.budget)?)
        };
        all.iter().zip(packed.as_chunks().0).map(with_kept).collect()
    }

    /// Has a tensor on disk be read past the page cache from now on, through every handle.
    pub(crate) fn bypass_page_cache(&self) {
        self.file_rows().inspect(|on_disk| on_disk.file.bypass_page_cache());
    }

    fn on_disk_rows(&self) -> Result<&PartialRows> {
        self.partial().filter(|_| self.is_on_disk()).ok_or_else(|| Error::internal("a tensor is not on disk"))
    }

    /// A handle to this tensor on disk that keeps other rows.
    pub(super) fn with_kept(&self, kept: KeptRows) -> Result<Self> {
        let partial = PartialRows { kept: Arc::new(kept), ..self.on_disk_rows()?.clone() };
        Ok(Self::new(self.layout.clone(), Memory::Partial(partial)))
    }
}
