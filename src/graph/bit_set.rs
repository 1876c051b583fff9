//! Sets of IDs, at a bit each.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::Result;
use crate::os::memory::budget;

/// A set of node or edge IDs, which several threads may add to.
#[derive(Default)]
pub(crate) struct BitSet(Vec<AtomicU64>);

impl BitSet {
    /// An empty set with room for the IDs `0..count`.
    pub fn new(count: usize) -> Result<Self> {
        budget::require(count / 8, "a set of IDs")?;
        Ok(Self((0..count.div_ceil(64)).map(|_| AtomicU64::new(0)).collect()))
    }

    pub fn insert(&self, id: usize) {
        self.0[id / 64].fetch_or(1 << (id % 64), Relaxed);
    }

    pub fn contains(&self, id: usize) -> bool {
        self.0.get(id / 64).is_some_and(|word| word.load(Relaxed) >> (id % 64) & 1 == 1)
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.load(Relaxed).count_ones() as usize).sum()
    }

    /// The IDs, ascending.
    pub fn iter(&self) -> impl Iterator<Item = usize> + Clone {
        (0..64 * self.0.len()).filter(|&id| self.contains(id))
    }
}
