//! Turning node IDs into positions in the batch.
//!
//! Neither table is cleared between batches. An entry holds a running count plus the position, so
//! whatever lies below the current count is stale.

use bytemuck::{Pod, Zeroable};

use super::{AHEAD, SCRATCH};
use crate::error::{Error, Result};
use crate::os::buffer::Buffer;
use crate::os::cpu::prefetch_item;

/// Up to here a worker keeps an entry for every node, in 32 MiB at most.
const MOST_DENSE: usize = 1 << 23;
/// Half the range of an entry. The other half is for the running count.
const MOST_POSITIONS: usize = 1 << 31;

pub(super) struct Relabeller {
    table: Table,
    /// The entry for position 0. It is never 0, so that fresh memory is stale.
    base: u32,
    /// Above every entry that has been written.
    pub(super) next_base: u32,
}

enum Table {
    Dense(Buffer<u32>),
    Hashed(Buffer<Slot>),
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Slot {
    node: i64,
    entry: u32,
    _padding: u32,
}

trait Lookup {
    fn prefetch(&self, node: i64);
    /// The entry for `node`, which is below `base` if the node is new.
    fn entry(&mut self, node: i64, base: u32) -> &mut u32;
}

impl Lookup for [u32] {
    #[inline(always)]
    fn prefetch(&self, node: i64) {
        prefetch_item(self, node as usize);
    }

    #[inline(always)]
    fn entry(&mut self, node: i64, _: u32) -> &mut u32 {
        &mut self[node as usize]
    }
}

/// Open addressing with linear probing, at most half full. The length is a power of two.
impl Lookup for [Slot] {
    #[inline(always)]
    fn prefetch(&self, node: i64) {
        prefetch_item(self, home(node, self.len()));
    }

    #[inline(always)]
    fn entry(&mut self, node: i64, base: u32) -> &mut u32 {
        let mut at = home(node, self.len());
        while self[at].entry >= base && self[at].node != node {
            at = (at + 1) & (self.len() - 1);
        }
        self[at].node = node;
        &mut self[at].entry
    }
}

#[inline(always)]
fn home(node: i64, slots: usize) -> usize {
    ((node as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - slots.trailing_zeros())) as usize
}

impl Relabeller {
    pub fn for_nodes(nodes: usize) -> Self {
        let table =
            if nodes <= MOST_DENSE { Table::Dense(Buffer::new(SCRATCH)) } else { Table::Hashed(Buffer::new(SCRATCH)) };
        Self { table, base: 1, next_base: 1 }
    }

    /// Replaces each of `ids`, which are in `0..nodes`, by its position in `n_id`, and appends those
    /// that are not there. Unless `first_hop` is set, `n_id` is as the last call left it.
    pub fn relabel(&mut self, nodes: usize, first_hop: bool, ids: &mut [i64], n_id: &mut Buffer<i64>) -> Result<()> {
        let known = n_id.len();
        // One more than can be found, since a node is written before it is known to be new.
        let room = known + ids.len().min(nodes) + 1;
        if room >= MOST_POSITIONS {
            return Err(Error::invalid("a batch may have up to 2^31 nodes; lower the fanout or the batch size"));
        }
        n_id.resize(room)?;
        match &mut self.table {
            Table::Dense(entries) => entries.resize(nodes)?,
            Table::Hashed(slots) => slots.resize((2 * room).next_power_of_two())?,
        }
        // The hash table is sized for each hop, so it starts afresh with the few nodes known so far.
        let afresh = first_hop || matches!(self.table, Table::Hashed(_));
        if afresh {
            self.forget_all()?;
        }
        let found = match &mut self.table {
            Table::Dense(entries) => relabel(&mut entries[..], self.base, afresh, known, ids, n_id),
            Table::Hashed(slots) => relabel(&mut slots[..], self.base, afresh, known, ids, n_id),
        };
        n_id.truncate(found);
        self.next_base = self.base + found as u32;
        Ok(())
    }

    fn forget_all(&mut self) -> Result<()> {
        if self.next_base as usize > MOST_POSITIONS {
            // New memory, since a table that has shrunk keeps old entries beyond its length.
            match &mut self.table {
                Table::Dense(entries) => *entries = Buffer::zeroed(entries.len(), SCRATCH)?,
                Table::Hashed(slots) => *slots = Buffer::zeroed(slots.len(), SCRATCH)?,
            }
            self.next_base = 1;
        }
        self.base = self.next_base;
        Ok(())
    }
}

/// Gives the new length of `n_id`. With `afresh`, the table has yet to learn its `known` nodes.
fn relabel<L: Lookup + ?Sized>(
    table: &mut L,
    base: u32,
    afresh: bool,
    known: usize,
    ids: &mut [i64],
    n_id: &mut [i64],
) -> usize {
    if afresh {
        // Backwards, so that a repeated seed keeps its first position.
        for position in (0..known).rev() {
            table.prefetch(n_id[position.saturating_sub(AHEAD)]);
            *table.entry(n_id[position], base) = base + position as u32;
        }
    }
    let mut found = known;
    for i in 0..ids.len() {
        if let Some(&later) = ids.get(i + AHEAD) {
            table.prefetch(later);
        }
        // Whether a node is new cannot be predicted, so nothing branches on it.
        let entry = table.entry(ids[i], base);
        let new = *entry < base;
        *entry = std::hint::select_unpredictable(new, base + found as u32, *entry);
        n_id[found] = ids[i];
        found += usize::from(new);
        ids[i] = i64::from(*entry - base);
    }
    found
}
