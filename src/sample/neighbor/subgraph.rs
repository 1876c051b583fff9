//! A sampled subgraph, laid out as PyG lays it out.

use crate::error::Result;
use crate::os::memory::buffer::Buffer;

const BATCH: &str = "a batch's subgraph";

/// The nodes and edges of each type.
pub(super) struct Subgraph {
    pub nodes: Vec<Nodes>,
    pub edges: Vec<Edges>,
    /// By edge type, where the last hop is not listed.
    pub neighbors: Vec<Neighbors>,
}

/// All the sampled neighbours of the nodes, in the order of their edges.
pub(super) struct Neighbors {
    pub indptr: Vec<i64>,
    pub ids: Buffer<i64>,
    /// These are empty unless they are asked for.
    pub places: Buffer<i64>,
    pub e_id: Buffer<i64>,
}

pub(super) struct Nodes {
    /// The seeds, and then the other nodes in the order in which they were found.
    pub n_id: Buffer<i64>,
    /// In a disjoint subgraph, the seed that each node was reached from.
    pub tree: Buffer<i64>,
    /// The number of seeds, and then of new nodes in each hop.
    pub counts: Vec<usize>,
}

pub(super) struct Edges {
    /// Every edge's source and then every edge's destination, as positions in `n_id`. While the
    /// sampler works, the first half has the far ends, whichever way the edges run.
    pub edge_index: Buffer<i64>,
    pub e_id: Buffer<i64>,
    /// The number of edges in each hop.
    pub counts: Vec<usize>,
}

impl Subgraph {
    pub fn new(node_types: usize, edge_types: usize) -> Self {
        let nodes = || Nodes { n_id: Buffer::new(BATCH), tree: Buffer::new(BATCH), counts: Vec::new() };
        Self {
            nodes: std::iter::repeat_with(nodes).take(node_types).collect(),
            edges: std::iter::repeat_with(Edges::new).take(edge_types).collect(),
            neighbors: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        for nodes in &mut self.nodes {
            nodes.n_id.truncate(0);
            nodes.tree.truncate(0);
            nodes.counts.clear();
        }
        self.edges.iter_mut().for_each(Edges::clear);
    }
}

/// Some edges of a subgraph. The near end of each is the node that was expanded.
pub(super) struct EdgeSlices<'a> {
    pub far: &'a mut [i64],
    pub near: &'a mut [i64],
    pub e_id: &'a mut [i64],
}

impl Neighbors {
    pub fn new() -> Self {
        Self { indptr: Vec::new(), ids: Buffer::new(BATCH), places: Buffer::new(BATCH), e_id: Buffer::new(BATCH) }
    }
}

impl Edges {
    pub fn new() -> Self {
        Self { edge_index: Buffer::new(BATCH), e_id: Buffer::new(BATCH), counts: Vec::new() }
    }

    pub fn clear(&mut self) {
        self.edge_index.truncate(0);
        self.e_id.truncate(0);
        self.counts.clear();
    }

    pub fn len(&self) -> usize {
        self.e_id.len()
    }

    /// Sets the number of edges, and keeps those that remain.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        let old = self.len();
        if len != old {
            self.e_id.resize(len)?;
            self.edge_index.resize(2 * len.max(old))?;
            self.edge_index.copy_within(old..old + old.min(len), len);
            self.edge_index.truncate(2 * len);
        }
        Ok(())
    }

    /// The edges from number `first` on.
    pub fn tail(&mut self, first: usize) -> EdgeSlices<'_> {
        let (far, near) = self.edge_index.split_at_mut(self.e_id.len());
        EdgeSlices { far: &mut far[first..], near: &mut near[first..], e_id: &mut self.e_id[first..] }
    }
}
