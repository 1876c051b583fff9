//! Pairs of nodes that are no links, for the sides of a split.

use foldhash::HashSet;

use crate::error::{Error, Result};
use crate::os::memory::budget;
use crate::random::Rng;

/// So many draws in a row find no free pair only where hardly any is left.
const MOST_DRAWS: usize = 1 << 16;

/// The nodes at one end of the links.
pub(super) enum Candidates {
    All(usize),
    /// Each with its tick, in their order.
    ByTime(Vec<(i64, i64)>),
}

/// It draws no pair twice, for any side.
pub(super) struct Negatives<F> {
    pub ends: [Candidates; 2],
    /// Whether both ends are of one type. A pair and its reverse are then one, and a loop is none.
    pub is_within_one_type: bool,
    pub is_link: F,
    pub drawn: HashSet<[i64; 2]>,
}

impl Candidates {
    /// A node that is no later than `tick`. There is one, since a link has that tick.
    fn draw(&self, tick: i64, rng: &mut Rng) -> i64 {
        match self {
            Self::All(count) => rng.below(*count) as i64,
            Self::ByTime(nodes) => nodes[rng.below(nodes.partition_point(|&(own, _)| own <= tick))].1,
        }
    }
}

impl<F: Fn([i64; 2]) -> bool> Negatives<F> {
    /// Appends a pair for each tick.
    pub fn draw(
        &mut self,
        ticks: impl ExactSizeIterator<Item = i64>,
        rng: &mut Rng,
        out: &mut [Vec<i64>; 2],
    ) -> Result<()> {
        budget::require(ticks.len().saturating_mul(64), "the negatives of a split")?;
        for tick in ticks {
            let pair = (0..MOST_DRAWS).find_map(|_| {
                let [source, destination] = self.ends.each_ref().map(|nodes| nodes.draw(tick, rng));
                let key = pair_key([source, destination], self.is_within_one_type);
                let is_loop = self.is_within_one_type && source == destination;
                (!is_loop && !(self.is_link)(key) && self.drawn.insert(key)).then_some([source, destination])
            });
            let too_few = || Error::bad_argument("too few pairs of nodes are no links; ask for fewer negatives");
            out.iter_mut().zip(pair.ok_or_else(too_few)?).for_each(|(nodes, node)| nodes.push(node));
        }
        Ok(())
    }
}

/// What an edge shares with its repeats and, within one node type, with its reverses.
pub(super) fn pair_key([source, destination]: [i64; 2], is_within_one_type: bool) -> [i64; 2] {
    if is_within_one_type && source > destination { [destination, source] } else { [source, destination] }
}
