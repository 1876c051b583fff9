//! Bringing parts within their limits at the least cost in cut edges.
//!
//! The *excess* is the sum, over all parts and kinds, of how far the part is above its limit, as a
//! fraction of that limit. Any move that lessens it may be made. So a part may take a hub that puts
//! it one node over, and then pass a leaf on, which is how several kinds come right at once.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::tally::Tally;
use super::undirected::Undirected;
use super::weights::Weights;
use crate::error::Result;
use crate::random::scramble;

/// A move that lessens the excess by less than this is a rounding error.
const NOTHING: f64 = 1e-13;
const MOST_PASSES: usize = 16;
/// How many parts with room are tried for a node whose neighbours' parts will not do.
const TRIED: usize = 16;

/// The part of each node, and the weight of each part.
pub(super) struct Assignment<'a> {
    pub graph: &'a Undirected<'a>,
    weights: &'a Weights,
    pub owners: &'a mut [u32],
    loads: Weights,
    limits: Vec<u64>,
}

impl<'a> Assignment<'a> {
    pub fn new(graph: &'a Undirected, weights: &'a Weights, owners: &'a mut [u32], parts: usize) -> Result<Self> {
        let loads = weights.by_label(owners, parts)?;
        Ok(Self { graph, weights, owners, limits: loads.limits(parts), loads })
    }

    pub fn parts(&self) -> usize {
        self.loads.rows().len()
    }

    pub fn assign(&mut self, node: usize, part: u32) {
        self.loads.transfer(std::mem::replace(&mut self.owners[node], part), part, self.weights.row(node));
    }

    /// Whether the node's part keeps half of the nodes that it may have without it.
    pub fn can_spare(&self, node: usize) -> bool {
        2 * (self.loads.row(self.owners[node] as usize)[0] - self.weights.row(node)[0]) >= self.limits[0]
    }

    pub fn excess(&self) -> f64 {
        let over = |(load, limit): (&u64, &u64)| load.saturating_sub(*limit) as f64 / (*limit).max(1) as f64;
        self.loads.rows().flat_map(|loads| loads.iter().zip(&self.limits)).map(over).sum()
    }

    /// How much of the excess of `part` is due to `node`, which is in it or is to `join` it.
    fn share(&self, node: usize, part: u32, join: bool) -> f64 {
        let kinds = self.loads.row(part as usize).iter().zip(self.weights.row(node)).zip(&self.limits);
        let over = |((&load, &weight), &limit): ((&u64, &u64), &u64)| {
            (load + u64::from(join) * weight).saturating_sub(limit).min(weight) as f64 / limit.max(1) as f64
        };
        kinds.map(over).sum()
    }

    fn is_over(&self, part: u32) -> bool {
        self.loads.row(part as usize).iter().zip(&self.limits).any(|(load, limit)| load > limit)
    }

    /// The best move for a node that lessens the excess, with its merit. `roomy` has, for each kind,
    /// the parts that had room for it when the pass began.
    fn best_move(&self, tally: &mut Tally, roomy: &[Vec<u32>], node: usize) -> Option<(u32, u32)> {
        let (own, mut best) = (self.owners[node], None);
        let relief = self.share(node, own, false);
        if relief == 0.0 {
            return None;
        }
        tally.add(self.graph, node, self.owners);
        let inside = i64::from(tally.get(own));
        let consider = |part: u32, edges: u32| {
            let relief = relief - self.share(node, part, true);
            (part != own && relief > NOTHING).then(|| (merit(i64::from(edges) - inside, relief), part))
        };
        tally.drain(|part, edges| best = best.max(consider(part, edges)));
        best.or_else(|| {
            let over = roomy.iter().zip(self.loads.row(own as usize).iter().zip(&self.limits));
            let tried = over.filter(|(_, (load, limit))| load > limit).flat_map(|(parts, _)| {
                let (before, after) = parts.split_at(scramble(node as u64) as usize % parts.len().max(1));
                after.iter().chain(before).take(TRIED)
            });
            let emptiness = |part: u32| Reverse(self.loads.row(part as usize)[0]);
            tried.filter_map(|&part| consider(part, 0)).max_by_key(|&(merit, part)| (merit, emptiness(part)))
        })
    }

    /// Moves nodes until no part is over a limit, or no move helps, and gives those that moved.
    /// `hope` is the most by which moving a node is thought to lessen the cut.
    pub fn rebalance(&mut self, hope: impl Fn(usize) -> i64) -> Result<Vec<u32>> {
        let (mut tally, mut moved) = (Tally::new(self.parts())?, Vec::new());
        for _ in 0..MOST_PASSES {
            let parts = 0..self.parts() as u32;
            let mut over = parts.clone().filter(|&part| self.is_over(part)).count();
            if over == 0 {
                break;
            }
            let with_room = |(kind, &limit): (usize, &u64)| {
                parts.clone().filter(|&part| self.loads.row(part as usize)[kind] < limit).collect()
            };
            let roomy = Vec::from_iter(self.limits.iter().enumerate().map(with_room));
            let candidate = |node: usize| {
                let relief = self.share(node, self.owners[node], false);
                (relief > 0.0).then(|| (merit(hope(node), relief), node as u32))
            };
            let mut queue: BinaryHeap<_> = (0..self.owners.len()).filter_map(candidate).collect();
            let before = moved.len();
            while over > 0
                && let Some((hoped, node)) = queue.pop()
            {
                let Some((merit, part)) = self.best_move(&mut tally, &roomy, node as usize) else { continue };
                if merit < hoped {
                    queue.push((merit, node));
                    continue;
                }
                let ends = [self.owners[node as usize], part];
                over -= ends.iter().filter(|&&part| self.is_over(part)).count();
                self.assign(node as usize, part);
                over += ends.iter().filter(|&&part| self.is_over(part)).count();
                moved.push(node);
            }
            if moved.len() == before {
                break;
            }
        }
        Ok(moved)
    }

    /// Sees to it that no part is empty or has too many nodes, whatever that does to the other kinds.
    /// It takes the nodes of the original graph, for which that is always possible.
    pub fn settle(mut self) -> Result<()> {
        // With no bound on the hope, every node is weighed before any is moved.
        self.rebalance(|_| i64::MAX)?;
        self.limits[1..].fill(u64::MAX);
        while !self.rebalance(|_| i64::MAX)?.is_empty() {}

        let mut empty: Vec<u32> =
            (0..self.parts() as u32).filter(|&part| self.loads.row(part as usize)[0] == 0).collect();
        if !empty.is_empty() {
            let mut nodes = Vec::from_iter(0..self.owners.len() as u32);
            nodes.sort_by_key(|&node| self.graph.degree(node as usize));
            for node in nodes.into_iter().map(|node| node as usize) {
                if self.loads.row(self.owners[node] as usize)[0] > 1 {
                    let Some(part) = empty.pop() else { break };
                    self.assign(node, part);
                }
            }
        }
        Ok(())
    }
}

/// Orders moves: those that lessen the cut by `gain` come first, and the rest by their cost for each
/// unit of `relief`.
fn merit(gain: i64, relief: f64) -> u32 {
    // The bits of positive floats are in the order of their values.
    let bits = |value: f64| (value as f32).to_bits();
    if gain >= 0 { 1 << 31 | bits((gain as f64 + 0.5) * relief) } else { bits(relief / -gain as f64) }
}
