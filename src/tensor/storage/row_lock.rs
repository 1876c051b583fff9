//! The lock on one stripe of a mutable tensor's rows: how long to wait for it, and for whom.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;
use std::{hint, thread};

use super::seqlock::{HOLDER, PID, READING, RELEASE, SeqLock, WANTED};
use crate::error::{Error, Result};
use crate::os::poison;
use crate::os::process;
use crate::os::sync::futex::Stopwatch;
use crate::os::sync::interrupt::Interrupts;

const SPINS: u32 = 200;
const POLL: Duration = Duration::from_micros(100);
/// A lock is held for one row's copy, so only a holder that is stopped takes this long.
const TIMEOUT: Duration = Duration::from_secs(60);
/// A dead holder is blamed only after this long, by when its supervisor has named it as a rank.
const SUSPECT_AFTER: Duration = Duration::from_millis(200);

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
struct Held<'a>(SeqLock<'a>, u64);

impl Drop for Held<'_> {
    #[inline]
    fn drop(&mut self) {
        self.0.release(self.1);
    }
}

impl RowLock<'_> {
    /// Runs `copy`, which only loads, until it has seen a whole row.
    #[inline]
    pub fn read(self, mut copy: impl FnMut()) -> Result<()> {
        for _ in 0..4 {
            let Some(free) = self.spin_until_clear(HOLDER) else { break };
            if SeqLock(self.word).read(free, &mut copy) {
                return Ok(());
            }
        }
        // Writers that never pause would starve the reader, so it takes a turn among them.
        self.hold(u64::from(process::current()) | READING, copy)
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
        let _held = Held(SeqLock(self.word), holder);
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
            hint::spin_loop();
        }
        None
    }

    /// Polls, so that a release has nobody to wake. A wait is long only where a
    /// row is huge or its holder has lost its core.
    #[cold]
    fn wait_and_take(self, holder: u64) -> Result<()> {
        for _ in 0..10 {
            if self.spin_and_take(holder) {
                return Ok(());
            }
            thread::yield_now();
        }
        let (mut stopwatch, mut interrupts, mut releases) = (Stopwatch::start(), Interrupts::default(), 0);
        loop {
            poison::check_current()?;
            interrupts.check(stopwatch.read())?;
            thread::sleep(if stopwatch.read() < SUSPECT_AFTER { POLL } else { 20 * POLL });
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
    fn is_abandoned(self, word: u64, waited: Duration) -> Result<bool> {
        let pid = (word & PID) as u32;
        let is_suspect = waited >= SUSPECT_AFTER && self.namespace.load(Relaxed) != SEVERAL_NAMESPACES;
        // The second load tells a holder that died from one that released and then exited.
        if is_suspect && process::has_ended(pid) && SeqLock(self.word).peek() == word {
            return if word & READING != 0 { Ok(true) } else { Err(Error::TornRow { what: self.label.into(), pid }) };
        }
        if waited >= TIMEOUT {
            let what = format!("process {pid} to release a row of {}", self.label);
            return Err(Error::Timeout { what, after: TIMEOUT });
        }
        Ok(false)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Process IDs end at 2^22, so none has this one.
    const DEAD: u32 = (1 << 22) + 1;

    fn lock_on(word: &AtomicU64) -> RowLock<'_> {
        static NAMESPACE: AtomicU64 = AtomicU64::new(1);
        RowLock { word, namespace: &NAMESPACE, label: "the tensor" }
    }

    #[test]
    fn a_holder_that_may_be_in_another_namespace_is_not_taken_for_dead() {
        let (word, namespace) = (AtomicU64::new(DEAD.into()), AtomicU64::new(SEVERAL_NAMESPACES));
        assert_eq!(
            RowLock { namespace: &namespace, ..lock_on(&word) }.is_abandoned(DEAD.into(), SUSPECT_AFTER),
            Ok(false)
        );
    }

    #[test]
    fn a_lock_that_a_dead_writer_holds_is_an_error_and_no_hang() {
        let word = AtomicU64::new(DEAD.into());
        let lock = lock_on(&word);
        let torn = Err(Error::TornRow { what: "the tensor".into(), pid: DEAD });
        assert_eq!((lock.read(|| ()), lock.write(1, || ())), (torn.clone(), torn));
    }

    #[test]
    fn a_dead_reader_or_waiter_leaves_the_lock_usable() {
        for left in [u64::from(DEAD) | READING, WANTED] {
            let word = AtomicU64::new(left);
            lock_on(&word).write(1, || ()).unwrap();
            assert_eq!(word.into_inner(), RELEASE);
        }
    }

    #[test]
    fn a_reader_that_writers_keep_interrupting_takes_the_lock() {
        let word = AtomicU64::new(0);
        let lock = lock_on(&word);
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

    #[test]
    fn a_writer_that_never_pauses_lets_a_reader_in() {
        let (word, reads) = (AtomicU64::new(0), AtomicU64::new(0));
        let (lock, slowly) = (lock_on(&word), || thread::sleep(10 * POLL));
        thread::scope(|scope| {
            scope.spawn(|| (0..20).for_each(|_| lock.read(slowly).map(|()| _ = reads.fetch_add(1, Relaxed)).unwrap()));
            let mut writes = (0..5000).map(|_| lock.write(std::process::id(), slowly).unwrap());
            assert!(writes.any(|()| reads.load(Relaxed) == 20));
        });
    }
}
