//! Which seeds one rank takes at each step of an epoch.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::options::Dealing;
use super::schedule::Schedule;
use super::shuffle::Shuffle;
use super::table::{At, Table};
use crate::error::{Error, Result};
use crate::schema;
use crate::tensor::Tensor;

#[derive(Serialize, Deserialize)]
pub(super) struct Order {
    schedule: Schedule,
    seeds: usize,
    rank: usize,
    shuffle: bool,
    /// The positions of the seeds that this rank keeps to, if it does.
    own: Option<At>,
}

impl Order {
    pub fn new(options: &Dealing, seeds: usize) -> Result<Self> {
        let &Dealing { rank, ranks, batch_size, drop_last, shuffle, .. } = options;
        if rank >= ranks {
            return Err(Error::bad_argument(format!("there is no shard {rank} of {ranks}, since they count from 0")));
        }
        if batch_size == 0 {
            return Err(Error::bad_argument("the batch size must be at least 1"));
        }
        Ok(Self { schedule: Schedule::new(seeds, ranks, batch_size, drop_last), seeds, rank, shuffle, own: None })
    }

    /// Keeps to this rank's share of the seeds, by their `owners`.
    pub fn keep_local(&mut self, owners: &[u16], parts: usize, ranks: usize, table: &mut Table) -> Result<()> {
        let share = schema::share(owners, parts, self.rank, ranks);
        self.own = Some(table.add([&Tensor::frozen(&[share.len()], &share)?]));
        Ok(())
    }

    pub fn steps(&self) -> usize {
        self.schedule.steps()
    }

    /// The positions, among all the loader's seeds, of those in one batch.
    pub fn positions(&self, table: &Table, epoch_key: u64, step: usize) -> Result<Vec<i64>> {
        let shuffled = |batch: Range<usize>, len: usize| {
            let shuffle = Shuffle::new(epoch_key, len);
            Vec::from_iter(batch.map(|at| if self.shuffle { shuffle.get(at) } else { at } as i64))
        };
        match self.own.map(|own| table.one(own)) {
            None => Ok(shuffled(self.schedule.batch(step, self.rank), self.seeds)),
            Some(own) => own.pull(&shuffled(self.schedule.own_batch(step, self.rank), own.rows())),
        }
    }
}
