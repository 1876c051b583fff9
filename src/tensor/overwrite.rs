//! Replacing the rows of several mutable tensors as one step, which also mends rows that a death has torn.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Memory, Tensor};
use crate::error::Result;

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
        let (mut locked, mut elsewhere, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for &(source, tensor) in pairs {
            match &tensor.memory {
                // A store may have one tensor under two keys.
                Memory::Mutable(rows) if !seen.insert(Arc::as_ptr(rows)) => {}
                Memory::Mutable(rows) => {
                    locked.push((source.view()?.as_bytes(), rows.lock_all(&tensor.layout, source.rows())?))
                }
                _ => elsewhere.push((source, tensor)),
            }
        }
        remote(&elsewhere)?;
        locked.iter_mut().for_each(|(bytes, locks)| locks.overwrite(bytes));
        Ok(())
    }
}
