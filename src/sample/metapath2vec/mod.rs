//! MetaPath2Vec's batches: random walks that follow a given series of edge types.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::adjacency::{add_outgoing, csc};
use super::picks::Picks;
use super::sampler::{Roots, SCRATCH, Sampler, SamplerInputs, Work};
use super::tensor_table::{TensorId, TensorTable};
use super::walks::{Paths, WalkBatches, Walks};
use crate::batch::{Columns, SampledArray};
use crate::error::{Error, Result};
use crate::os::memory::buffer::Buffer;
use crate::random::Rng;
use crate::schema::Schema;

/// The node of a walker that has come to a dead end.
const ENDED: i64 = -1;

/// Batches of random [`Walks`] whose steps follow the out-edges of given types, as for metapath2vec.
///
/// The nodes of the metapath's types have one run of numbers, type after type in the order of their names. The number
/// after those fills a walk that has come to a dead end. A negative walk has a node of the right type in each place.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct MetaPath2Vec {
    metapath: Vec<String>,
    #[serde(flatten)]
    walks: Walks,
}

impl MetaPath2Vec {
    /// `metapath` names edge types, of which each starts where the one before ends. A longer walk goes through them again.
    /// The seeds are of the type at which it starts.
    pub fn new(metapath: impl IntoIterator<Item: Into<String>>, walks: Walks) -> Self {
        Self { metapath: metapath.into_iter().map(Into::into).collect(), walks }
    }

    /// The positions of its edge types, if they join up.
    fn edge_types(&self, schema: &Schema) -> Result<Vec<usize>> {
        let types = self.metapath.iter().map(|name| schema.edge_type_position(name)).collect::<Result<Vec<_>>>()?;
        if types.is_empty() {
            return Err(Error::bad_argument("a metapath needs at least one edge type"));
        }
        let joins = if self.walks.walk_length > types.len() { types.len() } else { types.len() - 1 };
        for (one, next) in (0..joins).map(|one| (one, (one + 1) % types.len())) {
            if schema.ends(types[one])[1] != schema.ends(types[next])[0] {
                let (name, next_name) = (&self.metapath[one], &self.metapath[next]);
                let why = if next == 0 { "the walks are longer than the metapath, but" } else { "in the metapath," };
                return Err(Error::bad_argument(format!("{why} {next_name:?} does not start where {name:?} ends")));
            }
        }
        Ok(types)
    }

    /// The name of the node type at which the walks start.
    pub(super) fn first_type<'a>(&self, schema: &'a Schema) -> Result<&'a str> {
        Ok(&schema.edge_types()[self.edge_types(schema)?[0]].source)
    }
}

#[derive(Serialize, Deserialize)]
pub(super) struct MetaPathSampler {
    batches: WalkBatches,
    /// The out-edges of each type of the metapath.
    outgoing: Vec<TensorId>,
    /// The number that fills a walk after a dead end.
    filler: i64,
}

struct MetaPathScratch {
    paths: Paths,
    picks: Picks,
    walking: Buffer<i64>,
}

impl MetaPathSampler {
    pub fn new(options: &MetaPath2Vec, inputs: &SamplerInputs, tensors: &mut TensorTable) -> Result<Self> {
        let schema = inputs.graph.schema();
        let (edge_types, node_types) = (options.edge_types(schema)?, schema.node_types());
        let on_path = edge_types.iter().flat_map(|&k| schema.ends(k)).map(|position| &node_types[position]);
        let (mut ranges, mut total) = (BTreeMap::from_iter(on_path.map(|of| (&of.name, [0, of.count]))), 0);
        for (name, [first, count]) in &mut ranges {
            if *count == 0 {
                return Err(Error::bad_argument(format!("the metapath has node type {name:?}, which has no nodes")));
            }
            (*first, total) = (total, total + *count);
        }
        let step_type = |step: usize| &schema.edge_types()[edge_types[step % edge_types.len()]];
        let range_after = |steps: usize| match steps.checked_sub(1) {
            None => ranges[&step_type(0).source],
            Some(last) => ranges[&step_type(last).destination],
        };
        let batches = WalkBatches::new(options.walks, inputs.graph, range_after)?;
        let outgoing = add_outgoing(inputs.graph, tensors)?;
        Ok(Self { batches, outgoing: edge_types.iter().map(|&k| outgoing[k]).collect(), filler: total as i64 })
    }
}

impl Sampler for MetaPathSampler {
    fn arrays(&self) -> Vec<SampledArray> {
        self.batches.arrays()
    }

    fn sample(&self, roots: &Roots, work: &mut Work, out: &mut Columns) -> Result<()> {
        let make = || MetaPathScratch { paths: Paths::new(), picks: Picks::new(), walking: Buffer::new(SCRATCH) };
        let MetaPathScratch { paths, picks, walking } = work.scratch.get(|_| true, make);
        let (seeds, rng, ranges) = (roots.seeds_alone(), &mut Rng::new(roots.key), &self.batches.ranges);
        paths.begin(&self.batches.walks, &seeds.1)?;
        paths.record(0, |node| ranges[0][0] as i64 + node);
        walking.truncate(0);
        walking.extend_from_slice(&paths.walkers)?;
        for ((step, &[first, count]), &edges) in (1..).zip(&ranges[1..]).zip(self.outgoing.iter().cycle()) {
            work.stop.check()?;
            picks.step(&csc(work.tensors, edges, count)?, walking, rng)?;
            let walkers = paths.walkers.iter_mut().filter(|walker| **walker != ENDED);
            for ((walker, &next), [_, degree]) in walkers.zip(walking.iter()).zip(picks.columns.iter()) {
                *walker = if *degree == 0 { ENDED } else { next };
            }
            walking.truncate(0);
            walking.extend_from_slice(&picks.neighbors)?;
            paths.record(step, |node| if node == ENDED { self.filler } else { first as i64 + node });
        }
        self.batches.write(seeds, paths, rng, out)
    }
}
