//! The loop in which every wait of a group sleeps, and which a failure or a rank's end leaves with an error.
//!
//! `tests/model.rs` runs this file under a model checker, with a [`Waiter`] of its own.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::os::sync::futex::Stopwatch;
use crate::os::sync::group_futex::GroupFutex;
use crate::os::sync::interrupt::Interrupts;

/// The bits of all sleepers.
pub(in crate::group) const EVERYONE: u32 = u32::MAX;

/// The kinds of thread that sleep on the group's futex.
#[derive(Clone, Copy)]
pub(crate) enum Sleeper {
    Caller,
    Service,
}

impl Sleeper {
    pub(in crate::group) fn bit(self, rank: usize) -> u32 {
        1 << (16 * self as usize + rank % 16)
    }
}

/// What a wait needs of the rank that waits.
pub(in crate::group) trait Waiter {
    /// The rank's number in the whole group.
    fn index(&self) -> usize;

    fn futex(&self) -> GroupFutex<'_>;

    /// How often to look at a barrier before sleeping.
    fn spins(&self) -> u32;

    /// Fails if the group has, or if this process may not act as the rank.
    fn check(&self) -> Result<()>;

    /// Fails if the coordinator has left and ended.
    fn check_coordinator(&self) -> Result<()>;

    /// Fails the group with an error of this rank's, and gives the group's first error.
    fn fail(&self, error: Error) -> Error;

    /// Like [`fail`](Self::fail), for another rank that has returned while this one needs it.
    fn blame_returned(&self, rank: usize) -> Error;

    /// Empties the inboxes that may be keeping a sender waiting. Every wait does this, so ranks that all send first,
    /// or that send ahead of a barrier, do not block each other.
    fn make_room(&self) -> Result<()>;
}

/// Waits until `look` finds something, or gives `None` after `timeout`. `gone` names a rank that has left and without
/// which it never will.
pub(in crate::group) fn until<T>(
    waiter: &impl Waiter,
    sleeper: Sleeper,
    timeout: Duration,
    gone: impl Fn() -> Option<usize>,
    mut look: impl FnMut() -> Result<Option<T>>,
) -> Result<Option<T>> {
    let (mut stopwatch, mut interrupts) = (Stopwatch::start(), Interrupts::default());
    loop {
        let waited = stopwatch.read();
        interrupts.check(waited).map_err(|error| waiter.fail(error))?;
        let left = timeout.saturating_sub(waited);
        let mut round = || {
            // Ends are read first and reported last: a rank may do its part and end straight after.
            let (gone, coordinator, health) = (gone(), waiter.check_coordinator(), waiter.check());
            if let Some(found) = look()? {
                return Ok(Some(Some(found)));
            }
            health?;
            if let Some(rank) = gone {
                return Err(waiter.blame_returned(rank));
            }
            coordinator?;
            waiter.make_room().map(|()| left.is_zero().then_some(None))
        };
        let (bit, sleep) = (sleeper.bit(waiter.index()), left.min(Stopwatch::LONGEST_SLEEP));
        if let Some(outcome) = waiter.futex().look_or_sleep(bit, sleep, || round().transpose()) {
            return outcome;
        }
    }
}
