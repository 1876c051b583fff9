//! A batch as its user sees it.

use std::fmt;
use std::sync::{Arc, OnceLock, Weak};

use super::blocks::{Block, BlockPointers, BlockSize};
use super::columns::Columns;
use super::fields::{Field, Owner, name};
use super::pool::Pool;
use super::sampled::{SampledEdges, SampledNodes};
use crate::error::{Error, Result};
use crate::kernel::Element;
use crate::schema::{EdgeType, Key, Schema, only_edge_type};
use crate::tensor::View;

/// The types that all the batches of one loader have.
pub(crate) struct BatchSchema {
    graph: Schema,
    edge_type_names: Vec<String>,
    /// The node type of the seeds, or of their sources.
    pub seed_type: usize,
    /// Whether edges were followed from their sources, and not from their destinations.
    pub follows_out_edges: bool,
}

impl BatchSchema {
    pub fn new(graph: &Schema, seed_type: usize, follows_out_edges: bool) -> Self {
        let edge_type_names = graph.edge_types().iter().map(EdgeType::name).collect();
        Self { graph: graph.clone(), edge_type_names, seed_type, follows_out_edges }
    }
}

/// One mini-batch, laid out as PyG's loaders lay it out.
///
/// Its memory is its own for as long as it is held, and goes back to the loader when it is dropped. After a
/// fork, each process has its own.
pub struct Batch {
    step: usize,
    schema: Arc<BatchSchema>,
    /// It is `None` only while the batch is being dropped.
    columns: Option<Columns>,
    pool: Weak<Pool<Columns>>,
    /// By edge type, once they are asked for.
    blocks: OnceLock<Vec<OnceLock<Result<BlockPointers>>>>,
}

impl Batch {
    pub(crate) fn new(step: usize, schema: Arc<BatchSchema>, columns: Columns, pool: &Arc<Pool<Columns>>) -> Self {
        Self { step, schema, columns: Some(columns), pool: Arc::downgrade(pool), blocks: OnceLock::new() }
    }

    pub(crate) fn columns(&self) -> &Columns {
        self.columns.as_ref().expect("a batch has its columns until it is dropped")
    }

    pub(crate) fn columns_mut(&mut self) -> &mut Columns {
        self.columns.as_mut().expect("a batch has its columns until it is dropped")
    }

    /// An array of IDs or counts, which is empty if the sampler makes none such.
    fn ids(&self, owner: Owner, name: &str) -> &[i64] {
        self.columns().ids(owner, name).unwrap_or_default()
    }

    /// Its number within its epoch, from 0.
    pub fn step(&self) -> usize {
        self.step
    }

    /// The number of seeds. In neighbour sampling, seed nodes are the first of their type.
    pub fn batch_size(&self) -> usize {
        self.input_id().len()
    }

    /// Each seed's position among the loader's seeds or, where those are a mask, its ID.
    pub fn input_id(&self) -> &[i64] {
        self.ids(Owner::Seeds, name::INPUT_ID)
    }

    /// In temporal sampling, the time of each seed, and then of each binary negative.
    pub fn seed_time(&self) -> Option<View<'_>> {
        self.columns().sampled(Owner::Seeds, name::SEED_TIME)
    }
}

/// # Any graph
impl Batch {
    /// The nodes of one type.
    pub fn nodes(&self, node_type: &str) -> Result<SampledNodes<'_>> {
        Ok(self.nodes_at(self.schema.graph.node_type_position(node_type)?))
    }

    /// The edges of the type of this [name](crate::EdgeType::name).
    pub fn edges(&self, edge_type: &str) -> Result<SampledEdges<'_>> {
        Ok(self.edges_at(self.schema.graph.edge_type_position(edge_type)?))
    }

    /// The nodes of every type, empty ones too, in the order of the schema.
    pub fn all_nodes(&self) -> impl ExactSizeIterator<Item = SampledNodes<'_>> {
        (0..self.schema.graph.node_types().len()).map(|node_type| self.nodes_at(node_type))
    }

    /// The edges of every type, empty ones too, in the order of the schema.
    pub fn all_edges(&self) -> impl ExactSizeIterator<Item = SampledEdges<'_>> {
        (0..self.schema.edge_type_names.len()).map(|edge_type| self.edges_at(edge_type))
    }

    /// The nodes of the type of this name, or else of the seeds' type.
    pub(crate) fn node_owner(&self, name: Option<&str>) -> Result<Owner> {
        match name {
            Some(name) => self.schema.graph.node_type_position(name).map(Owner::Nodes),
            None => Ok(Owner::Nodes(self.schema.seed_type)),
        }
    }

    /// The edges of the type of this name, or else of the only type.
    pub(crate) fn edge_owner(&self, name: Option<&str>) -> Result<Owner> {
        match name {
            Some(name) => self.schema.graph.edge_type_position(name).map(Owner::Edges),
            None => only_edge_type(self.schema.edge_type_names.len()).map(Owner::Edges),
        }
    }

    fn nodes_at(&self, node_type: usize) -> SampledNodes<'_> {
        let owner = Owner::Nodes(node_type);
        SampledNodes {
            name: &self.schema.graph.node_types()[node_type].name,
            n_id: self.ids(owner, name::N_ID),
            batch: self.columns().ids(owner, name::BATCH),
            counts: bytemuck::cast_slice(self.ids(owner, name::NUM_SAMPLED_NODES)),
        }
    }

    fn edges_at(&self, edge_type: usize) -> SampledEdges<'_> {
        let owner = Owner::Edges(edge_type);
        SampledEdges {
            name: &self.schema.edge_type_names[edge_type],
            edge_index: self.ids(owner, name::EDGE_INDEX),
            e_id: self.ids(owner, name::E_ID),
            counts: bytemuck::cast_slice(self.ids(owner, name::NUM_SAMPLED_EDGES)),
        }
    }

    fn views(&self) -> impl Iterator<Item = (&Field, View<'_>)> {
        let fields = self.columns().fields().list().iter().enumerate();
        fields.filter_map(|(position, field)| Some((field, self.columns().view(position)?)))
    }

    /// Every array that sampling has made, such as `n_id` and `edge_index`. As with tensors, the key of a node or edge
    /// type's array has the type's name for its group in a heterogeneous graph.
    pub fn arrays(&self) -> impl Iterator<Item = (&Key, View<'_>)> {
        self.views().filter(|(field, _)| !field.is_gathered).map(|(field, view)| (&field.key, view))
    }

    /// The one of the [`arrays`](Self::arrays) that has this key.
    pub fn array(&self, key: impl Into<Key>) -> Result<View<'_>> {
        let key = key.into();
        let owners = match key.group() {
            None if self.schema.graph.is_homogeneous() => vec![Owner::Seeds, Owner::Nodes(0), Owner::Edges(0)],
            None => vec![Owner::Seeds],
            Some(_) if self.schema.graph.is_homogeneous() => Vec::new(),
            Some(name) if name.contains(':') => vec![self.edge_owner(Some(name))?],
            Some(name) => vec![self.node_owner(Some(name))?],
        };
        let found = owners.into_iter().find_map(|owner| self.columns().sampled(owner, key.name()));
        found.ok_or_else(|| Error::not_found(format!("array {key} in the batch"), self.arrays().map(|(key, _)| key)))
    }

    /// Every gathered tensor. A node tensor has a row for each node of its type in the batch, and
    /// an edge tensor for each edge.
    pub fn tensors(&self) -> impl Iterator<Item = (&Key, View<'_>)> {
        self.views().filter(|(field, _)| field.is_gathered).map(|(field, view)| (&field.key, view))
    }

    /// The gathered tensor of this key.
    pub fn tensor(&self, key: impl Into<Key>) -> Result<View<'_>> {
        let key = key.into();
        let found = self.columns().fields().find_gathered(&key).and_then(|position| self.columns().view(position));
        found.ok_or_else(|| {
            Error::not_found(format!("{} in the batch", key.label()), self.tensors().map(|(key, _)| key))
        })
    }

    /// The elements of a gathered tensor, which must be of type `T`, in row-major order.
    pub fn rows<T: Element>(&self, key: impl Into<Key>) -> Result<&[T]> {
        self.tensor(key)?.as_slice()
    }
}

/// # Homogeneous graphs
///
/// These are short for the methods of [`SampledNodes`] and [`SampledEdges`]. In a heterogeneous
/// graph the nodes are those of the seeds' type, or of their sources'. Asking for the edges of a
/// graph that has not exactly one edge type is a bug and panics: name the type to [`edges`](Self::edges).
impl Batch {
    /// [`SampledNodes::n_id`].
    pub fn n_id(&self) -> &[i64] {
        self.ids(Owner::Nodes(self.schema.seed_type), name::N_ID)
    }

    /// [`SampledNodes::batch`].
    pub fn batch(&self) -> Option<&[i64]> {
        self.nodes_at(self.schema.seed_type).batch()
    }

    /// [`SampledNodes::num_sampled_nodes`].
    pub fn num_sampled_nodes(&self) -> &[usize] {
        self.nodes_at(self.schema.seed_type).num_sampled_nodes()
    }

    /// [`SampledEdges::e_id`].
    #[track_caller]
    pub fn e_id(&self) -> &[i64] {
        self.only_edges().e_id()
    }

    /// [`SampledEdges::edge_index`].
    #[track_caller]
    pub fn edge_index(&self) -> [&[i64]; 2] {
        self.only_edges().edge_index()
    }

    /// [`SampledEdges::num_sampled_edges`].
    #[track_caller]
    pub fn num_sampled_edges(&self) -> &[usize] {
        self.only_edges().num_sampled_edges()
    }

    #[track_caller]
    fn only_edges(&self) -> SampledEdges<'_> {
        let types = self.schema.edge_type_names.len();
        assert!(types == 1, "the graph has {types} edge types, so one must be named to `Batch::edges`");
        self.edges_at(0)
    }
}

/// # Blocks
impl Batch {
    /// One block for each hop, in a graph of one edge type. The first is for a model's first layer, and the last gives
    /// the seeds' outputs. A bidirectional or induced batch has none, which is an error.
    ///
    /// ```
    /// # use hivemem::{Dataset, Graph, NeighborLoader};
    /// let data = Dataset::new(Graph::from_edges(4, &[1, 2, 3], &[0, 0, 1])?);
    /// let batch = NeighborLoader::builder(&data).fanout([-1, -1]).build()?.sample([0])?;
    /// let [first, last] = batch.blocks()?[..] else { unreachable!() };
    /// assert_eq!((first.indptr(), first.indices(), first.num_sources()), (&[0, 2, 3, 3][..], &[1, 2, 3][..], 4));
    /// assert_eq!((last.neighbors(0), last.num_sources(), last.num_destinations()), (&[1, 2][..], 3, 1));
    /// # Ok::<(), hivemem::Error>(())
    /// ```
    pub fn blocks(&self) -> Result<Vec<Block<'_>>> {
        self.blocks_at(only_edge_type(self.schema.edge_type_names.len())?)
    }

    /// The [`blocks`](Self::blocks) of the edge type of this name.
    pub fn blocks_of(&self, edge_type: &str) -> Result<Vec<Block<'_>>> {
        self.blocks_at(self.schema.graph.edge_type_position(edge_type)?)
    }

    fn blocks_at(&self, edge_type: usize) -> Result<Vec<Block<'_>>> {
        let edges = self.edges_at(edge_type);
        let (mut ends, mut node_types) = (edges.edge_index(), self.schema.graph.ends(edge_type));
        if self.schema.follows_out_edges {
            ends.reverse();
            node_types.reverse();
        }
        let [sources, destinations] = node_types.map(|node_type| self.nodes_at(node_type).counts);
        let all = self.blocks.get_or_init(|| self.schema.edge_type_names.iter().map(|_| OnceLock::new()).collect());
        let pointers = all[edge_type].get_or_init(|| BlockPointers::new(ends[1], edges.counts, sources, destinations));
        let BlockPointers { indptr, sizes } = pointers.as_ref().map_err(Error::clone)?;
        let block = |size: &BlockSize| Block {
            indptr: &indptr[..=size.destinations],
            indices: &ends[0][..size.edges],
            num_sources: size.sources,
        };
        Ok(sizes.iter().map(block).collect())
    }
}

/// # Links
///
/// Sources are positions among the nodes of their type, and destinations among those of theirs.
impl Batch {
    /// The sources and the destinations of the seed links, and then of the binary negatives. A
    /// batch of seed nodes or of triplets has none.
    pub fn edge_label_index(&self) -> Option<[&[i64]; 2]> {
        let links = self.columns().ids(Owner::Seeds, name::EDGE_LABEL_INDEX)?;
        Some(links.split_at(links.len() / 2).into())
    }

    /// A row for each link of [`edge_label_index`](Self::edge_label_index), where there are labels
    /// or binary negatives. By default they are `f32`: 1 for a seed and 0 for a negative.
    pub fn edge_label(&self) -> Option<View<'_>> {
        self.columns().sampled(Owner::Seeds, name::EDGE_LABEL)
    }

    /// With triplet negatives, PyG's `src_index`, `dst_pos_index` and `dst_neg_index`: each seed's
    /// source, each one's destination, and each one's row of negative destinations.
    pub fn triplets(&self) -> Option<[&[i64]; 3]> {
        let ids = |name| self.columns().ids(Owner::Seeds, name);
        Some([ids(name::SRC_INDEX)?, ids(name::DST_POS_INDEX)?, ids(name::DST_NEG_INDEX)?])
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        if let (Some(pool), Some(mut columns)) = (self.pool.upgrade(), self.columns.take()) {
            columns.clear();
            pool.give_back(columns);
        }
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("step", &self.step)
            .field("nodes", &Vec::from_iter(self.all_nodes().map(|nodes| (nodes.name, nodes.n_id.len()))))
            .field("edges", &Vec::from_iter(self.all_edges().map(|edges| (edges.name, edges.edge_index.len() / 2))))
            .field("tensors", &Vec::from_iter(self.tensors()))
            .finish()
    }
}
