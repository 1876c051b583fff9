//! A loader's options as they were given, grouped by what they decide.

use std::sync::Arc;
use std::time::Duration;

use super::link_options::LinkOptions;
use super::processes::SamplerProgram;
use super::seeds::Seeds;
use super::values::Values;
use crate::error::{Error, Result};
use crate::group::cores_per_rank;
use crate::kernel::DType;
use crate::os::poison::Poison;
use crate::os::sync::parallel;
use crate::sample::Mode;
use crate::schema::Key;

/// Each worker needs a batch's memory, so a large machine gets more than this only on request.
const MOST_DEFAULT_WORKERS: usize = 8;
const MOST_WORKERS: usize = 1024;

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub seeds: Option<Seeds>,
    pub seed_type: Option<String>,
    pub seed_times: Option<Values>,
    pub strictly_before: bool,
    /// Only a link loader has these.
    pub links: Option<LinkOptions>,
    pub sampling: Sampling,
    pub tensors: Option<Vec<Key>>,
    pub dtypes: Vec<(Key, DType)>,
    pub no_edge_ids: bool,
    pub random_seed: u64,
    pub dealing: Dealing,
    pub delivery: Delivery,
}

/// How neighbours are chosen.
#[derive(Clone, Debug, Default)]
pub(super) struct Sampling {
    pub fanout: Option<Vec<i64>>,
    pub fanouts: Vec<(String, Vec<i64>)>,
    pub mode: Mode,
    pub weights: Option<String>,
    pub time: Option<String>,
    pub reverses: Vec<[String; 2]>,
}

/// How seeds are dealt into batches.
#[derive(Clone, Debug)]
pub(super) struct Dealing {
    pub batch_size: usize,
    pub shuffle: bool,
    pub drop_last: bool,
    pub rank: usize,
    pub ranks: usize,
    pub local: bool,
}

impl Default for Dealing {
    fn default() -> Self {
        Self { batch_size: 1024, shuffle: false, drop_last: false, rank: 0, ranks: 1, local: false }
    }
}

/// Who makes the batches, and how they are handed over. It has no bearing on what they hold.
#[derive(Clone, Debug)]
pub(super) struct Delivery<Count = Option<usize>> {
    pub workers: Count,
    pub prefetch: Count,
    /// What workers run, if they are processes.
    pub program: Option<SamplerProgram>,
    pub in_order: bool,
    pub timeout: Duration,
    pub group: Option<Arc<Poison>>,
}

impl Default for Delivery {
    fn default() -> Self {
        Self {
            workers: None,
            prefetch: None,
            program: None,
            in_order: true,
            timeout: Duration::from_secs(30 * 60),
            group: None,
        }
    }
}

impl Delivery {
    /// Where nothing tells of other ranks on this machine, all the `shards` are taken to be on it.
    fn default_workers(&self, shards: usize) -> usize {
        let mut cores = cores_per_rank();
        if self.group.is_none() && cores == parallel::cores() {
            cores = cores.div_ceil(shards);
        }
        cores.min(MOST_DEFAULT_WORKERS)
    }

    /// Fills in the defaults for one of so many `shards`.
    pub fn resolve(self, shards: usize) -> Result<Delivery<usize>> {
        let workers = self.workers.unwrap_or_else(|| self.default_workers(shards));
        let Self { program, in_order, timeout, group, .. } = self;
        if workers > MOST_WORKERS {
            return Err(Error::bad_argument(format!("a loader may have up to {MOST_WORKERS} workers, not {workers}")));
        }
        program.as_ref().map_or(Ok(()), SamplerProgram::check)?;
        match self.prefetch.unwrap_or(workers + 1) {
            0 => Err(Error::bad_argument("the prefetch must be at least 1")),
            prefetch => Ok(Delivery { workers, prefetch, program, in_order, timeout, group }),
        }
    }
}

impl Delivery<usize> {
    /// The workers that so many steps have work for.
    pub fn busy_workers(&self, steps: usize) -> usize {
        self.workers.min(self.prefetch).min(steps)
    }

    /// The most batch buffers to keep for reuse. Besides the batches ahead, a user often holds the
    /// current one and the one before.
    pub fn most_idle(&self) -> usize {
        self.prefetch.saturating_add(2)
    }
}
