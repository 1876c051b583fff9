//! Grouping an edge list by destination, in parallel.
//!
//! A plain counting sort misses the cache on every edge, and its threads would share counters. This
//! one first deals the edges into a few hundred buckets of neighbouring destinations, each thread to
//! places of its own, and then sorts each bucket within the cache. It is stable, so the result does
//! not depend on the number of threads.
//!
//! It works within the result. Between the two passes, the place of an edge's ID holds its *tag*: its
//! column in its bucket, and its position in its block of the edge list. Each bucket has its edges in the
//! order of their blocks, so a count for each block and bucket gives the whole ID back.

use std::slice::IterMut;

use bytemuck::cast_slice_mut;

use crate::error::{Error, Result};
use crate::graph::Id;
use crate::kernel::DType;
use crate::os::cpu::{CACHE_LINE, prefetch_item};
use crate::os::memory::buffer::Buffer;
use crate::os::sync::parallel;
use crate::progress::Step;

const SCRATCH: &str = "sorting the edges";
/// With a column of 16 bits, a tag fits an `i32`. Unit tests cross many boundaries.
const BLOCK_BITS: u32 = if cfg!(test) { 3 } else { 15 };
const BLOCK: usize = 1 << BLOCK_BITS;
/// How many edges ahead a place is prefetched.
const AHEAD: usize = 16;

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
        (DType::I32, DType::I32) => sort_as::<i32, i32, i32, _>,
        (DType::I32, _) => sort_as::<i32, i64, i64, _>,
        (_, DType::I32) => sort_as::<i64, i32, i64, _>,
        _ => sort_as::<i64, i64, i64, _>,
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
struct BucketWriter<'a, N, E> {
    sources: IterMut<'a, N>,
    tags: IterMut<'a, E>,
}

impl<N: Id, E: Id> BucketWriter<'_, N, E> {
    #[inline(always)]
    fn push(&mut self, source: usize, tag: usize) {
        // The processor follows a few dozen streams by itself, and there are a thousand.
        prefetch_item(self.sources.as_slice(), CACHE_LINE / size_of::<N>());
        prefetch_item(self.tags.as_slice(), CACHE_LINE / size_of::<E>());
        if let (Some(to_source), Some(to_tag)) = (self.sources.next(), self.tags.next()) {
            (*to_source, *to_tag) = (N::new(source), E::new(tag));
        }
    }
}

/// `W` is the wider of `N` and `E`.
fn sort_as<N: Id, E: Id, W: Id, F: Fn(usize) -> (usize, usize) + Sync>(
    edge: F,
    [indptr, indices, edge_ids]: [&mut [u8]; 3],
    threads: usize,
    step: &Step,
) -> Result<()> {
    let (indptr, indices, edge_ids): (&mut [E], &mut [N], &mut [E]) =
        (cast_slice_mut(indptr), cast_slice_mut(indices), cast_slice_mut(edge_ids));
    let (nodes, edges) = (indptr.len() - 1, indices.len());
    let shift = nodes.max(1).ilog2().saturating_sub(9).min(u16::BITS);
    let (buckets, blocks) = (nodes.div_ceil(1 << shift).max(1), edges.div_ceil(BLOCK));
    let block = |number: usize| number * BLOCK..edges.min((number + 1) * BLOCK);
    let threads = (if threads == parallel::ALL_CORES { parallel::cores() } else { threads }).min(blocks / 2 + 1);
    // Each thread takes so many blocks in a row.
    let share = blocks.div_ceil(threads).max(1);

    let mut counts = Buffer::<u16>::zeroed(blocks * buckets, SCRATCH)?;
    let totals =
        parallel::map(threads, (0..).step_by(share).zip(counts.chunks_mut(share * buckets)), |(first, rows)| {
            let mut totals = vec![0; buckets];
            for (number, counts) in (first..).zip(rows.chunks_mut(buckets)) {
                block(number).for_each(|i| counts[edge(i).1 >> shift] += 1);
                totals.iter_mut().zip(&*counts).for_each(|(total, &count)| *total += usize::from(count));
            }
            Ok::<_, Error>(totals)
        })?;

    let mut writers: Vec<Vec<BucketWriter<N, E>>> = totals.iter().map(|_| Vec::with_capacity(buckets)).collect();
    let mut rest = (&mut *indices, &mut *edge_ids);
    for bucket in 0..buckets {
        for (writers, len) in writers.iter_mut().zip(totals.iter().map(|totals| totals[bucket])) {
            writers.push(BucketWriter {
                sources: take(&mut rest.0, len).iter_mut(),
                tags: take(&mut rest.1, len).iter_mut(),
            });
        }
    }
    parallel::for_each(threads, (0..).step_by(share).zip(writers), |(first, mut writers)| {
        for block in (first..blocks.min(first + share)).map(block) {
            for i in block.clone() {
                let (source, destination) = edge(i);
                let column = destination & ((1 << shift) - 1);
                writers[destination >> shift].push(source, (column << BLOCK_BITS) | (i % BLOCK));
            }
            step.advance(block.len());
        }
        Ok::<_, Error>(())
    })?;

    indptr[nodes] = E::new(edges);
    let (mut rest, mut first) = ((indices, edge_ids), 0);
    let parts = indptr[..nodes].chunks_mut(1 << shift).enumerate().map(|(bucket, indptr)| {
        let len = totals.iter().map(|totals| totals[bucket]).sum();
        first += len;
        (bucket, Bucket { first: first - len, indptr, sources: take(&mut rest.0, len), tags: take(&mut rest.1, len) })
    });
    parallel::map_with(
        threads,
        parts,
        || Buffer::<[W; 2]>::new(SCRATCH),
        |sorted, (number, bucket)| {
            let len = bucket.tags.len();
            let counts = counts.iter().skip(number).step_by(buckets).map(|&count| count.into());
            bucket.sort(counts, sorted).inspect(|()| step.advance(len))
        },
    )
    .map(drop)
}

struct Bucket<'a, N, E> {
    /// The position of its first edge in the whole array.
    first: usize,
    indptr: &'a mut [E],
    sources: &'a mut [N],
    tags: &'a mut [E],
}

impl<N: Id, E: Id> Bucket<'_, N, E> {
    /// `counts` has its number of edges from each block. Its tags become IDs.
    fn sort<W: Id>(self, counts: impl Iterator<Item = usize>, sorted: &mut Buffer<[W; 2]>) -> Result<()> {
        let (mut next, column) = (vec![0; self.indptr.len()], |tag: &E| tag.get() >> BLOCK_BITS);
        self.tags.iter().for_each(|tag| next[column(tag)] += 1);
        let mut start = 0;
        for (next, offset) in next.iter_mut().zip(self.indptr) {
            *offset = E::new(self.first + start);
            start += std::mem::replace(next, start);
        }
        // With an edge's source and ID side by side, it touches one cache line.
        sorted.truncate(0);
        sorted.resize(start)?;
        let (sorted, mut end) = (&mut sorted[..], 0);
        for (block, count) in counts.enumerate() {
            for i in end..end + count {
                if let Some(later) = self.tags.get(i + AHEAD) {
                    prefetch_item(sorted, next[column(later)]);
                }
                let (tag, at) = (self.tags[i].get(), &mut next[column(&self.tags[i])]);
                sorted[*at] = [W::new(self.sources[i].get()), W::new(block * BLOCK + tag % BLOCK)];
                *at += 1;
            }
            end += count;
        }
        for ((source, id), [from, number]) in self.sources.iter_mut().zip(self.tags).zip(sorted) {
            (*source, *id) = (N::new(from.get()), E::new(number.get()));
        }
        Ok(())
    }
}
