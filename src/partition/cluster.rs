//! Clustering by label propagation: each node in turn joins the cluster that most of its edges lead
//! to, if that has room.
//!
//! A round is cut into steps. In each, the threads choose for a share of the nodes while no label
//! changes, and then one thread makes the moves. So the result is the same for any number of threads.

use super::SCRATCH;
use super::contract::Groups;
use super::tally::{Tallies, Tally};
use super::undirected::Undirected;
use super::weights::Weights;
use crate::error::Result;
use crate::os::cpu::prefetch;
use crate::os::memory::buffer::Buffer;
use crate::progress::Progress;
use crate::random::scramble;

const ROUNDS: usize = 3;
const STEPS: usize = 64;
const NONE: u32 = u32::MAX;
/// Multiplying by the one undoes multiplying by the other.
const MIX: u32 = 0x9e37_79b1;
const UNMIX: u32 = 0x0e8b2f51;

/// The cluster of each node, in `0..count`.
pub(super) struct Clusters {
    pub labels: Buffer<u32>,
    pub count: usize,
}

struct Propagation<'a> {
    graph: &'a Undirected<'a>,
    weights: &'a Weights,
    caps: &'a [u64],
    owners: Option<&'a [u32]>,
    /// A cluster goes by the number of the node that it started from.
    labels: Buffer<u32>,
    sizes: Weights,
}

/// No cluster of several nodes weighs more than `caps`, or spans two parts of `owners`.
pub(super) fn cluster(
    graph: &Undirected,
    weights: &Weights,
    caps: &[u64],
    owners: Option<&[u32]>,
    key: u64,
    threads: usize,
    progress: &Progress,
) -> Result<Clusters> {
    let nodes = graph.nodes();
    let mut labels = Buffer::zeroed(nodes, SCRATCH)?;
    labels.iter_mut().zip(0..).for_each(|(label, node)| *label = node);
    let mut state = Propagation { graph, weights, caps, owners, sizes: weights.by_label(&labels, nodes)?, labels };

    // Nodes of low degree go first, and gather round the hubs before those choose.
    let turn = |node: usize| {
        let class = (graph.degree(node) + 1).ilog2() as usize;
        class * STEPS + scramble(key ^ node as u64) as usize % STEPS
    };
    let order = Groups::new(nodes, usize::BITS as usize * STEPS, turn)?.members;
    let (tallies, step) = (Tallies::new(graph, nodes, threads)?, progress.step("clustering", ROUNDS * nodes));
    for round in 0..ROUNDS as u64 {
        let (key, mut moved) = (scramble(key.wrapping_add(round)), 0);
        for share in order.chunks(nodes.div_ceil(STEPS)) {
            let choose = |tally: &mut Tally, node| Some((node, state.choose(tally, node, key, true)?));
            let moves: Vec<_> = tallies.filter_map(graph, share, &state.labels, choose)?.collect();
            for (i, &(node, label)) in moves.iter().enumerate() {
                if let Some(&(later, label)) = moves.get(i + 8) {
                    prefetch(state.sizes.row(label as usize).as_ptr());
                    prefetch(state.sizes.row(state.labels[later] as usize).as_ptr());
                }
                moved += usize::from(state.join(node, label));
            }
            step.advance(share.len());
        }
        if moved < nodes / 100 {
            break;
        }
    }
    if state.sizes.rows().filter(|size| size[0] > 0).count() > nodes / 2 {
        state.gather_loners(&tallies, key)?;
    }

    let (mut labels, mut numbers, mut count) = (state.labels, order, 0);
    numbers.fill(NONE);
    for label in labels.iter_mut() {
        let number = &mut numbers[*label as usize];
        if *number == NONE {
            (*number, count) = (count, count + 1);
        }
        *label = *number;
    }
    Ok(Clusters { labels, count: count as usize })
}

impl Propagation<'_> {
    /// The cluster that `node` would rather be in. Ties are broken at random.
    #[inline]
    fn choose(&self, tally: &mut Tally, node: usize, key: u64, needs_room: bool) -> Option<u32> {
        let (own, salt) = (self.labels[node], scramble(key ^ node as u64) as u32);
        tally.add(self.graph, node, &self.labels);
        let score = |(label, sum): (u32, u32)| u64::from(sum) << 32 | u64::from(label.wrapping_mul(MIX) ^ salt);
        let label_of = |score: u64| (score as u32 ^ salt).wrapping_mul(UNMIX);
        let fits = |label: u32| label == own || !needs_room || self.admits(label, node);
        let stay = score((own, tally.get(own)));
        // Looking for room misses the cache, so the favourite is tried before the rest.
        let favourite = tally.sums().map(score).fold(stay, Ord::max);
        let (mut best, is_settled) = if fits(label_of(favourite)) { (favourite, true) } else { (stay, false) };
        tally.drain(|label, sum| {
            if !is_settled && score((label, sum)) > best && fits(label) {
                best = score((label, sum));
            }
        });
        (best != stay).then(|| label_of(best))
    }

    #[inline]
    fn admits(&self, label: u32, node: usize) -> bool {
        self.owners.is_none_or(|owners| owners[label as usize] == owners[node])
            && self.sizes.has_room(label, self.weights.row(node), self.caps)
    }

    /// Moves a node, unless the cluster has filled up or emptied since it was chosen.
    fn join(&mut self, node: usize, label: u32) -> bool {
        let weight = self.weights.row(node);
        let possible = self.sizes.row(label as usize)[0] > 0 && self.admits(label, node);
        if possible {
            self.sizes.transfer(std::mem::replace(&mut self.labels[node], label), label, weight);
        }
        possible
    }

    /// Puts together the nodes that are alone for want of room in the same cluster, and those with
    /// no edges. Without this, a graph of stars would not shrink.
    fn gather_loners(&mut self, tallies: &Tallies, key: u64) -> Result<()> {
        let nodes = self.graph.nodes();
        let is_alone = |node: usize| self.sizes.row(self.labels[node] as usize)[0] == self.weights.row(node)[0];
        let loners: Vec<u32> = (0..nodes as u32).filter(|&node| is_alone(node as usize)).collect();
        let favourite = |tally: &mut Tally, node| Some((node, self.choose(tally, node, key, false)));
        let favourites: Vec<_> = tallies.filter_map(self.graph, &loners, &self.labels, favourite)?.collect();
        let mut open = Buffer::<u32>::zeroed(nodes + 1, SCRATCH)?;
        open.fill(NONE);
        for (node, favourite) in favourites {
            let open = &mut open[favourite.map_or(nodes, |label| label as usize)];
            if *open == NONE || !self.join(node, *open) {
                *open = self.labels[node];
            }
        }
        Ok(())
    }
}
