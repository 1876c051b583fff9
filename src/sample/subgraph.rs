//! A sampled subgraph, laid out as PyG lays it out.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::os::memory::buffer::Buffer;

const BATCH: &str = "a batch's subgraph";

/// The nodes and edges of each type. `A` is an array of IDs, or where one lies.
#[derive(Serialize, Deserialize)]
pub(crate) struct Subgraph<A = Buffer<i64>> {
    pub nodes: Vec<Nodes<A>>,
    pub edges: Vec<Edges<A>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Nodes<A = Buffer<i64>> {
    /// The seeds, and then the other nodes in the order in which they were found.
    pub n_id: A,
    /// In a disjoint subgraph, the seed that each node was reached from.
    pub tree: A,
    /// The number of seeds, and then of new nodes in each hop.
    pub counts: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Edges<A = Buffer<i64>> {
    /// Every edge's source and then every edge's destination, as positions in `n_id`. While the
    /// sampler works, the first half has the far ends, whichever way the edges run.
    pub edge_index: A,
    pub e_id: A,
    /// The number of edges in each hop.
    pub counts: Vec<usize>,
}

impl Subgraph {
    pub fn new(node_types: usize, edge_types: usize) -> Self {
        let nodes = || Nodes { n_id: Buffer::new(BATCH), tree: Buffer::new(BATCH), counts: Vec::new() };
        Self {
            nodes: std::iter::repeat_with(nodes).take(node_types).collect(),
            edges: std::iter::repeat_with(Edges::new).take(edge_types).collect(),
        }
    }

    pub(super) fn clear(&mut self) {
        for nodes in &mut self.nodes {
            nodes.n_id.truncate(0);
            nodes.tree.truncate(0);
            nodes.counts.clear();
        }
        self.edges.iter_mut().for_each(Edges::clear);
    }

    /// The same subgraph, with what `convert` makes of each array.
    pub fn map<'a, B>(&'a self, mut convert: impl FnMut(&'a Buffer<i64>) -> B) -> Subgraph<B> {
        let nodes = self.nodes.iter().map(|Nodes { n_id, tree, counts }| Nodes {
            n_id: convert(n_id),
            tree: convert(tree),
            counts: counts.clone(),
        });
        let nodes = nodes.collect();
        let edges = self.edges.iter().map(|Edges { edge_index, e_id, counts }| Edges {
            edge_index: convert(edge_index),
            e_id: convert(e_id),
            counts: counts.clone(),
        });
        Subgraph { nodes, edges: edges.collect() }
    }
}

/// Some edges of a subgraph. The near end of each is the node that was expanded.
pub(super) struct EdgeSlices<'a> {
    pub far: &'a mut [i64],
    pub near: &'a mut [i64],
    pub e_id: &'a mut [i64],
}

impl Edges {
    pub(super) fn new() -> Self {
        Self { edge_index: Buffer::new(BATCH), e_id: Buffer::new(BATCH), counts: Vec::new() }
    }

    pub(super) fn clear(&mut self) {
        self.edge_index.truncate(0);
        self.e_id.truncate(0);
        self.counts.clear();
    }

    pub(super) fn len(&self) -> usize {
        self.e_id.len()
    }

    /// Sets the number of edges, and keeps those that remain.
    pub(super) fn resize(&mut self, len: usize) -> Result<()> {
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
    pub(super) fn tail(&mut self, first: usize) -> EdgeSlices<'_> {
        let (far, near) = self.edge_index.split_at_mut(self.e_id.len());
        EdgeSlices { far: &mut far[first..], near: &mut near[first..], e_id: &mut self.e_id[first..] }
    }
}
