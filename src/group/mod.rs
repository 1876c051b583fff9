//! Groups of processes that work together, and fail together instead of hanging.

// What all processes share.
mod barrier;
mod call;
mod channels;
mod protocol;
mod status;
mod world;

// A rank's side.
mod all_reduce;
mod cores;
mod global;
mod line;
mod member;
mod membership;
mod messages;
mod post;
mod rank;
mod roles;
mod team;
mod transfer;

// The coordinator's side.
mod catalogue;
mod coordinator;
mod endpoints;
mod supervisor;

// The ways in.
mod environment;
mod fork;
mod job;
mod join;
mod launch;
mod spawn;

use std::fmt;
use std::str::FromStr;
use std::time::Duration;

pub use all_reduce::Reduce;
pub(crate) use call::Call;
pub(crate) use coordinator::{allow_descriptors, answer};
pub use cores::{cores_per_rank, count_ranks_with};
use environment::Placement;
pub use job::{Job, launched_job, place_among_machines};
pub(crate) use join::Presence;
pub use launch::Launched;
pub(crate) use member::{EXCHANGE, Member, Sleeper};
pub use membership::Membership;
pub(crate) use post::{Lane, Topic};
pub(crate) use protocol::{Hello, Item};
pub use rank::Rank;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
pub use spawn::Entry;
pub(crate) use spawn::{Assignment, enter, run_and_exit};
pub use status::{RankStatus, Status, StatusKind, TensorStatus};
pub(crate) use supervisor::Outcome;
pub(crate) use world::State;

use crate::error::{Error, Result};

/// The coordinator holds at least three descriptors for each rank, and may be allowed only 1,024.
pub(crate) const MOST_RANKS: usize = 256;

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
    /// The calling process must have one thread. A result is any value that
    /// [`Rank::send`] carries.
    pub fn fork<T: Serialize + DeserializeOwned>(size: usize, body: impl FnMut(Rank) -> Result<T>) -> Result<Vec<T>> {
        Self::builder(size).fork(body)
    }

    /// Like [`fork`](Self::fork), for a program that has threads. Each rank is this program, run again
    /// with the same command line up to its call of [`Entry::enter`].
    ///
    /// Ranks inherit no memory. To give them a dataset, pass the name of a [`Host`](crate::Host).
    ///
    /// ```standalone_crate
    /// use hivemem::{Entry, Group, Rank, Result};
    ///
    /// static GREET: Entry<String, String> = Entry::new("greet", greet);
    ///
    /// fn greet(rank: Rank, word: String) -> Result<String> {
    ///     Ok(format!("{word} from {}", rank.index()))
    /// }
    ///
    /// fn main() -> Result<()> {
    ///     GREET.enter();
    ///     assert_eq!(Group::spawn(2, &GREET, &"hello".into())?, ["hello from 0", "hello from 1"]);
    ///     Ok(())
    /// }
    /// ```
    pub fn spawn<A: Serialize, T: DeserializeOwned>(size: usize, entry: &Entry<A, T>, arguments: &A) -> Result<Vec<T>> {
        Self::builder(size).spawn(entry, arguments)
    }

    /// Makes this process a rank of the group `name`, once all of its ranks have come. The rank and the
    /// size are those that [the launcher set](Self::from_env).
    ///
    /// A name with a slash is a socket's path, for containers that share a volume. Under
    /// `hivemem launch`, the launcher's group is joined whatever the name. Otherwise a thread of rank 0
    /// coordinates, so end with [`Rank::leave`].
    pub fn join(name: &str) -> Result<Rank> {
        Self::from_env()?.join(name)
    }

    /// Like [`join`](Self::join), with no name. The ranks that a launcher started for one job on this machine form the
    /// group, apart from those of any other job.
    pub fn join_job() -> Result<Rank> {
        Self::from_env()?.join_job()
    }

    /// A group of `size` ranks, from 1 to 256, with options.
    pub fn builder(size: usize) -> GroupBuilder {
        GroupBuilder {
            size,
            name: None,
            placement: None,
            transport: None,
            timeout: None,
            join_timeout: Duration::from_secs(5 * 60),
            grace: Duration::from_secs(2),
        }
    }

    /// Options with the place that `hivemem launch`, torchrun, `srun`, MPI, Lightning or DeepSpeed gave this process,
    /// or that `HIVEMEM_RANK` and `HIVEMEM_SIZE` give. It fails where their variables do not settle that.
    pub fn from_env() -> Result<GroupBuilder> {
        let (placement, size) = environment::read()?;
        Ok(GroupBuilder { placement: Some(placement), ..Self::builder(size) })
    }
}

/// How a group's ranks meet, and reach the tensors that they make together. Both have the same API.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Transport {
    /// Every rank maps every tensor whole, and a barrier is a word in shared memory.
    #[default]
    Shared,
    /// Each rank maps only the rows that it owns. Barriers, pulls and pushes are `ipc-channel` messages.
    Channel,
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Transport {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = [Self::Shared, Self::Channel];
        let found = all.into_iter().find(|transport| transport.to_string().eq_ignore_ascii_case(text));
        found.ok_or_else(|| Error::not_found(format!("transport {text:?}"), all))
    }
}

/// The options of a [`Group`].
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupBuilder {
    size: usize,
    name: Option<String>,
    placement: Option<Placement>,
    transport: Option<Transport>,
    timeout: Option<Duration>,
    join_timeout: Duration,
    grace: Duration,
}

impl GroupBuilder {
    /// The transport. A rank that joins and names none takes the group's, which by default is `Shared`.
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport: Some(transport), ..self }
    }

    /// How long a rank waits for ranks that are alive. A rank that joins and sets none takes the
    /// coordinator's, which by default is 30 minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// How long a rank that joins waits for the others to start. The default is 5 minutes.
    pub fn join_timeout(self, join_timeout: Duration) -> Self {
        Self { join_timeout, ..self }
    }

    /// How long supervised ranks may go on after the group has failed, to save their work, before they
    /// are killed. The default is 2 seconds.
    pub fn grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// The name under which `hivemem ls` shows a group that is forked, spawned or launched. The default
    /// is generated.
    pub fn name(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The rank to join as, whatever a launcher has set.
    pub fn rank(self, index: usize) -> Self {
        Self { placement: Some(Placement { index, ..Placement::default() }), ..self }
    }

    pub(crate) fn checked_size(&self) -> Result<usize> {
        if !(1..=MOST_RANKS).contains(&self.size) {
            return Err(Error::bad_argument(format!("a group has from 1 to {MOST_RANKS} ranks, not {}", self.size)));
        }
        Ok(self.size)
    }
}
