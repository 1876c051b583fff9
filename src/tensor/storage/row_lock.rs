//! The lock on one stripe of a mutable tensor's rows: how long to wait for it, and for whom.
//!
//! `tests/model.rs` runs this file under a model checker.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::seqlock::{HOLDER, PID, READING, RELEASE, SeqLock, WANTED};
use crate::error::{Error, Result};
use crate::os::poison;
use crate::os::process;
use crate::os::sync::atomics::{AtomicU64, sleep, spin_loop, tries, yield_now};
use crate::os::sync::futex::Stopwatch;
use crate::os::sync::interrupt::Interrupts;

/// Looks at a busy lock in one attempt to take or read it.
const SPINS: u32 = tries(200);
/// Copies that a reader makes without the lock.
const FREE_READS: u32 = tries(4);
/// Attempts with a yield between them, before a waiter starts to sleep.
const YIELDS: u32 = tries(10);
pub(super) const POLL: Duration = Duration::from_micros(100);
/// A lock is held for one row's copy, so only a holder that is stopped takes this long.
const TIMEOUT: Duration = Duration::from_secs(60);
/// A dead holder is blamed only after this long, by when its supervisor has named it as a rank.
pub(super) const SUSPECT_AFTER: Duration = Duration::from_millis(200);

/// Process IDs then say nothing of who lives, and only a group's poison or the timeout ends a wait.
pub(super) const SEVERAL_NAMESPACES: u64 = u64::MAX;

#[derive(Clone, Copy)]
pub(super) struct RowLock<'a> {
    pub word: &'a AtomicU64,
    /// The PID namespace of all who use the lock.
    pub namespace: &'a AtomicU64,
    /// What errors call the tensor.
    pub label: &'a str,
}

/// Releases the lock, after a panic too.
struct Held<'a> {
    lock: SeqLock<'a>,
    holder: u64,
}

impl Drop for Held<'_> {
    #[inline]
    fn drop(&mut self) {
        self.lock.release(self.holder);
    }
}

impl RowLock<'_> {
    /// Runs `copy`, which only loads, until it has seen a whole row.
    #[inline]
    pub fn read(self, mut copy: impl FnMut()) -> Result<()> {
        for _ in 0..FREE_READS {
            let Some(free) = self.spin_until_clear(HOLDER) else { break };
            if SeqLock(self.word).read(free, &mut copy) {
                return Ok(());
            }
        }
        // Writers that never pause would starve the reader, so it takes a turn among them.
        self.hold(u64::from(process::current()) | READING, copy)
    }

    /// Like [`read`](Self::read), for a process that may not write the word, and so cannot take a turn. Where writers
    /// never pause, `ask_owner` gets the row from one that can, or says that it could not.
    pub fn read_without_taking(
        self,
        row: &mut [u8],
        copy: impl Fn(&mut [u8]),
        ask_owner: impl Fn(&mut [u8]) -> Result<bool>,
    ) -> Result<()> {
        if self.copy_between_writes(|| copy(row)) {
            return Ok(());
        }
        let (mut waited, mut held, mut interrupts) = (Stopwatch::start(), Stopwatch::start(), Interrupts::default());
        let mut releases = SeqLock(self.word).peek_read_only() / RELEASE;
        while waited.read() < TIMEOUT {
            poison::check_current()?;
            interrupts.check(waited.read())?;
            sleep(if waited.read() < SUSPECT_AFTER { POLL } else { 20 * POLL });
            if self.copy_between_writes(|| copy(row)) {
                return Ok(());
            }
            let word = SeqLock(self.word).peek_read_only();
            if std::mem::replace(&mut releases, word / RELEASE) != word / RELEASE {
                if ask_owner(row)? {
                    return Ok(());
                }
                held = Stopwatch::start();
            } else if word & HOLDER != 0 {
                self.is_abandoned(word, held.read())?;
            }
        }
        Err(Error::Timeout { what: format!("a pause in the writes to a row of {}", self.label), after: TIMEOUT })
    }

    /// Says whether `copy` has seen a whole row. A holder that only reads keeps writers out, and so is no obstacle.
    fn copy_between_writes(self, mut copy: impl FnMut()) -> bool {
        let mut copies = 0;
        for _ in 0..SPINS {
            let word = SeqLock(self.word).peek_read_only();
            if word & HOLDER == 0 || word & READING != 0 {
                copies += 1;
                let is_whole = SeqLock(self.word).read(word, &mut copy);
                if is_whole || copies == FREE_READS {
                    return is_whole;
                }
            }
            spin_loop();
        }
        false
    }

    /// Runs `change` with the lock held by process `pid`. If it panics, it has written nothing.
    #[inline]
    pub fn write(self, pid: u32, change: impl FnOnce()) -> Result<()> {
        self.hold(pid.into(), change)
    }

    /// Takes the lock for process `pid`, which must release it, even from a writer that has died. It gives that
    /// writer, and adds it to those known to be `dead`.
    pub fn take_over(self, pid: u32, dead: &mut Vec<u32>) -> Result<Option<u32>> {
        loop {
            let word = SeqLock(self.word).peek();
            if let Some(&writer) = dead.iter().find(|&&writer| word & HOLDER == u64::from(writer)) {
                if SeqLock(self.word).take(word, pid.into()) {
                    return Ok(Some(writer));
                }
                continue;
            }
            match self.wait_and_take(pid.into()) {
                Err(Error::TornRow { pid: writer, .. }) => dead.push(writer),
                taken => return taken.map(|()| None),
            }
        }
    }

    #[inline]
    fn hold(self, holder: u64, work: impl FnOnce()) -> Result<()> {
        if !self.spin_and_take(holder) {
            self.wait_and_take(holder)?;
        }
        let _held = Held { lock: SeqLock(self.word), holder };
        work();
        Ok(())
    }

    #[inline]
    fn spin_and_take(self, holder: u64) -> bool {
        self.spin_until_clear(HOLDER | WANTED).is_some_and(|free| SeqLock(self.word).take(free, holder))
    }

    #[inline]
    fn spin_until_clear(self, bits: u64) -> Option<u64> {
        for _ in 0..SPINS {
            let word = SeqLock(self.word).peek();
            if word & bits == 0 {
                return Some(word);
            }
            spin_loop();
        }
        None
    }

    /// Polls, so that a release has nobody to wake. A wait is long only where a
    /// row is huge or its holder has lost its core.
    #[cold]
    fn wait_and_take(self, holder: u64) -> Result<()> {
        for _ in 0..YIELDS {
            if self.spin_and_take(holder) {
                return Ok(());
            }
            yield_now();
        }
        let (mut stopwatch, mut interrupts, mut releases) = (Stopwatch::start(), Interrupts::default(), 0);
        loop {
            poison::check_current()?;
            interrupts.check(stopwatch.read())?;
            sleep(if stopwatch.read() < SUSPECT_AFTER { POLL } else { 20 * POLL });
            let word = SeqLock(self.word).want();
            if std::mem::replace(&mut releases, word / RELEASE) != word / RELEASE {
                stopwatch = Stopwatch::start();
            }
            if (word & HOLDER == 0 || self.is_abandoned(word, stopwatch.read())?)
                && SeqLock(self.word).take(word, holder)
            {
                return Ok(());
            }
        }
    }

    /// Whether a dead reader holds the lock. A dead writer, or a holder that is stuck, is an error.
    pub(super) fn is_abandoned(self, word: u64, waited: Duration) -> Result<bool> {
        let pid = (word & PID) as u32;
        let is_suspect = waited >= SUSPECT_AFTER && self.namespace.load(Relaxed) != SEVERAL_NAMESPACES;
        // The second load tells a holder that died from one that released and then exited.
        if is_suspect && process::has_ended(pid) && SeqLock(self.word).peek_read_only() == word {
            return if word & READING != 0 { Ok(true) } else { Err(Error::TornRow { what: self.label.into(), pid }) };
        }
        if waited >= TIMEOUT {
            let what = format!("process {pid} to release a row of {}", self.label);
            return Err(Error::Timeout { what, after: TIMEOUT });
        }
        Ok(false)
    }
}
