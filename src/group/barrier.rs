//! A barrier in one word, so that a round costs each rank one cache line.
//!
//! The word counts the arrivals, and sums a hash of the call that each came for. The last to arrive
//! can thus tell whether all came for the same, without reading anything else.

use std::sync::atomic::Ordering::{AcqRel, Acquire};

use crate::os::sync::atomics::AtomicU64;

const ARRIVALS: u64 = (1 << 12) - 1;
/// Someone sleeps, or is about to. A flag that is left over from the last round costs one idle ring.
const SLEEPER: u64 = 1 << 12;
/// One bit will do, since no further round can end without the rank that looks at it.
const ROUND: u64 = 1 << 13;
const HASH_SHIFT: u32 = 14;

#[derive(Clone, Copy)]
pub(super) struct Barrier<'a>(pub &'a AtomicU64);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Round(u64);

#[derive(Debug, PartialEq)]
pub(super) enum Arrival {
    Early(Round),
    /// The round is over. If there are sleepers, the caller must wake them.
    Last {
        sleepers: bool,
    },
    /// All are here, but for different calls. The round never ends.
    Mismatch,
}

impl Barrier<'_> {
    /// What any rank wrote before it arrived, every rank sees once the round has passed: all changes
    /// to the word are read-modify-writes, and so form one release sequence.
    #[inline]
    pub fn arrive(self, size: usize, hash: u64) -> Arrival {
        let share = hash << HASH_SHIFT;
        let before = self.0.fetch_add(share | 1, AcqRel);
        let others = size as u64 - 1;
        if before & ARRIVALS < others {
            return Arrival::Early(Round(before & ROUND));
        }
        if before >> HASH_SHIFT != share.wrapping_mul(others) >> HASH_SHIFT {
            return Arrival::Mismatch;
        }
        Arrival::Last { sleepers: self.0.swap(!before & ROUND, AcqRel) & SLEEPER != 0 }
    }

    #[inline]
    pub fn has_passed(self, round: Round) -> bool {
        self.0.load(Acquire) & ROUND != round.0
    }

    /// Like [`has_passed`](Self::has_passed). If it has not, the last to arrive will wake the caller.
    pub fn has_passed_or_will_wake(self, round: Round) -> bool {
        self.has_passed(round) || self.0.fetch_or(SLEEPER, AcqRel) & ROUND != round.0
    }
}
