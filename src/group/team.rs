//! Ranks that meet: a whole group, a role or a subgroup.
//!
//! A team's memory is its barrier, and chunks through which its collectives' data goes.

use std::cell::Cell;
use std::hint;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::Duration;

use super::Transport;
use super::barrier::{Arrival, Barrier};
use super::call::Call;
use super::global::Global;
use super::member::{Member, Sleeper};
use super::post::{Lane, Letter, Topic};
use super::world::{SLOT, State, World};
use crate::error::{Error, Ranks, Result};
use crate::os::memory::segment::Shared;

/// Longer arrays go through in chunks of this many bytes, which stay in the cache.
pub(super) const CHUNK: usize = 64 << 10;

/// The barrier, a chunk for results, and two chunks for each rank.
pub(super) const fn room(size: usize) -> usize {
    SLOT + (1 + 2 * size) * CHUNK
}

/// A clone is another handle to the same place in the team.
#[derive(Clone, Debug)]
pub(super) struct Team {
    pub member: Arc<Member>,
    pub id: u64,
    /// The members' numbers in the whole group.
    pub ranks: Vec<usize>,
    /// This rank's position among them.
    pub index: usize,
    pub global: Global,
    pub segment: Arc<Shared>,
    at: usize,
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

impl Team {
    pub fn whole(member: Arc<Member>) -> Self {
        let (segment, size, index) = (member.world.segment.clone(), member.world.size, member.index);
        Self { at: World::team_at(size), ..Self::new(member, 0, (0..size).collect(), index, segment) }
    }

    pub fn new(member: Arc<Member>, id: u64, ranks: Vec<usize>, index: usize, segment: Arc<Shared>) -> Self {
        let sleepers = ranks.iter().fold(0, |bits, &rank| bits | Sleeper::Caller.bit(rank));
        let global = Global { index, size: ranks.len() };
        Self {
            member,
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
        self.member.check()?;
        self.counts.turn.store((self.counts.turn.load(Relaxed) + 1) % (2 * self.size()), Relaxed);
        Ok(())
    }

    /// Where a rank's chunk for this turn starts. Chunks go round, so that a rank writes one that it
    /// last read and that is in its own cache. That halves the time of a large all-reduce.
    pub fn chunk_of(&self, index: usize) -> usize {
        self.result_chunk() + (1 + (2 * index + self.counts.turn.load(Relaxed)) % (2 * self.size())) * CHUNK
    }

    pub fn result_chunk(&self) -> usize {
        self.at + SLOT
    }

    /// Waits until every rank is here for the same call. What any wrote before, all see after.
    #[inline]
    pub fn meet(&self, call: Call) -> Result<()> {
        self.meet_by(self.member.transport, call, self.member.timeout)
    }

    pub fn meet_by(&self, transport: Transport, call: Call, timeout: Duration) -> Result<()> {
        let member = &*self.member;
        member.check()?;
        let waiting = member.show(call);
        self.counts.meetings.store(self.counts.meetings.load(Relaxed) + 1, Relaxed);
        member.world.seat(member.index).meeting().store(self.meeting(), Relaxed);
        let met = match transport {
            Transport::Shared => self.meet_at_the_word(waiting.hash, timeout),
            Transport::Channel => self.meet_by_post(waiting.hash, timeout),
        };
        // A rank that has given up on a meeting is out of step for good.
        let met = met.map_err(|error| member.world.fail(member.index, error))?;
        met.ok_or_else(|| member.world.fail(member.index, Error::Timeout { what: self.lateness(call), after: timeout }))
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
        ranks.iter().copied().find(|&rank| self.member.state_of(rank) >= State::Returned)
    }

    fn meet_at_the_word(&self, hash: u64, timeout: Duration) -> Result<Option<()>> {
        let barrier = Barrier(self.segment.atomic(self.at));
        let round = match barrier.arrive(self.size(), hash) {
            Arrival::Early(round) => round,
            Arrival::Mismatch => return Err(self.mismatch()),
            Arrival::Last { sleepers } => {
                if sleepers {
                    self.member.world.bell().ring(self.sleepers);
                }
                return Ok(Some(()));
            }
        };
        for _ in 0..self.member.spins.load(Relaxed) {
            if barrier.has_passed(round) {
                return Ok(Some(()));
            }
            hint::spin_loop();
        }
        let look = || Ok(barrier.has_passed_or_will_wake(round).then_some(()));
        self.member.wait(Sleeper::Caller, timeout, || self.first_returned(&self.ranks), look)
    }

    /// The others write to the first rank, which writes back when all have.
    fn meet_by_post(&self, hash: u64, timeout: Duration) -> Result<Option<()>> {
        let (member, topic) = (&*self.member, Topic::Meeting { team: self.id });
        let (first, others) = self.ranks.split_at(1);
        let hear_from = |ranks: &[usize]| {
            let mut letters: Vec<Letter> = Vec::new();
            let look = || {
                while letters.len() < ranks.len() {
                    let Some(letter) = member.take(Lane::Mail, |letter| Ok(letter.topic == topic))? else {
                        return Ok(None);
                    };
                    letters.push(letter);
                }
                Ok(Some(std::mem::take(&mut letters)))
            };
            member.wait(Sleeper::Caller, timeout, || self.first_returned(ranks), look)
        };
        if self.index > 0 {
            member.post(first[0], Lane::Mail, topic.clone(), &hash.to_le_bytes())?;
            return Ok(hear_from(first)?.map(drop));
        }
        let Some(letters) = hear_from(others)? else { return Ok(None) };
        if letters.iter().any(|letter| letter.body != hash.to_le_bytes()) {
            return Err(self.mismatch());
        }
        others.iter().try_for_each(|&rank| member.post(rank, Lane::Mail, topic.clone(), &())).map(Some)
    }

    /// All ranks are here, and their seats show different calls.
    fn mismatch(&self) -> Error {
        let seat = |rank| self.member.world.seat(rank);
        let differs = |&rank: &usize| seat(rank).hash().load(Relaxed) != seat(self.ranks[0]).hash().load(Relaxed);
        let ranks = [self.ranks[0], self.ranks.iter().copied().find(differs).unwrap_or(self.member.index)];
        Error::CollectiveMismatch {
            ranks,
            calls: ranks.map(|rank| seat(rank).wait().unwrap_or("another collective".into())),
        }
    }

    fn lateness(&self, call: Call) -> String {
        let world = &self.member.world;
        let late = Vec::from_iter(
            self.ranks.iter().copied().filter(|&rank| world.seat(rank).meeting().load(Relaxed) != self.meeting()),
        );
        match late[..] {
            [] => format!("the last rank to finish {call}"),
            _ => {
                let waits = late.iter().filter(|&&rank| world.seat(rank).wait().is_some());
                let waits: String = waits.take(4).map(|&rank| format!("; {}", world.describe(rank))).collect();
                format!("{} to reach {call}{waits}", Ranks(&late))
            }
        }
    }
}
