//! Turning node IDs into positions in the batch.
//!
//! Neither table is cleared between batches. An entry holds a running count plus the position, so
//! whatever lies below the current count is stale.

use bytemuck::{Pod, Zeroable};

use super::sampler::{AHEAD, SCRATCH};
use crate::error::{Error, Result};
use crate::os::cpu::prefetch_item;
use crate::os::memory::buffer::Buffer;

/// Up to here a worker keeps an entry for every node, in 32 MiB at most.
const MOST_DENSE: usize = 1 << 23;
/// It does so only once a batch has had one in so many of the nodes, lest a small batch cost as much as the graph.
const DENSE_FROM_ONE_IN: usize = 256;
/// Half the range of an entry. The other half is for the running count.
const MOST_POSITIONS: usize = 1 << 31;

pub(super) struct Relabeller {
    table: Table,
    /// IDs are below this.
    nodes: usize,
    may_be_dense: bool,
    /// Whether the table has yet to learn the nodes of the current batch.
    stale: bool,
    /// The entry for position 0. It is never 0, so that fresh memory is stale.
    base: u32,
    /// Above every entry that has been written.
    pub(super) next_base: u32,
}

enum Table {
    Dense(Buffer<u32>),
    Hashed(Buffer<Slot>),
}

/// Evaluates `$body`, once compiled for each kind of table.
macro_rules! with_table {
    ($relabeller:expr, |$table:ident| $body:expr) => {
        match &mut $relabeller.table {
            Table::Dense(entries) => {
                let $table = &mut entries[..];
                $body
            }
            Table::Hashed(slots) => {
                let $table = &mut slots[..];
                $body
            }
        }
    };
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
    /// One for each node type of these sizes. The names of a disjoint subgraph's nodes are sparse.
    pub fn for_types(nodes: &[usize], disjoint: bool) -> Vec<Self> {
        let most = if nodes.iter().sum::<usize>() <= MOST_DENSE { MOST_DENSE } else { MOST_DENSE / nodes.len() };
        nodes.iter().map(|&count| Self::new(if disjoint { usize::MAX } else { count }, most)).collect()
    }

    /// One that never keeps an entry for every node, for small sets of them.
    pub fn hashed() -> Self {
        Self::new(usize::MAX, MOST_DENSE)
    }

    pub(super) fn new(nodes: usize, most_dense: usize) -> Self {
        let (table, may_be_dense) = (Table::Hashed(Buffer::new(SCRATCH)), nodes <= most_dense);
        Self { table, nodes, may_be_dense, stale: true, base: 1, next_base: 1 }
    }

    /// Starts on a new `n_id`. Until the next restart, only [`relabel`](Self::relabel) changes it.
    pub fn restart(&mut self) {
        self.stale = true;
    }

    /// Replaces each of `ids` by its position in `n_id`, and appends those that are not there.
    pub fn relabel(&mut self, ids: &mut [i64], n_id: &mut Buffer<i64>) -> Result<()> {
        let known = n_id.len();
        // One more than can be found, since a node is written before it is known to be new.
        let room = known + ids.len().min(self.nodes) + 1;
        self.prepare(n_id, room)?;
        n_id.resize(room)?;
        let found = with_table!(self, |table| relabel(table, self.base, known, ids, n_id));
        n_id.truncate(found);
        self.next_base = self.base + found as u32;
        Ok(())
    }

    /// Replaces each of `ids` by its position in `n_id`, or by a negative number if it is not there.
    pub fn look_up(&mut self, ids: &mut [i64], n_id: &[i64]) -> Result<()> {
        self.prepare(n_id, n_id.len() + 1)?;
        with_table!(self, |table| for i in 0..ids.len() {
            table.prefetch(ids[(i + AHEAD).min(ids.len() - 1)]);
            ids[i] = i64::from(*table.entry(ids[i], self.base)) - i64::from(self.base);
        });
        Ok(())
    }

    /// Makes the table know `n_id`, and have room for so many nodes in all.
    fn prepare(&mut self, n_id: &[i64], room: usize) -> Result<()> {
        if room >= MOST_POSITIONS {
            return Err(Error::bad_argument("a batch may have up to 2^31 nodes; lower the fanout or the batch size"));
        }
        if self.may_be_dense && matches!(self.table, Table::Hashed(_)) && room >= self.nodes / DENSE_FROM_ONE_IN {
            (self.table, self.stale) = (Table::Dense(Buffer::new(SCRATCH)), true);
        }
        match &mut self.table {
            Table::Dense(entries) if self.stale => entries.resize(self.nodes)?,
            // The hash table grows with the hops, and each time starts afresh with the few nodes so far.
            Table::Hashed(slots) if self.stale || slots.len() < 2 * room => {
                slots.resize((2 * room).next_power_of_two())?;
            }
            _ => return Ok(()),
        }
        self.forget_all()?;
        // Backwards, so that a repeated seed keeps its first position.
        with_table!(self, |table| for position in (0..n_id.len()).rev() {
            table.prefetch(n_id[position.saturating_sub(AHEAD)]);
            *table.entry(n_id[position], self.base) = self.base + position as u32;
        });
        (self.stale, self.next_base) = (false, self.base + n_id.len() as u32);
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

/// Gives the new length of `n_id`, of which the table has the `known` nodes.
fn relabel<L: Lookup + ?Sized>(table: &mut L, base: u32, known: usize, ids: &mut [i64], n_id: &mut [i64]) -> usize {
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
