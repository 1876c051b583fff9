//! Drawing pairs of nodes to stand for links that do not exist.

use serde::{Deserialize, Serialize};

use super::candidates::Candidates;
use super::options::{Links, NegativeMode, NegativeOptions};
use crate::error::{Error, Result};
use crate::graph::index::{Hubs, Limit};
use crate::graph::{Csc, Id, with_ids};
use crate::os::memory::budget;
use crate::random::{self, Rng};
use crate::sample::adjacency::{add_hubs, csc, hubs, incoming};
use crate::sample::sampler::Work;
use crate::sample::stop::Stop;
use crate::sample::tensor_table::{TensorId, TensorTable};

#[derive(Serialize, Deserialize)]
pub(super) struct NegativeSampler {
    pub mode: NegativeMode,
    amount: f64,
    sources: StoredCandidates,
    destinations: StoredCandidates,
    /// The edges that no negative may be.
    rejected: Option<StoredEdges>,
}

#[derive(Serialize, Deserialize)]
struct StoredCandidates {
    count: usize,
    arrays: TensorId,
}

#[derive(Serialize, Deserialize)]
struct StoredEdges {
    csc: TensorId,
    hubs: Option<TensorId>,
}

impl NegativeSampler {
    pub fn new(options: NegativeOptions, links: &Links, tensors: &mut TensorTable) -> Result<Self> {
        check(options, links)?;
        let schema = links.graph.schema();
        let mut candidates = |end: usize| {
            let node_type = schema.ends(links.edge_type)[end];
            let times = links.guides.times.as_ref();
            let timed = times.and_then(|times| Some((times.of_nodes[node_type].as_ref()?, times.clock)));
            let index = tensors.hold(Candidates::index(timed, links.negative_weights[end].as_ref())?);
            let count = schema.node_types()[node_type].count;
            Ok::<_, Error>(StoredCandidates { count, arrays: tensors.add(&index.arrays) })
        };
        let (sources, destinations) = (candidates(0)?, candidates(1)?);
        let mut rejected = None;
        if options.reject_true_edges {
            let edges = &incoming(links.graph)?[links.edge_type..=links.edge_type];
            rejected = Some(StoredEdges { csc: tensors.add(&edges[0].tensors), hubs: add_hubs(edges, tensors)?[0] });
        }
        Ok(Self { mode: options.mode, amount: options.amount, sources, destinations, rejected })
    }

    /// Appends the negatives to the seeds' sources and destinations. Triplets add only destinations.
    ///
    /// Negative `i` belongs to seed `i` modulo the number of seeds, and is no later than that seed's limit.
    pub fn draw(&self, ends: &mut [Vec<i64>; 2], limits: &[Limit], key: u64, work: &Work) -> Result<()> {
        let seeds = ends[0].len();
        if seeds == 0 {
            return Ok(());
        }
        let count = (seeds as f64 * self.amount).ceil() as usize;
        // Each end is listed several times over before the sampler has it.
        budget::require(count.saturating_mul(10 * size_of::<i64>()), "a batch's negative links")?;
        let mut draws = self.draws(key, work)?;
        for seed in (0..seeds).cycle().take(count) {
            let limit = limits.get(seed).copied().unwrap_or(Limit::MAX);
            if self.mode == NegativeMode::Triplet {
                let [_, destination] = draws.draw(Some(ends[0][seed]), limit)?;
                ends[1].push(destination);
            } else {
                let [source, destination] = draws.draw(None, limit)?;
                ends[0].push(source);
                ends[1].push(destination);
            }
        }
        Ok(())
    }

    fn draws<'a>(&self, key: u64, work: &Work<'a>) -> Result<Draws<'a>> {
        let tensors = work.tensors;
        let candidates = |stored: &StoredCandidates| Candidates::new(stored.count, tensors.several(stored.arrays));
        let rejected = match &self.rejected {
            Some(edges) => Some((csc(tensors, edges.csc, self.sources.count)?, hubs(tensors, edges.hubs)?)),
            None => None,
        };
        let (sources, destinations) = (candidates(&self.sources)?, candidates(&self.destinations)?);
        Ok(Draws { sources, destinations, rejected, rng: Rng::new(random::key([key])), stop: work.stop })
    }
}

fn check(NegativeOptions { mode, amount, .. }: NegativeOptions, links: &Links) -> Result<()> {
    let reason = match mode {
        NegativeMode::Binary if !(amount > 0.0 && amount.is_finite()) => {
            format!("the ratio of negatives must be finite and above 0, not {amount}")
        }
        NegativeMode::Triplet if amount == 0.0 => "each seed needs at least 1 negative for triplets".into(),
        NegativeMode::Triplet if amount < 0.0 || amount.fract() != 0.0 => {
            format!("triplets take a whole number of negatives, not {amount}")
        }
        NegativeMode::Triplet if links.negative_weights[0].is_some() => {
            "triplets keep their seed's source, so they take no weights for sources".into()
        }
        _ => return Ok(()),
    };
    Err(Error::bad_argument(reason))
}

/// The draws of one batch.
struct Draws<'a> {
    sources: Candidates<'a>,
    destinations: Candidates<'a>,
    /// The incoming edges that no negative may be, and their hubs.
    rejected: Option<(Csc<'a>, Option<Hubs<'a>>)>,
    rng: Rng,
    stop: &'a Stop,
}

impl Draws<'_> {
    /// A source, unless it is given, and a destination, that are no later than `limit`.
    fn draw(&mut self, source: Option<i64>, limit: Limit) -> Result<[i64; 2]> {
        // So many draws miss one free destination among equally likely ones with a chance of e^-32.
        let most = self.destinations.count.saturating_mul(32).clamp(1 << 12, 1 << 22);
        for _ in 0..most {
            let from = source.unwrap_or_else(|| self.sources.draw(limit, &mut self.rng));
            let pair = [from, self.destinations.draw(limit, &mut self.rng)];
            if !self.rejected.is_some_and(|(csc, hubs)| has_edge(csc, hubs, pair)) {
                return Ok(pair);
            }
            self.stop.check()?;
        }
        let from = source.map_or(String::new(), |source| format!(" from node {source}"));
        Err(Error::bad_argument(format!(
            "all of {most} negatives drawn{from} were true edges; allow those as negatives"
        )))
    }
}

fn has_edge(csc: Csc, hubs: Option<Hubs>, [source, destination]: [i64; 2]) -> bool {
    let (source, column) = (source as usize, csc.column(destination as usize));
    match hubs.and_then(|hubs| hubs.column(csc.indices, [column.start, column.len()], 1)) {
        Some(hub) => hub.positions(source).next().is_some(),
        None => with_ids!(csc.indices, |sources| sources[column].contains(&Id::new(source))),
    }
}
