//! All that a loader is built from, and building it.

use std::marker::PhantomData;
use std::sync::Arc;

use super::batch_maker::{BatchMaker, Pools};
use super::loaders::Loader;
use super::options::{BadOption, LoaderOptions};
use super::prefetch::{SamplerProgram, WorkerConfig};
use super::seeds::{SeedArrays, SeedSource, SeedType, SourceInputs};
use super::values::{Values, check_rows};
use super::{guides, methods};
use crate::batch::Owner;
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::os::poison::Poison;
use crate::progress::Progress;
use crate::sample::{GatherNeeds, MethodOptions, NeighborOptions, SamplerInputs, SeedKind, SeedSampler, TensorTable};
use crate::schema::Domain;
use crate::tensor::Tensor;

/// The options, with the arrays and handles that JSON cannot hold. Each language fills one in.
#[derive(Clone, Debug)]
pub(crate) struct LoaderSpec {
    pub has_links: bool,
    pub options: LoaderOptions,
    pub arrays: SeedArrays,
    /// By which negative sources and destinations are drawn.
    pub negative_weights: [Option<Values>; 2],
    /// What workers run, if they are processes.
    pub program: Option<SamplerProgram>,
    /// Its failure ends an epoch.
    pub group: Option<Arc<Poison>>,
    pub progress: Progress,
    earlier: Option<Arc<Loader<()>>>,
    /// What was asked of neighbour sampling, where another method has been chosen. Building refuses any of it.
    unused_neighbors: NeighborOptions,
}

impl LoaderSpec {
    pub fn new(has_links: bool) -> Self {
        Self {
            has_links,
            options: LoaderOptions::default(),
            arrays: SeedArrays::default(),
            negative_weights: [None, None],
            program: None,
            group: None,
            progress: Progress::default(),
            earlier: None,
            unused_neighbors: NeighborOptions::default(),
        }
    }

    pub fn neighbors_mut(&mut self) -> &mut NeighborOptions {
        match &mut self.options.sampler.method {
            MethodOptions::Neighbor(options) => options,
            _ => &mut self.unused_neighbors,
        }
    }

    pub fn choose_method(&mut self, method: MethodOptions) {
        self.unused_neighbors = self.neighbors_mut().clone();
        self.options.sampler.method = method;
    }

    /// Sets options by their names, each from the JSON of its value.
    pub fn set(&mut self, changes: &[(&str, &str)]) -> Result<(), BadOption> {
        self.unused_neighbors = self.neighbors_mut().clone();
        self.options.set(changes, self.has_links)
    }

    pub fn reuse_buffers<K>(&mut self, earlier: &Loader<K>) {
        self.earlier = Some(Arc::new(earlier.handle()));
    }

    pub fn build<K>(self, data: &Dataset) -> Result<Loader<K>> {
        let (options, schema) = (&self.options, data.graph().schema());
        methods::check(options, &self.unused_neighbors, self.has_links, schema)?;
        let seed_type = self.seed_type(data)?;
        let guides = guides::look_up(data, &options.sampler)?;
        if guides.times.is_none() && (self.arrays.times.is_some() || options.sampler.strictly_before) {
            return Err(Error::bad_argument("the seeds' times have no effect without the name of the graph's times"));
        }
        let (dealing, seed_type) = methods::seeds(options, &guides, self.arrays.seeds.is_some(), seed_type)?;
        let (gathered, sources) = options.gather.resolve(data)?;
        let limits = options.prefetch.resolve(options.seeds.shard[1], self.group.is_some())?;

        let (kind, mut tensors) = (self.seed_kind(data, &seed_type)?, TensorTable::default());
        let needs = GatherNeeds {
            edge_ids: sources
                .iter()
                .any(|source| matches!(source.owner, Owner::Edges(_)) && source.aggregate.is_none()),
            neighbors: sources.iter().any(|source| source.aggregate.is_some()),
        };
        let (batch_size, progress) = (options.seeds.batch_size, &self.progress);
        let inputs =
            SamplerInputs { graph: data.graph(), guides: &guides, excluded_types: &[], needs, batch_size, progress };
        let sampler = SeedSampler::new(kind, &options.sampler, inputs, &mut tensors)?;

        let times = options.sampler.time.as_deref().zip(guides.times.as_ref());
        let negatives = options.links.negatives.map(|negatives| negatives.mode);
        let seeds = SeedSource::new(&dealing, &self.arrays, SourceInputs { data, seed_type, times, negatives })?;

        let pools = Pools::new(limits.most_idle(), limits.workers);
        let mut maker = BatchMaker::new(schema, sampler, tensors, gathered, sources, pools);
        if let Some(earlier) = &self.earlier {
            maker.share_pools(&earlier.workers.maker);
        }
        let workers = WorkerConfig::new(maker, limits, self.program, self.group)?;
        Ok(Loader { seeds: Arc::new(seeds), workers: Arc::new(workers), kind: PhantomData })
    }

    fn seed_type(&self, data: &Dataset) -> Result<SeedType> {
        let (domain, key) = (if self.has_links { Domain::Edge } else { Domain::Node }, self.arrays.key());
        key.map(|key| data.tensor(key)).transpose()?;
        let schema = data.graph().schema();
        SeedType::new(schema, domain, methods::seed_type(&self.options, schema)?, key)
    }

    fn seed_kind(&self, data: &Dataset, seed_type: &SeedType) -> Result<SeedKind<'_>> {
        if !self.has_links {
            return Ok(SeedKind::Nodes(seed_type.position));
        }
        let [sources, destinations] = seed_type.end_types(data.graph().schema())?;
        let weights = |end: usize, of: &SeedType, what: &str| {
            self.negative_weights[end].as_ref().map(|weights| node_weights(weights, of, what, data)).transpose()
        };
        let negative_weights = Box::new([
            weights(0, &sources, "the list of source weights")?,
            weights(1, &destinations, "the list of destination weights")?,
        ]);
        Ok(SeedKind::Links { edge_type: seed_type.position, options: &self.options.links, negative_weights })
    }
}

/// A weight for each node of a type. Errors call them `what`.
fn node_weights(values: &Values, of: &SeedType, what: &str, data: &Dataset) -> Result<Tensor> {
    let (domain, weights) = values.resolve(data, what)?;
    of.check_owns(values.key(), domain)?;
    check_rows(&weights, of.count, "node")?;
    Ok(weights)
}
