//! Calling the METIS library, within what it can take.

use super::contract::contract;
use super::undirected::Undirected;
use super::weights::{TOLERANCE, Weights};
use super::{SCRATCH, components};
use crate::error::{Error, Result};
use crate::os::memory::budget;
use crate::os::memory::buffer::Buffer;
use crate::os::metis::{BYTES_PER_ENTRY, Problem};

/// METIS adds weights up in 32 bits, and doubles some of the sums.
const MOST_WEIGHT: u64 = 1 << 29;

/// A partition of a graph that has no loops or repeated edges. It may be out of balance.
pub(super) fn partition(graph: &Undirected, weights: &Weights, parts: usize, key: u64) -> Result<Buffer<u32>> {
    let mut owners = Buffer::zeroed(graph.nodes(), SCRATCH)?;
    if parts == 1 || graph.nodes() <= parts {
        owners.iter_mut().zip((0..parts as u32).cycle()).for_each(|(owner, part)| *owner = part);
        return Ok(owners);
    }
    // Where one of its own bisections leaves a side empty, METIS complains on standard output. That
    // takes nodes that are heavy beside a part, so with those the bisections are made here.
    let totals = weights.totals();
    let is_heavy = |(&weight, &total): (&u64, &u64)| weight * 8 * parts as u64 > total;
    if !weights.rows().any(|row| row.iter().zip(&totals).any(is_heavy)) {
        call(graph, weights, &vec![1; parts], key, &mut owners)?;
        return Ok(owners);
    }

    let halves = [parts / 2, parts - parts / 2];
    let mut sides = Buffer::zeroed(graph.nodes(), SCRATCH)?;
    call(graph, weights, &halves, key, &mut sides)?;
    for side in 0..2 {
        let members: Vec<usize> = (0..graph.nodes()).filter(|&node| sides[node] == side as u32).collect();
        let mut labels = vec![members.len() as u32; graph.nodes()];
        members.iter().zip(0..).for_each(|(&node, label)| labels[node] = label);
        let mut half_weights = Weights::zeros(members.len(), weights.kinds())?;
        members.iter().enumerate().for_each(|(row, &node)| half_weights.add(row, weights.row(node)));
        let half = partition(&contract(graph, &labels, members.len(), 1)?, &half_weights, halves[side], key)?;
        members.iter().zip(&*half).for_each(|(&node, owner)| owners[node] = owner + (side * halves[0]) as u32);
    }
    Ok(owners)
}

/// Cuts the graph into pieces whose sizes are in proportion to `shares`.
fn call(graph: &Undirected, weights: &Weights, shares: &[usize], key: u64, owners: &mut [u32]) -> Result<()> {
    let joined = components::joined(graph)?;
    let graph = joined.as_ref().unwrap_or(graph);
    let entries = graph.neighbours.len();
    if entries as u64 > MOST_WEIGHT {
        let (edges, most) = (entries / 2, MOST_WEIGHT / 2);
        let reason = format!("METIS takes up to {most} pairs of neighbours, and this graph has {edges}");
        return Err(Error::bad_argument(format!("{reason}; use the clustered method, or fewer parts")));
    }
    budget::require((entries + graph.nodes()) * BYTES_PER_ENTRY, "METIS")?;
    let scale = |total: u64| total.div_ceil(MOST_WEIGHT).max(1);
    let offsets: Vec<i32> = graph.offsets.iter().map(|&offset| offset as i32).collect();
    let edge_scale = scale(graph.weights.iter().map(|&weight| u64::from(weight)).sum());
    let edge_weights: Vec<i32> = graph.weights.iter().map(|&w| u64::from(w).div_ceil(edge_scale) as i32).collect();
    // METIS divides by each kind's total.
    let kinds: Vec<(usize, u64)> = weights.totals().into_iter().enumerate().filter(|kind| kind.1 > 0).collect();
    let scaled = |row: &[u64], (kind, total): (usize, u64)| row[kind].div_ceil(scale(total)) as i32;
    let node_weights: Vec<i32> = weights.rows().flat_map(|row| kinds.iter().map(|&kind| scaled(row, kind))).collect();
    let whole = shares.iter().sum::<usize>() as f32;
    let targets: Vec<f32> = shares.iter().flat_map(|&share| kinds.iter().map(move |_| share as f32 / whole)).collect();

    let problem = Problem {
        offsets: &offsets,
        neighbours: bytemuck::cast_slice(&graph.neighbours),
        edge_weights: &edge_weights,
        kinds: kinds.len(),
        node_weights: &node_weights,
        targets: &targets,
        tolerance: 10 * TOLERANCE as i32,
        seed: (key >> 33) as i32,
    };
    problem.solve(bytemuck::cast_slice_mut(owners))
}
