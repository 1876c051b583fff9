//! What every method of sampling does: it grows a subgraph from some nodes.

use std::any::Any;

use super::guides::Guides;
use super::stop::Stop;
use super::tensor_table::TensorTable;
use crate::batch::{Columns, Owner, SampledArray, name};
use crate::error::Result;
use crate::graph::Graph;
use crate::graph::index::Limit;
use crate::progress::Progress;

/// What the passes call their memory, when there is none to be had.
pub(super) const SCRATCH: &str = "a sampler's scratch space";
/// How many reads a pass keeps in flight.
pub(super) const AHEAD: usize = 32;

pub(super) trait Sampler: Send + Sync {
    /// The arrays that [`sample`](Self::sample) writes. The loader gathers rows by `n_id` and `e_id`.
    fn arrays(&self) -> Vec<SampledArray>;

    /// Whether its hops list edges by their sources, and not by their destinations.
    fn follows_out_edges(&self) -> bool {
        false
    }

    /// Writes the subgraph around `roots`. Where it counts hops, they come first among the nodes of their type.
    fn sample(&self, roots: &Roots, work: &mut Work, out: &mut Columns) -> Result<()>;
}

/// The arrays that every sampler writes.
pub(super) fn subgraph_arrays(node_types: usize, edge_types: usize) -> Vec<SampledArray> {
    let of_nodes = |at| [name::N_ID, name::NUM_SAMPLED_NODES].map(|name| (Owner::Nodes(at), name));
    let of_edges = |at| [name::EDGE_INDEX, name::E_ID, name::NUM_SAMPLED_EDGES].map(|name| (Owner::Edges(at), name));
    (0..node_types).flat_map(of_nodes).chain((0..edge_types).flat_map(of_edges)).collect()
}

/// What a sampler is built from, besides its options.
#[derive(Clone, Copy)]
pub(crate) struct SamplerInputs<'a> {
    pub graph: &'a Graph,
    pub guides: &'a Guides,
    /// The edge types in which [`Roots::excluded`] may have edges.
    pub excluded_types: &'a [usize],
    pub needs: GatherNeeds,
    pub batch_size: usize,
    pub progress: &'a Progress,
}

/// The arrays that the loader gathers rows by, besides `n_id`.
#[derive(Clone, Copy)]
pub(crate) struct GatherNeeds {
    pub edge_ids: bool,
    /// `neighbor_ptr` and `neighbor_id`.
    pub neighbors: bool,
}

/// The nodes that a subgraph starts from.
pub(super) struct Roots {
    /// Runs of nodes, each with its node type. Roots are numbered through them.
    pub nodes: Vec<(usize, Vec<i64>)>,
    /// In temporal sampling, the last tick that each root may see.
    pub limits: Vec<Limit>,
    /// Where that has a window, the last tick that is too old for each root.
    pub too_old: Vec<Limit>,
    /// The seed that each root belongs to, unless each is a seed itself.
    pub seeds: Option<Vec<usize>>,
    /// By edge type, the edges that the subgraph may not have.
    pub excluded: Vec<(usize, Vec<ExcludedEdges>)>,
    /// What the random numbers follow from.
    pub key: u64,
}

impl Roots {
    /// The seeds and their type, for a method that takes no links.
    pub fn seeds_alone(&self) -> &(usize, Vec<i64>) {
        &self.nodes[0]
    }
}

/// The edges from one root to another.
#[derive(Clone, Copy)]
pub(super) struct ExcludedEdges {
    pub source: i64,
    pub destination: i64,
    /// If there is one, only the edges whose own time has this tick. In one edge type, all have one or none does.
    pub tick: Option<i64>,
}

/// What a worker lends a sampler for one batch.
pub(super) struct Work<'a> {
    pub tensors: &'a TensorTable,
    pub scratch: &'a mut Scratch,
    pub stop: &'a Stop,
}

/// A worker's memory, which a sampler keeps from batch to batch. What it holds has no bearing on a batch.
#[derive(Default)]
pub(crate) struct Scratch(Option<Box<dyn Any + Send>>);

impl Scratch {
    /// What an earlier batch has left, if that `suits`, and otherwise what `make` gives.
    pub(super) fn get<T: Any + Send>(&mut self, suits: impl Fn(&T) -> bool, make: impl FnOnce() -> T) -> &mut T {
        if !self.0.as_ref().and_then(|left| left.downcast_ref()).is_some_and(suits) {
            self.0 = Some(Box::new(make()));
        }
        self.0.as_mut().and_then(|left| left.downcast_mut()).expect("it has just been checked or made")
    }
}
