//! Finding the latest edges of a column where they need not be its last ones.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::bans::Bans;
use super::request::Relation;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Edge {
    own_tick: i64,
    id: usize,
    at: usize,
}

/// The latest edges so far, with the earliest of them on top.
#[derive(Default)]
pub(super) struct Latest(BinaryHeap<Reverse<Edge>>);

impl Latest {
    /// Appends the positions of the `most` edges that are latest by their own times and are not banned, in order.
    ///
    /// No edge's own tick is after the one that its column is sorted by. So the search runs backwards, and ends where
    /// that one falls below the edges that it has.
    pub fn list(
        &mut self,
        relation: &Relation,
        positions: Range<usize>,
        banned: Bans,
        most: usize,
        out: &mut Vec<usize>,
    ) {
        let Some(ticks) = relation.ticks else { return };
        let own_ticks = relation.own_ticks.unwrap_or(ticks);
        for at in positions.rev() {
            let tick = ticks.get(at) as i64;
            let edge = Edge { own_tick: own_ticks.get(at) as i64, id: relation.csc.edge_ids.get(at), at };
            let none_later = if edge.own_tick == tick { edge } else { Edge { own_tick: tick, id: 0, at: 0 } };
            if self.0.len() == most && self.0.peek().is_some_and(|earliest| earliest.0 >= none_later) {
                break;
            }
            if !banned.has(at) {
                self.0.push(Reverse(edge));
            }
            if self.0.len() > most {
                self.0.pop();
            }
        }
        out.extend(self.0.drain().map(|edge| edge.0.at));
        out.sort_unstable();
    }
}
