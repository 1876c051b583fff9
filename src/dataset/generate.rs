//! A generated dataset to try things on.

use super::Dataset;
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::os::memory::buffer::Buffer;
use crate::random::{self, Rng};
use crate::schema::Domain;
use crate::tensor::Tensor;

/// The share of edges that are drawn within a community.
const INSIDE: f64 = 0.8;
/// The length of a community's mean feature vector, where each feature's noise has variance 1.
const SIGNAL: f64 = 1.0;

/// Generates a graph of communities, in which a node's features are a weak hint of its community
/// and its neighbours' features together are a strong one.
///
/// The graph is symmetric with skewed degrees, and may have loops and repeated edges. The tensors
/// are `x` (`f32`), `y` (`i64`, the community), and `train_idx`, `val_idx` and `test_idx` with 10%,
/// 10% and 80% of the nodes.
///
/// ```
/// let data = hivemem::Communities::new().nodes(1000).generate()?;
/// assert_eq!(data.tensor("x")?.shape(), [1000, 64]);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Communities {
    nodes: usize,
    degree: usize,
    features: usize,
    communities: usize,
    seed: u64,
}

impl Default for Communities {
    fn default() -> Self {
        Self { nodes: 20_000, degree: 20, features: 64, communities: 8, seed: 0 }
    }
}

impl Communities {
    /// 20,000 nodes of mean degree 20 with 64 features, in 8 communities.
    pub fn new() -> Self {
        Self::default()
    }

    /// The number of nodes.
    pub fn nodes(self, nodes: usize) -> Self {
        Self { nodes, ..self }
    }

    /// The mean degree.
    pub fn degree(self, degree: usize) -> Self {
        Self { degree, ..self }
    }

    /// The width of `x`.
    pub fn features(self, features: usize) -> Self {
        Self { features, ..self }
    }

    /// The number of communities.
    pub fn communities(self, communities: usize) -> Self {
        Self { communities, ..self }
    }

    /// The same seed gives the same dataset.
    pub fn random_seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Generates the dataset.
    pub fn generate(&self) -> Result<Dataset> {
        let Self { nodes, features, communities, .. } = *self;
        if !(1..=nodes).contains(&communities) {
            return Err(Error::bad_argument(format!("{nodes} nodes cannot form {communities} communities")));
        }
        let mut rng = Rng::new(random::key([self.seed]));
        // Nodes are drawn by their place in this order, so that IDs tell nothing. Place `p` is in
        // community `p % communities`.
        let mut order = Buffer::<i64>::zeroed(nodes, "the generated nodes")?;
        shuffled_ids(&mut order, &mut rng);
        let mut data = Dataset::new(self.graph(&order, &mut rng)?);

        let y = Tensor::frozen_with(&[nodes], |y: &mut [i64]| {
            order.iter().enumerate().for_each(|(place, &node)| y[node as usize] = (place % communities) as i64);
        })?;
        let (labels, strength, centres) = (y.as_slice::<i64>()?, SIGNAL / (features as f64).sqrt(), rng.word());
        let x = Tensor::frozen_with(&[nodes, features], |x: &mut [f32]| {
            for (row, &label) in x.chunks_mut(features.max(1)).zip(labels) {
                let mut centre = Rng::new(random::key([centres, label as u64]));
                for value in row {
                    let mean = if centre.word() & 1 == 0 { strength } else { -strength };
                    *value = (mean + (rng.fraction() + rng.fraction() - 1.0) * 6f64.sqrt()) as f32;
                }
            }
        })?;
        data.insert("x", Domain::Node, x)?;
        data.insert("y", Domain::Node, y)?;

        shuffled_ids(&mut order, &mut rng);
        let tenth = nodes / 10;
        for (name, part) in [("train_idx", 0..tenth), ("val_idx", tenth..2 * tenth), ("test_idx", 2 * tenth..nodes)] {
            data.insert(name, Domain::Other, Tensor::frozen(&[part.len()], &order[part])?)?;
        }
        Ok(data)
    }

    fn graph(&self, order: &[i64], rng: &mut Rng) -> Result<Graph> {
        let Self { nodes, communities, .. } = *self;
        let pairs = nodes.saturating_mul(self.degree) / 2;
        // The pairs' first ends, their second ends, and the first again: two overlapping windows of
        // this are the sources and the destinations.
        let mut ends = Buffer::<i64>::zeroed(pairs.saturating_mul(3), "the generated edges")?;
        let (first, second) = ends[..2 * pairs].split_at_mut(pairs);
        for (first, second) in first.iter_mut().zip(second) {
            let u = rng.below(nodes);
            let community = if rng.fraction() < INSIDE { u % communities } else { rng.below(communities) };
            // Squaring favours a community's first members, which makes them hubs.
            let (members, draw) = ((nodes - community).div_ceil(communities), rng.fraction());
            let member = ((draw * draw * members as f64) as usize).min(members - 1);
            (*first, *second) = (order[u], order[member * communities + community]);
        }
        ends.copy_within(..pairs, 2 * pairs);
        Graph::from_edges(nodes, &ends[..2 * pairs], &ends[pairs..])
    }
}

/// Fills `ids` with `0..ids.len()` in a random order.
fn shuffled_ids(ids: &mut [i64], rng: &mut Rng) {
    for i in 0..ids.len() {
        ids[i] = i as i64;
        ids.swap(i, rng.below(i + 1));
    }
}
