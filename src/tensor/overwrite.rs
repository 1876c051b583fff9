//! Replacing the rows of several mutable tensors as one step, which also mends rows that a death has torn.

use std::collections::BTreeMap;

use super::{Memory, Tensor};
use crate::error::Result;
use crate::os::memory::segment::inode_of;

impl Tensor {
    /// Copies each pair's first tensor, which is frozen, over the first rows of its second. No handler runs.
    ///
    /// Every row is locked before any is written. So an error changes nothing, no pull sees old rows after new ones,
    /// and a death midway leaves every row torn. `remote` writes the pairs whose rows other ranks hold, under those
    /// locks.
    pub(crate) fn overwrite_all(
        pairs: &[(&Self, &Self)],
        remote: impl FnOnce(&[(&Self, &Self)]) -> Result<()>,
    ) -> Result<()> {
        // A store may have one segment under two keys, even mapped twice. And all lock in one order, so none deadlock.
        let (mut by_segment, mut elsewhere) = (BTreeMap::new(), Vec::new());
        for &(source, tensor) in pairs {
            if let Memory::Mutable(rows) = &tensor.memory {
                let segment = inode_of(rows.segment.descriptor())?;
                by_segment.insert(segment, (source, &tensor.layout, rows));
            } else {
                elsewhere.push((source, tensor));
            }
        }
        let mut locked = Vec::new();
        for (source, layout, rows) in by_segment.into_values() {
            locked.push((source.view()?.as_bytes(), rows.lock_all(layout, source.rows())?));
        }
        remote(&elsewhere)?;
        locked.iter_mut().for_each(|(bytes, locks)| locks.overwrite(bytes));
        Ok(())
    }
}
