//! One pass over the files, for the rows of as many batches as its memory allows.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::reorder_queue::Task;
use crate::error::{Error, Result};
use crate::group::ranks_here;
use crate::loader::batch_maker::BatchMaker;
use crate::loader::gather::{Fetched, RowSource, Wanted};
use crate::os::memory::budget;
use crate::sample::Stop;

/// The memory of so many batches is left free: one that is prepared, and two that the caller holds.
const BATCHES_BESIDE: usize = 3;

/// One of the machine's `ranks` has this much of what the tensors' budgets leave beside their kept rows.
#[derive(Clone, Copy)]
pub(super) struct Share {
    pub budgeted: usize,
    ranks: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Sizes {
    /// For all of a process's rows that have been read ahead.
    pub room: usize,
    pub batch_bytes: usize,
}

/// What a pass shares with the thread that waits for it.
#[derive(Default)]
pub(super) struct Signals {
    pub stop: Stop,
    /// It rises for as long as the work goes on.
    pub progress: AtomicUsize,
}

/// What a pass is to do.
pub(super) struct Order {
    pub tasks: Vec<Task>,
    pub share: Share,
    /// The first pass measures them.
    pub sizes: Option<Sizes>,
    /// It may take one of so many parts of the room.
    pub parts: usize,
}

/// What a pass has done.
pub(super) struct Pass {
    /// All that it was given. The first `count` have their rows in `fetched`, and are none if a pass would not pay.
    pub tasks: Vec<Task>,
    pub count: usize,
    pub fetched: Fetched,
    pub bytes: usize,
    pub sizes: Sizes,
    pub took: Duration,
}

impl Share {
    /// There is none unless a tensor on disk lacks rows, and has memory to read ahead.
    pub fn of(maker: &BatchMaker) -> Option<Self> {
        let tensors = maker.partial_tensors().filter(|tensor| tensor.may_fetch());
        let left = tensors.map(|tensor| tensor.memory_budget().unwrap_or(0).saturating_sub(tensor.resident_bytes()));
        let bytes = Some(left.sum::<usize>()).filter(|&bytes| bytes > 0)?;
        let ranks = ranks_here();
        Some(Self { budgeted: bytes / ranks, ranks })
    }

    /// The budget may be more than is free by now.
    fn sizes(self, maker: &BatchMaker, batch_bytes: usize) -> Sizes {
        let free = budget::available() as usize / self.ranks + maker.idle_bytes();
        Sizes { room: self.budgeted.min(free.saturating_sub(BATCHES_BESIDE * batch_bytes)), batch_bytes }
    }
}

impl Signals {
    fn go_on(&self) -> Result<()> {
        self.progress.fetch_add(1, Relaxed);
        self.stop.check()
    }
}

impl Order {
    pub fn carry_out(self, maker: &BatchMaker, signals: &Signals) -> Result<Pass> {
        let Self { tasks, share, mut sizes, parts } = self;
        let (start, mut wanted, mut count) = (Instant::now(), Wanted::new(&maker.sources, RowSource::reads_a_file), 0);
        let mut sampled = maker.empty_columns()?;
        for task in &tasks {
            sampled.clear();
            // An error comes again when a worker samples this batch, and so reaches the caller after the earlier ones.
            if maker.sample(task.seeds.clone(), &signals.stop, &mut sampled).is_ok() {
                let Sizes { room, .. } = *sizes.get_or_insert_with(|| share.sizes(maker, maker.bytes_of(&sampled)));
                if !wanted.add(&sampled, room / parts)? {
                    break;
                }
            }
            signals.go_on()?;
            count += 1;
        }
        drop(sampled);

        let (sizes, bytes) = (sizes.unwrap_or(Sizes { room: 0, batch_bytes: 0 }), wanted.bytes());
        // A worker reads the rows of one batch just as well.
        let pays = count > 1 || count == tasks.len();
        let (count, fetched) = match pays.then(|| wanted.fetch(&|| signals.go_on())) {
            Some(Ok(fetched)) => (count, fetched),
            None | Some(Err(Error::OutOfMemory { .. })) => (0, Fetched::default()),
            Some(Err(error)) => return Err(error),
        };
        Ok(Pass { tasks, count, fetched, bytes, sizes, took: start.elapsed() })
    }
}
