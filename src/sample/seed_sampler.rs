//! From a batch's seeds to all of its sampled arrays.

use serde::{Deserialize, Serialize};

use super::link::{LinkOptions, LinkSampler, Links};
use super::method::{AnySampler, SamplerOptions};
use super::sampler::{Roots, SamplerInputs, Scratch, Work};
use super::seed_batch::{SeedBatch, SeedIds, SeedRows};
use super::stop::Stop;
use super::tensor_table::TensorTable;
use crate::batch::{Columns, Owner, SampledArray, name};
use crate::error::{Error, Result};
use crate::graph::index::{Clock, Limit, Number};
use crate::random;
use crate::tensor::Tensor;

/// What the seeds are, with the position of their type.
pub(crate) enum SeedKind<'a> {
    Nodes(usize),
    Links {
        edge_type: usize,
        options: &'a LinkOptions,
        /// By which negative sources and destinations are drawn.
        negative_weights: Box<[Option<Tensor>; 2]>,
    },
}

/// A sampler, with the step that finds its roots among the seeds.
#[derive(Serialize, Deserialize)]
pub(crate) struct SeedSampler {
    start: Start,
    method: AnySampler,
    /// Only temporal sampling has one.
    clock: Option<Clock>,
    strictly_before: bool,
    time_window: Option<f64>,
}

#[derive(Serialize, Deserialize)]
enum Start {
    /// Of this node type.
    Nodes(usize),
    Links(LinkSampler),
}

impl SeedSampler {
    /// Adds the tensors that it reads to `tensors`, and builds the indexes among them.
    pub fn new(
        kind: SeedKind,
        options: &SamplerOptions,
        inputs: SamplerInputs,
        tensors: &mut TensorTable,
    ) -> Result<Self> {
        let SamplerInputs { graph, guides, .. } = inputs;
        match options.time_window {
            Some(_) if guides.times.is_none() => {
                return Err(Error::bad_argument("a time window needs the name of the times"));
            }
            Some(window) if window.is_nan() || window < 0.0 => {
                return Err(Error::bad_argument(format!("a time window is a length of 0 or more, not {window}")));
            }
            _ => {}
        }
        let (start, excluded_types) = match kind {
            SeedKind::Nodes(node_type) => (Start::Nodes(node_type), Vec::new()),
            SeedKind::Links { edge_type, options: link_options, negative_weights } => {
                let links = Links {
                    graph,
                    guides,
                    edge_type,
                    is_disjoint: options.method.is_disjoint() || guides.times.is_some(),
                    adds_reverses: options.method.adds_reverses(),
                    negative_weights: *negative_weights,
                };
                let sampler = LinkSampler::new(link_options, &links, tensors)?;
                let excluded_types = sampler.excluded_types();
                (Start::Links(sampler), excluded_types)
            }
        };
        let inputs = SamplerInputs { excluded_types: &excluded_types, ..inputs };
        Ok(Self {
            start,
            method: options.method.build(&inputs, tensors)?,
            clock: guides.times.as_ref().map(|times| times.clock),
            strictly_before: options.strictly_before,
            time_window: options.time_window,
        })
    }

    /// The node type of the seeds, or of their sources.
    pub fn node_type(&self) -> usize {
        match &self.start {
            Start::Nodes(node_type) => *node_type,
            Start::Links(links) => links.node_types[0],
        }
    }

    pub fn follows_out_edges(&self) -> bool {
        self.method.get().follows_out_edges()
    }

    /// GraphSAINT's norms of all nodes and of all edges, if it has estimated any.
    pub fn norms<'a>(&self, tensors: &'a TensorTable) -> Option<&'a [Tensor; 2]> {
        if let AnySampler::GraphSaint(sampler) = &self.method { sampler.norms(tensors) } else { None }
    }

    /// Every array that a batch may have.
    pub fn arrays(&self) -> Vec<SampledArray> {
        let mut arrays = self.method.get().arrays();
        arrays.push((Owner::Seeds, name::INPUT_ID));
        if self.clock.is_some() {
            arrays.push((Owner::Seeds, name::SEED_TIME));
        }
        if let Start::Links(links) = &self.start {
            arrays.extend(links.arrays());
        }
        arrays
    }

    pub fn sample(
        &self,
        seeds: SeedBatch,
        tensors: &TensorTable,
        scratch: &mut Scratch,
        stop: &Stop,
        out: &mut Columns,
    ) -> Result<()> {
        let work = &mut Work { tensors, scratch, stop };
        out.write_ids(Owner::Seeds, name::INPUT_ID, &seeds.input_id, &[seeds.input_id.len()])?;
        let times = seeds.times.as_ref().map(SeedRows::numbers).transpose()?.unwrap_or_default();
        let limits = self.limits(&times);
        let mut roots = match (&self.start, seeds.ids) {
            (&Start::Nodes(node_type), SeedIds::Nodes(ids)) => {
                if let Some(times) = &seeds.times {
                    out.write(Owner::Seeds, name::SEED_TIME, times.dtype, &times.shape)?.copy_from_slice(&times.bytes);
                }
                let key = random::key([seeds.key].into_iter().chain(ids.iter().map(|&seed| seed as u64)));
                Roots {
                    nodes: vec![(node_type, ids)],
                    limits,
                    too_old: Vec::new(),
                    seeds: None,
                    excluded: Vec::new(),
                    key,
                }
            }
            (Start::Links(links), SeedIds::Links { ends, labels, own_times }) => {
                let happened = own_times.as_ref().or(seeds.times.as_ref());
                let ticks = match (happened, self.clock) {
                    (Some(times), Some(clock)) => times.numbers()?.into_iter().map(|t| clock.exact_tick(t)).collect(),
                    _ => Vec::new(),
                };
                let (roots, count) = links.roots(ends, &limits, &ticks, seeds.key, work, out)?;
                LinkSampler::write_rows(count, labels.as_ref(), seeds.times.as_ref(), out)?;
                roots
            }
            _ => return Err(Error::internal("a sampler was given seeds of the other kind")),
        };
        if let (Some(clock), Some(window)) = (self.clock, self.time_window) {
            let seed_of = |root: usize| roots.seeds.as_ref().map_or(root, |seeds| seeds[root]);
            let too_old = |root: usize| clock.limit_before_window(times[seed_of(root)], window);
            roots.too_old = (0..roots.limits.len()).map(too_old).collect();
        }
        self.method.get().sample(&roots, work, out)
    }

    /// The last tick that a seed of each of these times may see.
    fn limits(&self, times: &[Number]) -> Vec<Limit> {
        let Some(clock) = self.clock else { return Vec::new() };
        let limit = |&time: &Number| if self.strictly_before { clock.limit_before(time) } else { clock.limit_at(time) };
        times.iter().map(limit).collect()
    }
}
