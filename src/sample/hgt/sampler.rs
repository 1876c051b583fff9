//! The HGT sampler.

use serde::{Deserialize, Serialize};

use super::budget::Budgets;
use super::options::Hgt;
use crate::batch::{Columns, Owner, SampledArray, name};
use crate::error::Result;
use crate::graph::{Csc, with_ids};
use crate::random::Rng;
use crate::sample::adjacency::csc;
use crate::sample::picks::{Picks, read_at};
use crate::sample::relabel::Relabeller;
use crate::sample::sampler::{Roots, Sampler, SamplerInputs, Work, subgraph_arrays};
use crate::sample::tensor_table::{TensorId, TensorTable};

/// The in-edges of one type that are looked at for one node, as in the method's own code and in PyG.
const MOST_EDGES: usize = 50;

#[derive(Serialize, Deserialize)]
pub(in crate::sample) struct HgtSampler {
    /// The size of each node type.
    nodes: Vec<usize>,
    /// For each node type, a number for each hop.
    samples: Vec<Vec<usize>>,
    /// Each edge type's CSC, and the types of its sources and destinations.
    edges: Vec<(TensorId, [usize; 2])>,
}

struct HgtScratch {
    nodes: Vec<usize>,
    budgets: Vec<Budgets>,
    picks: Picks,
}

impl HgtSampler {
    pub fn new(options: &Hgt, inputs: &SamplerInputs, tensors: &mut TensorTable) -> Result<Self> {
        let (schema, cscs) = (inputs.graph.schema(), inputs.graph.tensors());
        Ok(Self {
            nodes: schema.node_types().iter().map(|node_type| node_type.count).collect(),
            samples: options.by_type(schema)?,
            edges: cscs.iter().enumerate().map(|(k, csc)| (tensors.add(csc), schema.ends(k))).collect(),
        })
    }

    fn scratch(&self) -> HgtScratch {
        let budgets = Relabeller::for_types(&self.nodes, false).into_iter().map(Budgets::new).collect();
        HgtScratch { nodes: self.nodes.clone(), budgets, picks: Picks::new() }
    }
}

impl Sampler for HgtSampler {
    fn arrays(&self) -> Vec<SampledArray> {
        subgraph_arrays(self.nodes.len(), self.edges.len())
    }

    fn sample(&self, roots: &Roots, work: &mut Work, out: &mut Columns) -> Result<()> {
        let ((seed_type, seeds), rng) = (roots.seeds_alone(), &mut Rng::new(roots.key));
        let with_csc = |&(at, ends): &(TensorId, [usize; 2])| Ok((csc(work.tensors, at, self.nodes[ends[0]])?, ends));
        let edges = self.edges.iter().map(with_csc).collect::<Result<Vec<_>>>()?;
        let suits = |scratch: &HgtScratch| scratch.nodes == self.nodes;
        let HgtScratch { budgets, picks, .. } = work.scratch.get(suits, || self.scratch());
        for (node_type, budgets) in budgets.iter_mut().enumerate() {
            budgets.begin(if node_type == *seed_type { seeds } else { &[] })?;
        }
        for hop in 0..self.samples[*seed_type].len() {
            work.stop.check()?;
            for (csc, [source, destination]) in &edges {
                picks.pick(csc, budgets[*destination].newest(), MOST_EDGES, false, rng)?;
                budgets[*source].add_shares(picks)?;
            }
            for (budgets, samples) in budgets.iter_mut().zip(&self.samples) {
                budgets.draw(samples[hop], rng)?;
            }
        }
        for (budgets, owner) in budgets.iter_mut().zip((0..).map(Owner::Nodes)) {
            budgets.finish();
            out.write_ids(owner, name::N_ID, &budgets.n_id, &[budgets.n_id.len()])?;
            out.write_ids(owner, name::NUM_SAMPLED_NODES, &budgets.counts, &[budgets.counts.len()])?;
        }
        for ((csc, [source, destination]), owner) in edges.iter().zip((0..).map(Owner::Edges)) {
            picks.pick(csc, &budgets[*destination].n_id, MOST_EDGES, false, rng)?;
            budgets[*source].look_up(&mut picks.neighbors)?;
            write_edges(csc, picks, owner, out)?;
        }
        Ok(())
    }
}

/// Writes those of the picks whose neighbours have a place in the batch.
fn write_edges(csc: &Csc, picks: &Picks, owner: Owner, out: &mut Columns) -> Result<()> {
    let (neighbors, positions) = (&picks.neighbors[..], &picks.positions[..]);
    let count = neighbors.iter().filter(|&&place| place >= 0).count();
    let (mut ends, mut e_id) = (out.take_buffer(owner, name::EDGE_INDEX)?, out.take_buffer(owner, name::E_ID)?);
    ends.resize(2 * count)?;
    e_id.resize(count)?;
    let ((sources, destinations), ids, mut next) = (ends.split_at_mut(count), &mut e_id[..], 0);
    for destination in 0..picks.columns.len() {
        for pick in picks.of(destination).filter(|&pick| neighbors[pick] >= 0) {
            (sources[next], destinations[next], ids[next]) = (neighbors[pick], destination as i64, positions[pick]);
            next += 1;
        }
    }
    with_ids!(csc.edge_ids, |edge_ids| read_at(edge_ids, ids));
    out.put_ids(owner, name::EDGE_INDEX, ends, &[2, count])?;
    out.put_ids(owner, name::E_ID, e_id, &[count])?;
    out.write_ids(owner, name::NUM_SAMPLED_EDGES, &[], &[0])
}
