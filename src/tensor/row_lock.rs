//! The lock on one stripe of a mutable tensor's rows.
//!
//! It is a sequence lock. The low half of the word is the ID of the process that holds it, or zero,
//! and the high half counts releases. A reader copies its row and keeps the copy if the word was
//! free and is unchanged. So readers write nothing: they do not slow each other, and one that dies
//! leaves no lock behind.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};
use std::time::Duration;
use std::{hint, thread};

use crate::error::{Error, Result};
use crate::os::futex::Stopwatch;
use crate::os::{poison, process};

const HOLDER: u64 = u32::MAX as u64;
const RELEASE: u64 = 1 << 32;

/// A lock is held for one row's copy, so only a holder that is stopped takes this long.
const TIMEOUT: Duration = Duration::from_secs(60);
/// A dead holder is blamed only after this long, by when its supervisor has named it as a rank.
const SUSPECT_AFTER: Duration = Duration::from_millis(200);

#[derive(Clone, Copy)]
pub(super) struct RowLock<'a> {
    pub word: &'a AtomicU64,
    /// What errors call the tensor.
    pub label: &'a str,
}

impl RowLock<'_> {
    /// Runs `copy`, which only loads, until it has seen a whole row.
    #[inline]
    pub fn read(self, mut copy: impl FnMut()) -> Result<()> {
        for _ in 0..16 {
            let before = self.free_word()?;
            copy();
            // If a load in `copy` saw a writer's store, this pairs with that writer's fence, and
            // the word below has changed.
            fence(Acquire);
            if self.word.load(Relaxed) == before {
                return Ok(());
            }
        }
        // Writers that never pause would starve the reader, so it takes a turn among them.
        self.write(std::process::id(), copy)
    }

    /// Runs `change`, which does not panic, with the lock held by process `pid`.
    #[inline]
    pub fn write(self, pid: u32, change: impl FnOnce()) -> Result<()> {
        let free = loop {
            let free = self.free_word()?;
            if self.word.compare_exchange_weak(free, free | u64::from(pid), Acquire, Relaxed).is_ok() {
                break free;
            }
        };
        fence(Release);
        change();
        self.word.store(free.wrapping_add(RELEASE), Release);
        Ok(())
    }

    #[inline]
    fn free_word(self) -> Result<u64> {
        let word = self.word.load(Acquire);
        if word & HOLDER == 0 { Ok(word) } else { self.wait() }
    }

    /// Polls, so that a release is one plain store with nobody to wake. A wait is long only where
    /// the holder has lost its core.
    #[cold]
    fn wait(self) -> Result<u64> {
        let mut stopwatch = Stopwatch::start();
        let mut round = 0u64;
        loop {
            let word = self.word.load(Acquire);
            if word & HOLDER == 0 {
                return Ok(word);
            }
            round += 1;
            match round {
                ..=200 => hint::spin_loop(),
                201..=210 => thread::yield_now(),
                _ => {
                    poison::check_current()?;
                    self.check_holder(word, stopwatch.read())?;
                    thread::sleep(Duration::from_micros(round.min(2000)));
                }
            }
        }
    }

    fn check_holder(self, word: u64, waited: Duration) -> Result<()> {
        let pid = (word & HOLDER) as u32;
        // The second load tells a holder that died from one that released and then exited.
        if waited >= SUSPECT_AFTER && process::has_ended(pid) && self.word.load(Acquire) == word {
            return Err(Error::TornRow { what: self.label.into(), pid });
        }
        if waited >= TIMEOUT {
            let what = format!("process {pid} to release a row of {}", self.label);
            return Err(Error::Timeout { what, after: TIMEOUT });
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_that_a_dead_process_holds_is_an_error_and_no_hang() {
        // Process IDs end at 2^22, so none has this one.
        let pid = (1 << 22) + 1;
        let word = AtomicU64::new(u64::from(pid));
        let lock = RowLock { word: &word, label: "the tensor" };
        let torn = Err(Error::TornRow { what: "the tensor".into(), pid });
        assert_eq!((lock.read(|| ()), lock.write(1, || ())), (torn.clone(), torn));
    }

    #[test]
    fn a_reader_that_writers_keep_interrupting_takes_the_lock() {
        let word = AtomicU64::new(0);
        let lock = RowLock { word: &word, label: "the tensor" };
        let mut held = false;
        let interrupt = || {
            held = word.load(Relaxed) & HOLDER != 0;
            if !held {
                lock.write(1, || ()).unwrap();
            }
        };
        lock.read(interrupt).unwrap();
        assert!(held && word.load(Relaxed) & HOLDER == 0);
    }
}
