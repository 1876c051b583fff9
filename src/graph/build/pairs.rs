//! Finding the edges that repeat another, or whose reverse is missing.

use std::cmp::Ordering;

use super::arrays::{CscSize, build_cscs};
use crate::error::{Error, Result};
use crate::graph::{BitSet, Csc, Ids};
use crate::os::memory::buffer::Buffer;
use crate::os::sync::parallel;
use crate::progress::Progress;

/// The edges that have no reverse. Their ends are in `0..nodes`.
///
/// Repeated edges pair off in order: the k-th from `u` to `v` with the k-th from `v` to `u`. So the
/// graph with the missing reverses added has each edge as often as its reverse. A loop is its own.
/// Two edges pair off only if `compare` finds them equal, as it may by their times.
pub(crate) fn unpaired_edges(
    nodes: usize,
    [sources, destinations]: [Ids; 2],
    compare: impl Fn(usize, usize) -> Ordering + Sync,
    progress: &Progress,
) -> Result<BitSet> {
    // Both directions of a pair land in the column of its lesser end. The source holds the greater
    // end, and the direction in its lowest bit.
    let folded = |i: usize| {
        let (u, v) = (sources.get(i), destinations.get(i));
        (2 * u.max(v) + usize::from(u > v), u.min(v))
    };
    let size = CscSize { sources: nodes.saturating_mul(2), destinations: nodes, edges: sources.len() };
    mark(size, folded, "pairing the edges", progress, |node, column, unpaired| {
        for pair in column.chunk_by_mut(|a, b| a[0] / 2 == b[0] / 2).filter(|pair| pair[0][0] / 2 != node) {
            pair.sort_unstable_by(|a, b| compare(a[1], b[1]).then(a.cmp(b)));
            for alike in pair.chunk_by(|a, b| compare(a[1], b[1]).is_eq()) {
                let (up, down) = alike.split_at(alike.partition_point(|[end, _]| end % 2 == 0));
                let paired = up.len().min(down.len());
                up[paired..].iter().chain(&down[paired..]).for_each(|&[_, edge]| unpaired.insert(edge));
            }
        }
    })
}

/// The edges that have the ends of an earlier one. `nodes` bounds the sources and the destinations.
pub(crate) fn repeated_edges(nodes: [usize; 2], list: [Ids; 2], progress: &Progress) -> Result<BitSet> {
    let size = CscSize { sources: nodes[0], destinations: nodes[1], edges: list[0].len() };
    let edge = |i: usize| (list[0].get(i), list[1].get(i));
    mark(size, edge, "finding duplicates", progress, |_, column, repeated| {
        column.windows(2).filter(|pair| pair[0][0] == pair[1][0]).for_each(|pair| repeated.insert(pair[1][1]));
    })
}

/// Shows `choose` each node with the source and ID of each edge into it, sorted.
fn mark(
    size: CscSize,
    edge: impl Fn(usize) -> (usize, usize) + Sync + Copy,
    what: &'static str,
    progress: &Progress,
    choose: impl Fn(usize, &mut [[usize; 2]], &BitSet) + Sync,
) -> Result<BitSet> {
    const BLOCK: usize = 4096;
    let CscSize { sources, destinations: nodes, edges } = size;
    let tensors = build_cscs(&[size], |_| edge, [false; 2], parallel::ALL_CORES, progress, what)?;
    let (csc, marked) = (Csc::new(&tensors[0], sources, nodes, edges)?, BitSet::new(edges)?);
    let scratch = || Buffer::<[usize; 2]>::new(what);
    parallel::map_with(parallel::ALL_CORES, (0..nodes).step_by(BLOCK), scratch, |column, first| {
        for node in first..nodes.min(first + BLOCK) {
            let range = csc.column(node);
            column.resize(range.len())?;
            column.iter_mut().zip(range).for_each(|(to, at)| *to = [csc.indices.get(at), csc.edge_ids.get(at)]);
            column.sort_unstable();
            choose(node, column, &marked);
        }
        Ok::<_, Error>(())
    })?;
    Ok(marked)
}
