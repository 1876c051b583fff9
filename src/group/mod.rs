//! Groups of processes that work together, and fail together instead of hanging.
//!
//! | Part | What it is |
//! |---|---|
//! | `shared` | The memory and the messages that a group's processes have in common |
//! | `environment` | What launchers' variables say of this process's place |
//! | `cores` | This process's share of the machine's cores |
//! | `rank` | A rank's side: its state, its collectives and its messages |
//! | `coordinator` | The side of the one process or thread that admits and watches ranks |
//! | `start` | The ways to start or join a group, which set up both sides |

mod coordinator;
mod cores;
mod environment;
mod rank;
mod shared;
mod start;

pub(crate) use coordinator::allow_descriptors;
pub(crate) use coordinator::supervisor::Outcome;
pub(crate) use cores::ranks_here;
pub use cores::{cores_per_rank, count_ranks_with};
pub use rank::{ByteKind, Membership, Rank};
pub(crate) use rank::{Faults, LeaveGuard, RandomDelays, RankState};
use serde::Serialize;
use serde::de::DeserializeOwned;
pub(crate) use shared::call::Call;
pub(crate) use shared::control::{MOST_RANKS, Phase};
pub(crate) use shared::message::{InboxKind, Topic};
pub(crate) use shared::protocol::{EXCHANGE, Item};
pub use shared::reduce::Reduce;
pub(crate) use shared::wait::Sleeper;
pub(crate) use start::{Assignment, EnclosingTest, enter, expire, run_and_exit};
pub use start::{Entry, GroupBuilder, Job, Launched, launched_job, place_among_machines};

use crate::error::Result;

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
    /// [`Error::RankFailed`](crate::Error::RankFailed) that names it, and so does this call. No rank outlives this
    /// call, or its supervisor.
    ///
    /// The calling process must have one thread, so a test calls this within [`isolated`](crate::testing::isolated).
    /// A result is any value that [`Rank::send`] carries.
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
        GroupBuilder::new(size)
    }

    /// Options with the place that `hivemem launch`, torchrun, `srun`, MPI, Lightning or DeepSpeed gave this process,
    /// or that `HIVEMEM_RANK` and `HIVEMEM_SIZE` give. It fails where their variables do not settle that.
    pub fn from_env() -> Result<GroupBuilder> {
        GroupBuilder::from_env()
    }
}
