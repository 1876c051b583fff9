//! One futex for all the waits of a group, so that a failure can wake every one of them.

use std::sync::atomic::Ordering::{Acquire, Release};
use std::time::Duration;

use crate::os::sync::atomics::AtomicU32;
use crate::os::sync::futex;

/// Sleepers each have a bit, which some may share. A wake-up reaches only those whose bits it names.
#[derive(Clone, Copy)]
pub(crate) struct GroupFutex<'a>(pub &'a AtomicU32);

impl GroupFutex<'_> {
    /// Wakes these sleepers, to see whatever the caller has done.
    pub fn wake(self, sleepers: u32) {
        self.0.fetch_add(1, Release);
        futex::wake(self.0, sleepers);
    }

    /// Looks, and sleeps if that finds nothing. A wake-up for anything that `look` missed ends the sleep
    /// or prevents it, since the word is read first.
    pub fn look_or_sleep<T>(self, sleeper: u32, timeout: Duration, look: impl FnOnce() -> Option<T>) -> Option<T> {
        let wake_ups = self.0.load(Acquire);
        let found = look();
        if found.is_none() {
            futex::wait(self.0, wake_ups, sleeper, timeout);
        }
        found
    }
}
