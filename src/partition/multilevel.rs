//! The two methods that look at the edges: METIS on the whole graph, or on its clusters.

use super::SCRATCH;
use super::balance::Assignment;
use super::cluster::{Clusters, cluster};
use super::contract::{contract, heaviest_edges};
#[cfg(feature = "metis")]
use super::metis;
use super::refine::{Score, refine};
use super::undirected::Undirected;
use super::weights::Weights;
use crate::error::Result;
use crate::os::memory::buffer::Buffer;
use crate::progress::Progress;
use crate::random;

/// A cluster weighs at most the mean part over this. Lighter ones leave a larger graph, and heavier
/// ones are hard to balance.
const CLUSTERS_PER_PART: u64 = 32;
/// METIS takes about a second over this many entries.
const SMALL: usize = 1 << 21;
const MOST_TRIES: usize = 4;

pub(super) struct Multilevel<'a> {
    pub parts: usize,
    pub key: u64,
    pub threads: usize,
    pub progress: &'a Progress,
}

impl Multilevel<'_> {
    /// METIS on all nodes. It moves only single nodes at the end, and those only for a gain or
    /// towards equal parts, so its cut is then refined by whole clusters.
    pub fn direct(&self, graph: &Undirected, weights: &Weights) -> Result<Buffer<u32>> {
        let own_labels = Vec::from_iter(0..graph.nodes() as u32);
        let graph = contract(graph, &own_labels, graph.nodes(), self.threads)?;
        let owners = self.best_of_metis(&graph, &graph, weights)?;
        self.level(&graph, weights, Some(&owners), self.key)
    }

    /// Shrinks the graph until it is small or will shrink no more, has METIS cut that, and refines
    /// the cut at each level on the way back.
    pub fn clustered(&self, graph: &Undirected, weights: &Weights) -> Result<Buffer<u32>> {
        self.level(graph, weights, None, self.key)
    }

    /// With `owners`, the clusters keep within those parts, which stand in for METIS's.
    fn level(&self, graph: &Undirected, weights: &Weights, owners: Option<&[u32]>, key: u64) -> Result<Buffer<u32>> {
        let cap = |total: u64| (total / (self.parts as u64 * CLUSTERS_PER_PART)).max(1);
        let caps: Vec<u64> = weights.totals().into_iter().map(cap).collect();
        let Clusters { mut labels, count } = cluster(graph, weights, &caps, owners, key, self.threads, self.progress)?;
        let coarse_owners = {
            self.progress.step("shrinking", 1);
            let (coarse, weights) = (contract(graph, &labels, count, self.threads)?, weights.by_label(&labels, count)?);
            let (shrinks, next_key) = (count < graph.nodes() - graph.nodes() / 10, random::key([key]));
            match owners {
                None if shrinks && count + coarse.neighbours.len() > SMALL => {
                    self.level(&coarse, &weights, None, next_key)?
                }
                None => {
                    self.best_of_metis(&coarse, heaviest_edges(&coarse, SMALL)?.as_ref().unwrap_or(&coarse), &weights)?
                }
                Some(owners) => {
                    let mut kept = Buffer::zeroed(count, SCRATCH)?;
                    labels.iter().zip(owners).for_each(|(&label, &owner)| kept[label as usize] = owner);
                    if shrinks { self.level(&coarse, &weights, Some(&kept), next_key)? } else { kept }
                }
            }
        };
        labels.iter_mut().for_each(|label| *label = coarse_owners[*label as usize]);
        self.progress.step("refining", 1);
        refine(Assignment::new(graph, weights, &mut labels, self.parts)?, key, self.threads)?;
        Ok(labels)
    }

    /// METIS's cut varies with its seed by a tenth or more, so a small graph gets several tries.
    /// METIS sees only the edges that are `shown`.
    fn best_of_metis(&self, graph: &Undirected, shown: &Undirected, weights: &Weights) -> Result<Buffer<u32>> {
        let tries = (SMALL / (graph.nodes() + graph.neighbours.len() + 1024 * self.parts)).clamp(1, MOST_TRIES);
        let step = self.progress.step("running METIS", tries);
        let mut best_score = Score { excess: f64::INFINITY, cut: 0 };
        let mut best_owners = Buffer::new(SCRATCH);
        for attempt in 0..tries as u64 {
            let key = random::key([self.key, attempt]);
            let mut owners = metis::partition(shown, weights, self.parts, key)?;
            let score = refine(Assignment::new(graph, weights, &mut owners, self.parts)?, key, self.threads)?;
            if score < best_score {
                (best_score, best_owners) = (score, owners);
            }
            step.advance(1);
        }
        Ok(best_owners)
    }
}

#[cfg(not(feature = "metis"))]
mod metis {
    use super::{Buffer, Result, Undirected, Weights};

    pub(super) fn partition(_: &Undirected, _: &Weights, _: usize, _: u64) -> Result<Buffer<u32>> {
        unreachable!("the methods that need METIS are refused with the other bad options")
    }
}
