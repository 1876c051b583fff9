//! Finding the edges whose reverse is missing.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::builder::{Size, build_cscs};
use super::csc::Csc;
use crate::error::{Error, Result};
use crate::os::buffer::Buffer;
use crate::os::{budget, parallel};
use crate::progress::Progress;

/// The IDs, ascending, of the edges that have no reverse. Their ends are in `0..nodes`.
///
/// Repeated edges pair off in order: the k-th from `u` to `v` with the k-th from `v` to `u`. So the
/// graph with the missing reverses added has each edge as often as its reverse. A loop is its own.
pub(crate) fn unpaired_edges(
    nodes: usize,
    [sources, destinations]: [&[i64]; 2],
    progress: &Progress,
) -> Result<Buffer<i64>> {
    const WHAT: &str = "pairing the edges";
    let edges = sources.len();
    // Both directions of a pair land in the column of its lesser end. The source holds the greater
    // end, and the direction in its lowest bit.
    let folded = |i: usize| {
        let (u, v) = (sources[i] as usize, destinations[i] as usize);
        (2 * u.max(v) + usize::from(u > v), u.min(v))
    };
    let size = Size { sources: nodes.saturating_mul(2), destinations: nodes, edges };
    let tensors = build_cscs(&[size], |_| folded, [false; 2], parallel::ALL_CORES, progress, WHAT)?;
    let csc = Csc::new(&tensors[0], 2 * nodes, nodes, edges)?;

    budget::require(edges / 8, WHAT)?;
    let unpaired: Vec<AtomicU64> = (0..edges.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
    const BLOCK: usize = 4096;
    let scratch = || Buffer::<[usize; 2]>::new(WHAT);
    parallel::map_with(parallel::ALL_CORES, (0..nodes).step_by(BLOCK), scratch, |column, first| {
        for node in first..nodes.min(first + BLOCK) {
            let range = csc.column(node);
            column.resize(range.len())?;
            column.iter_mut().zip(range).for_each(|(to, at)| *to = [csc.indices.get(at), csc.edge_ids.get(at)]);
            column.sort_unstable();
            for pair in column.chunk_by(|a, b| a[0] / 2 == b[0] / 2).filter(|pair| pair[0][0] / 2 != node) {
                let (up, down) = pair.split_at(pair.partition_point(|[end, _]| end % 2 == 0));
                let paired = up.len().min(down.len());
                for [_, edge] in up[paired..].iter().chain(&down[paired..]) {
                    unpaired[edge / 64].fetch_or(1 << (edge % 64), Relaxed);
                }
            }
        }
        Ok::<_, Error>(())
    })?;

    let mut ids = Buffer::zeroed(unpaired.iter().map(|word| word.load(Relaxed).count_ones() as usize).sum(), WHAT)?;
    let found = (0..edges).filter(|edge| unpaired[edge / 64].load(Relaxed) >> (edge % 64) & 1 == 1);
    ids.iter_mut().zip(found).for_each(|(to, edge)| *to = edge as i64);
    Ok(ids)
}
