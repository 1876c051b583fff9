//! Who makes the batches, and how they are handed over. None of it has a bearing on what they hold.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::group::cores_per_rank;
use crate::os::sync::parallel;

/// Each worker needs a batch's memory, so a large machine gets more than this only on request.
const MOST_DEFAULT_WORKERS: usize = 8;
const MOST_WORKERS: usize = 1024;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PrefetchOptions {
    pub workers: Option<usize>,
    pub prefetch: Option<usize>,
    pub in_order: bool,
    /// In seconds.
    pub timeout: f64,
}

impl Default for PrefetchOptions {
    fn default() -> Self {
        Self { workers: None, prefetch: None, in_order: true, timeout: 30.0 * 60.0 }
    }
}

/// The options, checked and with their defaults.
#[derive(Clone, Copy)]
pub(in crate::loader) struct Limits {
    pub workers: usize,
    /// The most batches that are being prepared or waiting.
    pub prefetch: usize,
    pub in_order: bool,
    pub timeout: Duration,
}

impl PrefetchOptions {
    /// For one of so many `shards`, which `is_in_group` if a rank has told of it.
    pub(in crate::loader) fn resolve(&self, shards: usize, is_in_group: bool) -> Result<Limits> {
        let workers = self.workers.unwrap_or_else(|| default_workers(shards, is_in_group));
        if workers > MOST_WORKERS {
            return Err(Error::bad_argument(format!("a loader may have up to {MOST_WORKERS} workers, not {workers}")));
        }
        let prefetch = self.prefetch.unwrap_or(workers + 1);
        if prefetch == 0 {
            return Err(Error::bad_argument("the prefetch must be at least 1"));
        }
        if self.timeout < 0.0 {
            return Err(Error::bad_argument(format!("the timeout cannot be negative, unlike {}", self.timeout)));
        }
        let timeout = Duration::try_from_secs_f64(self.timeout).unwrap_or(Duration::MAX);
        Ok(Limits { workers, prefetch, in_order: self.in_order, timeout })
    }
}

/// Where nothing tells of other ranks on this machine, all the `shards` are taken to be on it.
fn default_workers(shards: usize, is_in_group: bool) -> usize {
    let mut cores = cores_per_rank();
    if !is_in_group && cores == parallel::cores() {
        cores = cores.div_ceil(shards.max(1));
    }
    cores.min(MOST_DEFAULT_WORKERS)
}

impl Limits {
    /// The most batch buffers to keep for reuse. Besides the batches ahead, a user often holds the
    /// current one and the one before.
    pub fn most_idle(&self) -> usize {
        self.prefetch.saturating_add(2)
    }
}
