//! Making one node of each cluster.

use std::borrow::Cow;

use super::SCRATCH;
use super::tally::Tallies;
use super::undirected::Undirected;
use crate::error::Result;
use crate::os::memory::budget;
use crate::os::memory::buffer::Buffer;
use crate::random::scramble;

/// A thread takes clusters with about this many edges at a time.
const TASK: usize = if cfg!(test) { 8 } else { 1 << 17 };

/// The numbers `0..len`, sorted by group and then by value.
pub(super) struct Groups {
    pub members: Buffer<u32>,
    starts: Buffer<u32>,
}

impl Groups {
    pub fn new(len: usize, groups: usize, group: impl Fn(usize) -> usize) -> Result<Self> {
        let (mut members, mut starts) = (Buffer::zeroed(len, SCRATCH)?, Buffer::<u32>::zeroed(groups + 1, SCRATCH)?);
        let (list, next) = (&mut members[..], &mut starts[1..]);
        (0..len).for_each(|member| next[group(member)] += 1);
        next.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for member in 0..len {
            let at = &mut next[group(member)];
            list[*at as usize] = member as u32;
            *at += 1;
        }
        Ok(Self { members, starts })
    }

    pub fn of(&self, group: usize) -> &[u32] {
        &self.members[self.starts[group] as usize..self.starts[group + 1] as usize]
    }
}

/// The graph of the clusters `0..count`, with no loops and no repeated edges. The nodes that have
/// the label `count` are left out, with their edges.
pub(super) fn contract(
    graph: &Undirected,
    labels: &[u32],
    count: usize,
    threads: usize,
) -> Result<Undirected<'static>> {
    let groups = Groups::new(graph.nodes(), count + 1, |node| labels[node] as usize)?;
    let (mut tasks, mut first, mut edges) = (Vec::new(), 0, 0);
    for cluster in 0..count {
        edges += groups.of(cluster).iter().map(|&node| graph.degree(node as usize)).sum::<usize>();
        if edges >= TASK || cluster + 1 == count {
            tasks.push(first..cluster + 1);
            (first, edges) = (cluster + 1, 0);
        }
    }

    let (tallies, mut coarse) = (Tallies::new(graph, count + 1, threads)?, Undirected::edgeless(count)?);
    let (mut neighbours, mut cluster) = (Vec::new(), 0);
    // In waves, so that the result is never held twice.
    for wave in tasks.chunks(16 * threads) {
        let lists = tallies.map(wave.iter().cloned(), |tally, clusters| {
            let (mut ends, mut edges) = (Vec::new(), Vec::new());
            for cluster in clusters {
                graph.prefetched(groups.of(cluster), labels).for_each(|node| tally.add(graph, node, labels));
                tally.drain(|label, sum| {
                    edges.extend((![cluster, count].contains(&(label as usize))).then_some((label, sum)))
                });
                ends.push(edges.len());
            }
            (ends, edges)
        })?;
        budget::require(lists.iter().map(|(_, edges)| size_of_val(&edges[..])).sum(), SCRATCH)?;
        for (ends, edges) in lists {
            for end in ends {
                cluster += 1;
                coarse.offsets[cluster] = neighbours.len() + end;
            }
            neighbours.extend(edges.iter().map(|edge| edge.0));
            coarse.weights.extend(edges.iter().map(|edge| edge.1));
        }
    }
    Ok(Undirected { neighbours: Cow::Owned(neighbours), ..coarse })
}

/// Where a contracted graph has over `most` entries beyond 16 for each node, a copy with about that
/// many of the heaviest. The clusters of many parts are joined almost each to each, by light edges
/// that would cost METIS most of its time and memory.
pub(super) fn heaviest_edges(graph: &Undirected, most: usize) -> Result<Option<Undirected<'static>>> {
    let (entries, most) = (graph.neighbours.len(), most + 16 * graph.nodes());
    if entries <= most {
        return Ok(None);
    }
    // Ties are broken alike at both ends of an edge.
    let ranked = |node: usize| {
        let ((neighbours, weights), node) = (graph.edges(node), node as u64);
        let tie = move |other: u64| scramble(node.min(other) << 32 | node.max(other));
        neighbours.iter().zip(weights).map(move |(&other, &weight)| (other, (weight, tie(other.into()))))
    };
    let mut sample = Vec::from_iter((0..graph.nodes()).flat_map(ranked).step_by(entries / 65536 + 1).map(|e| e.1));
    let dropped = (entries - most) * sample.len() / entries;
    let least = *sample.select_nth_unstable(dropped).1;

    let mut thinned = Undirected::edgeless(graph.nodes())?;
    for node in 0..graph.nodes() {
        for (other, (weight, _)) in ranked(node).filter(|&(_, rank)| rank >= least) {
            thinned.neighbours.to_mut().push(other);
            thinned.weights.push(weight);
        }
        thinned.offsets[node + 1] = thinned.weights.len();
    }
    Ok(Some(thinned))
}
