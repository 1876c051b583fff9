//! Sleeping on a word of shared memory, and keeping count of how long.

use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

use nix::libc;
use nix::sys::time::TimeSpec;

/// Sleeps while `word` holds `expected`, for at most `timeout`. It may also return for no reason.
pub(crate) fn wait(word: &AtomicU32, expected: u32, timeout: Duration) {
    let timeout = TimeSpec::from_duration(timeout);
    let timeout: *const libc::timespec = timeout.as_ref();
    // SAFETY: both pointers are valid for the call, and the kernel only reads through them.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAIT, expected, timeout) };
}

/// Wakes every thread of any process that sleeps on `word`.
pub(crate) fn wake_all(word: &AtomicU32) {
    // SAFETY: the kernel uses the address only as a key.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), libc::FUTEX_WAKE, i32::MAX, ptr::null::<u8>()) };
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
