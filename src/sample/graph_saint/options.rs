//! The options of GraphSAINT.

use serde::{Deserialize, Serialize};

/// Batches of the subgraph among some random nodes of a homogeneous graph, as in GraphSAINT.
///
/// The loader's batch size is the number of nodes, edges or walks that are drawn, with replacement. It takes no seeds. A
/// batch has its nodes in ascending order, and its edges sorted by their sources.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct GraphSaint {
    pub(super) draw: Draw,
    pub(super) walk_length: Option<usize>,
    pub(crate) steps: usize,
    pub(super) coverage: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Draw {
    Nodes,
    Edges,
    Walks,
}

impl Default for GraphSaint {
    fn default() -> Self {
        Self { draw: Draw::Nodes, walk_length: None, steps: 1, coverage: 0 }
    }
}

impl GraphSaint {
    /// Draws nodes in proportion to their out-degrees.
    pub fn nodes() -> Self {
        Self::default()
    }

    /// Draws edges, in proportion to one over the source's out-degree plus one over the destination's in-degree.
    pub fn edges() -> Self {
        Self { draw: Draw::Edges, ..Self::default() }
    }

    /// Draws nodes evenly, and follows so many out-edges from each. A walk stays at a node that has none.
    pub fn walks(walk_length: usize) -> Self {
        Self { draw: Draw::Walks, walk_length: Some(walk_length), ..Self::default() }
    }

    /// The batches in an epoch, which is rounded up to give all shards as many. The default is 1.
    pub fn steps(self, steps: usize) -> Self {
        Self { steps, ..self }
    }

    /// Gives batches the [arrays](crate::Batch::array) `"node_norm"` and `"edge_norm"`, of `f32`. They weigh a node's
    /// loss and an edge's message so that the expected values are those of the whole graph.
    ///
    /// Building the loader then samples until it has seen so many times as many nodes as the graph has. The norms do
    /// not depend on the random seed. The default, 0, gives none.
    pub fn coverage(self, coverage: usize) -> Self {
        Self { coverage, ..self }
    }
}
