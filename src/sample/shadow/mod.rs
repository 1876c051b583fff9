//! ShaDow's batches: for each seed, the subgraph among some nodes near it.

use serde::{Deserialize, Serialize};

use super::adjacency::OnlyEdges;
use super::induced::{EdgeOrder, Induced};
use super::picks::Picks;
use super::sampler::{Roots, SCRATCH, Sampler, SamplerInputs, Work, subgraph_arrays};
use super::tensor_table::TensorTable;
use crate::batch::{Columns, Owner, SampledArray, name};
use crate::error::{Error, Result};
use crate::graph::Csc;
use crate::os::memory::buffer::Buffer;
use crate::random::Rng;

const PTR: &str = "ptr";
const ROOT_N_ID: &str = "root_n_id";
const MOST_DEPTH: usize = 1000;

/// Batches in which each seed has a subgraph of its own, as in ShaDow: the nodes that sampling in-edges reaches from it,
/// in ascending order, and all the edges among them. The graph must be homogeneous.
///
/// [`batch`](crate::Batch::batch) has each node's seed. The [array](crate::Batch::array) `"ptr"` has the place at which
/// each subgraph starts and then the number of nodes, and `"root_n_id"` has each seed's own place.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct Shadow {
    depth: usize,
    neighbors: i64,
    replace: bool,
}

impl Default for Shadow {
    fn default() -> Self {
        Self::new(2, 10)
    }
}

impl Shadow {
    /// Goes `depth` hops, along at most so many edges of each node, or all for -1. A node that is reached twice is
    /// expanded twice.
    pub fn new(depth: usize, neighbors: i64) -> Self {
        Self { depth, neighbors, replace: false }
    }

    /// Whether the edges of a node that has more than that are drawn with replacement.
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct ShadowSampler {
    edges: OnlyEdges,
    options: Shadow,
}

struct ShadowScratch {
    reached: Buffer<i64>,
    picks: Picks,
    subgraph: Induced,
}

impl ShadowSampler {
    pub fn new(options: &Shadow, inputs: &SamplerInputs, tensors: &mut TensorTable) -> Result<Self> {
        let Shadow { depth, neighbors, .. } = *options;
        if neighbors < -1 {
            return Err(Error::bad_argument(format!(
                "the neighbours are a number, or -1 for all, and not {neighbors}"
            )));
        }
        if depth > MOST_DEPTH {
            return Err(Error::bad_argument(format!("the depth may be up to {MOST_DEPTH}, not {depth}")));
        }
        Ok(Self { edges: OnlyEdges::new(inputs.graph, tensors)?, options: *options })
    }

    /// Leaves the nodes of one seed's subgraph in `reached`.
    fn reach(&self, csc: &Csc, seed: i64, rng: &mut Rng, scratch: &mut ShadowScratch) -> Result<()> {
        let (ShadowScratch { reached, picks, .. }, most) = (scratch, usize::try_from(self.options.neighbors));
        reached.truncate(0);
        reached.extend_from_slice(&[seed])?;
        let mut frontier = 0;
        for _ in 0..self.options.depth {
            picks.pick(csc, &reached[frontier..], most.unwrap_or(usize::MAX), self.options.replace, rng)?;
            if most.is_err() {
                // With no chance involved, a repeat would reach nothing more.
                picks.neighbors.sort_and_dedup();
            }
            frontier = reached.len();
            reached.extend_from_slice(&picks.neighbors)?;
        }
        reached.sort_and_dedup();
        Ok(())
    }
}

impl Sampler for ShadowSampler {
    fn arrays(&self) -> Vec<SampledArray> {
        let mut arrays = subgraph_arrays(1, 1);
        arrays.extend([(Owner::Nodes(0), name::BATCH), (Owner::Seeds, PTR), (Owner::Seeds, ROOT_N_ID)]);
        arrays
    }

    fn sample(&self, roots: &Roots, work: &mut Work, out: &mut Columns) -> Result<()> {
        let (csc, hubs) = (self.edges.csc(work.tensors)?, self.edges.hubs(work.tensors)?);
        let make = || ShadowScratch { reached: Buffer::new(SCRATCH), picks: Picks::new(), subgraph: Induced::new() };
        let (scratch, rng) = (work.scratch.get(|_| true, make), &mut Rng::new(roots.key));
        let (mut batch, mut ptr, mut places) = (out.take_buffer(Owner::Nodes(0), name::BATCH)?, vec![0], Vec::new());
        scratch.subgraph.clear();
        for (number, &seed) in (0..).zip(&roots.seeds_alone().1) {
            work.stop.check()?;
            self.reach(&csc, seed, rng, scratch)?;
            scratch.subgraph.add(&csc, hubs, &scratch.reached)?;
            let first = batch.len();
            batch.resize(first + scratch.reached.len())?;
            batch[first..].fill(number);
            places.push((first + scratch.reached.partition_point(|&node| node < seed)) as i64);
            ptr.push(batch.len() as i64);
        }
        let nodes = batch.len();
        out.put_ids(Owner::Nodes(0), name::BATCH, batch, &[nodes])?;
        out.write_ids(Owner::Seeds, PTR, &ptr, &[ptr.len()])?;
        out.write_ids(Owner::Seeds, ROOT_N_ID, &places, &[places.len()])?;
        scratch.subgraph.write(&csc, EdgeOrder::BySource, out)
    }
}
