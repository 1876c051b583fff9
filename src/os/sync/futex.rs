//! Sleeping on a word of shared memory, and keeping count of how long.

use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::time::TimeSpec;
use nix::time::ClockId;

/// Sleeps while `word` holds `expected`, for at most `timeout`. It may also return for no reason.
pub(in crate::os) fn wait(word: &AtomicU32, expected: u32, bits: u32, timeout: Duration) {
    let Ok(now) = ClockId::CLOCK_MONOTONIC.now() else { return };
    let until = now + TimeSpec::from_duration(timeout);
    let (until, unused): (*const libc::timespec, _) = (until.as_ref(), ptr::null::<u8>());
    // SAFETY: both pointers that are used are valid for the call, and the kernel only reads through them.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT_BITSET, expected, until, unused, bits) };
}

/// Wakes the threads of any process that sleep on `word` with any of `bits`.
pub(in crate::os) fn wake(word: &AtomicU32, bits: u32) {
    let unused = ptr::null::<u8>();
    // SAFETY: the kernel uses the address only as a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE_BITSET, i32::MAX, unused, unused, bits) };
}

/// Adds up the time of a wait. Time in which the process was stopped counts for little, so a job
/// that was suspended for a night does not wake to a timeout.
pub(crate) struct Stopwatch {
    last: Instant,
    waited: Duration,
}

impl Stopwatch {
    /// The longest that a waiter may sleep between two readings.
    pub const LONGEST_SLEEP: Duration = Duration::from_millis(250);

    pub fn start() -> Self {
        Self { last: Instant::now(), waited: Duration::ZERO }
    }

    pub fn read(&mut self) -> Duration {
        let now = Instant::now();
        self.waited += (now - self.last).min(2 * Self::LONGEST_SLEEP);
        self.last = now;
        self.waited
    }
}
