//! What a group shares in order to meet and to fail together: the barrier, and who is at it.

use std::hint;
use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::time::Duration;

use super::collective::Collective;
use crate::error::{Error, Failure, Ranks, Result};
use crate::os::futex::{self, Stopwatch};
use crate::os::parallel;
use crate::os::poison::Poison;
use crate::os::segment::Shared;

// The futex word. Whatever ends a wait changes this one word, so that no wake-up can be missed.
const POISONED: u32 = 1;
const SOMEONE_RETURNED: u32 = 2;
/// The bits from here up count finished rounds, and wrap.
const ROUND: u32 = 4;

/// Two cache lines, which the hardware fetches as a pair.
const SLOT: usize = 128;
/// About as long as it takes to sleep and be woken.
const SPINS: u32 = 2000;

#[derive(Debug)]
pub(super) struct Control {
    /// The group's slot, and then one for each rank.
    segment: Shared,
    pub poison: Arc<Poison>,
    pub size: usize,
    timeout: Duration,
    /// Zero where ranks outnumber cores, since a spinner would then keep a late rank from running.
    spins: u32,
}

/// What one rank tells the others.
struct Seat<'a> {
    /// The collective that it last entered.
    tag: &'a AtomicU64,
    /// The round that it last entered, with the lowest bit set to tell round 0 from none.
    entered: &'a AtomicU32,
    pid: &'a AtomicU32,
    returned: &'a AtomicU32,
}

fn round_of(word: u32) -> u32 {
    word & !(ROUND - 1)
}

impl Control {
    pub fn new(size: usize, timeout: Duration) -> Result<Self> {
        Ok(Self {
            segment: Shared::zeroed((1 + size) * SLOT, "a group")?,
            poison: Arc::new(Poison::new(size + 1)?),
            size,
            timeout,
            spins: if size <= parallel::cores() { SPINS } else { 0 },
        })
    }

    fn word(&self) -> &AtomicU32 {
        self.segment.atomic(0)
    }

    fn arrivals(&self) -> &AtomicU32 {
        self.segment.atomic(4)
    }

    fn sleepers(&self) -> &AtomicU32 {
        self.segment.atomic(8)
    }

    fn seat(&self, rank: usize) -> Seat<'_> {
        let at = (1 + rank) * SLOT;
        let words: &[AtomicU32] = self.segment.atomics(at + 8, 3);
        Seat { tag: self.segment.atomic(at), entered: &words[0], pid: &words[1], returned: &words[2] }
    }

    /// The supervisor's number as a writer of poison. Ranks write under their own.
    pub fn supervisor(&self) -> usize {
        self.size
    }

    pub fn announce_start(&self, rank: usize) {
        self.seat(rank).pid.store(std::process::id(), Release);
    }

    /// The process IDs of the ranks that have started and not returned.
    pub fn running(&self) -> impl Iterator<Item = u32> {
        let seats = (0..self.size).map(|rank| self.seat(rank));
        seats.filter(|seat| seat.returned.load(Acquire) == 0).map(|seat| seat.pid.load(Acquire)).filter(|&pid| pid != 0)
    }

    /// Tells the others that `rank` will enter no more collectives.
    pub fn announce_return(&self, rank: usize) {
        self.seat(rank).returned.store(1, Release);
        self.raise(SOMEONE_RETURNED);
    }

    fn raise(&self, flag: u32) {
        self.word().fetch_or(flag, SeqCst);
        futex::wake_all(self.word());
    }

    /// Poisons the group, wakes every waiter, and gives the group's first error.
    ///
    /// A writer that dies before it has woken the others is made up for by the supervisor, which
    /// comes through here for that death.
    fn fail(&self, writer: usize, error: Error) -> Error {
        self.poison.set(writer, error.clone());
        self.raise(POISONED);
        self.poison.check().err().unwrap_or(error)
    }

    /// Poisons the group with the end of `rank`.
    pub fn fail_rank(&self, writer: usize, rank: usize, pid: u32, cause: Failure) -> Error {
        let round = round_of(self.word().load(Acquire));
        let waiting: Vec<usize> =
            (0..self.size).filter(|&other| other != rank && self.has_entered(other, round)).collect();
        let at = waiting.first().map(|&other| self.collective_of(other).to_string()).unwrap_or_default();
        self.fail(writer, Error::RankFailed { rank, pid, cause, waiting, at })
    }

    fn has_entered(&self, rank: usize, round: u32) -> bool {
        self.seat(rank).entered.load(Acquire) == round | 1
    }

    fn collective_of(&self, rank: usize) -> Collective {
        Collective::from_tag(self.seat(rank).tag.load(Relaxed))
    }

    /// Waits until every rank is here for the same collective. What any rank wrote before, every
    /// rank sees after: arrivals form a release sequence, which the last one passes on in the word.
    pub fn meet(&self, rank: usize, collective: Collective) -> Result<()> {
        self.poison.check()?;
        let (round, seat, tag) = (round_of(self.word().load(Acquire)), self.seat(rank), collective.tag());
        seat.tag.store(tag, Relaxed);
        seat.entered.store(round | 1, Release);
        if self.arrivals().fetch_add(1, AcqRel) as usize + 1 < self.size {
            return self.wait(rank, round, collective);
        }

        if let Some(other) = (0..self.size).find(|&other| self.seat(other).tag.load(Relaxed) != tag) {
            let ranks = [rank.min(other), rank.max(other)];
            let calls = ranks.map(|rank| self.collective_of(rank).to_string());
            return Err(self.fail(rank, Error::CollectiveMismatch { ranks, calls }));
        }
        self.arrivals().store(0, Relaxed);
        self.word().fetch_add(ROUND, SeqCst);
        // Either this load sees a sleeper, or that sleeper's futex call sees the new round.
        if self.sleepers().load(SeqCst) > 0 {
            futex::wake_all(self.word());
        }
        Ok(())
    }

    fn wait(&self, rank: usize, round: u32, collective: Collective) -> Result<()> {
        for _ in 0..self.spins {
            if round_of(self.word().load(Acquire)) != round {
                return Ok(());
            }
            hint::spin_loop();
        }
        let mut stopwatch = Stopwatch::start();
        loop {
            let word = self.word().load(Acquire);
            // A finished round comes first: a rank may pass it and return or die straight after.
            if round_of(word) != round {
                return Ok(());
            }
            if word & POISONED != 0 {
                self.poison.check()?;
            }
            if word & SOMEONE_RETURNED != 0
                && let Some(gone) = (0..self.size).find(|&other| self.seat(other).returned.load(Acquire) != 0)
            {
                return Err(self.fail_rank(rank, gone, self.seat(gone).pid.load(Acquire), Failure::Returned));
            }
            let Some(left) = self.timeout.checked_sub(stopwatch.read()) else {
                return Err(self.time_out(rank, round, collective));
            };
            self.sleepers().fetch_add(1, SeqCst);
            futex::wait(self.word(), word, left.min(Stopwatch::LONGEST_SLEEP));
            self.sleepers().fetch_sub(1, Relaxed);
        }
    }

    fn time_out(&self, rank: usize, round: u32, collective: Collective) -> Error {
        let missing: Vec<usize> = (0..self.size).filter(|&other| !self.has_entered(other, round)).collect();
        let what = match missing[..] {
            [] => format!("the last rank to finish {collective}"),
            _ => format!("{} to reach {collective}", Ranks(&missing)),
        };
        self.fail(rank, Error::Timeout { what, after: self.timeout })
    }
}
