//! The barrier, the group's wait, the row lock and a leased block's turn under `loom`, which tries their interleavings
//! and the reorderings that the memory model allows.
//!
//! These are the library's own files, with their waiting loops. What they import from the rest of the library is
//! replaced by `error` and `os` below.
#![allow(dead_code)]

#[path = "../src/os/sync/group_futex.rs"]
mod group_futex;
#[path = "../src/tensor/storage/row_lock.rs"]
mod row_lock;
#[path = "../src/tensor/storage/seqlock.rs"]
mod seqlock;
#[path = "../src/os/memory/turn.rs"]
mod turn;

#[path = "../src/group/shared"]
mod group {
    mod barrier;
    mod wait;

    use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
    use std::time::Duration;

    use loom::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

    use self::barrier::{Barrier, Meeting};
    use self::wait::{EVERYONE, Sleeper, Waiter};
    use crate::error::{Error, Result};
    use crate::group_futex::GroupFutex;
    use crate::model;

    /// The words of a control segment, and data that a barrier must make visible.
    #[derive(Default)]
    struct Group {
        barrier: AtomicU64,
        futex: AtomicU32,
        has_failed: AtomicBool,
        first_has_returned: AtomicBool,
        data: [AtomicU32; 3],
    }

    struct Rank<'a> {
        group: &'a Group,
        index: usize,
        size: usize,
    }

    impl Waiter for Rank<'_> {
        fn index(&self) -> usize {
            self.index
        }

        fn futex(&self) -> GroupFutex<'_> {
            GroupFutex(&self.group.futex)
        }

        /// Some ranks spin, and some go straight to sleep.
        fn spins(&self) -> u32 {
            self.index as u32 % 2
        }

        fn check(&self) -> Result<()> {
            if self.group.has_failed.load(Acquire) { Err(Error::GroupFailed) } else { Ok(()) }
        }

        fn check_coordinator(&self) -> Result<()> {
            Ok(())
        }

        fn fail(&self, error: Error) -> Error {
            self.group.has_failed.store(true, Release);
            self.futex().wake(EVERYONE);
            error
        }

        fn blame_returned(&self, rank: usize) -> Error {
            self.fail(Error::Returned(rank))
        }

        fn make_room(&self) -> Result<()> {
            Ok(())
        }
    }

    impl Rank<'_> {
        fn meet(&self, hash: u64, gone: impl Fn() -> Option<usize>) -> Result<Meeting> {
            let sleepers = (0..self.size).map(|rank| Sleeper::Caller.bit(rank)).sum();
            Barrier { word: &self.group.barrier, size: self.size, sleepers }.meet(self, hash, Duration::MAX, gone)
        }

        fn rounds(&self, rounds: u32) {
            let data = &self.group.data[..self.size];
            for round in 1..=rounds {
                data[self.index].store(round, Relaxed);
                assert_eq!(self.meet(0x9e37_79b9_7f4a_7c15, || None), Ok(Meeting::Passed));
                assert!(data.iter().all(|data| (round..=round + 1).contains(&data.load(Relaxed))));
            }
        }
    }

    #[test]
    fn a_barrier_loses_no_wake_up_and_shows_all_earlier_writes() {
        model(2, 3, |group, index| Rank { group, index, size: 2 }.rounds(3), |_, _| {});
        model(3, 2, |group, index| Rank { group, index, size: 3 }.rounds(2), |_, _| {});
    }

    #[test]
    fn different_calls_let_no_rank_through_and_leave_none_asleep() {
        let work = |group: &Group, index| {
            let rank = Rank { group, index, size: 3 };
            rank.meet([5, 5, 6][index], || None).inspect(|_| drop(rank.fail(Error::GroupFailed)))
        };
        model(3, 2, work, |_, mut meetings| {
            meetings.retain(|meeting| *meeting != Err(Error::GroupFailed));
            assert_eq!(meetings, [Ok(Meeting::Mismatch)]);
        });
    }

    #[test]
    fn a_rank_that_fails_just_after_a_barrier_does_not_undo_it() {
        let work = |group: &Group, index| {
            let rank = Rank { group, index, size: 2 };
            assert_eq!(rank.meet(1, || None), Ok(Meeting::Passed));
            if index == 0 {
                rank.fail(Error::GroupFailed);
            } else {
                assert_eq!(rank.meet(1, || None), Err(Error::GroupFailed));
            }
        };
        model(2, 5, work, |_, _| {});
    }

    #[test]
    fn a_rank_that_returns_just_after_a_barrier_is_missed_only_at_the_next() {
        let work = |group: &Group, index| {
            let rank = Rank { group, index, size: 2 };
            let gone = || group.first_has_returned.load(Acquire).then_some(0);
            assert_eq!(rank.meet(1, gone), Ok(Meeting::Passed));
            if index == 0 {
                group.first_has_returned.store(true, Release);
                rank.futex().wake(EVERYONE);
            } else {
                assert_eq!(rank.meet(1, gone), Err(Error::Returned(0)));
            }
        };
        model(2, 5, work, |_, _| {});
    }
}

use std::sync::atomic::Ordering::Relaxed;

use error::{Error, Result};
use loom::cell::Cell;
use loom::sync::Arc;
use loom::sync::atomic::{AtomicU32, AtomicU64};
use loom::thread;
use os::process;
use row_lock::RowLock;
use seqlock::{HOLDER, READING, SeqLock};
use turn::Turn;

mod error {
    pub type Result<T> = std::result::Result<T, Error>;

    #[derive(Debug, PartialEq)]
    pub enum Error {
        GroupFailed,
        Returned(usize),
        TornRow { what: String, pid: u32 },
        Timeout { what: String, after: std::time::Duration },
    }
}

mod os {
    /// Each of the model's threads stands for a process.
    pub mod process {
        use std::sync::atomic::Ordering::{Acquire, Release};

        use loom::sync::atomic::AtomicU32;

        loom::lazy_static! {
            /// A bit for each process ID.
            pub static ref ENDED: AtomicU32 = AtomicU32::new(0);
        }

        /// Only readers ask, and a model has one of them.
        pub fn current() -> u32 {
            9
        }

        pub fn end(pid: u32) {
            ENDED.fetch_or(1 << pid, Release);
        }

        pub fn has_ended(pid: u32) -> bool {
            crate::allow_switch();
            ENDED.load(Acquire) & 1 << pid != 0
        }
    }

    pub mod poison {
        pub fn check_current() -> crate::Result<()> {
            Ok(())
        }
    }

    pub mod sync {
        pub(crate) use crate::group_futex;

        pub mod atomics {
            pub use loom::sync::atomic::{AtomicU32, AtomicU64, fence};

            pub const fn tries(_: u32) -> u32 {
                1
            }

            // A bounded loop must be able to run out while the thread that it waits for stands still.
            pub fn spin_loop() {}
            pub fn yield_now() {}

            /// A yield lets the other threads run on. So a thread's first sleep ends at once, with the lock still held.
            pub fn sleep(_: std::time::Duration) {
                loom::thread_local!(static HAS_SLEPT: std::cell::Cell<bool> = false.into());
                if HAS_SLEPT.with(|has_slept| has_slept.replace(true)) {
                    loom::thread::yield_now();
                }
            }
        }

        /// The kernel's side, with no timeout, so that a lost wake-up is a deadlock.
        pub mod futex {
            use std::sync::atomic::Ordering::Relaxed;
            use std::time::Duration;

            use loom::sync::atomic::AtomicU32;
            use loom::sync::{Condvar, Mutex};

            /// The bits of those who sleep. No two of the model's threads share one.
            #[derive(Default)]
            pub struct Sleepers {
                bits: Mutex<u32>,
                woken: Condvar,
            }

            loom::lazy_static! {
                pub static ref SLEEPERS: Sleepers = Sleepers::default();
            }

            pub fn wait(word: &AtomicU32, expected: u32, bit: u32, _: Duration) {
                let mut asleep = SLEEPERS.bits.lock().unwrap();
                if word.load(Relaxed) == expected {
                    *asleep |= bit;
                }
                while *asleep & bit != 0 {
                    asleep = SLEEPERS.woken.wait(asleep).unwrap();
                }
            }

            pub fn wake(_: &AtomicU32, bits: u32) {
                let mut asleep = SLEEPERS.bits.lock().unwrap();
                *asleep &= !bits;
                SLEEPERS.woken.notify_all();
            }

            /// Every wait has lasted long enough to suspect a death, and none times out.
            pub struct Stopwatch;

            impl Stopwatch {
                pub const LONGEST_SLEEP: Duration = Duration::MAX;

                pub fn start() -> Self {
                    Self
                }

                pub fn read(&mut self) -> Duration {
                    Duration::from_secs(1)
                }
            }
        }

        pub mod interrupt {
            #[derive(Default)]
            pub struct Interrupts {}

            impl Interrupts {
                pub fn check(&mut self, _: std::time::Duration) -> crate::Result<()> {
                    Ok(())
                }
            }
        }
    }
}

loom::lazy_static! {
    static ref NEVER_READ: AtomicU32 = AtomicU32::new(0);
}

/// Has loom try both orders of any two threads that come here, and orders nothing in memory. By itself it misses the
/// race between one thread's load and another's write, if that other has loaded the word just before.
fn allow_switch() {
    NEVER_READ.store(0, Relaxed);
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
        // A static that is first used in a thread would order that thread ahead of the others.
        let _ = (&*os::sync::futex::SLEEPERS, &*process::ENDED, &*NEVER_READ);
        let shared = Arc::new(S::default());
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
struct Row {
    word: AtomicU64,
    namespace: AtomicU64,
    halves: [AtomicU32; 2],
}

impl Row {
    fn lock(&self) -> RowLock<'_> {
        RowLock { word: &self.word, namespace: &self.namespace, label: "the tensor" }
    }

    fn add_one(&self, pid: u32) -> Result<()> {
        allow_switch();
        self.lock().write(pid, || self.halves.iter().for_each(|half| half.store(half.load(Relaxed) + 1, Relaxed)))
    }

    fn read(&self) -> Result<[u32; 2]> {
        let mut copy = [0; 2];
        allow_switch();
        self.lock().read(|| {
            copy[0] = self.halves[0].load(Relaxed);
            allow_switch();
            copy[1] = self.halves[1].load(Relaxed);
        })?;
        Ok(copy)
    }

    /// Process `pid` takes the lock for `holder` if it is free, and dies.
    fn die_holding(&self, pid: u32, holder: u64) {
        let seen = SeqLock(&self.word).peek();
        if seen & HOLDER == 0 {
            SeqLock(&self.word).take(seen, holder);
        }
        process::end(pid);
    }
}

#[test]
fn a_row_lock_loses_no_add_and_shows_no_half_row() {
    let work = |row: &Row, thread| match thread {
        0 => {
            let [first, second] = row.read().unwrap();
            assert_eq!(first, second);
        }
        writer => row.add_one(writer as u32).unwrap(),
    };
    model(2, 6, work, |row, _| assert_eq!(row.read(), Ok([1; 2])));
    model(3, 2, work, |row, _| assert_eq!(row.read(), Ok([2; 2])));
}

#[test]
fn a_writer_that_releases_a_row_and_then_exits_is_not_taken_for_dead() {
    let work = |row: &Row, thread| {
        let pid = thread as u32 + 1;
        row.add_one(pid).unwrap();
        process::end(pid);
    };
    model(2, 5, work, |row, _| assert_eq!(row.read(), Ok([2; 2])));
}

/// A row whose lock a reader held when it died.
struct AbandonedRow(Row);

impl Default for AbandonedRow {
    fn default() -> Self {
        let row = Row::default();
        row.die_holding(3, 3 | READING);
        Self(row)
    }
}

#[test]
fn a_dead_readers_lock_goes_to_one_writer_at_a_time() {
    let work = |row: &AbandonedRow, thread| row.0.add_one(thread as u32 + 1).unwrap();
    model(2, 5, work, |row, _| assert_eq!(row.0.read(), Ok([2; 2])));
}

#[test]
fn a_dead_writers_lock_is_an_error_and_no_hang() {
    let work = |row: &Row, thread| match thread {
        0 => row.die_holding(3, 3),
        _ => {
            if let Err(error) = row.add_one(1) {
                assert_eq!(error, Error::TornRow { what: "the tensor".into(), pid: 3 });
                assert_eq!(row.lock().take_over(1, &mut Vec::new()), Ok(Some(3)));
            }
        }
    };
    model(2, 5, work, |_, _| {});
}

/// loom fails any access to the cell that is not ordered after the last write, and any write not after all reads.
#[derive(Default)]
struct Block {
    word: AtomicU32,
    contents: Cell<u32>,
}

impl Block {
    fn turn(&self) -> Turn<'_> {
        Turn(&self.word)
    }

    /// Gives the number of turns that it got, which is 0 or 1.
    fn fill(&self, readers: u16) -> u32 {
        allow_switch();
        if !self.turn().start_writing() {
            return 0;
        }
        self.contents.set(self.contents.get() + 1);
        self.turn().finish_writing(readers);
        1
    }

    /// Like `fill`.
    fn read(&self) -> u32 {
        allow_switch();
        if !self.turn().start_reading() {
            return 0;
        }
        assert!(self.contents.get() > 0);
        self.turn().finish_reading();
        1
    }
}

#[test]
fn a_block_is_read_after_it_is_filled_and_filled_again_only_after_all_have_read() {
    let work = |block: &Block, thread| if thread == 0 { block.fill(2) + block.fill(2) } else { block.read() };
    model(3, 3, work, |block, turns| {
        let (fills, reads) = (turns[0], turns[1] + turns[2]);
        assert!(fills == 1 || reads == 2);
        assert_eq!(block.turn().is_free(), reads == 2 * fills);
    });
}

#[test]
fn a_withdrawn_block_is_filled_again_only_after_those_who_came_have_read() {
    let work = |block: &Block, thread| {
        if thread > 0 {
            block.read();
            return;
        }
        for _ in 0..2 {
            block.fill(2);
            block.turn().withdraw();
        }
    };
    model(3, 2, work, |block, _| assert!(block.turn().is_free()));
}

#[test]
fn a_retired_block_is_never_filled_again() {
    let work = |block: &Block, thread| match thread {
        0 => block.fill(2) + block.fill(2),
        1 => block.read(),
        _ if block.turn().start_reading() => {
            block.turn().retire();
            block.contents.get()
        }
        _ => 0,
    };
    model(3, 3, work, |block, turns| {
        assert_eq!(turns[0], 1);
        assert_eq!(block.turn().is_retired(), turns[1..] == [1, 1]);
    });
}
