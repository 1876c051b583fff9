//! Groups of processes that work together, and fail together instead of hanging.

mod all_reduce;
mod collective;
mod control;
mod fork;
mod rank;
mod result;

use std::time::Duration;

pub use collective::Reduce;
pub use rank::Rank;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

/// The supervisor holds two descriptors for each rank, and a process often may have 1,024.
const MOST_RANKS: usize = 256;

/// Starts groups of ranks.
///
/// ```standalone_crate
/// use hivemem::{Group, Reduce};
///
/// let totals = Group::fork(3, |rank| {
///     let mut total = [rank.index() as i64 + 1];
///     rank.all_reduce(&mut total, Reduce::Sum)?;
///     Ok(total[0])
/// })?;
/// assert_eq!(totals, [6, 6, 6]);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct Group;

impl Group {
    /// Runs `body` in each of `size` forked processes, and gives their results in rank order.
    ///
    /// Ranks share the tensors and datasets that exist at the fork. All other memory is theirs
    /// alone from then on. The calling process supervises: if a rank dies, panics, returns an error,
    /// or returns while others wait for it, every wait in the group ends with an
    /// [`Error::RankFailed`] that names it, and so does this call. No rank outlives this call, or
    /// its supervisor.
    ///
    /// The calling process must have one thread. Results are encoded with `postcard`, which does
    /// not support types that need a self-describing format.
    pub fn fork<T: Serialize + DeserializeOwned>(size: usize, body: impl FnMut(Rank) -> Result<T>) -> Result<Vec<T>> {
        Self::builder(size).fork(body)
    }

    /// A group of `size` ranks, from 1 to 256, with options.
    pub fn builder(size: usize) -> GroupBuilder {
        GroupBuilder { size, timeout: Duration::from_secs(30 * 60), grace: Duration::from_secs(2) }
    }
}

/// The options of a [`Group`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupBuilder {
    size: usize,
    timeout: Duration,
    grace: Duration,
}

impl GroupBuilder {
    /// How long a rank waits in a collective for ranks that are alive. The default is 30 minutes.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    /// How long ranks may go on after the group has failed, to save their work, before they are
    /// killed. The default is 2 seconds.
    pub fn grace(mut self, grace: Duration) -> Self {
        self.grace = grace;
        self
    }

    /// Like [`Group::fork`], with these options.
    pub fn fork<T: Serialize + DeserializeOwned>(&self, body: impl FnMut(Rank) -> Result<T>) -> Result<Vec<T>> {
        if !(1..=MOST_RANKS).contains(&self.size) {
            return Err(Error::invalid(format!("a group has from 1 to {MOST_RANKS} ranks, not {}", self.size)));
        }
        fork::run(self, body)
    }
}
