//! One step of walks whose chances depend on where they came from.
//!
//! A walker draws an edge evenly, and accepts it in proportion to its weight. So it need not know its other edges' weights,
//! each of which takes a search. Two things bound the draws for any `p` and `q`. The weight that going back has beyond
//! all others is drawn apart. And a walker that has failed about as often as it has edges weighs them all.

use crate::error::Result;
use crate::graph::index::Hubs;
use crate::graph::{Csc, Id, with_ids};
use crate::os::cpu::prefetch_item;
use crate::os::memory::buffer::Buffer;
use crate::random::Rng;
use crate::sample::picks::{Picks, find_columns};
use crate::sample::sampler::SCRATCH;

/// The draws that a walker makes beyond the number of its edges, before it weighs them.
const SPARE_DRAWS: usize = 4;
/// The start of a column is prefetched so many walkers ahead.
const WALKERS_AHEAD: usize = 4;

/// The kinds of step, as positions among the weights.
const BACK: usize = 0;
/// To a node that has an edge to the one before.
const NEAR: usize = 1;
const AWAY: usize = 2;

/// The first position and the length of a node's edges.
type Column = [usize; 2];

pub(super) struct Bias<'a> {
    pub outgoing: Csc<'a>,
    pub incoming: Csc<'a>,
    pub hubs: Option<Hubs<'a>>,
    /// Of a step back, near and away.
    pub weights: [f64; 3],
}

pub(super) struct BiasScratch {
    /// The in-edges of the node that each walker came from.
    behind: Buffer<Column>,
    /// The edges that each walker has to go back by, where those weigh the most.
    ways_back: Buffer<usize>,
    /// The walkers that have yet to step, and their nodes.
    waiting: Buffer<usize>,
    nodes: Buffer<i64>,
}

impl BiasScratch {
    pub fn new() -> Self {
        Self {
            behind: Buffer::new(SCRATCH),
            ways_back: Buffer::new(SCRATCH),
            waiting: Buffer::new(SCRATCH),
            nodes: Buffer::new(SCRATCH),
        }
    }
}

impl Bias<'_> {
    /// Moves each of the `walkers`, which came from the node in `previous`.
    pub fn step(
        &self,
        previous: &[i64],
        walkers: &mut [i64],
        picks: &mut Picks,
        scratch: &mut BiasScratch,
        rng: &mut Rng,
    ) -> Result<()> {
        let BiasScratch { behind, ways_back, waiting, nodes } = scratch;
        let [back, near, away] = self.weights;
        let (ceiling, floor) = (near.max(away), near.min(away));
        let beyond_ceiling = (back / ceiling - 1.0).max(0.0);
        find_columns(&self.incoming, previous, behind)?;
        ways_back.resize(walkers.len())?;
        waiting.resize(walkers.len())?;
        let (behind, ways_back) = (&behind[..], &mut ways_back[..]);
        for walker in 0..walkers.len() {
            waiting[walker] = walker;
            ways_back[walker] = 0;
            if beyond_ceiling > 0.0 {
                self.prefetch(behind[(walker + WALKERS_AHEAD).min(walkers.len() - 1)]);
                ways_back[walker] = self.edges_from(walkers[walker], behind[walker]);
            }
        }
        let mut draws = 0;
        while !waiting.is_empty() {
            nodes.resize(waiting.len())?;
            nodes.iter_mut().zip(waiting.iter()).for_each(|(node, &walker)| *node = walkers[walker]);
            picks.step(&self.outgoing, nodes, rng)?;
            let (queue, candidates, columns, mut left) = (&mut waiting[..], &nodes[..], &picks.columns[..], 0);
            for i in 0..queue.len() {
                self.prefetch(behind[queue[(i + WALKERS_AHEAD).min(queue.len() - 1)]]);
                let (walker, candidate, [_, degree]) = (queue[i], candidates[i], columns[i]);
                let is_accepted = |bar: f64| match candidate == previous[walker] {
                    true => bar < back,
                    false => bar < floor || (self.edges_from(candidate, behind[walker]) > 0) == (near > away),
                };
                let others = degree as f64 / (ways_back[walker] as f64 * beyond_ceiling);
                if degree == 0 {
                    continue;
                } else if draws >= degree + SPARE_DRAWS {
                    walkers[walker] = self.weigh_all(columns[i], previous[walker], behind[walker], rng);
                } else if ways_back[walker] > 0 && rng.fraction() * (1.0 + others) < 1.0 {
                    walkers[walker] = previous[walker];
                } else if is_accepted(rng.fraction() * ceiling) {
                    walkers[walker] = candidate;
                } else {
                    queue[left] = walker;
                    left += 1;
                }
            }
            waiting.truncate(left);
            draws += 1;
        }
        Ok(())
    }

    fn prefetch(&self, [start, len]: Column) {
        with_ids!(self.incoming.indices, |sources| for at in (start..start + len).step_by(16).take(8) {
            prefetch_item(sources, at);
        });
    }

    /// How many of a column's in-edges come from `source`.
    fn edges_from(&self, source: i64, [start, len]: Column) -> usize {
        fn count<T: Id>(sources: &[T], source: T) -> usize {
            let in_run = |run: &[T]| run.iter().fold(0, |count: u32, &other| count + u32::from(other == source));
            sources.chunks(1 << 30).map(|run| in_run(run) as usize).sum()
        }
        match self.hubs.and_then(|hubs| hubs.column(self.incoming.indices, [start, len], 1)) {
            Some(hub) => hub.positions(source as usize).count(),
            None => with_ids!(self.incoming.indices, |all| count(&all[start..start + len], Id::new(source as usize))),
        }
    }

    /// Draws a kind of step by its total weight, and then one of its edges.
    fn weigh_all(&self, [start, len]: Column, previous: i64, behind: Column, rng: &mut Rng) -> i64 {
        let (mut counts, mut chosen) = ([0; 3], [previous; 3]);
        for candidate in (start..start + len).map(|at| self.outgoing.indices.get(at) as i64) {
            let kind = match candidate == previous {
                true => BACK,
                false if self.edges_from(candidate, behind) > 0 => NEAR,
                false => AWAY,
            };
            counts[kind] += 1;
            if rng.below(counts[kind]) == 0 {
                chosen[kind] = candidate;
            }
        }
        // Dividing by the greatest weight that there is keeps the total finite, and above 0.
        let kinds = || (0..3).filter(|&kind| counts[kind] > 0);
        let greatest = kinds().map(|kind| self.weights[kind]).fold(0.0, f64::max);
        let (mut total, mut next) = (0.0, previous);
        for kind in kinds() {
            let weight = self.weights[kind] / greatest * counts[kind] as f64;
            total += weight;
            if rng.fraction() * total < weight {
                next = chosen[kind];
            }
        }
        next
    }
}
