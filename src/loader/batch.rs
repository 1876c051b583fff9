//! A sampled subgraph with its rows gathered.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Weak};

use super::gather::{RowsOf, Source};
use super::pool::{Arrays, IdArrays, Pool};
use super::processes::Extents;
use super::recipe::Recipe;
use crate::error::{Error, Result};
use crate::kernel::Element;
use crate::os::memory::lease::Lease;
use crate::schema::{EdgeType, Key, Schema, only_edge_type};
use crate::tensor::View;

/// What all the batches of one loader have in common.
pub(super) struct Contents {
    schema: Schema,
    edge_types: Vec<String>,
    seed_type: usize,
    disjoint: bool,
    /// Whether the links are triplets, where the seeds are links.
    triplets: Option<bool>,
    gathered: Vec<(Key, RowsOf)>,
    /// Where in `gathered` each node or edge tensor is.
    positions: HashMap<Key, usize>,
}

impl Contents {
    pub fn new(schema: &Schema, recipe: &Recipe, sources: &[Source]) -> Self {
        let of_the_graph = sources.iter().zip(0..).filter(|(source, _)| source.rows_of.is_of_the_graph());
        Self {
            schema: schema.clone(),
            positions: of_the_graph.map(|(source, position)| (source.key.clone(), position)).collect(),
            edge_types: schema.edge_types().iter().map(EdgeType::name).collect(),
            seed_type: recipe.node_type,
            disjoint: recipe.topology.mode.disjoint,
            triplets: recipe.links.as_ref().map(|links| links.has_triplets()),
            gathered: sources.iter().map(|source| (source.key.clone(), source.rows_of)).collect(),
        }
    }
}

/// One mini-batch, laid out as PyG's loaders lay it out.
///
/// Its memory is its own for as long as it is held, and goes back to the loader when it is dropped. After a
/// fork, each process has its own.
pub struct Batch {
    step: usize,
    contents: Arc<Contents>,
    pub(super) arrays: Arrays,
    /// From a sampler process, all the IDs and most rows are here and not in `arrays`.
    pub(super) leased: Option<Leased>,
    pool: Weak<Pool<Arrays>>,
}

pub(super) struct Leased {
    pub lease: Lease,
    pub extents: Extents,
}

impl Leased {
    pub fn ids(&self, extent: &Range<usize>) -> &[i64] {
        bytemuck::cast_slice(&self.lease.bytes()[extent.clone()])
    }

    pub fn rows(&self, source: usize) -> Option<&[u8]> {
        self.extents.rows[source].clone().map(|extent| &self.lease.bytes()[extent])
    }
}

/// One of a batch's arrays of IDs.
macro_rules! ids {
    ($batch:ident.$($path:tt)+) => {
        match &$batch.leased {
            Some(leased) => leased.ids(&leased.extents.ids.$($path)+),
            None => &$batch.arrays.ids.$($path)+[..],
        }
    };
}

/// One of a batch's lists of counts.
macro_rules! counts {
    ($batch:ident.$($path:tt)+) => {
        $batch.leased.as_ref().map_or(&$batch.arrays.ids.$($path)+, |leased| &leased.extents.ids.$($path)+)
    };
}

impl Batch {
    pub(super) fn new(step: usize, contents: Arc<Contents>, arrays: Arrays, pool: &Arc<Pool<Arrays>>) -> Self {
        Self { step, contents, arrays, leased: None, pool: Arc::downgrade(pool) }
    }

    /// Its number within its epoch, from 0.
    pub fn step(&self) -> usize {
        self.step
    }

    /// The number of seeds. Where those are nodes, they are the first of their type.
    pub fn batch_size(&self) -> usize {
        self.input_id().len()
    }

    /// Each seed's position among the loader's seeds or, where those are a mask, its ID.
    pub fn input_id(&self) -> &[i64] {
        ids!(self.input_id)
    }

    /// In temporal sampling, the time of each seed, and then of each binary negative.
    pub fn seed_time(&self) -> Option<View<'_>> {
        self.views().find(|(_, of, _)| *of == RowsOf::Times).map(|(.., view)| view)
    }
}

/// # Any graph
impl Batch {
    /// The nodes of one type.
    pub fn nodes(&self, node_type: &str) -> Result<SampledNodes<'_>> {
        Ok(self.nodes_at(self.contents.schema.node_type_position(node_type)?))
    }

    /// The edges of the type of this [name](crate::EdgeType::name).
    pub fn edges(&self, edge_type: &str) -> Result<SampledEdges<'_>> {
        Ok(self.edges_at(self.contents.schema.edge_type_position(edge_type)?))
    }

    /// The nodes of every type, empty ones too, in the order of the schema.
    pub fn all_nodes(&self) -> impl ExactSizeIterator<Item = SampledNodes<'_>> {
        (0..self.contents.schema.node_types().len()).map(|node_type| self.nodes_at(node_type))
    }

    /// The edges of every type, empty ones too, in the order of the schema.
    pub fn all_edges(&self) -> impl ExactSizeIterator<Item = SampledEdges<'_>> {
        (0..self.contents.edge_types.len()).map(|edge_type| self.edges_at(edge_type))
    }

    pub(crate) fn named_or_seed_nodes(&self, name: Option<&str>) -> Result<SampledNodes<'_>> {
        name.map_or_else(|| Ok(self.nodes_at(self.contents.seed_type)), |name| self.nodes(name))
    }

    pub(crate) fn named_or_only_edges(&self, name: Option<&str>) -> Result<SampledEdges<'_>> {
        name.map_or_else(|| Ok(self.edges_at(only_edge_type(self.contents.edge_types.len())?)), |name| self.edges(name))
    }

    fn nodes_at(&self, k: usize) -> SampledNodes<'_> {
        SampledNodes {
            name: &self.contents.schema.node_types()[k].name,
            n_id: ids!(self.subgraph.nodes[k].n_id),
            batch: self.contents.disjoint.then(|| ids!(self.subgraph.nodes[k].tree)),
            counts: counts!(self.subgraph.nodes[k].counts),
        }
    }

    fn edges_at(&self, k: usize) -> SampledEdges<'_> {
        SampledEdges {
            name: &self.contents.edge_types[k],
            edge_index: ids!(self.subgraph.edges[k].edge_index),
            e_id: ids!(self.subgraph.edges[k].e_id),
            counts: counts!(self.subgraph.edges[k].counts),
        }
    }

    fn view(&self, source: usize) -> View<'_> {
        let rows = &self.arrays.gathered[source];
        View::new(&rows.layout, self.leased.as_ref().and_then(|leased| leased.rows(source)).unwrap_or(&rows.bytes))
    }

    fn views(&self) -> impl Iterator<Item = (&Key, RowsOf, View<'_>)> {
        self.contents.gathered.iter().enumerate().map(|(source, (key, of))| (key, *of, self.view(source)))
    }

    /// Every gathered tensor. A node tensor has a row for each node of its type in the batch, and
    /// an edge tensor for each edge.
    pub fn tensors(&self) -> impl Iterator<Item = (&Key, View<'_>)> {
        let of_the_graph = self.views().filter(|(_, of, _)| of.is_of_the_graph());
        of_the_graph.map(|(key, _, view)| (key, view))
    }

    /// The gathered tensor of this key.
    pub fn tensor(&self, key: impl Into<Key>) -> Result<View<'_>> {
        let key = key.into();
        let found = self.contents.positions.get(&key).map(|&source| self.view(source));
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
        self.nodes_at(self.contents.seed_type).n_id()
    }

    /// [`SampledNodes::batch`].
    pub fn batch(&self) -> Option<&[i64]> {
        self.nodes_at(self.contents.seed_type).batch()
    }

    /// [`SampledNodes::num_sampled_nodes`].
    pub fn num_sampled_nodes(&self) -> &[usize] {
        self.nodes_at(self.contents.seed_type).num_sampled_nodes()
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
        let types = self.contents.edge_types.len();
        assert!(types == 1, "the graph has {types} edge types, so one must be named to `Batch::edges`");
        self.edges_at(0)
    }
}

/// # Links
///
/// Sources are positions among the nodes of their type, and destinations among those of theirs.
impl Batch {
    /// The sources and the destinations of the seed links, and then of the binary negatives. A
    /// batch of seed nodes or of triplets has none.
    pub fn edge_label_index(&self) -> Option<[&[i64]; 2]> {
        self.flat_edge_label_index().map(|links| links.split_at(links.len() / 2).into())
    }

    pub(crate) fn flat_edge_label_index(&self) -> Option<&[i64]> {
        (self.contents.triplets == Some(false)).then(|| ids!(self.links))
    }

    /// A row for each link of [`edge_label_index`](Self::edge_label_index), where there are labels
    /// or binary negatives. By default they are `f32`: 1 for a seed and 0 for a negative.
    pub fn edge_label(&self) -> Option<View<'_>> {
        self.views().find(|(_, of, _)| *of == RowsOf::Labels).map(|(.., view)| view)
    }

    /// With triplet negatives, PyG's `src_index`, `dst_pos_index` and `dst_neg_index`: each seed's
    /// source, each one's destination, and each one's row of negative destinations.
    pub fn triplets(&self) -> Option<[&[i64]; 3]> {
        let (links, seeds) = (ids!(self.links), self.batch_size());
        (self.contents.triplets == Some(true)).then(|| [&links[..seeds], &links[seeds..2 * seeds], &links[2 * seeds..]])
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            pool.give_back(std::mem::replace(&mut self.arrays, Arrays::new(IdArrays::new(0, 0), &[])));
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

/// A batch's nodes of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampledNodes<'a> {
    name: &'a str,
    n_id: &'a [i64],
    batch: Option<&'a [i64]>,
    counts: &'a [usize],
}

impl<'a> SampledNodes<'a> {
    /// The name of their type.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Their IDs in the graph: the seeds, and then the others as they were found, hop by hop.
    pub fn n_id(&self) -> &'a [i64] {
        self.n_id
    }

    /// In a disjoint batch, the seed that each belongs to, from 0 to the batch's size.
    pub fn batch(&self) -> Option<&'a [i64]> {
        self.batch
    }

    /// The number that were seeds, and then the number that each hop added.
    pub fn num_sampled_nodes(&self) -> &'a [usize] {
        self.counts
    }
}

/// A batch's edges of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampledEdges<'a> {
    name: &'a str,
    edge_index: &'a [i64],
    e_id: &'a [i64],
    counts: &'a [usize],
}

impl<'a> SampledEdges<'a> {
    /// The name of their type.
    pub fn name(&self) -> &'a str {
        self.name
    }

    /// Their positions in the list that the graph was built from, unless the loader
    /// [leaves them out](crate::LoaderBuilder::edge_ids).
    ///
    /// A bidirectional subgraph also has reverses that were not sampled. Within one type, those have
    /// the ID of the edge that they reverse. In another type they have the ID of the graph's edge
    /// between their nodes, or else -1 and rows of zeros.
    pub fn e_id(&self) -> &'a [i64] {
        self.e_id
    }

    /// Their sources and destinations, as positions among the nodes of those types. The ends that
    /// were expanded, which for in-edges are the destinations, never fall.
    pub fn edge_index(&self) -> [&'a [i64]; 2] {
        self.edge_index.split_at(self.edge_index.len() / 2).into()
    }

    /// [`edge_index`](Self::edge_index) as one row-major array of shape `[2, edges]`.
    pub fn flat_edge_index(&self) -> &'a [i64] {
        self.edge_index
    }

    /// The number that each hop added. It is empty in a bidirectional or induced subgraph.
    pub fn num_sampled_edges(&self) -> &'a [usize] {
        self.counts
    }
}
