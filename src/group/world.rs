//! The segment that all of a group's processes share, in order to wait and to fail together.
//!
//! It holds the poison, the bell, the cores that ranks may use, a seat for each rank, and the meeting place of the whole group.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::call::{self, Call};
use super::team;
use crate::error::{Error, Failure, Result};
use crate::os::memory::segment::Shared;
use crate::os::poison::Poison;
use crate::os::sync::group_futex::GroupFutex;

/// Two cache lines, which the hardware fetches as a pair.
pub(super) const SLOT: usize = 128;
pub(super) const LONGEST_ROLE: usize = 64;
pub(super) const EVERYONE: u32 = u32::MAX;

// A seat, by offset. Its rank writes all of it but the lanes.
const STATE: usize = 0;
const PID: usize = 4;
const ROLE: usize = 8;
const LANES: usize = SLOT;
const UNDER_WAY: usize = LANES + SLOT / 2;
const MEETING: usize = 2 * SLOT;
const HASH: usize = MEETING + 8;
const WAIT: usize = MEETING + 16;
const SEAT: usize = (WAIT + 4 + call::RECORD).next_multiple_of(SLOT);

/// How far a rank has come. It only moves on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum State {
    Absent,
    Running,
    /// It calls no more collectives, but still serves its rows.
    Returned,
    Gone,
}

#[derive(Debug)]
pub(super) struct World {
    pub segment: Arc<Shared>,
    pub poison: Arc<Poison>,
    pub size: usize,
}

/// What one rank tells the others.
#[derive(Clone, Copy)]
pub(super) struct Seat<'a> {
    segment: &'a Shared,
    at: usize,
}

/// A seat shows a wait for as long as this lives.
pub(crate) struct Waiting<'a> {
    len: &'a AtomicU32,
    pub(super) hash: u64,
}

impl World {
    pub fn new(size: usize) -> Result<Self> {
        Ok(Self::over(Shared::zeroed(Self::team_at(size) + team::room(size), "a group")?, size))
    }

    pub fn map(descriptor: OwnedFd, size: usize) -> Result<Self> {
        let segment = Shared::map(descriptor)?;
        if segment.len() < Self::team_at(size) + team::room(size) {
            return Err(Error::refused("the group's segment is too small for its ranks"));
        }
        Ok(Self::over(segment, size))
    }

    fn over(segment: Shared, size: usize) -> Self {
        let segment = Arc::new(segment);
        Self { poison: Arc::new(Poison::new(segment.clone())), segment, size }
    }

    fn seat_at(size: usize, rank: usize) -> usize {
        Poison::room(size + 1) + 2 * SLOT + rank * SEAT
    }

    pub fn team_at(size: usize) -> usize {
        Self::seat_at(size, size)
    }

    pub fn bell(&self) -> GroupFutex<'_> {
        GroupFutex(self.segment.atomic(Poison::room(self.size + 1)))
    }

    /// The bytes of the large results that have been sent and not yet read.
    pub fn results_under_way(&self) -> &AtomicU64 {
        self.segment.atomic(Poison::room(self.size + 1) + SLOT / 2)
    }

    /// Adds to the cores that any rank may use, and gives their number.
    pub fn add_cores(&self, cores: &[usize]) -> usize {
        let words: &[AtomicU64] = self.segment.atomics(Poison::room(self.size + 1) + SLOT, SLOT / 8);
        cores.iter().for_each(|core| _ = words[core / 64 % words.len()].fetch_or(1 << (core % 64), Relaxed));
        words.iter().map(|word| word.load(Relaxed).count_ones() as usize).sum()
    }

    #[inline]
    pub fn seat(&self, rank: usize) -> Seat<'_> {
        Seat { segment: &self.segment, at: Self::seat_at(self.size, rank) }
    }

    /// The coordinator's number as a writer of poison. Ranks write under their own.
    pub fn coordinator(&self) -> usize {
        self.size
    }

    pub fn advance(&self, rank: usize, state: State) {
        self.seat(rank).word(STATE).fetch_max(state as u32, Release);
        if state >= State::Returned {
            self.bell().ring(EVERYONE);
        }
    }

    /// The ranks that have not reached `state`.
    pub fn before(&self, state: State) -> impl Iterator<Item = usize> {
        (0..self.size).filter(move |&rank| self.seat(rank).state() < state)
    }

    /// Poisons the group, wakes every waiter, and gives the group's first error.
    ///
    /// A writer that dies before it has woken the others is made up for by whoever watches it, who
    /// comes through here for that death.
    pub fn fail(&self, writer: usize, error: Error) -> Error {
        self.poison.set(writer, error.clone());
        self.bell().ring(EVERYONE);
        self.poison.check().err().unwrap_or(error)
    }

    /// Poisons the group with the end of `rank`.
    pub fn fail_rank(&self, writer: usize, rank: usize, cause: Failure) -> Error {
        let others = self.before(State::Returned).filter(|&other| other != rank);
        let waits = Vec::from_iter(others.filter_map(|other| Some((other, self.seat(other).wait()?))));
        let at = waits.first().map(|(_, at)| at.clone()).unwrap_or_default();
        let waiting = waits.iter().filter(|(_, wait)| *wait == at).map(|&(other, _)| other).collect();
        self.fail(writer, Error::RankFailed { rank, pid: self.seat(rank).pid(), cause, waiting, at })
    }

    /// Reads as `rank 0 waits at a barrier`.
    pub fn describe(&self, rank: usize) -> String {
        match (self.seat(rank).state(), self.seat(rank).wait()) {
            (State::Absent, _) => format!("rank {rank} has not joined"),
            (State::Running, Some(wait)) => format!("rank {rank} waits at {wait}"),
            (State::Running, None) => format!("rank {rank} is running"),
            _ => format!("rank {rank} has returned"),
        }
    }
}

impl<'a> Seat<'a> {
    /// The bytes of the large letters that have been sent to one of its inboxes and not yet read.
    pub fn bytes_under_way(self, lane: usize) -> &'a AtomicU64 {
        self.segment.atomic(self.at + UNDER_WAY + 8 * lane)
    }

    #[inline]
    fn word(self, offset: usize) -> &'a AtomicU32 {
        self.segment.atomic(self.at + offset)
    }

    pub fn state(self) -> State {
        [State::Absent, State::Running, State::Returned, State::Gone][self.word(STATE).load(Acquire) as usize % 4]
    }

    pub fn pid(self) -> u32 {
        self.word(PID).load(Relaxed)
    }

    pub fn set_pid(self, pid: u32) {
        self.word(PID).store(pid, Relaxed);
    }

    pub fn role(self) -> Option<String> {
        String::from_utf8(self.bytes(ROLE, LONGEST_ROLE)?).ok()
    }

    pub fn set_role(self, role: &str) {
        self.set_bytes(ROLE, role.as_bytes());
    }

    /// The credit that is in use in one of the rank's inboxes, and the letters delivered to it.
    pub fn lane(self, lane: usize) -> [&'a AtomicU32; 2] {
        [self.word(LANES + 8 * lane), self.word(LANES + 8 * lane + 4)]
    }

    /// The meeting that the rank last entered.
    #[inline]
    pub fn meeting(self) -> &'a AtomicU64 {
        self.segment.atomic(self.at + MEETING)
    }

    /// The hash of the call that the rank last waited at.
    #[inline]
    pub fn hash(self) -> &'a AtomicU64 {
        self.segment.atomic(self.at + HASH)
    }

    #[inline]
    pub fn show(self, call: Call) -> Waiting<'a> {
        let mut record = [0; call::RECORD];
        let (bytes, hash) = call.encode(&mut record);
        self.hash().store(hash, Relaxed);
        self.set_bytes(WAIT, bytes);
        Waiting { len: self.word(WAIT), hash }
    }

    /// What the rank waits at. It is for messages alone, since the rank may be changing it.
    pub fn wait(self) -> Option<String> {
        postcard::from_bytes::<Call>(&self.bytes(WAIT, call::RECORD)?).ok().map(|call| call.to_string())
    }

    fn bytes(self, offset: usize, most: usize) -> Option<Vec<u8>> {
        let mut bytes = vec![0; most.min(self.word(offset).load(Acquire) as usize)];
        self.segment.read(self.at + offset + 4, &mut bytes);
        (!bytes.is_empty()).then_some(bytes)
    }

    #[inline]
    fn set_bytes(self, offset: usize, bytes: &[u8]) {
        self.segment.write(self.at + offset + 4, bytes);
        self.word(offset).store(bytes.len() as u32, Release);
    }
}

impl Drop for Waiting<'_> {
    #[inline]
    fn drop(&mut self) {
        self.len.store(0, Relaxed);
    }
}
