//! From a batch's seed links to the seed nodes of its subgraph.

use serde::{Deserialize, Serialize};

use super::exclusion::Exclusion;
use super::link_options::Amount;
use super::pool::{IdArrays, assign};
use super::recipe::{Picked, Start};
use super::seeds::PerSeed;
use super::table::{At, Table};
use super::topology::{Topology, csc, hubs};
use crate::error::{Error, Result};
use crate::graph::Ids;
use crate::graph::index::{Limit, Numbers};
use crate::os::memory::budget;
use crate::random::{self, Rng};
use crate::sample::{Candidates, NegativeSampler, Stop};
use crate::tensor::Tensor;

/// The row of a negative among the labels, which is gathered as zeros.
const NO_LABEL: i64 = -1;

#[derive(Serialize, Deserialize)]
pub(super) struct Links {
    pub ends: Ends,
    /// Of the sources and of the destinations.
    pub node_types: [usize; 2],
    pub labels: Option<PerSeed>,
    pub drawing: Option<Drawing>,
    pub exclusion: Exclusion,
    /// The times of the edges, where the seeds are edges that have any.
    pub own_times: Option<At>,
}

/// Where a seed's ID finds its source and destination.
#[derive(Serialize, Deserialize)]
pub(super) enum Ends {
    /// Two arrays.
    Edges(At),
    /// One array, with all the sources first.
    Pairs(At),
}

impl Ends {
    pub fn pairs(&self, table: &Table) -> Option<Tensor> {
        if let Self::Pairs(at) = *self { Some(table.one(at).clone()) } else { None }
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct Drawing {
    pub amount: Amount,
    /// For each end, the number of nodes and the arrays of their [`Candidates`].
    pub candidates: [(usize, At); 2],
    /// The CSC of the edges that no negative may be, and its hubs.
    pub rejected: Option<(At, Option<At>)>,
}

impl Links {
    pub fn has_triplets(&self) -> bool {
        matches!(self.drawing, Some(Drawing { amount: Amount::Triplet(_), .. }))
    }

    /// Draws the negatives, and writes all of the batch's arrays that are about links.
    ///
    /// Each side lists the seeds' ends and then the negatives'. Item `i` of a side belongs to seed
    /// `i` modulo the number of seeds, whose time it has.
    pub fn start(
        &self,
        table: &Table,
        topology: &Topology,
        picked: Picked,
        stop: &Stop,
        out: &mut IdArrays,
    ) -> Result<Start> {
        let (links, mut sides) = (picked.ids.len(), self.sides(table, &picked.ids)?);
        let key = random::key([picked.epoch_key].into_iter().chain(sides.iter().flatten().map(|&id| id as u64)));
        let banned = self.exclusion.bans(&sides, &self.ticks(table, topology, &picked)?);
        if let Some(drawing) = self.drawing.as_ref().filter(|_| links > 0) {
            drawing.draw(table, &picked.limits, key, stop, &mut sides)?;
        }
        let owners = Vec::from_iter(sides.iter().flat_map(|side| (0..links).cycle().take(side.len())));
        let mut label_rows =
            self.labels.map_or(Ok(Vec::new()), |labels| labels.rows(table, &picked.positions, &picked.ids))?;
        label_rows.resize(self.labels.map_or(0, |_| sides[0].len()), NO_LABEL);
        assign(&mut out.label_rows, label_rows)?;
        assign(&mut out.time_rows, picked.time_rows.iter().copied().cycle().take(sides[0].len()).collect())?;

        let (seeds, mut places) = self.seed_nodes(sides, topology.mode.disjoint);
        if self.has_triplets() {
            // Each seed's negatives come to stand together.
            let by_round = places.split_off(2 * links);
            places.extend((0..links).flat_map(|seed| by_round.iter().skip(seed).step_by(links)));
        }
        assign(&mut out.links, places)?;
        let limits = owners.iter().filter_map(|&seed| picked.limits.get(seed).copied()).collect();
        Ok(Start { seeds, limits, owners, banned, key })
    }

    pub fn sides(&self, table: &Table, ids: &[i64]) -> Result<[Vec<i64>; 2]> {
        let ends = match self.ends {
            Ends::Edges(at) => {
                let [sources, destinations] = table.several(at);
                [Ids::of(sources, sources.rows())?, Ids::of(destinations, sources.rows())?]
            }
            Ends::Pairs(at) => {
                <[_; 2]>::from(table.one(at).as_slice()?.split_at(table.one(at).row_len())).map(Ids::Wide)
            }
        };
        Ok(ends.map(|end| ids.iter().map(|&id| end.get(id as usize) as i64).collect()))
    }

    /// When each link happened. An edge has its own time, whatever time it is sampled at.
    fn ticks(&self, table: &Table, topology: &Topology, picked: &Picked) -> Result<Vec<Option<i64>>> {
        let Some((times, clock)) = self.own_times.zip(topology.clock) else { return Ok(picked.ticks.clone()) };
        let times = Numbers::new(table.one(times))?;
        Ok(picked.ids.iter().map(|&edge| clock.exact_tick(times.get(edge as usize))).collect())
    }

    /// The seed nodes of each type, and where each item of the sides stands among them. As in PyG,
    /// they are sorted and unique unless the batch is disjoint.
    fn seed_nodes(
        &self,
        [mut sources, mut destinations]: [Vec<i64>; 2],
        disjoint: bool,
    ) -> (Vec<(usize, Vec<i64>)>, Vec<i64>) {
        if self.node_types[0] == self.node_types[1] {
            sources.append(&mut destinations);
        }
        let (mut seeds, mut places) = (Vec::new(), Vec::new());
        for (node_type, side) in self.node_types.into_iter().zip([sources, destinations]) {
            let mut nodes = side.clone();
            if disjoint {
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

impl Drawing {
    /// Appends the negatives to `sides`, which have at least one seed.
    fn draw(&self, table: &Table, limits: &[Limit], key: u64, stop: &Stop, sides: &mut [Vec<i64>; 2]) -> Result<()> {
        let links = sides[0].len();
        let (count, keeps_source) = match self.amount {
            Amount::Binary(ratio) => ((links as f64 * ratio).ceil() as usize, false),
            Amount::Triplet(each) => (links.saturating_mul(each), true),
        };
        // Each end is listed several times over before the sampler has it.
        budget::require(count.saturating_mul(10 * size_of::<i64>()), "a batch's negative links")?;
        let candidates = |end: usize| Candidates::new(self.candidates[end].0, table.several(self.candidates[end].1));
        let true_edges = |(at, of_hubs)| Ok::<_, Error>((csc(table, at, self.candidates[0].0)?, hubs(table, of_hubs)?));
        let mut sampler = NegativeSampler {
            sources: candidates(0)?,
            destinations: candidates(1)?,
            rejected: self.rejected.map(true_edges).transpose()?,
            rng: Rng::new(random::key([key])),
            stop,
        };
        for seed in (0..links).cycle().take(count) {
            let limit = limits.get(seed).copied().unwrap_or(Limit::MAX);
            let [source, destination] = sampler.draw(keeps_source.then(|| sides[0][seed]), limit)?;
            sides[0].extend((!keeps_source).then_some(source));
            sides[1].push(destination);
        }
        Ok(())
    }
}
