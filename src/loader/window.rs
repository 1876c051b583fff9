//! The steps of an epoch that are under way, and the order in which they are handed over.

use std::collections::BTreeMap;
use std::ops::Range;

use super::batch::Batch;
use super::options::Delivery;
use crate::error::Result;

pub(super) struct Window {
    unclaimed: Range<usize>,
    /// The steps that were claimed and have not been handed over, with their results so far.
    open: BTreeMap<usize, Option<Result<Batch>>>,
    prefetch: usize,
    in_order: bool,
}

impl Window {
    pub fn new(steps: Range<usize>, delivery: &Delivery<usize>) -> Self {
        Self { unclaimed: steps, open: BTreeMap::new(), prefetch: delivery.prefetch, in_order: delivery.in_order }
    }

    pub fn all_claimed(&self) -> bool {
        self.unclaimed.is_empty()
    }

    /// The next step to work on, unless enough are under way.
    pub fn claim(&mut self) -> Option<usize> {
        let step = if self.open.len() < self.prefetch { self.unclaimed.next()? } else { return None };
        self.open.insert(step, None);
        Some(step)
    }

    pub fn put(&mut self, step: usize, result: Result<Batch>) {
        self.open.insert(step, Some(result));
    }

    /// The next result to hand over, if it is there.
    pub fn take(&mut self) -> Option<Result<Batch>> {
        let mut candidates = self.open.iter().take(if self.in_order { 1 } else { usize::MAX });
        let step = *candidates.find(|(_, result)| result.is_some())?.0;
        self.open.remove(&step).flatten()
    }
}
