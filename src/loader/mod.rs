//! Epochs of mini-batches.

mod batch;
mod builder;
mod plan;
mod pool;
mod schedule;
mod seeds;
mod shuffle;
mod workers;

use std::fmt;
use std::iter::FusedIterator;
use std::sync::Arc;

pub use batch::Batch;
pub use builder::NeighborLoaderBuilder;
pub use seeds::Seeds;

use self::plan::Plan;
use self::workers::Workers;
use crate::dataset::Dataset;
use crate::error::Result;

/// Samples the neighbourhoods of seed nodes into mini-batches, and gathers their rows.
///
/// A batch depends on the random seed, the epoch and its seed nodes, and on nothing else.
///
/// ```
/// use hivemem::{Communities, NeighborLoader};
///
/// let data = Communities::new().generate()?;
/// let loader = NeighborLoader::builder(&data).fanout([15, 10]).seeds("train_idx").shuffle(true).build()?;
/// for batch in loader.epoch(0) {
///     let batch = batch?;
///     assert_eq!(batch.rows::<f32>("x")?.len(), batch.n_id().len() * 64);
/// }
/// # Ok::<(), hivemem::Error>(())
/// ```
pub struct NeighborLoader(Arc<Plan>);

impl NeighborLoader {
    /// Starts a loader's options. The loader shares the dataset's memory, and may outlive `data`.
    pub fn builder(data: &Dataset) -> NeighborLoaderBuilder<'_> {
        NeighborLoaderBuilder::new(data)
    }

    /// The number of batches in an epoch. It is the same for every shard.
    pub fn len(&self) -> usize {
        self.0.schedule.steps()
    }

    /// Whether an epoch has no batches.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The batches of epoch `number`. Workers start when the first is asked for.
    pub fn epoch(&self, number: u64) -> Epoch {
        Epoch { plan: self.0.clone(), number, step: 0, workers: None }
    }

    /// The size of the batch buffers that wait to be reused. Between epochs, with no batch held,
    /// that is all of them.
    pub fn buffer_bytes(&self) -> usize {
        self.0.pool.idle_bytes()
    }
}

/// The batches of one epoch, in order. It ends after an error.
///
/// Its worker threads end with it, or when it is dropped. Any number of its batches may be held.
#[must_use]
pub struct Epoch {
    plan: Arc<Plan>,
    number: u64,
    step: usize,
    workers: Option<Workers>,
}

impl Epoch {
    fn batch(&mut self) -> Result<Batch> {
        let plan = &self.plan;
        plan.check_group()?;
        let batch = match &mut self.workers {
            _ if plan.workers == 0 => plan.prepare(self.number, self.step),
            Some(workers) => workers.next(plan),
            none => none.insert(Workers::start(plan, self.number)?).next(plan),
        };
        plan.finish(batch?)
    }
}

impl Iterator for Epoch {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let steps = self.plan.schedule.steps();
        if self.step == steps {
            return None;
        }
        let batch = self.batch();
        self.step = if batch.is_ok() { self.step + 1 } else { steps };
        if self.step == steps {
            self.workers = None;
        }
        Some(batch)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.plan.schedule.steps() - self.step;
        (left.min(1), Some(left))
    }
}

impl FusedIterator for Epoch {}

impl fmt::Debug for NeighborLoader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("NeighborLoader").field("batches", &self.len()).finish_non_exhaustive()
    }
}

impl fmt::Debug for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").field("number", &self.number).field("step", &self.step).finish_non_exhaustive()
    }
}
