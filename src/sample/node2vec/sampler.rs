//! Node2Vec's options, and its sampler.

use std::mem;

use serde::{Deserialize, Serialize};

use super::bias::{Bias, BiasScratch};
use crate::batch::{Columns, SampledArray};
use crate::error::{Error, Result};
use crate::os::memory::buffer::Buffer;
use crate::random::Rng;
use crate::sample::adjacency::{OnlyEdges, add_outgoing, csc};
use crate::sample::picks::Picks;
use crate::sample::sampler::{Roots, SCRATCH, Sampler, SamplerInputs, Work};
use crate::sample::tensor_table::{TensorId, TensorTable};
use crate::sample::walks::{Paths, WalkBatches, Walks};

/// Batches of random [`Walks`] along the out-edges of a homogeneous graph, as for DeepWalk and node2vec. A walk stays at a
/// node that has none.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct Node2Vec {
    #[serde(flatten)]
    walks: Walks,
    p: f64,
    q: f64,
}

impl Default for Node2Vec {
    fn default() -> Self {
        Self::new(Walks::default())
    }
}

impl Node2Vec {
    /// Walks that take each edge of a node with the same chance.
    pub fn new(walks: Walks) -> Self {
        Self { walks, p: 1.0, q: 1.0 }
    }

    /// Weighs a step back by `1 / p`, one to a node that has an edge to the previous node by 1, and any other by `1 / q`.
    pub fn bias(self, p: f64, q: f64) -> Self {
        Self { p, q, ..self }
    }
}

#[derive(Serialize, Deserialize)]
pub(in crate::sample) struct Node2VecSampler {
    batches: WalkBatches,
    outgoing: TensorId,
    nodes: usize,
    /// The in-edges and the weights of the kinds of step, unless those are equal.
    bias: Option<(OnlyEdges, [f64; 3])>,
}

struct WalkScratch {
    paths: Paths,
    picks: Picks,
    /// Where the walkers were one step ago, and before the step that they are taking.
    previous: Buffer<i64>,
    current: Buffer<i64>,
    bias: BiasScratch,
}

impl Node2VecSampler {
    pub fn new(options: &Node2Vec, inputs: &SamplerInputs, tensors: &mut TensorTable) -> Result<Self> {
        let (Node2Vec { walks, p, q }, graph) = (*options, inputs.graph);
        for (name, value) in [("p", p), ("q", q)] {
            if !(value > 0.0 && value.is_finite() && value.recip().is_finite()) {
                return Err(Error::bad_argument(format!("{name} must be a finite number above 0, not {value:?}")));
            }
        }
        let batches = WalkBatches::new(walks, graph, |_| [0, graph.num_nodes()])?;
        let incoming = ([p, q] != [1.0; 2]).then(|| OnlyEdges::new(graph, tensors)).transpose()?;
        let bias = incoming.map(|incoming| (incoming, [p.recip(), 1.0, q.recip()]));
        Ok(Self { batches, outgoing: add_outgoing(graph, tensors)?[0], nodes: graph.num_nodes(), bias })
    }

    fn bias<'a>(&self, tensors: &'a TensorTable) -> Result<Option<Bias<'a>>> {
        let Some((incoming, weights)) = &self.bias else { return Ok(None) };
        let outgoing = csc(tensors, self.outgoing, self.nodes)?;
        Ok(Some(Bias { outgoing, incoming: incoming.csc(tensors)?, hubs: incoming.hubs(tensors)?, weights: *weights }))
    }
}

impl Sampler for Node2VecSampler {
    fn arrays(&self) -> Vec<SampledArray> {
        self.batches.arrays()
    }

    fn sample(&self, roots: &Roots, work: &mut Work, out: &mut Columns) -> Result<()> {
        let (outgoing, bias) = (csc(work.tensors, self.outgoing, self.nodes)?, self.bias(work.tensors)?);
        let make = || WalkScratch {
            paths: Paths::new(),
            picks: Picks::new(),
            previous: Buffer::new(SCRATCH),
            current: Buffer::new(SCRATCH),
            bias: BiasScratch::new(),
        };
        let WalkScratch { paths, picks, previous, current, bias: scratch } = work.scratch.get(|_| true, make);
        let (seeds, rng) = (roots.seeds_alone(), &mut Rng::new(roots.key));
        paths.begin(&self.batches.walks, &seeds.1)?;
        paths.record(0, |node| node);
        for step in 1..=self.batches.walks.walk_length {
            work.stop.check()?;
            mem::swap(previous, current);
            current.truncate(0);
            current.extend_from_slice(&paths.walkers)?;
            match &bias {
                Some(bias) if step > 1 => bias.step(previous, &mut paths.walkers, picks, scratch, rng)?,
                _ => picks.step(&outgoing, &mut paths.walkers, rng)?,
            }
            paths.record(step, |node| node);
        }
        self.batches.write(seeds, paths, rng, out)
    }
}
