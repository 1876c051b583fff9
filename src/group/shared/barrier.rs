//! A barrier in one word, so that a round costs each rank one cache line.
//!
//! The word counts the arrivals, and sums a hash of the call that each came for. The last to arrive
//! can thus tell whether all came for the same, without reading anything else.
//!
//! `tests/model.rs` runs this file under a model checker.

use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::time::Duration;

use super::wait::{self, Sleeper, Waiter};
use crate::error::Result;
use crate::os::sync::atomics::{AtomicU64, spin_loop};

const ARRIVALS: u64 = (1 << 12) - 1;
/// Someone sleeps, or is about to. A flag that is left over from the last round costs one idle wake-up.
const SLEEPER: u64 = 1 << 12;
/// One bit will do, since no further round can end without the rank that looks at it.
const ROUND: u64 = 1 << 13;
const HASH_SHIFT: u32 = 14;

#[derive(Clone, Copy)]
pub(in crate::group) struct Barrier<'a> {
    pub word: &'a AtomicU64,
    /// The number of ranks that meet at it.
    pub size: usize,
    /// Their bits on the group's futex.
    pub sleepers: u32,
}

/// How a rank's wait at a barrier ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::group) enum Meeting {
    Passed,
    /// All came, but for different calls. Only the last rank hears this, and must fail the group to free the others.
    Mismatch,
    TimedOut,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Round(u64);

#[derive(Debug, PartialEq)]
enum Arrival {
    Early(Round),
    /// The round is over. If there are sleepers, the caller must wake them.
    Last {
        sleepers: bool,
    },
    /// All are here, but for different calls. The round never ends.
    Mismatch,
}

impl Barrier<'_> {
    /// Arrives for the call with this `hash`, and waits for the others: it spins, and then sleeps. `gone` names a rank
    /// that will never come.
    #[inline]
    pub fn meet(
        self,
        waiter: &impl Waiter,
        hash: u64,
        timeout: Duration,
        gone: impl Fn() -> Option<usize>,
    ) -> Result<Meeting> {
        let round = match self.arrive(hash) {
            Arrival::Early(round) => round,
            Arrival::Mismatch => return Ok(Meeting::Mismatch),
            Arrival::Last { sleepers } => {
                if sleepers {
                    waiter.futex().wake(self.sleepers);
                }
                return Ok(Meeting::Passed);
            }
        };
        for _ in 0..waiter.spins() {
            if self.has_passed(round) {
                return Ok(Meeting::Passed);
            }
            spin_loop();
        }
        let look = || Ok(self.has_passed_or_will_wake(round).then_some(Meeting::Passed));
        Ok(wait::until(waiter, Sleeper::Caller, timeout, gone, look)?.unwrap_or(Meeting::TimedOut))
    }

    /// What any rank wrote before it arrived, every rank sees once the round has passed: all changes
    /// to the word are read-modify-writes, and so form one release sequence.
    #[inline]
    fn arrive(self, hash: u64) -> Arrival {
        let share = hash << HASH_SHIFT;
        let before = self.word.fetch_add(share | 1, AcqRel);
        let others = self.size as u64 - 1;
        if before & ARRIVALS < others {
            return Arrival::Early(Round(before & ROUND));
        }
        if before >> HASH_SHIFT != share.wrapping_mul(others) >> HASH_SHIFT {
            return Arrival::Mismatch;
        }
        Arrival::Last { sleepers: self.word.swap(!before & ROUND, AcqRel) & SLEEPER != 0 }
    }

    #[inline]
    fn has_passed(self, round: Round) -> bool {
        self.word.load(Acquire) & ROUND != round.0
    }

    /// Like [`has_passed`](Self::has_passed). If it has not, the last to arrive will wake the caller.
    fn has_passed_or_will_wake(self, round: Round) -> bool {
        self.has_passed(round) || self.word.fetch_or(SLEEPER, AcqRel) & ROUND != round.0
    }
}
