//! The options of node and link loaders.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use hivemem::binding::{self, invalid};
use hivemem::{
    Direction, Exclude, LinkNeighborLoaderBuilder, LoaderBuilder, Negatives, Result, SamplerProgram, SubgraphType,
    TemporalStrategy, Values,
};

use crate::arguments::{Builder, given, given_time};
use crate::array::hivemem_dtype;
use crate::group::hivemem_rank;
use crate::keys::hivemem_key;
use crate::tensor::hivemem_tensor;

/// As a loader's `workers`: the thread that asks for a batch makes it.
pub const HIVEMEM_NO_WORKERS: i32 = -1;

/// An array for a loader, in at most one of three ways: by its key in the dataset, as a tensor, or as a list.
#[repr(C)]
pub struct hivemem_values {
    group: *const c_char,
    name: *const c_char,
    tensor: *const hivemem_tensor,
    list: *const c_void,
    len: usize,
    /// Of the list. With it, a list may be empty.
    dtype: MaybeUninit<hivemem_dtype>,
}

impl hivemem_values {
    unsafe fn read(&self, what: &str) -> Result<Option<Values>> {
        // SAFETY: by the header's rules a handle is null or valid, and C has passed an `int32_t`.
        let (tensor, dtype) = unsafe { (self.tensor.as_ref(), self.dtype.as_ptr().cast::<i32>().read()) };
        let (values, has_key) = (self, !self.name.is_null() || !self.group.is_null());
        Ok(match (has_key, tensor, dtype != 0 || self.len > 0 || !self.list.is_null()) {
            (false, None, false) => None,
            (true, None, false) => Some(key!(values.group, values.name)?.into()),
            (false, Some(tensor), false) => Some(tensor.0.clone().into()),
            (false, None, true) => {
                let dtype = hivemem_dtype::read(self.dtype).map_err(|error| invalid(format!("`{what}`: {error}")))?;
                Some(binding::values(elements!(dtype, values.list, values.len)?)?)
            }
            _ => return Err(invalid(format!("`{what}` is given in more than one way"))),
        })
    }
}

macro_rules! values {
    ($values:expr) => {
        // SAFETY: the values are the caller's.
        unsafe { $values.read(stringify!($values)) }
    };
}

/// The fanout of one edge type.
#[repr(C)]
pub struct hivemem_fanout {
    edge_type: *const c_char,
    fanout: *const i64,
    hops: usize,
}

/// A tensor, and another dtype for it. A loader gathers any tensor as floats of any dtype.
#[repr(C)]
pub struct hivemem_conversion {
    key: hivemem_key,
    dtype: MaybeUninit<hivemem_dtype>,
}

impl hivemem_conversion {
    pub unsafe fn read(&self) -> Result<(hivemem::Key, hivemem::DType)> {
        // SAFETY: the key is the caller's.
        Ok((unsafe { self.key.read() }?, hivemem_dtype::read(self.dtype)?))
    }
}

/// Two edge types, of which each has the reverses of the other's edges.
#[repr(C)]
pub struct hivemem_reverse_types {
    one: *const c_char,
    other: *const c_char,
}

/// Which of a node's edges lead to its neighbours.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_direction {
    HIVEMEM_DIRECTION_IN = 0,
    HIVEMEM_DIRECTION_OUT = 1,
}

choices!(hivemem_direction => Direction { HIVEMEM_DIRECTION_IN => Direction::In, HIVEMEM_DIRECTION_OUT => Direction::Out });

/// Which edges a batch has.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_subgraph_type {
    /// Those that were sampled.
    HIVEMEM_SUBGRAPH_DIRECTIONAL = 0,
    /// Those and their reverses.
    HIVEMEM_SUBGRAPH_BIDIRECTIONAL = 1,
    /// All the graph's edges between the sampled nodes.
    HIVEMEM_SUBGRAPH_INDUCED = 2,
}

choices!(hivemem_subgraph_type => SubgraphType {
    HIVEMEM_SUBGRAPH_DIRECTIONAL => SubgraphType::Directional,
    HIVEMEM_SUBGRAPH_BIDIRECTIONAL => SubgraphType::Bidirectional,
    HIVEMEM_SUBGRAPH_INDUCED => SubgraphType::Induced,
});

/// How temporal sampling chooses among the edges that are early enough.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_temporal_strategy {
    HIVEMEM_TEMPORAL_UNIFORM = 0,
    HIVEMEM_TEMPORAL_LAST = 1,
}

choices!(hivemem_temporal_strategy => TemporalStrategy {
    HIVEMEM_TEMPORAL_UNIFORM => TemporalStrategy::Uniform, HIVEMEM_TEMPORAL_LAST => TemporalStrategy::Last,
});

/// The options of a loader. Only the fanout has no default.
#[repr(C)]
pub struct hivemem_loader_options {
    size: usize,
    /// The most edges of each type to sample at each node, for each hop. -1 takes them all.
    fanout: *const i64,
    hops: usize,
    /// For some edge types, in place of `fanout`.
    fanouts: *const hivemem_fanout,
    fanout_count: usize,
    /// The IDs or a boolean mask of nodes or, in a link loader, of edges. The default is all of their type.
    seeds: hivemem_values,
    /// A heterogeneous graph needs it, unless the group of the seeds' key names it.
    seed_type: *const c_char,
    /// The default is 1,024.
    batch_size: usize,
    random_seed: u64,
    /// Takes this rank's share of the seeds, among the ranks of all machines, and ends an epoch with the group's error
    /// if that fails.
    rank: *const hivemem_rank,
    /// Takes share `shard` of `shards`, in place of the rank's own.
    shard: usize,
    shards: usize,
    shuffle: bool,
    drop_last: bool,
    /// Keeps each shard of a partitioned dataset to the seeds of its own parts, as far as it can.
    local_seeds: bool,
    /// Samples with replacement.
    replace: bool,
    /// Samples by LABOR, which gives fewer nodes.
    labor: bool,
    /// Gives each seed a subgraph of its own.
    disjoint: bool,
    /// In temporal sampling, leaves out what is at the seed's very time too.
    strictly_before: bool,
    /// Gathers no tensors.
    no_tensors: bool,
    /// Leaves HIVEMEM_E_ID empty where nothing else needs it, so that sampling reads half as much.
    no_edge_ids: bool,
    /// Gives each batch as soon as it is ready, and not in the order of the steps.
    out_of_order: bool,
    /// Makes the workers processes, which run this program up to hivemem_sampler_enter.
    processes: bool,
    direction: MaybeUninit<hivemem_direction>,
    subgraph_type: MaybeUninit<hivemem_subgraph_type>,
    temporal_strategy: MaybeUninit<hivemem_temporal_strategy>,
    /// A number or HIVEMEM_NO_WORKERS. The default is this process's share of the cores, and at most 8.
    workers: i32,
    /// Makes the workers processes that run this other program, such as "hivemem".
    sampler_program: *const c_char,
    /// The most batches that are being prepared or waiting. The default is one more than the workers.
    prefetch: usize,
    /// How many seconds an epoch waits for workers that are alive. The default is 30 minutes.
    timeout: f64,
    /// The name of the edge tensors to sample in proportion to.
    weights: *const c_char,
    /// The name of the node and edge tensors of times. Nothing later than its seed is sampled. Beside an edge tensor
    /// "time", the nodes' may be named "node_time".
    time: *const c_char,
    /// A time for each seed or, by key, for each member of their type. The default is each seed's own.
    seed_times: hivemem_values,
    reverse_types: *const hivemem_reverse_types,
    reverse_type_count: usize,
    /// The node and edge tensors to gather. The default is all.
    tensors: *const hivemem_key,
    tensor_count: usize,
    dtypes: *const hivemem_conversion,
    dtype_count: usize,
    /// Options as a JSON object, such as {"batch_size": 64}, with the names that Python's loaders have. They take the
    /// place of the fields above. An option that has no field is set this way. A key is {"group": null, "name": "x"},
    /// and where Python takes a dictionary, this takes a list of pairs.
    json: *const c_char,
}

impl hivemem_loader_options {
    pub unsafe fn apply<'a, K>(&self, mut loader: LoaderBuilder<'a, K>) -> Result<LoaderBuilder<'a, K>> {
        let options = self;
        for of in list!(options.fanouts, options.fanout_count)? {
            loader = loader.fanout_of(text!(of.edge_type)?, list!(of.fanout, of.hops)?.iter().copied());
        }
        for conversion in list!(options.dtypes, options.dtype_count)? {
            // SAFETY: the key is the caller's.
            let (key, dtype) = unsafe { conversion.read() }?;
            loader = loader.dtype(key, dtype);
        }
        for types in list!(options.reverse_types, options.reverse_type_count)? {
            loader = loader.reverse_types(text!(types.one)?, text!(types.other)?);
        }
        // SAFETY: by the header's rules, a handle is null or valid.
        if let Some(rank) = unsafe { self.rank.as_ref() } {
            loader = loader.shard(&*rank.get()?);
        }
        if self.shard != 0 || self.shards != 0 {
            loader = loader.shard_of(self.shard, self.shards);
        }
        loader = match (keys!(options.tensors, options.tensor_count)?, self.no_tensors) {
            (keys, false) if keys.is_empty() => loader,
            (keys, true) if !keys.is_empty() => {
                return Err(invalid("a loader takes `tensors` or `no_tensors`, not both"));
            }
            (keys, _) => loader.tensors(keys),
        };
        let workers = match self.workers {
            0 => None,
            HIVEMEM_NO_WORKERS => Some(0),
            workers @ 1.. => Some(workers as usize),
            workers => return Err(invalid(format!("a loader cannot have {workers} workers"))),
        };
        let program = match self.sampler_program.is_null() {
            true => self.processes.then(SamplerProgram::current),
            false => Some(SamplerProgram::new(path!(options.sampler_program)?)),
        };
        let fanout = list!(options.fanout, options.hops)?;
        Ok(loader
            .with((!self.fanout.is_null()).then_some(fanout.iter().copied()), LoaderBuilder::fanout)
            .with(values!(options.seeds)?, LoaderBuilder::seeds)
            .with(optional_text!(options.seed_type)?, LoaderBuilder::seed_type)
            .with(given(self.batch_size), LoaderBuilder::batch_size)
            .random_seed(self.random_seed)
            .shuffle(self.shuffle)
            .drop_last(self.drop_last)
            .local_seeds(self.local_seeds)
            .replace(self.replace)
            .labor(self.labor)
            .disjoint(self.disjoint)
            .strictly_before(self.strictly_before)
            .edge_ids(!self.no_edge_ids)
            .in_order(!self.out_of_order)
            .direction(hivemem_direction::read(self.direction)?)
            .subgraph_type(hivemem_subgraph_type::read(self.subgraph_type)?)
            .temporal_strategy(hivemem_temporal_strategy::read(self.temporal_strategy)?)
            .with(workers, LoaderBuilder::workers)
            .with(program, LoaderBuilder::processes)
            .with(given(self.prefetch), LoaderBuilder::prefetch)
            .with(given_time(self.timeout, "the timeout")?, LoaderBuilder::timeout)
            .with(optional_text!(options.weights)?, LoaderBuilder::weights)
            .with(optional_text!(options.time)?, LoaderBuilder::time)
            .with(values!(options.seed_times)?, LoaderBuilder::seed_times))
    }

    pub unsafe fn apply_json<'a, K>(&self, loader: LoaderBuilder<'a, K>) -> Result<LoaderBuilder<'a, K>> {
        let options = self;
        match optional_text!(options.json)? {
            Some(json) => binding::with_json(loader, json),
            None => Ok(loader),
        }
    }
}

/// Which edges a link loader keeps out of a batch.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_exclude {
    /// The seed links and their reverses. Where edges have times, the earlier ones between their nodes stay.
    HIVEMEM_EXCLUDE_ANSWERS = 0,
    /// Every edge of the seeds' type from a seed's source to its destination.
    HIVEMEM_EXCLUDE_SEEDS = 1,
    /// Those, and the edges of the reverse type that run back.
    HIVEMEM_EXCLUDE_SEEDS_AND_REVERSES = 2,
    /// None, as in PyG.
    HIVEMEM_EXCLUDE_NOTHING = 3,
}

choices!(hivemem_exclude => Exclude {
    HIVEMEM_EXCLUDE_ANSWERS => Exclude::Answers, HIVEMEM_EXCLUDE_NOTHING => Exclude::Nothing,
    HIVEMEM_EXCLUDE_SEEDS => Exclude::Seeds, HIVEMEM_EXCLUDE_SEEDS_AND_REVERSES => Exclude::SeedsAndReverses,
});

/// The options that only a link loader has.
#[repr(C)]
pub struct hivemem_link_options {
    size: usize,
    /// The default is HIVEMEM_EXCLUDE_ANSWERS.
    exclude: MaybeUninit<hivemem_exclude>,
    /// Draws a negative again where the graph has it as an edge.
    reject_true_edges: bool,
    /// Pairs of nodes to start from, in place of seeds. They need not be edges.
    sources: *const i64,
    destinations: *const i64,
    pair_count: usize,
    /// Or such pairs in a tensor of shape [2, N].
    edge_label_index: hivemem_values,
    /// A row for each seed or, by key, for each edge of their type. A pair has the row of its one edge.
    labels: hivemem_values,
    /// Draws so many random pairs for each seed, with the label 0.
    binary_negatives: f64,
    /// Or so many random destinations for each seed's source.
    triplet_negatives: usize,
    /// A weight for each node, by which negatives are drawn.
    source_weights: hivemem_values,
    destination_weights: hivemem_values,
}

impl hivemem_link_options {
    pub unsafe fn apply<'a>(&self, loader: LinkNeighborLoaderBuilder<'a>) -> Result<LinkNeighborLoaderBuilder<'a>> {
        let links = self;
        let pairs = (list!(links.sources, links.pair_count)?, list!(links.destinations, links.pair_count)?);
        let (pairs, index) = ((!self.sources.is_null()).then_some(pairs), values!(links.edge_label_index)?);
        if pairs.is_some() && index.is_some() {
            return Err(invalid("a link loader takes `sources` or `edge_label_index`, not both"));
        }
        let weights = (values!(links.source_weights)?, values!(links.destination_weights)?);
        let negatives = match (given(self.binary_negatives), given(self.triplet_negatives)) {
            (Some(_), Some(_)) => return Err(invalid("negatives are binary or triplets, not both")),
            (None, None) if self.reject_true_edges || weights.0.is_some() || weights.1.is_some() => {
                return Err(invalid(
                    "there are options for negatives, but no `binary_negatives` or `triplet_negatives`",
                ));
            }
            (ratio, count) => ratio.map(Negatives::binary).or(count.map(Negatives::triplet)),
        };
        let negatives = negatives.map(|negatives| {
            let negatives = negatives.reject_true_edges(self.reject_true_edges);
            negatives.with(weights.0, Negatives::source_weights).with(weights.1, Negatives::destination_weights)
        });
        Ok(loader
            .exclude(hivemem_exclude::read(self.exclude)?)
            .with(pairs, |loader, (sources, destinations)| loader.pairs(sources, destinations))
            .with(index, LoaderBuilder::edge_label_index)
            .with(values!(links.labels)?, LoaderBuilder::labels)
            .with(negatives, LoaderBuilder::negatives))
    }
}
