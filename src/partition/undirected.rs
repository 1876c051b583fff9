//! The graph as the partitioners see it: one run of node numbers over all types, and every edge
//! listed at both of its ends.

use std::borrow::Cow;
use std::ops::Range;

use super::SCRATCH;
use crate::error::{Error, Result};
use crate::graph::{Csc, Graph, Id, Ids, with_ids};
use crate::os::cpu::{prefetch_item, prefetch_range};
use crate::os::memory::budget;
use crate::os::memory::buffer::Buffer;
use crate::os::sync::parallel;
use crate::random::{self, scramble};
use crate::schema::Schema;

/// The number of the first node of each type.
pub(super) fn first_nodes(schema: &Schema) -> Vec<usize> {
    schema.node_types().iter().scan(0, |next, t| Some(std::mem::replace(next, *next + t.count))).collect()
}

/// The edges of one type, with the number of the first node of the types at their ends.
pub(super) struct Relation<'a> {
    pub csc: Csc<'a>,
    pub first_source: usize,
    pub first_destination: usize,
}

impl<'a> Relation<'a> {
    pub fn all(graph: &'a Graph) -> Result<Vec<Self>> {
        let (schema, firsts) = (graph.schema(), first_nodes(graph.schema()));
        let relation = |edge_type: usize| {
            let [first_source, first_destination] = schema.ends(edge_type).map(|node_type| firsts[node_type]);
            Ok(Self { csc: graph.csc_at(edge_type)?, first_source, first_destination })
        };
        (0..schema.edge_types().len()).map(relation).collect()
    }

    /// Calls `visit` with the source and destination of each edge into those of `nodes` that are of
    /// the destination type.
    #[inline]
    pub fn for_each_edge(&self, nodes: Range<usize>, mut visit: impl FnMut(usize, usize)) {
        let last = self.first_destination + self.csc.destinations();
        with_ids!(self.csc.indices, |sources| {
            for node in nodes.start.max(self.first_destination)..nodes.end.min(last) {
                let column = &sources[self.csc.column(node - self.first_destination)];
                column.iter().for_each(|source| visit(self.first_source + source.get(), node));
            }
        })
    }
}

/// Runs of nodes that are each worth a thread's while.
pub(super) fn blocks(nodes: usize) -> impl Iterator<Item = Range<usize>> {
    const BLOCK: usize = 1 << 14;
    (0..nodes).step_by(BLOCK).map(move |start| start..nodes.min(start + BLOCK))
}

/// Adjacency lists. A list may name a neighbour several times, and the node itself.
pub(super) struct Undirected<'a> {
    pub offsets: Buffer<usize>,
    pub neighbours: Cow<'a, [u32]>,
    /// How many edges each entry of `neighbours` stands for, or nothing where that is always one.
    pub weights: Vec<u32>,
}

impl<'a> Undirected<'a> {
    pub fn edgeless(nodes: usize) -> Result<Self> {
        Ok(Self { offsets: Buffer::zeroed(nodes + 1, SCRATCH)?, neighbours: Cow::default(), weights: Vec::new() })
    }

    /// A graph that has each edge in both directions is its own undirected form, and where it has
    /// one edge type its array is borrowed.
    pub fn of(relations: &[Relation<'a>], nodes: usize, threads: usize) -> Result<Self> {
        let (mut graph, symmetric) = (Self::edgeless(nodes)?, is_symmetric(relations, nodes, threads)?);
        if let ([Relation { csc, first_source: 0, first_destination: 0 }], true) = (relations, symmetric)
            && let Ids::Narrow(sources) = csc.indices
        {
            let ends = (0..=nodes).map(|node| csc.indptr.get(node.min(csc.destinations())));
            graph.offsets.iter_mut().zip(ends).for_each(|(offset, end)| *offset = end);
            return Ok(Self { neighbours: Cow::Borrowed(bytemuck::cast_slice(sources)), ..graph });
        }

        // Each thread fills the lists of one run of nodes. For their out-edges it reads all edges,
        // which is cheap beside the scattered writes, until there are many threads.
        let share = nodes.div_ceil(threads.min(8)).max(1);
        let ends = &mut graph.offsets[1..];
        parallel::for_each(threads, (0..).step_by(share).zip(ends.chunks_mut(share)), |(first, degrees)| {
            for_each_entry(relations, first..first + degrees.len(), symmetric, |node, _| degrees[node - first] += 1);
            Ok::<_, Error>(())
        })?;
        let total = ends.iter_mut().fold(0, |start, end| start + std::mem::replace(end, start));

        budget::require(total.saturating_mul(size_of::<u32>()), SCRATCH)?;
        let mut neighbours = vec![0; total];
        let (mut rest, mut runs) = (&mut neighbours[..], Vec::new());
        for (run, starts) in ends.chunks_mut(share).enumerate().rev() {
            let lists;
            (rest, lists) = rest.split_at_mut(starts[0]);
            runs.push((run * share, starts, lists));
        }
        parallel::for_each(threads, runs, |(first, next, lists)| {
            let base = next[0];
            for_each_entry(relations, first..first + next.len(), symmetric, |node, neighbour| {
                lists[next[node - first] - base] = neighbour as u32;
                next[node - first] += 1;
            });
            Ok::<_, Error>(())
        })?;
        Ok(Self { neighbours: neighbours.into(), ..graph })
    }

    pub fn nodes(&self) -> usize {
        self.offsets.len() - 1
    }

    #[inline]
    fn list(&self, node: usize) -> Range<usize> {
        self.offsets[node]..self.offsets[node + 1]
    }

    #[inline]
    pub fn degree(&self, node: usize) -> usize {
        self.list(node).len()
    }

    /// The node's parts of `neighbours` and of `weights`.
    #[inline]
    pub fn edges(&self, node: usize) -> (&[u32], &[u32]) {
        let list = self.list(node);
        (&self.neighbours[list.clone()], self.weights.get(list).unwrap_or_default())
    }

    /// Calls `visit` with each neighbour but the node itself, and the weight of the edge to it.
    #[inline]
    pub fn for_each_neighbour(&self, node: usize, mut visit: impl FnMut(usize, u32)) {
        let (neighbours, weights) = self.edges(node);
        for (i, &other) in neighbours.iter().enumerate().filter(|&(_, &other)| other as usize != node) {
            visit(other as usize, weights.get(i).copied().unwrap_or(1));
        }
    }

    /// The nodes of a list. The place of each one's neighbours, those themselves and their labels
    /// were asked for a little earlier, in that order.
    #[inline]
    pub fn prefetched(&self, nodes: &[u32], labels: &[u32]) -> impl Iterator<Item = usize> {
        let (offsets, neighbours) = (&self.offsets[..], &self.neighbours[..]);
        let list = move |&node: &u32| &neighbours[offsets[node as usize]..offsets[node as usize + 1]];
        nodes.iter().enumerate().map(move |(i, &node)| {
            if let Some(&later) = nodes.get(i + 8) {
                prefetch_item(offsets, later as usize);
            }
            if let Some(list) = nodes.get(i + 4).map(list) {
                prefetch_range(list.as_ptr().cast(), size_of_val(list));
            }
            for &neighbour in nodes.get(i + 1).map_or(&[][..], list).iter().take(128) {
                prefetch_item(labels, neighbour as usize);
            }
            node as usize
        })
    }
}

/// Calls `visit` with each of `nodes` and each entry of its list.
#[inline]
fn for_each_entry(relations: &[Relation], nodes: Range<usize>, symmetric: bool, mut visit: impl FnMut(usize, usize)) {
    for relation in relations {
        relation.for_each_edge(nodes.clone(), |source, destination| visit(destination, source));
        if !symmetric {
            relation.for_each_edge(0..usize::MAX, |source, destination| {
                if nodes.contains(&source) {
                    visit(source, destination);
                }
            });
        }
    }
}

/// Whether each edge occurs as often as its reverse. An edge adds a random word for its pair of
/// nodes and its reverse takes that away, so a wrong answer is about as likely as guessing a word.
fn is_symmetric(relations: &[Relation], nodes: usize, threads: usize) -> Result<bool> {
    let key = random::fresh();
    let sums = parallel::map(threads, blocks(nodes), |block| {
        let mut sum = 0i64;
        for relation in relations {
            relation.for_each_edge(block.clone(), |u, v| {
                let word = scramble(key ^ (u.min(v) << 32 | u.max(v)) as u64) as i64;
                sum = sum.wrapping_add(word.wrapping_mul(u.cmp(&v) as i64));
            });
        }
        Ok::<_, Error>(sum)
    })?;
    Ok(sums.into_iter().fold(0, i64::wrapping_add) == 0)
}
