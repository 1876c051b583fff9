//! A group as one of its processes sees it.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::call::Call;
use super::join::Presence;
use super::member::Member;
use super::protocol::Item;
use super::team::Team;
use super::world::State;
use super::{Reduce, Transport};
use crate::error::{Error, Result};
use crate::ipc::{decode, encode};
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
    pub(super) team: Team,
    /// A process that joined by name leaves when the last of these is dropped.
    pub(super) presence: Option<Arc<Presence>>,
}

impl Rank {
    /// Another handle to this rank, for use in turn with it. It neither keeps the process in the group nor leaves.
    pub(crate) fn lend(&self) -> Self {
        Self { team: self.team.clone(), presence: None }
    }

    /// This rank's number on this machine, from 0.
    pub fn index(&self) -> usize {
        self.team.index
    }

    /// The number of ranks on this machine.
    pub fn size(&self) -> usize {
        self.team.size()
    }

    /// This rank's number among the ranks of all machines, by which loaders share seeds out.
    ///
    /// It differs from the [index](Self::index) only where a launcher has started ranks on several machines. In a role
    /// or subgroup, every machine is taken to have formed one of the same size.
    pub fn global_index(&self) -> usize {
        self.team.global.index
    }

    /// The number of ranks on all machines.
    pub fn global_size(&self) -> usize {
        self.team.global.size
    }

    /// Each rank's number in the whole group. In a role or subgroup, that is not its index.
    pub fn members(&self) -> &[usize] {
        &self.team.ranks
    }

    /// The group's transport.
    pub fn transport(&self) -> Transport {
        self.team.member.transport
    }

    /// Waits for every rank. What any of them pushed before, all of them can pull after.
    pub fn barrier(&self) -> Result<()> {
        self.team.meet(Call::Barrier)
    }

    pub(crate) fn meet_in_memory(&self, call: Call) -> Result<()> {
        self.team.meet_by(Transport::Shared, call, self.team.member.timeout)
    }

    /// Combines the ranks' arrays element by element, and leaves the same bits in each.
    ///
    /// If the group fails meanwhile, a leading part of `values` may have changed.
    pub fn all_reduce<T: Element>(&self, values: &mut [T], reduce: Reduce) -> Result<()> {
        self.team.all_reduce(values, reduce)
    }

    /// Copies the array of rank `root` over every other rank's, which is as long.
    pub fn broadcast<T: Element>(&self, values: &mut [T], root: usize) -> Result<()> {
        self.member_at(root).or_else(|error| self.refuse(error))?;
        self.team.broadcast(values, root)
    }

    /// Gives every rank's array, in rank order. Their lengths may differ.
    pub fn all_gather<T: Element>(&self, values: &[T]) -> Result<Vec<Vec<T>>> {
        self.team.transfer(Call::AllGather(T::DTYPE), &[values])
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
        self.team.transfer(call, &Vec::from_iter(parts.iter().map(AsRef::as_ref)))
    }

    /// Fails if the group has. It costs one load, so a long loop with no collective can call it.
    pub fn check(&self) -> Result<()> {
        self.team.member.world.poison.check()
    }

    /// The memory that the group's ranks and their supervisor use, with each shared page counted
    /// once: the sum of their proportional set sizes. Call it between two barriers for a steady
    /// figure.
    pub fn group_pss_bytes(&self) -> Result<u64> {
        let Member { world, supervisor, .. } = &*self.team.member;
        let pids = world.before(State::Gone).map(|rank| world.seat(rank).pid()).filter(|&pid| pid != 0);
        pids.chain(*supervisor).map(process::pss_bytes).sum()
    }

    pub(crate) fn refuse<T>(&self, error: Error) -> Result<T> {
        self.team.refuse(error)
    }

    pub(crate) fn poison(&self) -> Arc<Poison> {
        self.team.member.world.poison.clone()
    }

    pub(crate) fn member(&self) -> &Arc<Member> {
        &self.team.member
    }

    /// The number in the whole group of the rank with this index.
    pub(super) fn member_at(&self, index: usize) -> Result<usize> {
        let missing =
            || Error::bad_argument(format!("there is no rank {index}, since the ranks are 0 to {}", self.size() - 1));
        self.members().get(index).copied().ok_or_else(missing)
    }

    /// Gives every rank's value or, on all ranks alike, the first rank's error that there is. Such an
    /// error leaves the ranks in step, so it does not poison the group.
    pub(crate) fn share<T: Serialize + DeserializeOwned>(&self, call: &str, value: Result<T>) -> Result<Vec<T>> {
        let all = self.team.transfer(Call::Other(call), &[&encode(&value, call)?])?;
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
        let (member, key, is_maker) = (self.member(), format!("passing {id}"), made.is_some());
        let offer = |made: T| member.publish(&key, Item::default(), segment_of(&made), false).map(|()| made);
        let take = || adopt(member.fetch(&key)?.1.ok_or_else(|| Error::refused("a segment did not come"))?);
        let made = self.agree(call, made.map(|made| made.and_then(offer)).transpose());
        let held = made.and_then(|made| self.agree(call, made.map_or_else(take, Ok)));
        if is_maker {
            // If this fails, so has the group.
            let _ = member.retract(&key);
        }
        held
    }
}
