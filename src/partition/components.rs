//! Joining a graph's connected components into one.
//!
//! METIS stops coarsening once most nodes have no edge, and then searches all nodes for each component that it comes
//! to. That takes time with the square of their number. A path through them coarsens like any other graph.

use super::SCRATCH;
use super::undirected::Undirected;
use crate::error::Result;
use crate::os::memory::budget;
use crate::os::memory::buffer::Buffer;

/// Up to this many components, METIS's searches take no time to speak of.
pub(super) const MOST_COMPONENTS: usize = 4096;
/// The graph's own edges weigh so many times as much as the path's, which are thus merged last and cut first.
const OWN_EDGE_FACTOR: u32 = 8;

/// The first node of each connected component, in order.
pub(super) fn first_nodes(graph: &Undirected) -> Result<Vec<u32>> {
    let (mut is_seen, mut stack, mut firsts) = (Buffer::<u8>::zeroed(graph.nodes(), SCRATCH)?, Vec::new(), Vec::new());
    for first in 0..graph.nodes() {
        if std::mem::replace(&mut is_seen[first], 1) == 1 {
            continue;
        }
        firsts.push(first as u32);
        stack.push(first as u32);
        while let Some(node) = stack.pop() {
            let (neighbours, _) = graph.edges(node as usize);
            stack.extend(neighbours.iter().filter(|&&other| std::mem::replace(&mut is_seen[other as usize], 1) == 0));
        }
    }
    Ok(firsts)
}

/// Where a graph has very many components, a copy with a light edge from each to the next.
pub(super) fn joined(graph: &Undirected) -> Result<Option<Undirected<'static>>> {
    let firsts = first_nodes(graph)?;
    if firsts.len() <= MOST_COMPONENTS {
        return Ok(None);
    }
    let entries = graph.neighbours.len() + 2 * firsts.len();
    budget::require(2 * entries * size_of::<u32>(), SCRATCH)?;
    let (mut neighbours, mut weights) = (Vec::with_capacity(entries), Vec::with_capacity(entries));
    let (mut offsets, mut component) = (Buffer::zeroed(graph.nodes() + 1, SCRATCH)?, 0);
    for node in 0..graph.nodes() {
        graph.for_each_neighbour(node, |other, weight| {
            neighbours.push(other as u32);
            weights.push(weight.saturating_mul(OWN_EDGE_FACTOR));
        });
        if firsts.get(component) == Some(&(node as u32)) {
            neighbours.extend(firsts[..component].last().into_iter().chain(firsts.get(component + 1)));
            weights.resize(neighbours.len(), 1);
            component += 1;
        }
        offsets[node + 1] = neighbours.len();
    }
    Ok(Some(Undirected { offsets, neighbours: neighbours.into(), weights }))
}
