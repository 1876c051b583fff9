//! Fetching the rows that several gathers will lack, all in one go.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Memory, StopCheck, Tensor};
use crate::error::Result;

/// What the lists of IDs take for each row while it is fetched.
const BYTES_FOR_AN_ID: usize = 24;

/// Distinct rows of a constant tensor that it does not keep.
pub(crate) struct WantedRows {
    tensor: Tensor,
    seen: HashSet<i64>,
    /// In the order in which they were added.
    ids: Vec<i64>,
}

impl WantedRows {
    pub fn new(tensor: &Tensor) -> Self {
        Self { tensor: tensor.clone(), seen: HashSet::default(), ids: Vec::new() }
    }

    /// Whether `tensor` is a handle to the same rows.
    pub fn is_of(&self, tensor: &Tensor) -> bool {
        self.tensor.kept().zip(tensor.kept()).is_some_and(|(one, other)| Arc::ptr_eq(one, other))
    }

    /// `ids` are in range, or else negative.
    pub fn add(&mut self, ids: &[i64]) {
        let Some(kept) = self.tensor.kept() else { return };
        for (&id, position) in ids.iter().zip(kept.set().positions(ids)) {
            if position.is_none() && id >= 0 && self.seen.insert(id) {
                self.ids.push(id);
            }
        }
    }

    pub fn count(&self) -> usize {
        self.ids.len()
    }

    /// Keeps only the first rows. None may be added afterwards.
    pub fn truncate(&mut self, count: usize) {
        self.ids.truncate(count);
    }

    /// The memory that fetching them takes.
    pub fn bytes(&self) -> usize {
        self.ids.len() * (self.tensor.layout.row_bytes() + BYTES_FOR_AN_ID)
    }

    /// A handle to the tensor that has private copies of these rows.
    pub fn fetch(self, stop: StopCheck) -> Result<Tensor> {
        let Self { mut tensor, seen, mut ids } = self;
        drop(seen);
        ids.sort_unstable();
        if let Memory::Partial(partial) = &mut tensor.memory {
            partial.fetched = Some(Arc::new(partial.fetch(&tensor.layout, ids, stop)?));
        }
        Ok(tensor)
    }
}
