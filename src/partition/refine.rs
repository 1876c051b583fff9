//! Lessening the cut of a partition, after the Jet algorithm of Gilbert, Madduri, Boman and
//! Rajamanickam.
//!
//! In each round many nodes move at once, with no regard for balance, which is restored afterwards.
//! A node may set out at a small loss, and goes if the move pays once the nodes with more to gain
//! have made theirs. That gets out of the dead ends in which single moves stick.

use std::cmp::Reverse;

use bytemuck::{Pod, Zeroable};

use super::SCRATCH;
use super::balance::Assignment;
use super::tally::{Tallies, Tally};
use crate::error::Result;
use crate::os::memory::buffer::Buffer;
use crate::random::scramble;

/// A node's edges by where they lead, and the other part that most of them lead to.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct EdgeCounts {
    inside: u32,
    outside: u32,
    to_target: u32,
    target: u32,
}

impl EdgeCounts {
    fn gain(self) -> i64 {
        i64::from(self.to_target) - i64::from(self.inside)
    }
}

/// How bad a partition is. The better one has less excess, or as much and a smaller cut.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) struct Score {
    pub excess: f64,
    pub cut: u64,
}

/// Leaves the best partition that it comes by, and gives its score. It spends the assignment, whose loads are those of
/// the last one.
pub(super) fn refine(mut state: Assignment, key: u64, threads: usize) -> Result<Score> {
    let (graph, nodes) = (state.graph, state.owners.len());
    // Rounds with no gain to speak of before it gives up. They are cheap on a small graph.
    let patience = ((1 << 26) / graph.neighbours.len().max(1)).clamp(2, 12);
    let tallies = Tallies::new(graph, state.parts(), threads)?;
    let mut edge_counts = Buffer::<EdgeCounts>::zeroed(nodes, SCRATCH)?;
    let mut best_owners = Buffer::<u32>::zeroed(nodes, SCRATCH)?;
    let mut is_candidate = vec![false; nodes];
    let (mut best, mut idle, mut resting) = (Score { excess: f64::INFINITY, cut: u64::MAX }, 0, Vec::new());

    update(&state, &tallies, None, &mut edge_counts)?;
    for round in 0..10 * patience as u64 {
        let moved = state.rebalance(|node| edge_counts[node].gain())?;
        update(&state, &tallies, Some(&moved), &mut edge_counts)?;
        let now =
            Score { excess: state.excess(), cut: edge_counts.iter().map(|counts| u64::from(counts.outside)).sum() };
        idle = if (Score { cut: now.cut + now.cut / 1000, ..now }) < best { 0 } else { idle + 1 };
        if now < best {
            best = now;
            best_owners.copy_from_slice(state.owners);
        }
        if idle >= patience || now.cut == 0 {
            break;
        }

        // The loss that a node may set out at, in quarters of the edges within its part. With
        // three, a mesh comes apart. Where nothing is contracted yet, one keeps the candidates few.
        let daring = if graph.weights.is_empty() { 1 } else { 2 };
        for (is_candidate, counts) in is_candidate.iter_mut().zip(&*edge_counts) {
            *is_candidate = counts.to_target > 0 && -4 * counts.gain() < daring * i64::from(counts.inside).max(1);
        }
        // A node that has just moved sits a round out, or it might swing back and forth.
        resting.iter().for_each(|&node: &u32| is_candidate[node as usize] = false);
        let candidates: Vec<u32> = (0..nodes as u32).filter(|&node| is_candidate[node as usize]).collect();
        let key = scramble(key.wrapping_add(round));
        let turn = |node: usize| (Reverse(edge_counts[node].gain()), scramble(key ^ node as u64));
        let pays = |_: &mut Tally, node: usize| {
            let (own, target, own_turn, mut gain) = (state.owners[node], edge_counts[node].target, turn(node), 0);
            graph.for_each_neighbour(node, |other, weight| {
                let goes_first = is_candidate[other] && turn(other) < own_turn;
                let part = if goes_first { edge_counts[other].target } else { state.owners[other] };
                gain += i64::from(weight) * (i64::from(part == target) - i64::from(part == own));
            });
            (gain >= 0).then_some(node as u32)
        };
        resting = tallies.filter_map(graph, &candidates, state.owners, pays)?.collect();
        resting.retain(|&node| {
            let node = node as usize;
            state.can_spare(node).then(|| state.assign(node, edge_counts[node].target)).is_some()
        });
        update(&state, &tallies, Some(&resting), &mut edge_counts)?;
    }
    state.owners.copy_from_slice(&best_owners);
    Ok(best)
}

/// Works out the edge counts of the nodes that have `moved` and of their neighbours, or of all nodes.
fn update(state: &Assignment, tallies: &Tallies, moved: Option<&[u32]>, edge_counts: &mut [EdgeCounts]) -> Result<()> {
    const CHUNK: usize = 2048;
    let (graph, owners) = (state.graph, &*state.owners);
    let edges = |moved: &[u32]| moved.iter().map(|&node| graph.degree(node as usize)).sum::<usize>();
    let few = moved.filter(|moved| edges(moved) < graph.neighbours.len() / 16);
    let mut is_stale = vec![few.is_none(); owners.len()];
    for &node in few.unwrap_or_default() {
        is_stale[node as usize] = true;
        graph.for_each_neighbour(node as usize, |other, _| is_stale[other] = true);
    }
    let update_chunk = |tally: &mut Tally, (first, edge_counts): (usize, &mut [EdgeCounts])| {
        for (node, counts) in (first..).zip(edge_counts).filter(|&(node, _)| is_stale[node]) {
            *counts = EdgeCounts { inside: 0, outside: 0, to_target: 0, target: owners[node] };
            tally.add(graph, node, owners);
            tally.drain(|part, edges| {
                if part == owners[node] {
                    counts.inside = edges;
                    return;
                }
                counts.outside = counts.outside.saturating_add(edges);
                if edges > counts.to_target {
                    (counts.to_target, counts.target) = (edges, part);
                }
            });
        }
    };
    tallies.map((0..).step_by(CHUNK).zip(edge_counts.chunks_mut(CHUNK)), update_chunk).map(drop)
}
