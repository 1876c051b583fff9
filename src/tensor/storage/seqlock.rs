//! The steps of a sequence lock, none of which waits.
//!
//! The low half of the word names the process that holds it, and the high half counts releases. A
//! reader copies its row and keeps the copy if the word was free and is unchanged. So readers usually
//! write nothing, and do not slow each other.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::os::sync::atomics::{AtomicU64, fence};

/// Process IDs have at most 22 bits.
pub(super) const PID: u64 = (1 << 30) - 1;
/// The holder only reads, so its death tears no row.
pub(super) const READING: u64 = 1 << 30;
pub(super) const HOLDER: u64 = PID | READING;
/// Someone has waited long. Only one who has may take the lock next, or else a writer that never
/// pauses would keep it for good.
pub(super) const WANTED: u64 = 1 << 31;
pub(super) const RELEASE: u64 = 1 << 32;

#[derive(Clone, Copy)]
pub(super) struct SeqLock<'a>(pub &'a AtomicU64);

impl SeqLock<'_> {
    #[inline]
    pub fn peek(self) -> u64 {
        self.0.load(Acquire)
    }

    /// Like [`peek`](Self::peek), for a word in memory that is mapped read-only, where Rust allows only relaxed loads.
    pub fn peek_read_only(self) -> u64 {
        let word = self.0.load(Relaxed);
        fence(Acquire);
        word
    }

    /// Runs `copy`, which only loads, and says whether it saw a whole row. `free` is from a peek that
    /// found no writer.
    #[inline]
    pub fn read(self, free: u64, copy: impl FnOnce()) -> bool {
        copy();
        // If a load in `copy` saw a writer's store, this pairs with that writer's fence, and the word
        // below has changed.
        fence(Acquire);
        self.0.load(Relaxed) == free
    }

    /// Takes the lock for `holder`, if the word is still `seen`.
    #[inline]
    pub fn take(self, seen: u64, holder: u64) -> bool {
        let taken = self.0.compare_exchange(seen, seen & !(HOLDER | WANTED) | holder, Acquire, Relaxed).is_ok();
        fence(Release);
        taken
    }

    #[inline]
    pub fn release(self, holder: u64) {
        self.0.fetch_add(RELEASE - holder, Release);
    }

    /// Names `other` as the holder, in place of `holder`.
    pub fn hand_over(self, holder: u64, other: u64) {
        self.0.fetch_add(other.wrapping_sub(holder), Release);
    }

    /// Asks for the next turn, and gives the word.
    pub fn want(self) -> u64 {
        self.0.fetch_or(WANTED, Relaxed) | WANTED
    }
}
