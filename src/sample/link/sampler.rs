//! From a batch's seed links to the nodes that its subgraph starts from.

use serde::{Deserialize, Serialize};

use super::exclusion::Exclusion;
use super::negatives::NegativeSampler;
use super::options::{LinkOptions, Links, NegativeMode};
use crate::batch::{Columns, Owner, SampledArray, name};
use crate::error::Result;
use crate::graph::index::Limit;
use crate::random;
use crate::sample::sampler::{Roots, Work};
use crate::sample::seed_batch::SeedRows;
use crate::sample::tensor_table::TensorTable;

#[derive(Serialize, Deserialize)]
pub(in crate::sample) struct LinkSampler {
    /// Of the sources and of the destinations.
    pub node_types: [usize; 2],
    is_disjoint: bool,
    negatives: Option<NegativeSampler>,
    exclusion: Exclusion,
}

impl LinkSampler {
    pub fn new(options: &LinkOptions, links: &Links, tensors: &mut TensorTable) -> Result<Self> {
        Ok(Self {
            node_types: links.graph.schema().ends(links.edge_type),
            is_disjoint: links.is_disjoint,
            exclusion: Exclusion::new(options.exclude, links)?,
            negatives: options.negatives.map(|options| NegativeSampler::new(options, links, tensors)).transpose()?,
        })
    }

    pub fn excluded_types(&self) -> Vec<usize> {
        self.exclusion.edge_types()
    }

    fn has_triplets(&self) -> bool {
        self.negatives.as_ref().is_some_and(|negatives| negatives.mode == NegativeMode::Triplet)
    }

    pub fn arrays(&self) -> Vec<SampledArray> {
        let names: &[&str] = if self.has_triplets() {
            &[name::SRC_INDEX, name::DST_POS_INDEX, name::DST_NEG_INDEX]
        } else {
            &[name::EDGE_LABEL_INDEX, name::EDGE_LABEL]
        };
        names.iter().map(|&name| (Owner::Seeds, name)).collect()
    }

    /// Draws the negatives, and writes where the ends of all links stand among the roots. Gives the roots, and the
    /// number of the seeds and their binary negatives.
    ///
    /// In temporal sampling, `limits` and `ticks` have the last tick that each seed may see, and when it happened.
    pub fn roots(
        &self,
        mut ends: [Vec<i64>; 2],
        limits: &[Limit],
        ticks: &[Option<i64>],
        key: u64,
        work: &Work,
        out: &mut Columns,
    ) -> Result<(Roots, usize)> {
        let seed_count = ends[0].len();
        let key = random::key([key].into_iter().chain(ends.iter().flatten().map(|&id| id as u64)));
        let excluded = self.exclusion.edges(&ends, ticks);
        if let Some(negatives) = &self.negatives {
            negatives.draw(&mut ends, limits, key, work)?;
        }
        let link_count = ends[0].len();
        let seeds = Vec::from_iter(ends.iter().flat_map(|side| (0..seed_count).cycle().take(side.len())));
        let limits = seeds.iter().filter_map(|&seed| limits.get(seed).copied()).collect();

        let (nodes, places) = self.seed_nodes(ends);
        if self.has_triplets() {
            write_triplets(&places, seed_count, out)?;
        } else {
            out.write_ids(Owner::Seeds, name::EDGE_LABEL_INDEX, &places, &[2, link_count])?;
        }
        Ok((Roots { nodes, limits, too_old: Vec::new(), seeds: Some(seeds), excluded, key }, link_count))
    }

    /// Writes the labels and the times of so many links. A negative has a label of zeros, and the time of its seed.
    pub fn write_rows(
        count: usize,
        labels: Option<&SeedRows>,
        times: Option<&SeedRows>,
        out: &mut Columns,
    ) -> Result<()> {
        if let Some(labels) = labels {
            let all = out.write(Owner::Seeds, name::EDGE_LABEL, labels.dtype, &labels.shape_with(count))?;
            let (of_seeds, of_negatives) = all.split_at_mut(labels.bytes.len());
            of_seeds.copy_from_slice(&labels.bytes);
            of_negatives.fill(0);
        }
        if let Some(times) = times {
            let all = out.write(Owner::Seeds, name::SEED_TIME, times.dtype, &times.shape_with(count))?;
            for round in all.chunks_mut(times.bytes.len().max(1)) {
                round.copy_from_slice(&times.bytes[..round.len()]);
            }
        }
        Ok(())
    }

    /// The seed nodes of each type, and where each of the ends stands among them. As in PyG,
    /// they are sorted and unique unless the batch is disjoint.
    fn seed_nodes(&self, [mut sources, mut destinations]: [Vec<i64>; 2]) -> (Vec<(usize, Vec<i64>)>, Vec<i64>) {
        if self.node_types[0] == self.node_types[1] {
            sources.append(&mut destinations);
        }
        let (mut seeds, mut places) = (Vec::new(), Vec::new());
        for (node_type, side) in self.node_types.into_iter().zip([sources, destinations]) {
            let mut nodes = side.clone();
            if self.is_disjoint {
                places.extend(0..side.len() as i64);
            } else {
                nodes.sort_unstable();
                nodes.dedup();
                places.extend(side.iter().map(|node| nodes.partition_point(|other| other < node) as i64));
            }
            seeds.push((node_type, nodes));
        }
        (seeds, places)
    }
}

/// `places` has the seeds' sources, their destinations, and then rounds of one negative for each seed.
fn write_triplets(places: &[i64], seeds: usize, out: &mut Columns) -> Result<()> {
    let (sources, positives, rounds) = (&places[..seeds], &places[seeds..2 * seeds], &places[2 * seeds..]);
    let negatives = Vec::from_iter((0..seeds).flat_map(|seed| rounds.iter().skip(seed).step_by(seeds).copied()));
    out.write_ids(Owner::Seeds, name::SRC_INDEX, sources, &[seeds])?;
    out.write_ids(Owner::Seeds, name::DST_POS_INDEX, positives, &[seeds])?;
    out.write_ids(Owner::Seeds, name::DST_NEG_INDEX, &negatives, &[seeds, negatives.len() / seeds.max(1)])
}
