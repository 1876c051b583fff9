//! The control segment, which all of a group's processes share in order to wait and to fail together.
//!
//! It holds the group's first failure, the futex on which all its waits sleep, the cores that ranks may use, a slot for
//! each rank, and the memory of the whole group's communicator.

use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};

use super::call::{self, Call};
use super::message::InboxKind;
use super::wait::EVERYONE;
use crate::error::{Error, Failure, Result};
use crate::ipc::RankStatus;
use crate::os::memory::segment::Shared;
use crate::os::poison::Poison;
use crate::os::sync::group_futex::GroupFutex;

/// The coordinator holds at least three descriptors for each rank, and may be allowed only 1,024.
pub(crate) const MOST_RANKS: usize = 256;
/// Two cache lines, which the hardware fetches as a pair.
pub(in crate::group) const LINE_PAIR: usize = 128;
pub(in crate::group) const LONGEST_ROLE: usize = 64;
/// A collective passes longer arrays in chunks of this many bytes, which stay in the cache.
pub(in crate::group) const CHUNK: usize = 64 << 10;

// A slot, by offset. Its rank writes all of it but the inboxes' counts.
const PHASE: usize = 0;
const PID: usize = 4;
const ROLE: usize = 8;
const INBOXES: usize = LINE_PAIR;
const UNDER_WAY: usize = INBOXES + LINE_PAIR / 2;
const MEETING: usize = 2 * LINE_PAIR;
const HASH: usize = MEETING + 8;
const WAIT: usize = MEETING + 16;
const SLOT_BYTES: usize = (WAIT + 4 + call::RECORD).next_multiple_of(LINE_PAIR);

/// A communicator's memory: its barrier, a chunk for results, and two chunks for each rank.
pub(in crate::group) const fn communicator_bytes(size: usize) -> usize {
    LINE_PAIR + (1 + 2 * size) * CHUNK
}

/// How far a rank has come. It only moves on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Absent,
    Running,
    /// It calls no more collectives, but still serves its rows.
    Returned,
    Gone,
}

#[derive(Debug)]
pub(in crate::group) struct ControlSegment {
    pub segment: Arc<Shared>,
    pub poison: Arc<Poison>,
    pub size: usize,
}

/// What one rank tells the others.
#[derive(Clone, Copy)]
pub(in crate::group) struct RankSlot<'a> {
    segment: &'a Shared,
    at: usize,
}

/// What the senders to one inbox and its reader share.
#[derive(Clone, Copy)]
pub(in crate::group) struct InboxCounts<'a> {
    /// The credit that unread messages hold.
    pub used_credit: &'a AtomicU32,
    /// The messages that have ever been sent.
    pub delivered: &'a AtomicU32,
    /// The bytes of the large messages that have been sent and not yet read.
    pub bytes_under_way: &'a AtomicU64,
}

/// A slot shows a wait for as long as this lives.
pub(crate) struct Waiting<'a> {
    len: &'a AtomicU32,
    pub(in crate::group) hash: u64,
}

impl ControlSegment {
    pub fn new(size: usize) -> Result<Self> {
        Ok(Self::over(Shared::zeroed(Self::communicator_at(size) + communicator_bytes(size), "a group")?, size))
    }

    pub fn map(descriptor: OwnedFd, size: usize) -> Result<Self> {
        let segment = Shared::map(descriptor)?;
        if segment.len() < Self::communicator_at(size) + communicator_bytes(size) {
            return Err(Error::refused("the group's segment is too small for its ranks"));
        }
        Ok(Self::over(segment, size))
    }

    fn over(segment: Shared, size: usize) -> Self {
        let segment = Arc::new(segment);
        Self { poison: Arc::new(Poison::new(segment.clone())), segment, size }
    }

    fn slot_at(size: usize, rank: usize) -> usize {
        Poison::room(size + 1) + 2 * LINE_PAIR + rank * SLOT_BYTES
    }

    pub fn communicator_at(size: usize) -> usize {
        Self::slot_at(size, size)
    }

    pub fn futex(&self) -> GroupFutex<'_> {
        GroupFutex(self.segment.atomic(Poison::room(self.size + 1)))
    }

    /// The bytes of the large results that have been sent and not yet read.
    pub fn results_under_way(&self) -> &AtomicU64 {
        self.segment.atomic(Poison::room(self.size + 1) + LINE_PAIR / 2)
    }

    /// Adds to the cores that any rank may use, and gives their number.
    pub fn add_cores(&self, cores: &[usize]) -> usize {
        let words: &[AtomicU64] = self.segment.atomics(Poison::room(self.size + 1) + LINE_PAIR, LINE_PAIR / 8);
        cores.iter().for_each(|core| _ = words[core / 64 % words.len()].fetch_or(1 << (core % 64), Relaxed));
        words.iter().map(|word| word.load(Relaxed).count_ones() as usize).sum()
    }

    #[inline]
    pub fn slot(&self, rank: usize) -> RankSlot<'_> {
        RankSlot { segment: &self.segment, at: Self::slot_at(self.size, rank) }
    }

    /// The coordinator's number as a writer of poison. Ranks write under their own.
    pub fn coordinator(&self) -> usize {
        self.size
    }

    pub fn advance(&self, rank: usize, phase: Phase) {
        self.slot(rank).word(PHASE).fetch_max(phase as u32, Release);
        if phase >= Phase::Returned {
            self.futex().wake(EVERYONE);
        }
    }

    /// The ranks that have not reached `state`.
    pub fn before(&self, phase: Phase) -> impl Iterator<Item = usize> {
        (0..self.size).filter(move |&rank| self.slot(rank).phase() < phase)
    }

    /// Poisons the group, wakes every waiter, and gives the group's first error.
    ///
    /// A writer that dies before it has woken the others is made up for by whoever watches it, who
    /// comes through here for that death.
    pub fn fail(&self, writer: usize, error: Error) -> Error {
        self.poison.set(writer, error.clone());
        self.futex().wake(EVERYONE);
        self.poison.check().err().unwrap_or(error)
    }

    /// Poisons the group with the end of `rank`.
    pub fn fail_rank(&self, writer: usize, rank: usize, cause: Failure) -> Error {
        let others = self.before(Phase::Returned).filter(|&other| other != rank);
        let waits = Vec::from_iter(others.filter_map(|other| Some((other, self.slot(other).wait()?))));
        let at = waits.first().map(|(_, at)| at.clone()).unwrap_or_default();
        let waiting = waits.iter().filter(|(_, wait)| *wait == at).map(|&(other, _)| other).collect();
        self.fail(writer, Error::RankFailed { rank, pid: self.slot(rank).pid(), cause, waiting, at })
    }

    /// A rank as `hivemem ls` shows it.
    pub fn rank_status(&self, index: usize) -> RankStatus {
        let slot = self.slot(index);
        let phase = slot.phase();
        let waiting_at = if phase == Phase::Running { slot.wait() } else { None };
        let state = if waiting_at.is_some() { "waiting".into() } else { format!("{phase:?}").to_lowercase() };
        RankStatus { index, pid: Some(slot.pid()).filter(|&pid| pid != 0), role: slot.role(), state, waiting_at }
    }

    /// Reads as `rank 0 waits at a barrier`.
    pub fn describe(&self, rank: usize) -> String {
        match (self.slot(rank).phase(), self.slot(rank).wait()) {
            (Phase::Absent, _) => format!("rank {rank} has not joined"),
            (Phase::Running, Some(wait)) => format!("rank {rank} waits at {wait}"),
            (Phase::Running, None) => format!("rank {rank} is running"),
            _ => format!("rank {rank} has returned"),
        }
    }
}

impl<'a> RankSlot<'a> {
    #[inline]
    fn word(self, offset: usize) -> &'a AtomicU32 {
        self.segment.atomic(self.at + offset)
    }

    pub fn phase(self) -> Phase {
        [Phase::Absent, Phase::Running, Phase::Returned, Phase::Gone][self.word(PHASE).load(Acquire) as usize % 4]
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

    pub fn inbox(self, kind: InboxKind) -> InboxCounts<'a> {
        let step = 8 * kind as usize;
        InboxCounts {
            used_credit: self.word(INBOXES + step),
            delivered: self.word(INBOXES + step + 4),
            bytes_under_way: self.segment.atomic(self.at + UNDER_WAY + step),
        }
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
