//! Finding the edges that each node of a frontier may choose from.

use super::request::{AHEAD, Naming, Relation, Request, SCRATCH};
use crate::error::Result;
use crate::graph::index::Limit;
use crate::graph::{Id, with_ids};
use crate::os::cpu::prefetch_item;
use crate::os::memory::buffer::Buffer;

/// The first position and the length of a column.
pub(super) type Column = [usize; 2];

pub(super) struct Columns(Buffer<Column>);

impl Columns {
    pub fn new() -> Self {
        Self(Buffer::new(SCRATCH))
    }

    /// The column of each of `nodes`, within the times that its tree may see.
    pub fn find(&mut self, relation: &Relation, nodes: &[i64], naming: Naming, request: &Request) -> Result<&[Column]> {
        self.0.truncate(0);
        self.0.resize(nodes.len())?;
        with_ids!(relation.csc.indptr, |indptr| whole(indptr, nodes, naming, &mut self.0));
        if let Some(ticks) = relation.ticks {
            for (columns, nodes) in self.0.chunks_mut(AHEAD).zip(nodes.chunks(AHEAD)) {
                with_ids!(ticks, |ticks| cut(ticks, columns, |i| request.limits[naming.tree(nodes[i])]));
                if !request.too_old.is_empty() {
                    with_ids!(ticks, |ticks| drop_old(ticks, columns, |i| request.too_old[naming.tree(nodes[i])]));
                }
            }
        }
        Ok(&self.0)
    }
}

fn whole<E: Id>(indptr: &[E], nodes: &[i64], naming: Naming, columns: &mut [Column]) {
    for (i, (&node, column)) in nodes.iter().zip(columns).enumerate() {
        if let Some(&later) = nodes.get(i + AHEAD) {
            prefetch_item(indptr, naming.id(later) as usize);
        }
        let node = naming.id(node) as usize;
        let (start, end) = (indptr[node].get(), indptr[node + 1].get());
        *column = [start, end - start];
    }
}

/// Drops the edges up to each column's limit.
fn drop_old<T: Id>(ticks: &[T], columns: &mut [Column], limit: impl Fn(usize) -> Limit) {
    let old = &mut [[0; 2]; AHEAD][..columns.len()];
    old.copy_from_slice(columns);
    cut(ticks, old, limit);
    for ([start, len], [_, old]) in columns.iter_mut().zip(old) {
        (*start, *len) = (*start + *old, *len - *old);
    }
}

/// Drops the edges after each column's limit. The binary searches take their steps side by side,
/// so that their misses of the cache overlap.
fn cut<T: Id>(ticks: &[T], columns: &mut [Column], limit: impl Fn(usize) -> Limit) {
    // What is still in doubt, as a start and a length, and which column it is of.
    let (mut searches, mut open) = ([(0, 0, 0); AHEAD], 0);
    for (i, &[start, len]) in columns.iter().enumerate() {
        prefetch_item(ticks, start + len / 2);
        searches[open] = (start, len, i);
        open += usize::from(len > 0);
    }
    while open > 0 {
        for search in 0..std::mem::take(&mut open) {
            let (start, len, i) = searches[search];
            let early = Limit::from(ticks[start + len / 2].into()) <= limit(i);
            let (start, len) =
                std::hint::select_unpredictable(early, (start + len / 2 + 1, (len - 1) / 2), (start, len / 2));
            prefetch_item(ticks, start + len / 2);
            columns[i][1] = start - columns[i][0];
            searches[open] = (start, len, i);
            open += usize::from(len > 0);
        }
    }
}
