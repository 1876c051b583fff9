//! Loaders whose kind and options are known only at run time.

use std::collections::BTreeMap;
use std::time::Duration;

use serde_json::value::RawValue;

use super::elements::Elements;
use crate::batch::{Batch, Owner};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::group::Membership;
use crate::kernel::{DType, with_element};
pub use crate::loader::BadOption;
use crate::loader::{
    Epoch, Loader, LoaderBuilder, LoaderSpec, Pairs, Prefetcher, SampleRequest, SamplerProgram, Seeds, Values,
};
use crate::os::process::pss_bytes;
use crate::progress::Progress;
use crate::schema::Key;
use crate::tensor::Tensor;

/// The same loader, with its kind left unsaid.
pub fn of_any_kind<K>(loader: &Loader<K>) -> Loader<()> {
    loader.handle()
}

/// Sets the options that a JSON object has.
pub fn with_json<'a, K>(mut builder: LoaderBuilder<'a, K>, object: &str) -> Result<LoaderBuilder<'a, K>> {
    let options: BTreeMap<String, &RawValue> = serde_json::from_str(object)
        .map_err(|error| Error::bad_argument(format!("a loader's options are no JSON object: {error}")))?;
    let changes = Vec::from_iter(options.iter().map(|(name, value)| (name.as_str(), value.get())));
    builder.spec.set(&changes).map_err(|refusal| refusal.error)?;
    Ok(builder)
}

/// What a loader needs that JSON does not hold.
#[derive(Default)]
#[allow(missing_docs)]
pub struct LoaderInputs {
    pub has_links: bool,
    pub seeds: Option<Seeds>,
    pub seed_times: Option<Values>,
    pub pairs: Option<Values>,
    pub labels: Option<Values>,
    pub negative_weights: [Option<Values>; 2],
    pub dtypes: Vec<(Key, DType)>,
    pub program: Option<SamplerProgram>,
    /// Its failure ends an epoch.
    pub group: Option<Membership>,
    /// The loader whose buffers to reuse.
    pub earlier: Option<Loader<()>>,
}

/// A loader that can be built on any thread.
pub struct UnbuiltLoader(LoaderSpec);

impl UnbuiltLoader {
    /// `options` has the name of each, and the JSON of its value. So has `method`, for one that is not of neighbours.
    pub fn new(options: &[(&str, &str)], method: &[(&str, &str)], inputs: LoaderInputs) -> Result<Self, BadOption> {
        let mut spec = LoaderSpec::new(inputs.has_links);
        spec.set(options)?;
        if !method.is_empty() {
            spec.set(method)?;
        }
        spec.options.gather.dtypes = inputs.dtypes;
        (spec.arrays.seeds, spec.arrays.pairs) = (inputs.seeds, inputs.pairs.map(Pairs::Tensor));
        (spec.arrays.times, spec.arrays.labels) = (inputs.seed_times, inputs.labels);
        (spec.negative_weights, spec.program) = (inputs.negative_weights, inputs.program);
        spec.group = inputs.group.as_ref().map(Membership::poison);
        if let Some(earlier) = &inputs.earlier {
            spec.reuse_buffers(earlier);
        }
        Ok(Self(spec))
    }

    /// [`LoaderBuilder::build`].
    pub fn build(mut self, data: &Dataset, progress: Progress) -> Result<Loader<()>> {
        self.0.progress = progress;
        self.0.build(data)
    }
}

/// One array of a loader's batches.
pub struct FieldInfo<'a> {
    /// As in [`Batch::arrays`] and [`Batch::tensors`].
    pub key: &'a Key,
    /// What it is about.
    pub owner: Owner,
    /// Whether it is one of the tensors.
    pub is_gathered: bool,
}

/// The arrays that a loader's batches may have.
pub fn fields<K>(loader: &Loader<K>) -> impl Iterator<Item = FieldInfo<'_>> {
    loader.fields().iter().map(|field| FieldInfo {
        key: &field.key,
        owner: field.owner,
        is_gathered: field.is_gathered,
    })
}

/// The position of the seeds' node type, or of their sources'.
pub fn seed_node_type<K>(loader: &Loader<K>) -> usize {
    loader.seed_node_type()
}

/// Whether a loader follows edges from their sources.
pub fn follows_out_edges<K>(loader: &Loader<K>) -> bool {
    loader.follows_out_edges()
}

/// GraphSAINT's norms of all nodes and of all edges, if the loader has estimated any.
pub fn norms<K>(loader: &Loader<K>) -> Option<[Tensor; 2]> {
    loader.norms().cloned()
}

/// The memory of the sampler processes that wait for the next epoch, with each shared page counted once.
pub fn sampler_pss_bytes<K>(loader: &Loader<K>) -> Result<u64> {
    loader.idle_pids().into_iter().map(pss_bytes).sum()
}

/// [`SampleRequest::times`], of any dtype.
pub fn with_times(request: SampleRequest, times: Elements) -> Result<SampleRequest> {
    with_element!(times.dtype, |T| Ok(request.times::<T>(&times.typed::<T>()?)))
}

/// Refuses what [`Loader::sample`] would, and samples nothing.
pub fn check_request<K>(loader: &Loader<K>, request: SampleRequest) -> Result<()> {
    loader.check(request).map(drop)
}

/// Batches that a runtime waits for in short spells, between which it answers signals.
pub trait Batches {
    /// [`Epoch::wait`].
    fn wait(&mut self, timeout: Duration) -> bool;
    /// How long a batch is waited for in all, and the error after that.
    fn patience(&self) -> (Duration, Error);
    /// Whether that wait may start anew, since rows have been read meanwhile.
    fn has_advanced(&self) -> bool;
    /// The next batch, unless there is none to come.
    fn next_batch(&mut self) -> Result<Option<Batch>>;
}

impl Batches for Epoch {
    fn wait(&mut self, timeout: Duration) -> bool {
        Epoch::wait(self, timeout)
    }

    fn patience(&self) -> (Duration, Error) {
        Epoch::patience(self)
    }

    fn has_advanced(&self) -> bool {
        Epoch::has_advanced(self)
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        self.next().transpose()
    }
}

/// A loader's workers, for seeds that the caller chooses. Its batches have the steps 0, 1 and so on.
pub struct BatchQueue {
    loader: Loader<()>,
    prefetcher: Prefetcher,
    submitted: usize,
    /// It has cost a batch, so no later one is given.
    failure: Option<Error>,
}

impl BatchQueue {
    /// No worker starts until it is given seeds.
    pub fn new<K>(loader: &Loader<K>) -> Self {
        Self { loader: loader.handle(), prefetcher: loader.prefetcher(usize::MAX), submitted: 0, failure: None }
    }

    /// Whether the loader's `prefetch` allows another batch.
    pub fn has_room(&self) -> bool {
        self.prefetcher.has_room()
    }

    /// Has a batch prepared, and gives its step.
    pub fn submit(&mut self, request: SampleRequest) -> Result<usize> {
        self.prefetcher.submit(self.submitted, self.loader.check(request)?)?;
        self.submitted += 1;
        Ok(self.submitted - 1)
    }
}

impl Batches for BatchQueue {
    fn wait(&mut self, timeout: Duration) -> bool {
        self.prefetcher.wait(timeout)
    }

    fn patience(&self) -> (Duration, Error) {
        (self.prefetcher.timeout(), self.prefetcher.timed_out())
    }

    fn has_advanced(&self) -> bool {
        self.prefetcher.has_advanced()
    }

    fn next_batch(&mut self) -> Result<Option<Batch>> {
        if let Some(error) = &self.failure {
            return Err(error.clone());
        }
        self.prefetcher.next().inspect_err(|error| self.failure = Some(error.clone()))
    }
}
