//! A group as one of its processes sees it.
//!
//! A process has one [`RankState`] for its group. Each [`Rank`] is a handle to that, with the communicator of the whole
//! group, a role or a subgroup.

mod all_reduce;
mod catalogue;
mod client;
mod communicator;
mod faults;
mod leave_guard;
mod mailboxes;
mod membership;
mod messages;
mod roles;
mod sending;
mod state;
mod supervised;
mod transfer;

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) use self::client::CoordinatorClient;
use self::communicator::Communicator;
pub(crate) use self::faults::{Faults, RandomDelays};
pub(crate) use self::leave_guard::LeaveGuard;
pub use self::membership::Membership;
pub use self::messages::ByteKind;
pub(crate) use self::state::RankState;
pub(super) use self::supervised::run_rank;
use crate::error::{Error, Result};
use crate::group::shared::call::Call;
use crate::group::shared::control::Phase;
use crate::group::shared::global_place::GlobalPlace;
use crate::group::shared::protocol::Item;
use crate::group::shared::reduce::Reduce;
use crate::ipc::{Transport, decode, encode};
use crate::kernel::Element;
use crate::os::poison::Poison;
use crate::os::process;

/// One process of a [`Group`](super::Group), or of a [role](Self::role) or
/// [subgroup](Self::subgroup) within it.
///
/// Every rank must call the same collectives in the same order. To keep that order, a `Rank` is not
/// `Sync`. Errors number ranks as the whole group does.
#[derive(Debug)]
pub struct Rank {
    communicator: Communicator,
    /// A process that joined by name leaves when the last of these is dropped.
    leave_guard: Option<Arc<LeaveGuard>>,
}

impl Rank {
    fn whole(state: Arc<RankState>, leave_guard: Option<Arc<LeaveGuard>>) -> Self {
        Self { communicator: Communicator::whole(state), leave_guard }
    }

    /// The rank of a process that has joined by name, once all others have come too.
    pub(super) fn joined(leave_guard: Arc<LeaveGuard>, global: Option<GlobalPlace>, timeout: Duration) -> Result<Self> {
        let mut rank = Self::whole(leave_guard.state.clone(), Some(leave_guard));
        if let Some(global) = global {
            rank.communicator.global = global;
        }
        rank.communicator.meet_by(Transport::Shared, Call::Other("the group's start"), timeout)?;
        rank.state().recount_cores();
        Ok(rank)
    }

    /// Another handle to this rank, for use in turn with it. It neither keeps the process in the group nor leaves.
    pub(crate) fn lend(&self) -> Self {
        Self { communicator: self.communicator.clone(), leave_guard: None }
    }

    /// This rank's number on this machine, from 0.
    pub fn index(&self) -> usize {
        self.communicator.index
    }

    /// The number of ranks on this machine.
    pub fn size(&self) -> usize {
        self.communicator.size()
    }

    /// This rank's number among the ranks of all machines, by which loaders share seeds out.
    ///
    /// It differs from the [index](Self::index) only where a launcher has started ranks on several machines. In a role
    /// or subgroup, every machine is taken to have formed one of the same size.
    pub fn global_index(&self) -> usize {
        self.communicator.global.index
    }

    /// The number of ranks on all machines.
    pub fn global_size(&self) -> usize {
        self.communicator.global.size
    }

    /// Each rank's number in the whole group. In a role or subgroup, that is not its index.
    pub fn members(&self) -> &[usize] {
        &self.communicator.ranks
    }

    /// The group's transport.
    pub fn transport(&self) -> Transport {
        self.communicator.state.transport
    }

    /// Waits for every rank. What any of them pushed before, all of them can pull after.
    pub fn barrier(&self) -> Result<()> {
        self.state().collective(|| self.communicator.meet(Call::Barrier))
    }

    pub(crate) fn meet_in_memory(&self, call: Call) -> Result<()> {
        self.communicator.meet_by(Transport::Shared, call, self.communicator.state.timeout)
    }

    /// Combines the ranks' arrays element by element, and leaves the same bits in each.
    ///
    /// If the group fails meanwhile, a leading part of `values` may have changed.
    pub fn all_reduce<T: Element>(&self, values: &mut [T], reduce: Reduce) -> Result<()> {
        self.state().collective(|| self.communicator.all_reduce(values, reduce))
    }

    /// Copies the array of rank `root` over every other rank's, which is as long.
    pub fn broadcast<T: Element>(&self, values: &mut [T], root: usize) -> Result<()> {
        self.number_in_group(root).or_else(|error| self.refuse(error))?;
        self.state().collective(|| self.communicator.broadcast(values, root))
    }

    /// Gives every rank's array, in rank order. Their lengths may differ.
    pub fn all_gather<T: Element>(&self, values: &[T]) -> Result<Vec<Vec<T>>> {
        self.state().collective(|| self.communicator.transfer(Call::AllGather(T::DTYPE), &[values]))
    }

    /// Sends `parts[i]` to rank `i`, and gives what each rank sent to this one. Any may be empty.
    pub fn all_to_all<T: Element>(&self, parts: &[impl AsRef<[T]>]) -> Result<Vec<Vec<T>>> {
        self.all_to_all_in(Call::AllToAll(T::DTYPE), parts)
    }

    pub(crate) fn all_to_all_in<T: Element>(&self, call: Call, parts: &[impl AsRef<[T]>]) -> Result<Vec<Vec<T>>> {
        if parts.len() != self.size() {
            let expected = format!("{} parts, one for each rank", self.size());
            return self.refuse(Error::wrong_shape("an all-to-all", expected, parts.len()));
        }
        self.state().collective(|| self.communicator.transfer(call, &Vec::from_iter(parts.iter().map(AsRef::as_ref))))
    }

    /// Fails if the group has. It costs one load, so a long loop with no collective can call it.
    pub fn check(&self) -> Result<()> {
        self.communicator.state.control.poison.check()
    }

    /// The memory that the group's ranks and their supervisor use, with each shared page counted
    /// once: the sum of their proportional set sizes. Call it between two barriers for a steady
    /// figure.
    pub fn group_pss_bytes(&self) -> Result<u64> {
        let RankState { control, supervisor, .. } = &*self.communicator.state;
        let pids = control.before(Phase::Gone).map(|rank| control.slot(rank).pid()).filter(|&pid| pid != 0);
        pids.chain(*supervisor).map(process::pss_bytes).sum()
    }

    /// Leaves a group that was [joined](super::Group::join), once no other rank needs this one.
    ///
    /// Rank 0 waits for all others if it coordinates, and on the channel transport every rank serves
    /// its rows until all are done. That takes as long as their work does. Exiting, or dropping a
    /// joined rank with its roles and subgroups, leaves at once.
    ///
    /// A forked or spawned rank leaves when its function returns, and this does nothing.
    pub fn leave(self) -> Result<()> {
        let Some(LeaveGuard { state, .. }) = self.leave_guard.as_deref() else { return Ok(()) };
        state.check()?;
        let stayed = match (state.index, state.supervisor, state.transport) {
            (0, None, _) => state.wait_for_others(Phase::Gone),
            (.., Transport::Channel) => state.wait_for_others(Phase::Returned),
            _ => Ok(()),
        };
        state.leave();
        stayed
    }

    pub(crate) fn refuse<T>(&self, error: Error) -> Result<T> {
        self.communicator.refuse(error)
    }

    pub(crate) fn poison(&self) -> Arc<Poison> {
        self.communicator.state.control.poison.clone()
    }

    pub(crate) fn state(&self) -> &Arc<RankState> {
        &self.communicator.state
    }

    /// The number in the whole group of the rank with this index.
    fn number_in_group(&self, index: usize) -> Result<usize> {
        let missing =
            || Error::bad_argument(format!("there is no rank {index}, since the ranks are 0 to {}", self.size() - 1));
        self.members().get(index).copied().ok_or_else(missing)
    }

    /// Gives every rank's value or, on all ranks alike, the first rank's error that there is. Such an
    /// error leaves the ranks in step, so it does not poison the group.
    pub(crate) fn share<T: Serialize + DeserializeOwned>(&self, call: &str, value: Result<T>) -> Result<Vec<T>> {
        let own = encode(&value, call)?;
        let all = self.state().collective(|| self.communicator.transfer(Call::Other(call), &[&own]))?;
        all.iter().map(|bytes| decode::<Result<T>>(bytes, call)?).collect()
    }

    /// Gives this rank's value, if no rank has an error.
    pub(crate) fn agree<T>(&self, call: &str, outcome: Result<T>) -> Result<T> {
        self.share(call, outcome.as_ref().map(drop).map_err(Error::clone)).and(outcome)
    }

    /// Hands a segment round the ranks that give the same `id`. One of them has `made` something in it,
    /// and the others `adopt` it.
    pub(crate) fn hand_round<T>(
        &self,
        call: &str,
        id: u64,
        made: Option<Result<T>>,
        segment_of: impl FnOnce(&T) -> Option<BorrowedFd<'_>>,
        adopt: impl FnOnce(OwnedFd) -> Result<T>,
    ) -> Result<T> {
        let (state, key, is_maker) = (self.state(), format!("passing {id}"), made.is_some());
        let offer = |made: T| state.publish(&key, Item::default(), segment_of(&made), false).map(|()| made);
        let take = || adopt(state.fetch(&key)?.1.ok_or_else(|| Error::refused("a segment did not come"))?);
        let made = self.agree(call, made.map(|made| made.and_then(offer)).transpose());
        let held = made.and_then(|made| self.agree(call, made.map_or_else(take, Ok)));
        if is_maker {
            // If this fails, so has the group.
            let _ = state.retract(&key);
        }
        held
    }
}
