//! The two kinds of loader, and what both can do.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use super::epoch::Epoch;
use super::prefetch::{Prefetcher, WorkerConfig};
use super::seeds::{SampleRequest, SeedSource};
use super::statistics::LoaderStatistics;
use crate::batch::{Batch, Field};
use crate::error::Result;
use crate::sample::{SeedBatch, Stop};
use crate::tensor::Tensor;

/// Samples the neighbourhoods of seed nodes into mini-batches, and gathers their rows. It can also sample by
/// [other methods](crate::LoaderBuilder::method).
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
pub type NeighborLoader = Loader<FromNodes>;

/// Samples the neighbourhoods of both ends of seed links, and of negative links that it draws. By default
/// it [keeps](crate::Exclude) the seed links and their reverses out of their batch.
///
/// ```
/// use hivemem::{Communities, LinkNeighborLoader, Negatives};
///
/// let data = Communities::new().nodes(200).generate()?;
/// let loader = LinkNeighborLoader::builder(&data).fanout([5]).negatives(Negatives::binary(1.0));
/// for batch in loader.build()?.epoch(0) {
///     let batch = batch?;
///     let (Some([sources, _]), Some(labels)) = (batch.edge_label_index(), batch.edge_label()) else { continue };
///     assert_eq!([sources.len(), labels.as_slice::<f32>()?.len()], [2 * batch.batch_size(); 2]);
/// }
/// # Ok::<(), hivemem::Error>(())
/// ```
pub type LinkNeighborLoader = Loader<FromLinks>;

/// Marks a loader whose seeds are nodes.
#[derive(Clone, Copy, Debug)]
pub enum FromNodes {}

/// Marks a loader whose seeds are links.
#[derive(Clone, Copy, Debug)]
pub enum FromLinks {}

/// A [`NeighborLoader`] or a [`LinkNeighborLoader`]. It shares the dataset's memory, and may
/// outlive the dataset.
///
/// A batch depends on the random seed, the epoch and its seeds, and never on workers or ranks.
pub struct Loader<K> {
    pub(super) seeds: Arc<SeedSource>,
    pub(super) workers: Arc<WorkerConfig>,
    pub(super) kind: PhantomData<K>,
}

impl<K> Loader<K> {
    /// The number of batches in an epoch. It is the same for every shard.
    pub fn len(&self) -> usize {
        self.seeds.steps()
    }

    /// Whether an epoch has no batches.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The batches of epoch `number`. Workers start when the first is asked for.
    pub fn epoch(&self, number: u64) -> Epoch {
        self.epoch_from(number, 0)
    }

    /// The batches of epoch `number` from [step](Batch::step) `first` on, as they would have been in
    /// the whole epoch. The earlier ones cost nothing.
    pub fn epoch_from(&self, number: u64, first: usize) -> Epoch {
        Epoch::new(self.seeds.clone(), self.prefetcher(self.len()), number, first)
    }

    /// Makes one batch of these seeds on this thread, for serving or for a schedule of your own. Its cost follows the
    /// batch, and not the graph. Any number of threads may call it at once.
    ///
    /// ```
    /// let data = hivemem::Communities::new().generate()?;
    /// let loader = hivemem::NeighborLoader::builder(&data).fanout([10, 10]).build()?;
    /// assert_eq!(loader.sample([7, 9])?.n_id()[..2], [7, 9]);
    /// # Ok::<(), hivemem::Error>(())
    /// ```
    pub fn sample(&self, seeds: impl Into<SampleRequest>) -> Result<Batch> {
        let maker = &self.workers.maker;
        maker.hand_over(maker.prepare(0, self.check(seeds.into())?, None, &Stop::default())?, None)
    }

    /// The hit rate and the traffic so far, for the tensors that are [on disk](crate::OpenOptions::on_disk). Batches
    /// that have been prepared ahead count.
    pub fn statistics(&self) -> LoaderStatistics {
        LoaderStatistics::of(&self.workers.maker)
    }

    /// The size of the batch buffers that wait to be reused. Between epochs, with no batch held,
    /// that is all of them.
    pub fn buffer_bytes(&self) -> usize {
        self.workers.idle_bytes()
    }
}

/// # For the bindings
impl<K> Loader<K> {
    /// Another handle to the same loader, which may leave its kind unsaid.
    pub(crate) fn handle<J>(&self) -> Loader<J> {
        Loader { seeds: self.seeds.clone(), workers: self.workers.clone(), kind: PhantomData }
    }

    pub(crate) fn check(&self, request: SampleRequest) -> Result<SeedBatch> {
        self.seeds.requested(request)
    }

    /// For at most so many batches.
    pub(crate) fn prefetcher(&self, batches: usize) -> Prefetcher {
        Prefetcher::new(self.workers.clone(), batches)
    }

    pub(crate) fn fields(&self) -> &[Field] {
        self.workers.maker.fields.list()
    }

    /// The position of the seeds' node type, or of their sources'.
    pub(crate) fn seed_node_type(&self) -> usize {
        self.workers.maker.schema.seed_type
    }

    pub(crate) fn follows_out_edges(&self) -> bool {
        self.workers.maker.schema.follows_out_edges
    }

    pub(crate) fn norms(&self) -> Option<&[Tensor; 2]> {
        self.workers.maker.sampler.norms(&self.workers.maker.tensors)
    }

    /// The sampler processes that wait for the next epoch.
    pub(crate) fn idle_pids(&self) -> Vec<u32> {
        self.workers.idle_pids()
    }
}

impl<K> fmt::Debug for Loader<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Loader").field("batches", &self.len()).finish_non_exhaustive()
    }
}
