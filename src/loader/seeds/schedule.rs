//! Which seeds one rank takes at each step of an epoch.

use std::ops::Range;

use super::options::SeedOptions;
use super::shuffle::Shuffle;
use super::steps::Steps;
use crate::error::{Error, Result};

pub(super) struct SeedSchedule {
    steps: Steps,
    seeds: usize,
    rank: usize,
    shuffle: bool,
    /// The positions of the seeds that this rank keeps to, if it does.
    own: Option<Vec<i64>>,
}

impl SeedSchedule {
    pub fn new(options: &SeedOptions, seeds: usize) -> Result<Self> {
        let &SeedOptions { shard: [rank, ranks], batch_size, drop_last, shuffle, .. } = options;
        if rank >= ranks {
            return Err(Error::bad_argument(format!("there is no shard {rank} of {ranks}, since they count from 0")));
        }
        if batch_size == 0 {
            return Err(Error::bad_argument("the batch size must be at least 1"));
        }
        Ok(Self { steps: Steps::new(seeds, ranks, batch_size, drop_last), seeds, rank, shuffle, own: None })
    }

    /// Keeps to the seeds at these positions, which are this rank's even share.
    pub fn keep_to(&mut self, own: Vec<i64>) {
        self.own = Some(own);
    }

    pub fn steps(&self) -> usize {
        self.steps.count()
    }

    /// The positions, among all the loader's seeds, of those in one batch.
    pub fn positions(&self, epoch_key: u64, step: usize) -> Vec<i64> {
        let shuffled = |batch: Range<usize>, len: usize| {
            let shuffle = Shuffle::new(epoch_key, len);
            batch.map(move |at| if self.shuffle { shuffle.get(at) } else { at })
        };
        match &self.own {
            None => shuffled(self.steps.batch(step, self.rank), self.seeds).map(|at| at as i64).collect(),
            Some(own) => shuffled(self.steps.own_batch(step, self.rank), own.len()).map(|at| own[at]).collect(),
        }
    }
}
