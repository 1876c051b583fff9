//! Which seeds one rank takes at each step of an epoch.

use serde::{Deserialize, Serialize};

use super::options::Dealing;
use super::schedule::Schedule;
use super::shuffle::Shuffle;
use crate::error::{Error, Result};

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    schedule: Schedule,
    seeds: usize,
    rank: usize,
    shuffle: bool,
}

impl Order {
    pub fn new(options: &Dealing, seeds: usize) -> Result<Self> {
        let &Dealing { rank, ranks, batch_size, drop_last, shuffle } = options;
        if rank >= ranks {
            return Err(Error::invalid(format!("there is no shard {rank} of {ranks}, since they count from 0")));
        }
        if batch_size == 0 {
            return Err(Error::invalid("the batch size must be at least 1"));
        }
        Ok(Self { schedule: Schedule::new(seeds, ranks, batch_size, drop_last), seeds, rank, shuffle })
    }

    pub fn steps(&self) -> usize {
        self.schedule.steps()
    }

    /// The positions, among all the loader's seeds, of those in one batch.
    pub fn positions(&self, epoch_key: u64, step: usize) -> Vec<i64> {
        let shuffle = Shuffle::new(epoch_key, self.seeds);
        self.schedule.batch(step, self.rank).map(|at| if self.shuffle { shuffle.get(at) } else { at } as i64).collect()
    }
}
