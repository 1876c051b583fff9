//! A communicator is a set of ranks that call collectives together: a whole group, a role or a subgroup.
//!
//! Its memory is its barrier, and chunks through which its collectives' data goes.

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use super::state::RankState;
use crate::error::{Error, Ranks, Result};
use crate::group::shared::barrier::{Barrier, Meeting};
use crate::group::shared::call::Call;
use crate::group::shared::control::{CHUNK, ControlSegment, LINE_PAIR, Phase};
use crate::group::shared::global_place::GlobalPlace;
use crate::group::shared::message::{InboxKind, Message, Topic};
use crate::group::shared::wait::Sleeper;
use crate::ipc::Transport;
use crate::os::memory::segment::Shared;

/// A clone is another handle to the same place in the communicator.
#[derive(Clone, Debug)]
pub(super) struct Communicator {
    pub state: Arc<RankState>,
    pub id: u64,
    /// Its ranks' numbers in the whole group.
    pub ranks: Vec<usize>,
    /// This rank's position among them.
    pub index: usize,
    pub global: GlobalPlace,
    pub segment: Arc<Shared>,
    /// Where its memory starts in the segment.
    at: usize,
    /// Its ranks' bits on the group's futex.
    sleepers: u32,
    counts: Arc<Counts>,
    /// Collectives have an order, so one thread at a time calls them.
    _unshared: PhantomData<Cell<()>>,
}

#[derive(Debug, Default)]
struct Counts {
    meetings: AtomicU64,
    turn: AtomicUsize,
}

impl Communicator {
    pub fn whole(state: Arc<RankState>) -> Self {
        let (segment, size, index) = (state.control.segment.clone(), state.control.size, state.index);
        Self { at: ControlSegment::communicator_at(size), ..Self::new(state, 0, (0..size).collect(), index, segment) }
    }

    pub fn new(state: Arc<RankState>, id: u64, ranks: Vec<usize>, index: usize, segment: Arc<Shared>) -> Self {
        let sleepers = ranks.iter().fold(0, |bits, &rank| bits | Sleeper::Caller.bit(rank));
        let global = GlobalPlace { index, size: ranks.len() };
        Self {
            state,
            id,
            ranks,
            index,
            global,
            segment,
            at: 0,
            sleepers,
            counts: Arc::default(),
            _unshared: PhantomData,
        }
    }

    pub fn size(&self) -> usize {
        self.ranks.len()
    }

    /// Moves on to the other half of the chunks. A chunk is thus rewritten only after a later meeting,
    /// which the others come to when they have read it. One that has given up must not write at all.
    pub fn next_turn(&self) -> Result<()> {
        self.state.check()?;
        self.counts.turn.store((self.counts.turn.load(Relaxed) + 1) % (2 * self.size()), Relaxed);
        Ok(())
    }

    /// Where a rank's chunk for this turn starts. Chunks go round, so that a rank writes one that it
    /// last read and that is in its own cache. That halves the time of a large all-reduce.
    pub fn chunk_of(&self, index: usize) -> usize {
        self.result_chunk() + (1 + (2 * index + self.counts.turn.load(Relaxed)) % (2 * self.size())) * CHUNK
    }

    pub fn result_chunk(&self) -> usize {
        self.at + LINE_PAIR
    }

    /// Waits until every rank is here for the same call. What any wrote before, all see after.
    #[inline]
    pub fn meet(&self, call: Call) -> Result<()> {
        self.meet_by(self.state.transport, call, self.state.timeout)
    }

    pub fn meet_by(&self, transport: Transport, call: Call, timeout: Duration) -> Result<()> {
        let state = &*self.state;
        state.check()?;
        let waiting = state.show(call);
        self.counts.meetings.store(self.counts.meetings.load(Relaxed) + 1, Relaxed);
        state.control.slot(state.index).meeting().store(self.meeting(), Relaxed);
        let met = match transport {
            Transport::Shared => self.meet_at_the_barrier(waiting.hash, timeout),
            Transport::Channel => self.meet_by_messages(waiting.hash, timeout),
        };
        // A rank that has given up on a meeting is out of step for good.
        let error = match met {
            Ok(Meeting::Passed) => return Ok(()),
            Ok(Meeting::Mismatch) => self.mismatch(),
            Ok(Meeting::TimedOut) => Error::Timeout { what: self.lateness(call), after: timeout },
            Err(error) => error,
        };
        Err(state.control.fail(state.index, error))
    }

    /// Gives an error in a collective's arguments. Ranks that all have one stay in step, and others
    /// hear of a mismatch. Without the meeting, their call would be paired with this rank's next.
    pub fn refuse<T>(&self, error: Error) -> Result<T> {
        let _ = self.meet(Call::Other("a collective with bad arguments"));
        Err(error)
    }

    fn meeting(&self) -> u64 {
        self.id.wrapping_add(self.counts.meetings.load(Relaxed))
    }

    /// The first of these ranks that will come to no more meetings.
    fn first_returned(&self, ranks: &[usize]) -> Option<usize> {
        ranks.iter().copied().find(|&rank| self.state.phase_of(rank) >= Phase::Returned)
    }

    fn meet_at_the_barrier(&self, hash: u64, timeout: Duration) -> Result<Meeting> {
        let barrier = Barrier { word: self.segment.atomic(self.at), size: self.size(), sleepers: self.sleepers };
        barrier.meet(&*self.state, hash, timeout, || self.first_returned(&self.ranks))
    }

    /// The others write to the first rank, which writes back when all have.
    fn meet_by_messages(&self, hash: u64, timeout: Duration) -> Result<Meeting> {
        let (state, topic) = (&*self.state, Topic::Meeting { communicator: self.id });
        let (first, others) = self.ranks.split_at(1);
        let hear_from = |ranks: &[usize]| {
            let mut messages: Vec<Message> = Vec::new();
            let look = || {
                while messages.len() < ranks.len() {
                    let Some(message) = state.take(InboxKind::General, |message| Ok(message.topic == topic))? else {
                        return Ok(None);
                    };
                    messages.push(message);
                }
                Ok(Some(std::mem::take(&mut messages)))
            };
            state.wait(Sleeper::Caller, timeout, || self.first_returned(ranks), look)
        };
        if self.index > 0 {
            state.send(first[0], InboxKind::General, topic.clone(), &hash.to_le_bytes())?;
            return Ok(if hear_from(first)?.is_some() { Meeting::Passed } else { Meeting::TimedOut });
        }
        let Some(messages) = hear_from(others)? else { return Ok(Meeting::TimedOut) };
        if messages.iter().any(|message| message.body != hash.to_le_bytes()) {
            return Ok(Meeting::Mismatch);
        }
        others.iter().try_for_each(|&rank| state.send(rank, InboxKind::General, topic.clone(), &()))?;
        Ok(Meeting::Passed)
    }

    /// All ranks are here, and their slots show different calls.
    fn mismatch(&self) -> Error {
        let slot = |rank| self.state.control.slot(rank);
        let differs = |&rank: &usize| slot(rank).hash().load(Relaxed) != slot(self.ranks[0]).hash().load(Relaxed);
        let ranks = [self.ranks[0], self.ranks.iter().copied().find(differs).unwrap_or(self.state.index)];
        Error::CollectiveMismatch {
            ranks,
            calls: ranks.map(|rank| slot(rank).wait().unwrap_or("another collective".into())),
        }
    }

    fn lateness(&self, call: Call) -> String {
        let control = &self.state.control;
        let late = Vec::from_iter(
            self.ranks.iter().copied().filter(|&rank| control.slot(rank).meeting().load(Relaxed) != self.meeting()),
        );
        match late[..] {
            [] => format!("the last rank to finish {call}"),
            _ => {
                let waits = late.iter().filter(|&&rank| control.slot(rank).wait().is_some());
                let waits: String = waits.take(4).map(|&rank| format!("; {}", control.describe(rank))).collect();
                format!("{} to reach {call}{waits}", Ranks(&late))
            }
        }
    }
}
