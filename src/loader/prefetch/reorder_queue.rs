//! The batches that are under way, and the order in which they are handed over.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use crate::batch::Batch;
use crate::error::Result;
use crate::loader::gather::Fetched;
use crate::sample::SeedBatch;

/// One batch to prepare.
pub(super) struct Task {
    pub step: usize,
    pub seeds: SeedBatch,
    /// The rows that have been read ahead for it.
    pub fetched: Option<Arc<Fetched>>,
}

pub(super) struct ReorderQueue {
    unclaimed: VecDeque<Task>,
    /// The steps that have not been handed over, with their results so far.
    open: BTreeMap<usize, Option<Result<Batch>>>,
    in_order: bool,
}

impl ReorderQueue {
    pub fn new(in_order: bool) -> Self {
        Self { unclaimed: VecDeque::new(), open: BTreeMap::new(), in_order }
    }

    /// Its step is greater than all before.
    pub fn submit(&mut self, task: Task) {
        self.open.insert(task.step, None);
        self.unclaimed.push_back(task);
    }

    /// The oldest task that no worker has.
    pub fn claim(&mut self) -> Option<Task> {
        self.unclaimed.pop_front()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;
    use crate::sample::SeedIds;

    /// The steps that can be taken once the last two of three are done, and then once the first is.
    fn taken(in_order: bool) -> [Vec<String>; 2] {
        let mut queue = ReorderQueue::new(in_order);
        for step in 0..3 {
            let seeds = SeedBatch { ids: SeedIds::Nodes(Vec::new()), input_id: Vec::new(), times: None, key: 0 };
            queue.submit(Task { step, seeds, fetched: None });
        }
        [&[2, 1][..], &[0]].map(|done| {
            done.iter().for_each(|&step| queue.put(step, Err(Error::other(step))));
            std::iter::from_fn(|| queue.take()).map(|result| result.unwrap_err().to_string()).collect()
        })
    }

    #[test]
    fn a_slow_batch_is_overtaken_only_out_of_order() {
        assert_eq!(taken(true), [&[][..], &["0", "1", "2"]]);
        assert_eq!(taken(false), [&["1", "2"][..], &["0"]]);
    }
}
