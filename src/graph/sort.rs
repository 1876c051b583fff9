//! Grouping an edge list by destination, in parallel.
//!
//! A plain counting sort misses the cache on every edge, and its threads would share counters. This
//! one first deals the edges into a few hundred buckets of neighbouring destinations, each thread to
//! places of its own, and then sorts each bucket within the cache. It is stable, so the result does
//! not depend on the number of threads. Beyond the result it needs 2 bytes an edge.

use std::ops::Range;
use std::slice::IterMut;

use bytemuck::cast_slice_mut;

use super::csc::Id;
use crate::error::{Error, Result};
use crate::os::buffer::Buffer;
use crate::os::parallel;
use crate::progress::Step;
use crate::tensor::DType;

const SCRATCH: &str = "sorting the edges";
/// A thread is not worth starting for fewer edges.
const GRAIN: usize = if cfg!(test) { 4 } else { 1 << 16 };

/// The three arrays of a CSC, to be filled.
pub(super) struct Output<'a> {
    pub indptr: &'a mut [u8],
    pub indices: &'a mut [u8],
    pub edge_ids: &'a mut [u8],
    /// Of `indices`.
    pub node_dtype: DType,
    /// Of `indptr` and `edge_ids`.
    pub edge_dtype: DType,
}

/// `edge(i)` gives the source and destination of edge `i`, both in range. `step` advances by twice
/// the number of edges.
pub(super) fn sort(
    edge: impl Fn(usize) -> (usize, usize) + Sync,
    out: Output,
    threads: usize,
    step: &Step,
) -> Result<()> {
    let Output { indptr, indices, edge_ids, node_dtype, edge_dtype } = out;
    let sort = match (node_dtype, edge_dtype) {
        (DType::I32, DType::I32) => sort_as::<i32, i32, _>,
        (DType::I32, _) => sort_as::<i32, i64, _>,
        (_, DType::I32) => sort_as::<i64, i32, _>,
        _ => sort_as::<i64, i64, _>,
    };
    sort(edge, [indptr, indices, edge_ids], threads, step)
}

/// Takes `len` items off the front.
fn take<'a, T>(items: &mut &'a mut [T], len: usize) -> &'a mut [T] {
    let front;
    (front, *items) = std::mem::take(items).split_at_mut(len);
    front
}

/// Where one thread puts its edges of one bucket.
struct Lane<'a, N, E> {
    sources: IterMut<'a, N>,
    ids: IterMut<'a, E>,
    /// Each destination, less the first of the bucket.
    columns: IterMut<'a, u16>,
}

fn sort_as<N: Id, E: Id, F: Fn(usize) -> (usize, usize) + Sync>(
    edge: F,
    [indptr, indices, edge_ids]: [&mut [u8]; 3],
    threads: usize,
    step: &Step,
) -> Result<()> {
    let (indptr, indices, edge_ids): (&mut [E], &mut [N], &mut [E]) =
        (cast_slice_mut(indptr), cast_slice_mut(indices), cast_slice_mut(edge_ids));
    let (nodes, edges) = (indptr.len() - 1, indices.len());
    let shift = nodes.max(1).ilog2().saturating_sub(8).min(u16::BITS);
    let buckets = nodes.div_ceil(1 << shift);
    let threads = (if threads == parallel::ALL_CORES { parallel::cores() } else { threads }).min(edges / GRAIN + 1);
    let shares: Vec<Range<usize>> = (0..threads).map(|t| edges * t / threads..edges * (t + 1) / threads).collect();

    let counts = parallel::map(threads, shares.clone(), |share| {
        let mut counts = vec![0; buckets];
        share.for_each(|i| counts[edge(i).1 >> shift] += 1);
        Ok::<_, Error>(counts)
    })?;

    let mut columns = Buffer::<u16>::zeroed(edges, SCRATCH)?;
    let mut lanes: Vec<Vec<Lane<N, E>>> = shares.iter().map(|_| Vec::with_capacity(buckets)).collect();
    let mut rest = (&mut *indices, &mut *edge_ids, &mut columns[..]);
    for bucket in 0..buckets {
        for (lanes, counts) in lanes.iter_mut().zip(&counts) {
            let len = counts[bucket];
            lanes.push(Lane {
                sources: take(&mut rest.0, len).iter_mut(),
                ids: take(&mut rest.1, len).iter_mut(),
                columns: take(&mut rest.2, len).iter_mut(),
            });
        }
    }
    parallel::for_each(threads, shares.into_iter().zip(lanes), |(share, mut lanes)| {
        for start in share.clone().step_by(1 << 20) {
            let block = start..share.end.min(start + (1 << 20));
            for i in block.clone() {
                let (source, destination) = edge(i);
                let lane = &mut lanes[destination >> shift];
                if let (Some(to), Some(id), Some(column)) = (lane.sources.next(), lane.ids.next(), lane.columns.next())
                {
                    (*to, *id, *column) = (N::new(source), E::new(i), (destination & ((1 << shift) - 1)) as u16);
                }
            }
            step.advance(block.len());
        }
        Ok::<_, Error>(())
    })?;

    indptr[nodes] = E::new(edges);
    let (mut rest, mut first) = ((indices, edge_ids), 0);
    let buckets = indptr[..nodes].chunks_mut(1 << shift).enumerate().map(|(bucket, indptr)| {
        let len = counts.iter().map(|counts| counts[bucket]).sum();
        first += len;
        let (sources, ids) = (take(&mut rest.0, len), take(&mut rest.1, len));
        Bucket { first: first - len, columns: &columns[first - len..first], indptr, sources, ids }
    });
    let scratch = || (Buffer::new(SCRATCH), Buffer::new(SCRATCH));
    parallel::map_with(threads, buckets, scratch, |(sources, ids), bucket| {
        let len = bucket.columns.len();
        bucket.sort(sources, ids).inspect(|()| step.advance(len))
    })
    .map(drop)
}

struct Bucket<'a, N, E> {
    /// The position of its first edge in the whole array.
    first: usize,
    columns: &'a [u16],
    indptr: &'a mut [E],
    sources: &'a mut [N],
    ids: &'a mut [E],
}

impl<N: Id, E: Id> Bucket<'_, N, E> {
    fn sort(self, sources: &mut Buffer<N>, ids: &mut Buffer<E>) -> Result<()> {
        let mut next = vec![0; self.indptr.len()];
        self.columns.iter().for_each(|&column| next[usize::from(column)] += 1);
        let mut start = 0;
        for (next, offset) in next.iter_mut().zip(self.indptr) {
            *offset = E::new(self.first + start);
            start += std::mem::replace(next, start);
        }
        sources.resize(start)?;
        ids.resize(start)?;
        let (sources, ids) = (&mut sources[..], &mut ids[..]);
        for ((&column, &source), &id) in self.columns.iter().zip(&*self.sources).zip(&*self.ids) {
            let at = &mut next[usize::from(column)];
            (sources[*at], ids[*at]) = (source, id);
            *at += 1;
        }
        self.sources.copy_from_slice(sources);
        self.ids.copy_from_slice(ids);
        Ok(())
    }
}
