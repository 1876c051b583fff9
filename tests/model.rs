//! The barrier, the bell and the row lock under `loom`, which tries their interleavings and the
//! reorderings that the memory model allows. These are the library's own files, over loom's atomics.
#![allow(dead_code)]

#[path = "../src/group/barrier.rs"]
mod barrier;
#[path = "../src/os/sync/group_futex.rs"]
mod bell;
#[path = "../src/tensor/storage/seqlock.rs"]
mod seqlock;

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use barrier::{Arrival, Barrier};
use bell::GroupFutex;
use loom::sync::Arc;
use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use loom::thread;
use seqlock::{HOLDER, SeqLock, WANTED};

mod os {
    pub mod sync {
        pub(crate) use crate::futex;
        pub mod atomics {
            pub use loom::sync::atomic::{AtomicU32, AtomicU64, fence};
        }
    }
}

/// The kernel's side, with no timeout, so that a lost wake-up is a deadlock.
mod futex {
    use loom::sync::{Condvar, Mutex};

    loom::lazy_static! {
        pub static ref QUEUE: (Mutex<()>, Condvar) = Default::default();
    }

    pub fn wait(word: &super::AtomicU32, expected: u32, _: u32, _: super::Duration) {
        let guard = QUEUE.0.lock().unwrap();
        if word.load(super::Relaxed) == expected {
            drop(QUEUE.1.wait(guard));
        }
    }

    pub fn wake(_: &super::AtomicU32, _: u32) {
        let _guard = QUEUE.0.lock().unwrap();
        QUEUE.1.notify_all();
    }
}

/// Runs `work` on `threads` threads, and then `check` on their results.
fn model<S: Default + 'static, T: 'static>(
    threads: usize,
    preemptions: usize,
    work: fn(&S, usize) -> T,
    check: fn(&S, Vec<T>),
) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || {
        let (shared, _) = (Arc::new(S::default()), &*futex::QUEUE);
        let spawn = |index| {
            let shared = shared.clone();
            thread::spawn(move || work(&shared, index))
        };
        let others = Vec::from_iter((1..threads).map(spawn));
        check(
            &shared,
            [work(&shared, 0)].into_iter().chain(others.into_iter().map(|thread| thread.join().unwrap())).collect(),
        );
    });
}

#[derive(Default)]
struct Group {
    word: AtomicU64,
    bell: AtomicU32,
    poisoned: AtomicBool,
    data: [AtomicU32; 3],
}

impl Group {
    fn poison(&self) {
        self.poisoned.store(true, Release);
        GroupFutex(&self.bell).ring(1);
    }

    /// Whether the meeting passed.
    fn meet(&self, size: usize, hash: u64) -> bool {
        let (barrier, bell) = (Barrier(&self.word), GroupFutex(&self.bell));
        match barrier.arrive(size, hash) {
            Arrival::Last { sleepers: true } => bell.ring(1),
            Arrival::Last { sleepers: false } => {}
            Arrival::Mismatch => {
                self.poison();
                return false;
            }
            Arrival::Early(round) => loop {
                let look = || {
                    let poisoned = self.poisoned.load(Acquire);
                    barrier.has_passed_or_will_wake(round).then_some(true).or(poisoned.then_some(false))
                };
                if let Some(passed) = bell.look_or_sleep(1, Duration::MAX, look) {
                    return passed;
                }
            },
        }
        true
    }

    fn rounds(&self, size: usize, rank: usize, rounds: u32) {
        for round in 1..=rounds {
            self.data[rank].store(round, Relaxed);
            assert!(self.meet(size, 0x9e37_79b9_7f4a_7c15));
            assert!(self.data[..size].iter().all(|data| (round..=round + 1).contains(&data.load(Relaxed))));
        }
    }
}

#[test]
fn a_barrier_loses_no_wake_up_and_shows_all_earlier_writes() {
    model(2, 3, |group: &Group, rank| group.rounds(2, rank, 3), |_, _| {});
    model(3, 2, |group: &Group, rank| group.rounds(3, rank, 2), |_, _| {});
}

#[test]
fn different_calls_let_no_rank_through_and_leave_none_asleep() {
    model(3, 3, |group: &Group, rank| group.meet(3, [5, 5, 6][rank]), |_, passed| assert_eq!(passed, [false; 3]));
}

#[test]
fn a_rank_that_fails_just_after_a_barrier_does_not_undo_it() {
    let work = |group: &Group, rank| {
        let first = group.meet(2, 1);
        if rank == 0 {
            group.poison();
        }
        (first, rank == 1 && group.meet(2, 1))
    };
    model(2, 5, work, |_, passed| assert_eq!(passed, [(true, false); 2]));
}

#[derive(Default)]
struct Row {
    lock: AtomicU64,
    halves: [AtomicU32; 2],
}

impl Row {
    /// Whether it got the lock.
    fn try_to_add(&self, seen: u64, holder: u64) -> bool {
        let taken = seen & HOLDER == 0 && SeqLock(&self.lock).take(seen, holder);
        if taken {
            self.halves.iter().for_each(|half| half.store(half.load(Relaxed) + 1, Relaxed));
            SeqLock(&self.lock).release(holder);
        }
        taken
    }
}

#[test]
fn a_row_lock_loses_no_add_and_shows_no_half_row() {
    let work = |row: &Row, thread| {
        let lock = SeqLock(&row.lock);
        match thread {
            0 => {
                let (free, mut copy) = (lock.peek(), [0; 2]);
                let is_whole = free & HOLDER == 0
                    && lock.read(free, || copy = row.halves.each_ref().map(|half| half.load(Relaxed)));
                assert!(!is_whole || copy[0] == copy[1]);
                false
            }
            1 => Some(lock.peek()).is_some_and(|seen| seen & WANTED == 0 && row.try_to_add(seen, 1)),
            _ => row.try_to_add(lock.want(), 2),
        }
    };
    model(3, 5, work, |row, added| {
        let count = added.iter().filter(|&&added| added).count() as u32;
        assert_eq!(
            (row.halves.each_ref().map(|half| half.load(Relaxed)), row.lock.load(Relaxed) & HOLDER),
            ([count; 2], 0)
        );
    });
}
