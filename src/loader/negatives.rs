//! The options of negative links, as Rust sets them.

use super::values::Values;
use crate::sample::{NegativeMode, NegativeOptions};

/// How a link loader draws negative links. With node times, they are no later than their seed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Negatives {
    pub(super) options: NegativeOptions,
    /// Of sources and of destinations.
    pub(super) weights: [Option<Values>; 2],
}

impl Negatives {
    fn new(mode: NegativeMode, amount: f64) -> Self {
        Self { options: NegativeOptions { mode, amount, reject_true_edges: false }, weights: [None, None] }
    }

    /// Random pairs of nodes, `ratio` times as many as the seeds, rounded up. They follow the seeds
    /// in [`edge_label_index`](crate::Batch::edge_label_index), and have the label 0.
    pub fn binary(ratio: f64) -> Self {
        Self::new(NegativeMode::Binary, ratio)
    }

    /// `count` random destinations for each seed's source. See [`triplets`](crate::Batch::triplets).
    pub fn triplet(count: usize) -> Self {
        Self::new(NegativeMode::Triplet, count as f64)
    }

    /// Draws sources in proportion to these weights, one for each node of their type.
    pub fn source_weights(mut self, weights: impl Into<Values>) -> Self {
        self.weights[0] = Some(weights.into());
        self
    }

    /// Draws destinations in proportion to these weights, one for each node of their type.
    pub fn destination_weights(mut self, weights: impl Into<Values>) -> Self {
        self.weights[1] = Some(weights.into());
        self
    }

    /// Whether to draw again where the graph has the pair as an edge of the seeds' type, at any time.
    pub fn reject_true_edges(self, reject_true_edges: bool) -> Self {
        Self { options: NegativeOptions { reject_true_edges, ..self.options }, ..self }
    }
}
