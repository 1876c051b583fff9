//! Estimating how often each node and edge is in a subgraph, and from that their norms.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::cast_slice_mut;

use super::draws::{Draws, SaintScratch};
use super::options::GraphSaint;
use crate::error::{Error, Result};
use crate::graph::Csc;
use crate::graph::index::Index;
use crate::kernel::DType;
use crate::os::memory::budget;
use crate::os::sync::parallel::{self, ALL_CORES};
use crate::random;
use crate::sample::sampler::SamplerInputs;
use crate::sample::tensor_table::TensorTable;
use crate::tensor::{Layout, Tensor};

const WHAT: &str = "GraphSAINT's norms";
/// Sampling ends only after a round of so many subgraphs, so that the norms do not depend on the threads.
const ROUND: usize = 64;
/// Every count then fits in 32 bits.
const MOST_COVERAGE: usize = 100_000;
/// As in PyG, a node that was never seen counts as seen so often, and its edges have this norm.
const UNSEEN: f32 = 0.1;
const GREATEST_EDGE_NORM: f32 = 1e4;

struct Visits {
    subgraphs: usize,
    of_nodes: Vec<AtomicU32>,
    /// By position in the CSC.
    of_edges: Vec<AtomicU32>,
}

/// Each node's norm and each edge's, by their IDs.
pub(super) fn estimate(
    options: &GraphSaint,
    draws: &Draws,
    inputs: &SamplerInputs,
    tensors: &TensorTable,
) -> Result<Arc<Index>> {
    let GraphSaint { draw, walk_length, coverage, .. } = *options;
    if coverage > MOST_COVERAGE {
        return Err(Error::bad_argument(format!("the coverage may be up to {MOST_COVERAGE}, not {coverage}")));
    }
    let name = format!("norms of {} {draw:?} of length {walk_length:?}, to {coverage}", inputs.batch_size);
    Index::shared(name, &inputs.graph.tensors()[0], || {
        let csc = draws.edges.csc(tensors)?;
        let visits = count_visits(coverage, draws, inputs, tensors)?;
        let layouts = [csc.sources, csc.indices.len()].map(|len| Layout::new(WHAT, DType::F32, &[len]));
        Tensor::pack(WHAT, layouts.into_iter().collect::<Result<_>>()?, |mut arrays| {
            let [of_nodes, of_edges] = &mut arrays.as_chunks_mut().0[0];
            write_norms(&visits, &csc, cast_slice_mut(of_nodes), cast_slice_mut(of_edges));
            Ok(())
        })
    })
}

fn count_visits(coverage: usize, draws: &Draws, inputs: &SamplerInputs, tensors: &TensorTable) -> Result<Visits> {
    let (nodes, edges) = (inputs.graph.num_nodes(), inputs.graph.num_edges());
    budget::require((nodes + edges) * size_of::<u32>(), WHAT)?;
    let zeros = |count: usize| Vec::from_iter((0..count).map(|_| AtomicU32::new(0)));
    let mut visits = Visits { subgraphs: 0, of_nodes: zeros(nodes), of_edges: zeros(edges) };
    let (mut seen, wanted) = (0, nodes * coverage);
    let progress = inputs.progress.step("estimating the norms", wanted);
    while seen < wanted {
        let numbers = visits.subgraphs..visits.subgraphs + ROUND;
        let sizes = parallel::map_with(ALL_CORES, numbers, SaintScratch::new, |scratch, number| {
            draws.subgraph(inputs.batch_size, random::key([number as u64]), tensors, scratch)?;
            let subgraph = &scratch.subgraph;
            subgraph.nodes().iter().for_each(|&node| _ = visits.of_nodes[node as usize].fetch_add(1, Relaxed));
            subgraph.positions().for_each(|at| _ = visits.of_edges[at].fetch_add(1, Relaxed));
            Ok::<_, Error>(subgraph.nodes().len())
        })?;
        let added = sizes.into_iter().sum::<usize>();
        progress.advance(added.min(wanted - seen));
        (seen, visits.subgraphs) = (seen + added, visits.subgraphs + ROUND);
    }
    Ok(visits)
}

/// A message is summed at its destination. So its norm is one over the chance of its edge, given that node.
fn write_norms(visits: &Visits, csc: &Csc, of_nodes: &mut [f32], of_edges: &mut [f32]) {
    for (node, norm) in of_nodes.iter_mut().enumerate() {
        let of_node = visits.of_nodes[node].load(Relaxed) as f32;
        *norm = visits.subgraphs as f32 / of_node.max(UNSEEN) / csc.sources as f32;
        for at in csc.column(node) {
            let ratio = of_node / visits.of_edges[at].load(Relaxed) as f32;
            of_edges[csc.edge_ids.get(at)] = if ratio.is_nan() { UNSEEN } else { ratio.min(GREATEST_EDGE_NORM) };
        }
    }
}
