//! The subgraph that some nodes induce in a homogeneous graph, which is every edge between two of them.
//!
//! Most of the nodes' edges lead elsewhere. So a filter of bits, which fits in the cache, drops nearly all of those before
//! any is looked up.

use super::picks::{find_columns, read_at};
use super::relabel::Relabeller;
use super::sampler::SCRATCH;
use crate::batch::{Columns, Owner, name};
use crate::error::Result;
use crate::graph::index::Hubs;
use crate::graph::{Csc, Id, with_ids};
use crate::os::cpu::prefetch_range;
use crate::os::memory::buffer::Buffer;

/// So one in about this many outsiders passes the filter.
const BITS_FOR_A_NODE: usize = 256;
/// Edges are read in runs of up to so many, and so many runs are prefetched ahead, across the ends of columns.
const RUN: usize = 64;
const RUNS_AHEAD: usize = 24;
/// Scanning here is so many times quicker than the reading that [`Hubs::column`] weighs its searches against.
const SCAN_SPEED: usize = 16;

/// Which end a subgraph's edges are sorted by. The other one breaks ties.
#[derive(Clone, Copy)]
pub(super) enum EdgeOrder {
    BySource,
    ByDestination,
}

/// The places of an edge's source and destination, and its position in the CSC.
type Edge = [i64; 3];

/// A subgraph that grows by parts, between which it has no edges.
pub(super) struct Induced {
    nodes: Buffer<i64>,
    /// In the order of their destinations.
    edges: Buffer<Edge>,
    sorted: Buffer<Edge>,
    /// A bit for each remainder that one of a part's nodes has. Its length is a power of two.
    filter: Buffer<u64>,
    columns: Buffer<[usize; 2]>,
    numbers: Buffer<i64>,
    relabeller: Relabeller,
}

impl Induced {
    pub fn new() -> Self {
        Self {
            nodes: Buffer::new(SCRATCH),
            edges: Buffer::new(SCRATCH),
            sorted: Buffer::new(SCRATCH),
            filter: Buffer::new(SCRATCH),
            columns: Buffer::new(SCRATCH),
            numbers: Buffer::new(SCRATCH),
            relabeller: Relabeller::hashed(),
        }
    }

    pub fn clear(&mut self) {
        self.nodes.truncate(0);
        self.edges.truncate(0);
    }

    pub fn nodes(&self) -> &[i64] {
        &self.nodes
    }

    /// Each edge's position in the CSC.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.edges.iter().map(|edge| edge[2] as usize)
    }

    /// Adds these distinct nodes, and the edges among them.
    pub fn add(&mut self, csc: &Csc, hubs: Option<Hubs>, nodes: &[i64]) -> Result<()> {
        let (first_node, first_edge) = (self.nodes.len() as i64, self.edges.len());
        self.nodes.extend_from_slice(nodes)?;
        self.fill_filter(nodes, csc.sources)?;
        find_columns(csc, nodes, &mut self.columns)?;
        with_ids!(csc.indices, |sources| self.add_likely_edges(sources, csc, hubs, nodes))?;

        self.numbers.resize(self.edges.len() - first_edge)?;
        let (added, places) = (&mut self.edges[first_edge..], &mut self.numbers[..]);
        places.iter_mut().zip(added.iter()).for_each(|(place, edge)| *place = edge[0]);
        self.relabeller.restart();
        self.relabeller.look_up(places, nodes)?;
        let mut kept = 0;
        for (i, &source) in places.iter().enumerate() {
            added[kept] = [first_node + source, first_node + added[i][1], added[i][2]];
            kept += usize::from(source >= 0);
        }
        self.edges.truncate(first_edge + kept);
        Ok(())
    }

    fn fill_filter(&mut self, nodes: &[i64], graph_nodes: usize) -> Result<()> {
        let bits = (nodes.len() * BITS_FOR_A_NODE).min(graph_nodes).next_power_of_two();
        self.filter.resize(bits.div_ceil(64))?;
        let filter = &mut self.filter[..];
        filter.fill(0);
        for &node in nodes {
            filter[(node as usize / 64) & (filter.len() - 1)] |= 1 << (node % 64);
        }
        Ok(())
    }

    /// Adds the edges into `nodes` whose sources pass the filter, with those sources' IDs.
    fn add_likely_edges<T: Id>(&mut self, sources: &[T], csc: &Csc, hubs: Option<Hubs>, nodes: &[i64]) -> Result<()> {
        let (filter, columns, mut found) = (&self.filter[..], &self.columns[..], self.edges.len());
        let searched = |column: [usize; 2]| hubs?.column(csc.indices, column, nodes.len() * SCAN_SPEED);
        let scanned = columns.iter().filter(|&&column| searched(column).is_none());
        let mut coming = scanned.flat_map(|&[start, len]| sources[start..start + len].chunks(RUN));
        let prefetch = |run: &[T]| prefetch_range(run.as_ptr().cast(), size_of_val(run));
        coming.by_ref().take(RUNS_AHEAD).for_each(prefetch);
        for (place, &[start, len]) in columns.iter().enumerate() {
            let edge_at = |at: usize| [sources[at].into(), place as i64, at as i64];
            if let Some(hub) = searched([start, len]) {
                self.edges.truncate(found);
                for at in nodes.iter().flat_map(|&source| hub.positions(source as usize)) {
                    self.edges.extend_from_slice(&[edge_at(at)])?;
                }
                found = self.edges.len();
                continue;
            }
            if self.edges.len() < found + len {
                self.edges.resize(found + len)?;
            }
            let edges = &mut self.edges[..];
            // Whether an edge passes cannot be predicted, so only a run of them is branched on.
            for (first, run) in (start..).step_by(RUN).zip(sources[start..start + len].chunks(RUN)) {
                coming.next().into_iter().for_each(prefetch);
                let passes = |source: &T| filter[(source.get() / 64) & (filter.len() - 1)] >> (source.get() % 64) & 1;
                let mut passed = run.iter().rev().fold(0, |bits: u64, source| bits << 1 | passes(source));
                while passed != 0 {
                    edges[found] = edge_at(first + passed.trailing_zeros() as usize);
                    found += 1;
                    passed &= passed - 1;
                }
            }
        }
        self.edges.truncate(found);
        Ok(())
    }

    /// A counting sort, which keeps the order of ties.
    fn sort_by(&mut self, end: usize) -> Result<()> {
        self.numbers.resize(self.nodes.len() + 1)?;
        self.sorted.resize(self.edges.len())?;
        let (starts, sorted) = (&mut self.numbers[..], &mut self.sorted[..]);
        starts.fill(0);
        self.edges.iter().for_each(|edge| starts[edge[end] as usize + 1] += 1);
        (1..starts.len()).for_each(|node| starts[node] += starts[node - 1]);
        for edge in self.edges.iter() {
            let next = &mut starts[edge[end] as usize];
            sorted[*next as usize] = *edge;
            *next += 1;
        }
        std::mem::swap(&mut self.edges, &mut self.sorted);
        Ok(())
    }

    /// Writes `n_id`, `edge_index` and `e_id`, with no counts of hops.
    pub fn write(&mut self, csc: &Csc, order: EdgeOrder, out: &mut Columns) -> Result<()> {
        self.sort_by(0)?;
        if let EdgeOrder::ByDestination = order {
            self.sort_by(1)?;
        }
        let (owner, count) = (Owner::Edges(0), self.edges.len());
        let (mut ends, mut e_id) = (out.take_buffer(owner, name::EDGE_INDEX)?, out.take_buffer(owner, name::E_ID)?);
        ends.resize(2 * count)?;
        e_id.resize(count)?;
        let ((sources, destinations), positions) = (ends.split_at_mut(count), &mut e_id[..]);
        for (i, edge) in self.edges.iter().enumerate() {
            [sources[i], destinations[i], positions[i]] = *edge;
        }
        with_ids!(csc.edge_ids, |edge_ids| read_at(edge_ids, positions));
        out.put_ids(owner, name::EDGE_INDEX, ends, &[2, count])?;
        out.put_ids(owner, name::E_ID, e_id, &[count])?;
        out.write_ids(owner, name::NUM_SAMPLED_EDGES, &[], &[0])?;
        out.write_ids(Owner::Nodes(0), name::N_ID, &self.nodes, &[self.nodes.len()])?;
        out.write_ids(Owner::Nodes(0), name::NUM_SAMPLED_NODES, &[], &[0])
    }
}
