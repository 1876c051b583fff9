//! The arrays of one node type, or of one edge type, in a batch.

/// A batch's nodes of one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SampledNodes<'a> {
    pub(super) name: &'a str,
    pub(super) n_id: &'a [i64],
    pub(super) batch: Option<&'a [i64]>,
    pub(super) counts: &'a [usize],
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
    pub(super) name: &'a str,
    pub(super) edge_index: &'a [i64],
    pub(super) e_id: &'a [i64],
    pub(super) counts: &'a [usize],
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
