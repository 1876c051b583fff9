//! The row lock with real time and real processes. They are apart from it because `tests/model.rs` includes its file.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use super::row_lock::{POLL, RowLock, SEVERAL_NAMESPACES, SUSPECT_AFTER};
use super::seqlock::{HOLDER, READING, RELEASE, WANTED};
use crate::error::Error;

/// Process IDs end at 2^22, so none has this one.
const DEAD: u32 = (1 << 22) + 1;

fn lock_on(word: &AtomicU64) -> RowLock<'_> {
    static NAMESPACE: AtomicU64 = AtomicU64::new(1);
    RowLock { word, namespace: &NAMESPACE, label: "the tensor" }
}

#[test]
fn a_holder_that_may_be_in_another_namespace_is_not_taken_for_dead() {
    let (word, namespace) = (AtomicU64::new(DEAD.into()), AtomicU64::new(SEVERAL_NAMESPACES));
    assert_eq!(RowLock { namespace: &namespace, ..lock_on(&word) }.is_abandoned(DEAD.into(), SUSPECT_AFTER), Ok(false));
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
