//! The edges that a batch may not have.

use super::request::{Ban, Relation};
use crate::graph::Ids;
use crate::graph::index::HubColumn;

/// The bans of one edge type, or of one node's column.
#[derive(Clone, Copy)]
pub(super) struct Bans<'a> {
    sorted: &'a [Ban],
    neighbours: Ids<'a>,
    ticks: Option<Ids<'a>>,
}

impl<'a> Bans<'a> {
    pub fn of(relation: &Relation<'a>) -> Self {
        Self { sorted: relation.banned, neighbours: relation.csc.indices, ticks: relation.own_ticks.or(relation.ticks) }
    }

    pub fn clear(&mut self) {
        self.sorted = &[];
    }

    pub fn is_empty(&self) -> bool {
        self.sorted.is_empty()
    }

    /// Those of this node's column.
    pub fn at(self, node: i64) -> Self {
        let from = &self.sorted[self.sorted.partition_point(|ban| ban.near < node)..];
        let len = match from.first() {
            Some(first) if first.near == node => from.partition_point(|ban| ban.near == node),
            _ => 0,
        };
        Self { sorted: &from[..len], ..self }
    }

    /// Whether the edge at this position of the node's column is banned.
    #[inline(always)]
    pub fn has(&self, at: usize) -> bool {
        if self.is_empty() {
            return false;
        }
        let far = self.neighbours.get(at) as i64;
        match self.sorted.binary_search_by_key(&far, |ban| ban.far) {
            Err(_) => false,
            Ok(found) if self.sorted[found].tick.is_none() => true,
            Ok(_) => self.sorted.binary_search_by_key(&(far, self.tick(at)), |ban| (ban.far, ban.tick)).is_ok(),
        }
    }

    /// The positions of the banned edges in the node's column, in order.
    pub fn positions(&self, hub: HubColumn) -> Vec<usize> {
        let mut positions = Vec::new();
        for ban in self.sorted {
            if ban.tick.is_none() {
                positions.extend(hub.positions(ban.far as usize));
                continue;
            }
            let from_then_on = hub.positions_after(ban.far as usize, |at| self.tick(at) < ban.tick);
            positions.extend(from_then_on.take_while(|&at| self.tick(at) == ban.tick));
        }
        positions.sort_unstable();
        positions
    }

    fn tick(&self, at: usize) -> Option<i64> {
        self.ticks.map(|ticks| ticks.get(at) as i64)
    }
}
