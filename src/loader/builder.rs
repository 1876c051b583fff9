//! Setting a loader's options.

use std::marker::PhantomData;
use std::time::Duration;

use super::loaders::{FromLinks, FromNodes, LinkNeighborLoader, Loader, NeighborLoader};
use super::negatives::Negatives;
use super::options::LoaderOptions;
use super::prefetch::SamplerProgram;
use super::seeds::{Pairs, Seeds};
use super::spec::LoaderSpec;
use super::values::Values;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::graph::Aggregate;
use crate::group::Rank;
use crate::kernel::DType;
use crate::sample::{Direction, Exclude, LastHop, NeighborOptions, SamplingMethod, SubgraphType, TemporalStrategy};
use crate::schema::Key;

/// The options of a [`NeighborLoader`].
pub type NeighborLoaderBuilder<'a> = LoaderBuilder<'a, FromNodes>;
/// The options of a [`LinkNeighborLoader`].
pub type LinkNeighborLoaderBuilder<'a> = LoaderBuilder<'a, FromLinks>;

/// The options of a [`NeighborLoader`](crate::NeighborLoader) or a
/// [`LinkNeighborLoader`](crate::LinkNeighborLoader). Only the fanout has no default.
///
/// An edge type is given by its [name](crate::EdgeType::name), such as `"author:writes:paper"`.
///
/// ```
/// use hivemem::{Dataset, Graph, NeighborLoader};
///
/// let graph = Graph::builder().nodes("author", 2).nodes("paper", 3);
/// let graph = graph.edges(("author", "writes", "paper"), &[0, 1, 1], &[2, 0, 2]);
/// let data = Dataset::new(graph.edges(("paper", "cites", "paper"), &[0], &[2]).build()?);
///
/// let options = NeighborLoader::builder(&data).fanout([-1]).fanout_of("paper:cites:paper", [0]);
/// for batch in options.seed_type("paper").seeds([2]).build()?.epoch(0) {
///     let batch = batch?;
///     assert_eq!(batch.nodes("author")?.n_id(), [0, 1]);
///     assert_eq!(batch.edges("author:writes:paper")?.e_id(), [0, 2]);
/// }
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Debug)]
#[must_use]
pub struct LoaderBuilder<'a, K> {
    data: &'a Dataset,
    pub(crate) spec: LoaderSpec,
    kind: PhantomData<K>,
}

impl<K> Clone for LoaderBuilder<'_, K> {
    fn clone(&self) -> Self {
        Self { spec: self.spec.clone(), ..*self }
    }
}

impl NeighborLoader {
    /// Starts the options of a loader whose seeds are nodes.
    pub fn builder(data: &Dataset) -> NeighborLoaderBuilder<'_> {
        LoaderBuilder { data, spec: LoaderSpec::new(false), kind: PhantomData }
    }
}

impl LinkNeighborLoader {
    /// Starts the options of a loader whose seeds are links.
    pub fn builder(data: &Dataset) -> LinkNeighborLoaderBuilder<'_> {
        LoaderBuilder { data, spec: LoaderSpec::new(true), kind: PhantomData }
    }
}

impl<K> LoaderBuilder<'_, K> {
    fn with_spec(mut self, change: impl FnOnce(&mut LoaderSpec)) -> Self {
        change(&mut self.spec);
        self
    }

    fn with(self, change: impl FnOnce(&mut LoaderOptions)) -> Self {
        self.with_spec(|spec| change(&mut spec.options))
    }

    fn with_neighbors(self, change: impl FnOnce(&mut NeighborOptions)) -> Self {
        self.with_spec(|spec| change(spec.neighbors_mut()))
    }

    /// Checks the options, and builds the indexes that they need. No worker starts until an epoch does.
    ///
    /// Out-edges, times, weights and links given by edge ID each need an index. Loaders over the
    /// same frozen tensors share one for as long as any of them lives. So build one loader before
    /// forking, and keep it: the ranks' loaders then find its indexes in shared memory.
    pub fn build(self) -> Result<Loader<K>> {
        self.spec.build(self.data)
    }
}

/// # Seeds
impl<K> LoaderBuilder<'_, K> {
    /// The nodes to start from or, in a link loader, the edges. The default is all of their type.
    pub fn seeds(self, seeds: impl Into<Seeds>) -> Self {
        self.with_spec(|spec| spec.arrays.seeds = Some(seeds.into()))
    }

    /// The seeds' node type or, in a link loader, their edge type. A heterogeneous graph needs it,
    /// unless the seeds are given by a key such as `("paper", "train_idx")`.
    pub fn seed_type(self, name: &str) -> Self {
        self.with(|o| o.seeds.seed_type = Some(name.into()))
    }

    /// The most seeds in one batch of one rank. The default is 1,024.
    pub fn batch_size(self, batch_size: usize) -> Self {
        self.with(|o| o.seeds.batch_size = batch_size)
    }

    /// Whether each epoch takes the seeds in a new random order. The default is their given order.
    pub fn shuffle(self, shuffle: bool) -> Self {
        self.with(|o| o.seeds.shuffle = shuffle)
    }

    /// Whether to leave out the seeds that do not fill a batch on every rank. The default keeps them.
    pub fn drop_last(self, drop_last: bool) -> Self {
        self.with(|o| o.seeds.drop_last = drop_last)
    }

    /// What all shuffling and sampling follows from. The default is 0.
    pub fn random_seed(self, random_seed: u64) -> Self {
        self.with(|o| o.seeds.random_seed = random_seed)
    }

    /// Takes this rank's share of the seeds among the ranks of [all machines](Rank::global_index), and ends an
    /// epoch with the group's error if it fails.
    ///
    /// Ranks that build with the same options get every seed once between them, and the same number
    /// of batches each. To that end the last one or two may be short, and with fewer seeds than
    /// batches some are empty.
    pub fn shard(self, rank: &Rank) -> Self {
        self.shard_of(rank.global_index(), rank.global_size()).with_spec(|spec| spec.group = Some(rank.poison()))
    }

    /// Like [`shard`](Self::shard), for share `index` of `count`. It needs no group. After `shard` it takes the
    /// place of the rank's share, and the group's failure still ends an epoch.
    pub fn shard_of(self, index: usize, count: usize) -> Self {
        self.with(|o| o.seeds.shard = [index, count])
    }

    /// Whether each shard of a [partitioned](crate::Partitioner) dataset keeps to the seeds of its own
    /// parts, as far as equal numbers of batches allow. The default deals them with no regard to parts.
    ///
    /// The shares are those of [`Policy::split`](crate::Policy::split), and are the same in every
    /// epoch. A link belongs to its destination's part.
    pub fn local_seeds(self, local: bool) -> Self {
        self.with(|o| o.seeds.local_seeds = Some(local))
    }
}

/// # Neighbours
impl<K> LoaderBuilder<'_, K> {
    /// The most edges of each type to sample at each node, for each hop from the seeds outwards.
    /// -1 takes every edge once, whatever the other options say of chance.
    pub fn fanout(self, fanout: impl IntoIterator<Item = i64>) -> Self {
        self.with_neighbors(|o| o.fanout = Some(fanout.into_iter().collect()))
    }

    /// The fanout of one edge type, in place of [`fanout`](Self::fanout). All must have as many hops.
    pub fn fanout_of(self, edge_type: &str, fanout: impl IntoIterator<Item = i64>) -> Self {
        self.with_neighbors(|o| o.fanout_of.push((edge_type.into(), fanout.into_iter().collect())))
    }

    /// Which edges lead to a node's neighbours. In the batch, edges run as they do in the graph.
    pub fn direction(self, direction: Direction) -> Self {
        self.with_neighbors(|o| o.mode.direction = direction)
    }

    /// Whether to sample with replacement, so that a node with any edges gets its whole fanout.
    pub fn replace(self, replace: bool) -> Self {
        self.with_neighbors(|o| o.mode.replace = replace)
    }

    /// Samples in proportion to the edge tensor of this name, and never an edge of weight 0. Edge
    /// types that have no such tensor are sampled uniformly.
    pub fn weights(self, name: &str) -> Self {
        self.with(|o| o.sampler.weights = Some(name.into()))
    }

    /// Whether to sample by LABOR: within a hop, all nodes rank a neighbour by the same random
    /// number. Each still gets a fair choice of its neighbours, and the batch has fewer nodes.
    pub fn labor(self, labor: bool) -> Self {
        self.with_neighbors(|o| o.mode.labor = labor)
    }

    /// Whether each seed gets a subgraph of its own, with its own copy of any node that others reach.
    pub fn disjoint(self, disjoint: bool) -> Self {
        self.with_neighbors(|o| o.mode.disjoint = disjoint)
    }

    /// Which edges a batch has. The default is those that were sampled.
    pub fn subgraph_type(self, subgraph_type: SubgraphType) -> Self {
        self.with_neighbors(|o| o.mode.subgraph_type = subgraph_type)
    }

    /// What becomes of the last hop's neighbours. By default they are nodes of the batch, unless rows are
    /// [aggregated](Self::aggregate).
    pub fn last_hop(self, last_hop: LastHop) -> Self {
        self.with_neighbors(|o| o.mode.last_hop = last_hop)
    }

    /// Declares that each of two edge types has the reverses of the other's edges, for bidirectional
    /// subgraphs, for [`Exclude`], and for the check that both have [times](Self::time) if one has.
    ///
    /// By default the reverse of `a:r:b` is `b:rev_r:a`, or else the type itself if `a` is `b`, or
    /// else the type from `b` to `a` if just one is left in each direction.
    pub fn reverse_types(self, one: &str, other: &str) -> Self {
        self.with(|o| o.sampler.reverse_types.push([one.into(), other.into()]))
    }
}

/// # Time
impl<K> LoaderBuilder<'_, K> {
    /// Samples no node and no edge that is later than its seed, by the node and edge tensors of this
    /// name. Beside an edge tensor `time`, the nodes' may be named `node_time`. Batches are then
    /// [`disjoint`](Self::disjoint).
    ///
    /// Types that have no times are always allowed, but an edge type must have them if its reverse has.
    pub fn time(self, name: &str) -> Self {
        self.with(|o| o.sampler.time = Some(name.into()))
    }

    /// A time for each seed or, by the key of a node or edge tensor, for each member of their type.
    /// The default is each seed's own [`time`](Self::time).
    pub fn seed_times(self, times: impl Into<Values>) -> Self {
        self.with_spec(|spec| spec.arrays.times = Some(times.into()))
    }

    /// How to choose among the edges that are early enough. The default is at random.
    pub fn temporal_strategy(self, strategy: TemporalStrategy) -> Self {
        self.with_neighbors(|o| o.mode.temporal_strategy = strategy)
    }

    /// Whether to leave out what is at the seed's very time too, such as a seed edge itself.
    pub fn strictly_before(self, strictly_before: bool) -> Self {
        self.with(|o| o.sampler.strictly_before = strictly_before)
    }

    /// In temporal sampling, leaves out what is more than `length` older than the seed, in the unit of the times.
    pub fn time_window(self, length: impl Into<Option<f64>>) -> Self {
        self.with(|o| o.sampler.time_window = length.into())
    }
}

/// # Rows and workers
impl<K> LoaderBuilder<'_, K> {
    /// The node and edge tensors to gather into each batch. The default is all of them.
    pub fn tensors(self, keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        self.with(|o| o.gather.tensors = Some(keys.into_iter().map(Into::into).collect()))
    }

    /// Gathers no tensors, so that a batch is its subgraph alone.
    pub fn no_tensors(self) -> Self {
        self.with(|o| o.gather.tensors = Some(Vec::new()))
    }

    /// Gathers a tensor of any dtype as floats of another. Features that are stored as `f16` or `bf16`
    /// take half the memory, and reach a model as `f32` this way.
    pub fn dtype(self, key: impl Into<Key>, dtype: DType) -> Self {
        self.with(|o| o.gather.dtypes.push((key.into(), dtype)))
    }

    /// Has the workers combine the rows of a node tensor over each node's sampled neighbours, for a model's first
    /// layer. The [last hop](LastHop) is then not listed, and its rows are never copied.
    ///
    /// The result of `aggregate("x", Aggregate::Mean)` is the batch's tensor `"x.mean"`, with a row of `f32` for each
    /// node, or of `f64` if `x` is. In a heterogeneous graph each edge type whose sources have an `x` gets one, with a
    /// row for each node of its destinations' type. A key such as `("author:writes:paper", "x")` asks for one type's.
    pub fn aggregate(self, key: impl Into<Key>, how: Aggregate) -> Self {
        self.with(|o| o.gather.aggregate.push((key.into(), how)))
    }

    /// Whether batches need their [`e_id`](crate::SampledEdges::e_id), as they do by default. If not,
    /// sampling reads half as much, and `e_id` is empty. Edge tensors that are gathered need it all the
    /// same, and so do bidirectional and induced subgraphs.
    pub fn edge_ids(self, edge_ids: bool) -> Self {
        self.with_neighbors(|o| o.mode.edge_ids = edge_ids)
    }

    /// The threads or processes that prepare batches. With 0, the thread that asks for a batch makes it. The
    /// default is this process's share of the cores, and at most 8.
    pub fn workers(self, workers: usize) -> Self {
        self.with(|o| o.prefetch.workers = Some(workers))
    }

    /// Makes the workers processes that run `program`, and not threads. They map the dataset, and hand
    /// batches over in shared memory. They last from one whole epoch to the next.
    pub fn processes(self, program: SamplerProgram) -> Self {
        self.with_spec(|spec| spec.program = Some(program))
    }

    /// The most batches that are being prepared or waiting. The default is one more than the workers.
    pub fn prefetch(self, batches: usize) -> Self {
        self.with(|o| o.prefetch.prefetch = Some(batches))
    }

    /// Whether batches come in the order of their [steps](crate::Batch::step), which is the default,
    /// or each as soon as it is ready.
    pub fn in_order(self, in_order: bool) -> Self {
        self.with(|o| o.prefetch.in_order = in_order)
    }

    /// Shares the batch buffers of an `earlier` loader, if its batches have the same types and
    /// tensors. That spares a program that builds a loader for each list of seeds from fresh pages.
    pub fn reuse_buffers(self, earlier: &Loader<K>) -> Self {
        self.with_spec(|spec| spec.reuse_buffers(earlier))
    }

    /// How long an epoch waits for workers that are alive to give a batch. The default is 30 minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with(|o| o.prefetch.timeout = timeout.as_secs_f64())
    }
}

/// # Other methods
impl LoaderBuilder<'_, FromNodes> {
    /// Samples by another method than that of neighbours, whose options it then refuses, as it does times and weights.
    ///
    /// ```
    /// use hivemem::{Communities, NeighborLoader, Node2Vec, Walks};
    ///
    /// let data = Communities::new().nodes(200).generate()?;
    /// let walks = Node2Vec::new(Walks::new(9).walks_per_node(2)).bias(0.5, 2.0);
    /// let batch = NeighborLoader::builder(&data).method(walks).build()?.sample([7, 8, 9])?;
    /// assert_eq!(batch.array("walks")?.shape(), [6, 10]);
    /// # Ok::<(), hivemem::Error>(())
    /// ```
    pub fn method(self, method: impl Into<SamplingMethod>) -> Self {
        self.with_spec(|spec| spec.choose_method(method.into().0))
    }
}

/// # Links
impl LoaderBuilder<'_, FromLinks> {
    /// Starts from these pairs of nodes, which need not be edges, in place of [`seeds`](Self::seeds).
    pub fn pairs(self, sources: &[i64], destinations: &[i64]) -> Self {
        self.with_spec(|spec| spec.arrays.pairs = Some(Pairs::Lists([sources.into(), destinations.into()])))
    }

    /// Like [`pairs`](Self::pairs), from a tensor of shape `[2, N]`.
    pub fn edge_label_index(self, pairs: impl Into<Values>) -> Self {
        self.with_spec(|spec| spec.arrays.pairs = Some(Pairs::Tensor(pairs.into())))
    }

    /// A row for each seed or, by the key of an edge tensor, for each edge of their type. A pair
    /// of nodes then has the row of its edge, and it is an error if it has none or several.
    ///
    /// Binary negatives get rows of zeros. So as in PyG, where the least label is 0, all rise by 1.
    pub fn labels(self, labels: impl Into<Values>) -> Self {
        self.with_spec(|spec| spec.arrays.labels = Some(labels.into()))
    }

    /// The negative links to draw for each batch. The default is none.
    pub fn negatives(self, negatives: Negatives) -> Self {
        self.with(|o| o.links.negatives = Some(negatives.options))
            .with_spec(|spec| spec.negative_weights = negatives.weights)
    }

    /// Which edges to keep out of a batch, lest a model see the links that it is to predict. The
    /// default is [`Exclude::Answers`].
    pub fn exclude(self, exclude: Exclude) -> Self {
        self.with(|o| o.links.exclude = exclude)
    }
}
