//! What the methods that give walks have in common: their options, and the windows that a batch has of them.

use serde::{Deserialize, Serialize};

use super::sampler::{SCRATCH, subgraph_arrays};
use crate::batch::{Columns, Owner, SampledArray, name};
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::os::memory::buffer::Buffer;
use crate::random::Rng;

const WALKS: &str = "walks";
const NEGATIVE_WALKS: &str = "negative_walks";
/// Each step is a pass over the walkers, and walks in use have a few hundred at most.
const MOST_STEPS: usize = 1 << 20;

/// How many walks each seed starts, and how a batch has them, for [`Node2Vec`](crate::Node2Vec) and
/// [`MetaPath2Vec`](crate::MetaPath2Vec).
///
/// A batch's nodes are its seeds, and it has no edges. Its [arrays](crate::Batch::array) `"walks"` and `"negative_walks"`
/// have a row for each window of each walk: first every walk's first window, then every walk's second, and so on. Of
/// `n` seeds, walk `i` starts at seed `i % n`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
#[must_use]
pub struct Walks {
    pub(super) walk_length: usize,
    context_size: Option<usize>,
    walks_per_node: usize,
    negative_walks: usize,
}

impl Default for Walks {
    fn default() -> Self {
        Self::new(20)
    }
}

impl Walks {
    /// Walks of so many steps, and so of one more node.
    pub fn new(walk_length: usize) -> Self {
        Self { walk_length, context_size: None, walks_per_node: 1, negative_walks: 1 }
    }

    /// The nodes in a window. The default is the whole walk.
    pub fn context_size(self, nodes: usize) -> Self {
        Self { context_size: Some(nodes), ..self }
    }

    /// The walks from each seed. The default is 1.
    pub fn walks_per_node(self, walks_per_node: usize) -> Self {
        Self { walks_per_node, ..self }
    }

    /// For each walk, the number that start at its seed and go on to random nodes. The default is 1.
    pub fn negative_walks(self, negative_walks: usize) -> Self {
        Self { negative_walks, ..self }
    }
}

pub(super) fn check_length(steps: usize) -> Result<()> {
    if steps > MOST_STEPS {
        return Err(Error::bad_argument(format!("a walk may have up to {MOST_STEPS} steps, not {steps}")));
    }
    Ok(())
}

/// The walks of one batch, as they grow.
pub(super) struct Paths {
    /// The node that each walker is at.
    pub walkers: Buffer<i64>,
    /// A row for each walker.
    rows: Buffer<i64>,
    row_len: usize,
}

impl Paths {
    pub fn new() -> Self {
        Self { walkers: Buffer::new(SCRATCH), rows: Buffer::new(SCRATCH), row_len: 0 }
    }

    /// Puts the walkers on their seeds.
    pub fn begin(&mut self, walks: &Walks, seeds: &[i64]) -> Result<()> {
        self.row_len = walks.walk_length + 1;
        self.walkers.resize(seeds.len().saturating_mul(walks.walks_per_node))?;
        self.walkers.iter_mut().zip(seeds.iter().cycle()).for_each(|(walker, &seed)| *walker = seed);
        self.rows.resize(self.walkers.len().saturating_mul(self.row_len))
    }

    /// Notes where the walkers are after so many steps, by the numbers that the batch has for those nodes.
    pub fn record(&mut self, steps: usize, number: impl Fn(i64) -> i64) {
        for (row, &node) in self.rows.chunks_exact_mut(self.row_len).zip(self.walkers.iter()) {
            row[steps] = number(node);
        }
    }

    fn write_windows(&self, walks: &Walks, name: &str, out: &mut Columns) -> Result<()> {
        let width = walks.context_size.unwrap_or(self.row_len);
        let (rows, offsets) = (self.rows.chunks_exact(self.row_len), self.row_len + 1 - width);
        let (mut windows, count) = (out.take_buffer(Owner::Seeds, name)?, rows.len() * offsets);
        windows.resize(count.saturating_mul(width))?;
        let mut unfilled = windows.chunks_exact_mut(width);
        for offset in 0..offsets {
            rows.clone().zip(&mut unfilled).for_each(|(row, window)| window.copy_from_slice(&row[offset..][..width]));
        }
        out.put_ids(Owner::Seeds, name, windows, &[count, width])
    }
}

/// The options, with what else a batch of walks needs.
#[derive(Serialize, Deserialize)]
pub(super) struct WalkBatches {
    pub walks: Walks,
    /// The first number and the count of the nodes that a walk may be at, at its start and after each step.
    pub ranges: Vec<[usize; 2]>,
    node_types: usize,
    edge_types: usize,
}

impl WalkBatches {
    pub fn new(walks: Walks, graph: &Graph, range_after: impl Fn(usize) -> [usize; 2]) -> Result<Self> {
        check_length(walks.walk_length)?;
        let nodes = walks.walk_length + 1;
        if let Some(size) = walks.context_size.filter(|size| !(1..=nodes).contains(size)) {
            let reason = format!("a walk has {nodes} nodes, so the context size is from 1 to that, and not {size}");
            return Err(Error::bad_argument(reason));
        }
        if walks.walks_per_node == 0 {
            return Err(Error::bad_argument("there must be at least one walk for each node"));
        }
        let (node_types, edge_types) = (graph.schema().node_types().len(), graph.schema().edge_types().len());
        Ok(Self { walks, ranges: (0..nodes).map(range_after).collect(), node_types, edge_types })
    }

    pub fn arrays(&self) -> Vec<SampledArray> {
        let mut arrays = subgraph_arrays(self.node_types, self.edge_types);
        arrays.extend([(Owner::Seeds, WALKS), (Owner::Seeds, NEGATIVE_WALKS)]);
        arrays
    }

    /// Writes the seeds, the finished `paths`, and negative walks, which it draws in their memory.
    pub fn write(&self, seeds: &(usize, Vec<i64>), paths: &mut Paths, rng: &mut Rng, out: &mut Columns) -> Result<()> {
        let (seed_type, seeds) = seeds;
        for node_type in 0..self.node_types {
            let n_id = if node_type == *seed_type { &seeds[..] } else { &[] };
            out.write_ids(Owner::Nodes(node_type), name::N_ID, n_id, &[n_id.len()])?;
            out.write_ids(Owner::Nodes(node_type), name::NUM_SAMPLED_NODES, &[n_id.len() as i64], &[1])?;
        }
        for owner in (0..self.edge_types).map(Owner::Edges) {
            out.write_ids(owner, name::EDGE_INDEX, &[], &[2, 0])?;
            out.write_ids(owner, name::E_ID, &[], &[0])?;
            out.write_ids(owner, name::NUM_SAMPLED_EDGES, &[], &[0])?;
        }
        paths.write_windows(&self.walks, WALKS, out)?;

        paths.rows.resize(paths.rows.len().saturating_mul(self.walks.negative_walks))?;
        for (row, &seed) in paths.rows.chunks_exact_mut(paths.row_len).zip(seeds.iter().cycle()) {
            for (node, &[first, count]) in row.iter_mut().zip(&self.ranges) {
                *node = (first + rng.below(count)) as i64;
            }
            row[0] = self.ranges[0][0] as i64 + seed;
        }
        paths.write_windows(&self.walks, NEGATIVE_WALKS, out)
    }
}
