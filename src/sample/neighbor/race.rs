//! Choosing without replacement by a race.
//!
//! Each edge gets a random time, exponential at the rate of its weight, and the first to finish are
//! picked. That is the same as drawing by weight, one after another. In LABOR the time follows from
//! the neighbour, so that nodes with neighbours in common tend to pick the same ones.

use std::ops::Range;

use crate::graph::{Id, Ids, with_ids};
use crate::random::scramble;

#[derive(Default)]
pub(super) struct Race {
    /// A time in the upper half of each, and a position in the lower.
    leaders: Vec<u128>,
}

/// The random number that all nodes share for one neighbour. Without weights, it is the time.
#[inline(always)]
pub(super) fn labor_word(key: u64, neighbour: usize) -> u64 {
    scramble(key ^ neighbour as u64)
}

/// The time that a random word stands for at this rate, as bits, which are in the order of the times.
#[inline(always)]
pub(super) fn at_rate(word: u64, rate: f32) -> u64 {
    let above_zero = ((word >> 11) + 1) as f64 / (1u64 << 53) as f64;
    (above_zero.ln().abs() / f64::from(rate)).to_bits()
}

impl Race {
    /// Fills `picks`, which is not empty, with the positions of the least times, and counts them.
    pub fn run(&mut self, entrants: impl Iterator<Item = (u64, usize)>, picks: &mut [i64]) -> usize {
        let mut to_beat = u128::MAX;
        self.leaders.clear();
        for entry in entrants.map(entry) {
            if entry < to_beat {
                self.leaders.push(entry);
                if self.leaders.len() == 3 * picks.len() + 8 {
                    to_beat = self.keep(picks.len());
                }
            }
        }
        self.finish(picks)
    }

    /// [`run`](Self::run) for LABOR with no weights, among more positions than there are picks.
    ///
    /// Times are uniform, so the winners' are nearly always below a bound that few others' are.
    pub fn by_labor(&mut self, neighbours: Ids, key: u64, positions: Range<usize>, picks: &mut [i64]) -> usize {
        let wanted = picks.len() + 2 * picks.len().isqrt() + 1;
        let bound = (u64::MAX / positions.len() as u64).saturating_mul(wanted as u64);
        with_ids!(neighbours, |neighbours| {
            let entrants = neighbours[positions.clone()].iter().map(|id| labor_word(key, id.get())).zip(positions);
            self.leaders.clear();
            self.leaders.extend(entrants.clone().filter(|&(time, _)| time <= bound).map(entry));
            if self.leaders.len() >= picks.len() { self.finish(picks) } else { self.run(entrants, picks) }
        })
    }

    /// Drops all but the first `count`, and gives the last of those.
    fn keep(&mut self, count: usize) -> u128 {
        let last = *self.leaders.select_nth_unstable(count - 1).1;
        self.leaders.truncate(count);
        last
    }

    fn finish(&mut self, picks: &mut [i64]) -> usize {
        if self.leaders.len() > picks.len() {
            self.keep(picks.len());
        }
        let picks = &mut picks[..self.leaders.len()];
        picks.iter_mut().zip(&self.leaders).for_each(|(pick, &entry)| *pick = entry as i64);
        // The order that a selection leaves may differ between versions of Rust.
        picks.sort_unstable();
        picks.len()
    }
}

#[inline(always)]
fn entry((time, at): (u64, usize)) -> u128 {
    u128::from(time) << 64 | at as u128
}
