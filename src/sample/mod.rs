//! The neighbour sampler: slices in, subgraph out.
//!
//! Sampling is bound by the latency of memory, since nearly every read misses the cache. So a hop
//! is a series of passes, each of which knows its addresses early enough to prefetch them: find the
//! frontier's columns, pick positions in them, read the edges there, and relabel their sources.

mod pick;
mod relabel;
#[cfg(test)]
mod tests;

use smallvec::SmallVec;

use self::pick::Picker;
use self::relabel::Relabeller;
use crate::error::Result;
use crate::graph::{Csc, Id, with_ids};
use crate::os::buffer::Buffer;
use crate::os::cpu::prefetch_item;
use crate::random::Rng;

const BATCH: &str = "a batch's subgraph";
const SCRATCH: &str = "a sampler's scratch space";
/// How many reads a pass keeps in flight.
const AHEAD: usize = 32;

/// The most edges to take for each node, hop by hop. `usize::MAX` takes all.
pub(crate) type Fanout = SmallVec<[usize; 4]>;

/// A sampled subgraph, laid out as PyG lays it out.
pub(crate) struct Subgraph {
    /// The seeds, and then the other nodes in the order in which they were found.
    pub n_id: Buffer<i64>,
    /// Every edge's source and then every edge's destination, as positions in `n_id`.
    pub edge_index: Buffer<i64>,
    pub e_id: Buffer<i64>,
    /// The number of seeds, and then of new nodes in each hop.
    pub num_sampled_nodes: Vec<usize>,
    pub num_sampled_edges: Vec<usize>,
}

impl Subgraph {
    pub fn new() -> Self {
        Self {
            n_id: Buffer::new(BATCH),
            edge_index: Buffer::new(BATCH),
            e_id: Buffer::new(BATCH),
            num_sampled_nodes: Vec::new(),
            num_sampled_edges: Vec::new(),
        }
    }

    pub fn peak_bytes(&self) -> usize {
        self.n_id.peak_bytes() + self.edge_index.peak_bytes() + self.e_id.peak_bytes()
    }

    fn restart(&mut self, seeds: &[i64]) -> Result<()> {
        self.edge_index.truncate(0);
        self.e_id.truncate(0);
        self.n_id.truncate(0);
        self.n_id.resize(seeds.len())?;
        self.n_id.copy_from_slice(seeds);
        self.num_sampled_edges.clear();
        self.num_sampled_nodes.clear();
        self.num_sampled_nodes.push(seeds.len());
        Ok(())
    }
}

/// One thread's scratch space. Nothing in it carries over from one sample to the next.
pub(crate) struct Sampler {
    /// The first position and the length of each frontier node's column.
    columns: Buffer<[usize; 2]>,
    picker: Picker,
    relabeller: Relabeller,
}

impl Sampler {
    /// A sampler for a graph of `nodes` nodes.
    pub fn new(nodes: usize) -> Self {
        Self::with(Relabeller::for_nodes(nodes))
    }

    fn with(relabeller: Relabeller) -> Self {
        Self { columns: Buffer::new(SCRATCH), picker: Picker::new(), relabeller }
    }

    /// Samples edges into `seeds`, which are in range, then into the nodes that this finds, and so
    /// on. Each node's edges are a uniform choice without replacement.
    ///
    /// A repeated seed is expanded each time, and edges out of it start at its first position.
    pub fn sample(&mut self, csc: &Csc, seeds: &[i64], fanout: &[usize], key: u64, out: &mut Subgraph) -> Result<()> {
        let mut rng = Rng::new(key);
        out.restart(seeds)?;
        let mut frontier = 0..seeds.len();
        for (hop, &most) in fanout.iter().enumerate() {
            self.columns.truncate(0);
            self.columns.resize(frontier.len())?;
            let new_edges = with_ids!(csc.indptr, |indptr| find_columns(
                indptr,
                &out.n_id[frontier.clone()],
                most,
                &mut self.columns
            ));

            let old_edges = out.e_id.len();
            let edges = old_edges.saturating_add(new_edges);
            out.e_id.resize(edges)?;
            out.edge_index.resize(2 * edges)?;
            out.edge_index.copy_within(old_edges..2 * old_edges, edges);
            let (sources, destinations) = out.edge_index.split_at_mut(edges);
            let (sources, destinations) = (&mut sources[old_edges..], &mut destinations[old_edges..]);
            let e_id = &mut out.e_id[old_edges..];

            // Until the edges are read, `e_id` holds their positions in the CSC.
            self.picker.pick(&self.columns, most, frontier.start, &mut rng, e_id, destinations)?;
            with_ids!(csc.indices, |indices| with_ids!(csc.edge_ids, |ids| read_edges(indices, ids, e_id, sources)));
            self.relabeller.relabel(csc.sources, hop == 0, sources, &mut out.n_id)?;

            frontier = frontier.end..out.n_id.len();
            out.num_sampled_nodes.push(frontier.len());
            out.num_sampled_edges.push(new_edges);
        }
        Ok(())
    }
}

/// Fills `columns`, and counts the edges that will be picked from them.
fn find_columns<E: Id>(indptr: &[E], nodes: &[i64], most: usize, columns: &mut [[usize; 2]]) -> usize {
    let mut edges = 0usize;
    for (i, (&node, column)) in nodes.iter().zip(columns).enumerate() {
        if let Some(&later) = nodes.get(i + AHEAD) {
            prefetch_item(indptr, later as usize);
        }
        let (start, end) = (indptr[node as usize].get(), indptr[node as usize + 1].get());
        *column = [start, end - start];
        edges = edges.saturating_add(most.min(end - start));
    }
    edges
}

/// Replaces each position in `picks` by its edge's ID, and writes that edge's source.
fn read_edges<N: Id, E: Id>(indices: &[N], edge_ids: &[E], picks: &mut [i64], sources: &mut [i64]) {
    for (i, source) in sources.iter_mut().enumerate() {
        if let Some(&later) = picks.get(i + AHEAD) {
            prefetch_item(indices, later as usize);
            prefetch_item(edge_ids, later as usize);
        }
        let at = picks[i] as usize;
        (*source, picks[i]) = (indices[at].into(), edge_ids[at].into());
    }
}
