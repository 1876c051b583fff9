//! Keeping the links that a model is to predict out of their batch.

use serde::{Deserialize, Serialize};

use super::options::{Exclude, Links};
use crate::error::{Error, List, Result};
use crate::graph::Graph;
use crate::sample::reverses::Reverses;
use crate::sample::sampler::ExcludedEdges;

/// The edge types that a batch's seed links are kept out of, in order.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Exclusion(Vec<Excluded>);

#[derive(Serialize, Deserialize)]
struct Excluded {
    edge_type: usize,
    /// Whether the edges to leave out run from a link's destination to its source.
    runs_back: bool,
    /// Whether only the edges at a link's time are left out.
    by_time: bool,
}

impl Exclusion {
    pub fn new(exclude: Exclude, links: &Links) -> Result<Self> {
        let (graph, seed_type) = (links.graph, links.edge_type);
        let (reverses, times) = (&links.guides.reverses, links.guides.times.as_ref());
        let mut backwards = Vec::from_iter(reverses.of(seed_type));
        match exclude {
            Exclude::Nothing => return Ok(Self::default()),
            // The reverse of a reverse would bring a seed edge back.
            Exclude::Seeds if links.adds_reverses => {}
            Exclude::Seeds => backwards.clear(),
            Exclude::SeedsAndReverses => {}
            Exclude::Answers => backwards = reverses.all_of(graph, seed_type)?,
        }
        if exclude != Exclude::Seeds && backwards.iter().all(|&reverse| reverse == seed_type) {
            check_none_in_doubt(graph, seed_type, reverses)?;
        }
        let excluded = |edge_type: usize, runs_back: bool| Excluded {
            edge_type,
            runs_back,
            by_time: exclude == Exclude::Answers && times.is_some_and(|times| times.of_edges[edge_type].is_some()),
        };
        let mut types = vec![excluded(seed_type, false)];
        types.extend(backwards.into_iter().map(|edge_type| excluded(edge_type, true)));
        types.sort_by_key(|excluded| excluded.edge_type);
        Ok(Self(types))
    }

    pub fn edge_types(&self) -> Vec<usize> {
        self.0.iter().map(|excluded| excluded.edge_type).collect()
    }

    /// The edges to leave out of each type that has any. A link has no tick if no edge can have its time.
    pub fn edges(&self, ends: &[Vec<i64>; 2], ticks: &[Option<i64>]) -> Vec<(usize, Vec<ExcludedEdges>)> {
        let mut by_type = Vec::new();
        for of_type in self.0.chunk_by(|one, other| one.edge_type == other.edge_type) {
            let mut edges = Vec::new();
            for excluded in of_type {
                let [sources, destinations] = if excluded.runs_back { [&ends[1], &ends[0]] } else { ends.each_ref() };
                for (link, (&source, &destination)) in sources.iter().zip(destinations).enumerate() {
                    if !excluded.by_time {
                        edges.push(ExcludedEdges { source, destination, tick: None });
                    } else if ticks[link].is_some() {
                        edges.push(ExcludedEdges { source, destination, tick: ticks[link] });
                    }
                }
            }
            by_type.push((of_type[0].edge_type, edges));
        }
        by_type
    }
}

/// Leaving a link out of every type that might have its reverse is no way out. A model would learn that a pair which
/// lacks an edge of another type in one direction is a seed.
fn check_none_in_doubt(graph: &Graph, seed_type: usize, reverses: &Reverses) -> Result<()> {
    let types = graph.schema().edge_types();
    let others = reverses.in_doubt(graph, seed_type)?;
    if others.is_empty() {
        return Ok(());
    }
    Err(Error::bad_argument(format!(
        "the reverses of the seed links must stay out of their batch, and those of {:?} may be among {}; declare the \
         reverse types or, if it has none, exclude only the seeds",
        types[seed_type].name(),
        List(&others)
    )))
}
