//! The options that only a link loader has, and what they are applied to.

use serde::{Deserialize, Serialize};

use crate::graph::Graph;
use crate::sample::guides::Guides;
use crate::tensor::Tensor;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct LinkOptions {
    pub negatives: Option<NegativeOptions>,
    pub exclude: Exclude,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct NegativeOptions {
    pub mode: NegativeMode,
    /// For each seed.
    pub amount: f64,
    #[serde(default)]
    pub reject_true_edges: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum NegativeMode {
    /// Random pairs of nodes.
    Binary,
    /// Random destinations for each seed's source.
    Triplet,
}

/// Which edges a link loader keeps out of a batch. They are never candidates, so each node still
/// gets its fanout of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Exclude {
    /// None, as in PyG.
    Nothing,
    /// Every edge of the seeds' type from the source to the destination of one of the batch's seeds.
    Seeds,
    /// Those, and the edges of the [reverse type](crate::LoaderBuilder::reverse_types) that run back.
    SeedsAndReverses,
    /// The seed links and their reverses. Where edges have [times](crate::LoaderBuilder::time), those are the edges at
    /// the link's own time, and the earlier ones between its nodes stay. Where they have none, all between them go.
    #[default]
    Answers,
}

/// The links of one loader, and what its sampler will make of them.
pub(in crate::sample) struct Links<'a> {
    pub graph: &'a Graph,
    pub guides: &'a Guides,
    pub edge_type: usize,
    pub is_disjoint: bool,
    /// Whether a subgraph gets the reverses of the edges that were sampled.
    pub adds_reverses: bool,
    /// By which negative sources and destinations are drawn.
    pub negative_weights: [Option<Tensor>; 2],
}
