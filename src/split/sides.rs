//! Which side of a split each member is on.

use crate::error::{Error, Result};
use crate::graph::index::{Clock, Limit, Number};
use crate::random::Rng;

/// What there is for training, for validation and for testing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Split<T> {
    /// For training.
    pub train: T,
    /// For validation.
    pub val: T,
    /// For testing.
    pub test: T,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Side {
    Train,
    Val,
    Test,
}

/// Each has a number for validation and one for testing, and those by time have the name of the times.
#[derive(Clone, Debug)]
pub(super) enum Rule {
    Random([f64; 2]),
    Latest(String, [f64; 2]),
    AtTimes(String, [f64; 2]),
}

/// The last ticks of training and of validation.
#[derive(Clone, Copy)]
pub(super) struct Cuts([Limit; 2]);

impl<T> Split<T> {
    pub(super) fn try_from_fn(mut make: impl FnMut(Side) -> Result<T>) -> Result<Self> {
        Ok(Self { train: make(Side::Train)?, val: make(Side::Val)?, test: make(Side::Test)? })
    }
}

impl Rule {
    pub fn check(&self) -> Result<()> {
        let reason = match *self {
            Self::AtTimes(_, [val, test]) if val <= test => return Ok(()),
            Self::AtTimes(_, [val, test]) => {
                format!("validation begins no later than testing, unlike {val} and {test}")
            }
            Self::Random([val, test]) | Self::Latest(_, [val, test]) => {
                if val >= 0.0 && test >= 0.0 && val + test <= 1.0 {
                    return Ok(());
                }
                format!("validation and testing take shares that add up to 1 at most, unlike {val} and {test}")
            }
        };
        Err(Error::bad_argument(reason))
    }

    /// Where a rule by time cuts members that have these ticks.
    pub fn cuts(&self, clock: Clock, ticks: impl Iterator<Item = i64>) -> Result<Cuts> {
        let shares = match self {
            Self::AtTimes(_, starts) => return Ok(Cuts(starts.map(|start| clock.limit_before(Number::Float(start))))),
            Self::Random(shares) | Self::Latest(_, shares) => *shares,
        };
        let mut ticks = Vec::from_iter(ticks);
        ticks.sort_unstable();
        let wanted = sizes(ticks.len(), shares);
        let before = |first: usize| ticks.get(first).map_or(Limit::MAX, |&tick| Limit::from(tick) - 1);
        let cuts = Cuts([before(wanted[0]), before(wanted[0] + wanted[1])]);
        for (side, name) in [(Side::Train, "training"), (Side::Val, "validation")] {
            if wanted[side as usize] > 0 && !ticks.iter().any(|&tick| cuts.side(tick) == side) {
                let reason =
                    format!("so many have one time that these shares leave none for {name}; give other shares");
                return Err(Error::bad_argument(reason));
            }
        }
        Ok(cuts)
    }
}

impl Cuts {
    pub fn side(self, tick: i64) -> Side {
        match Limit::from(tick) {
            tick if tick <= self.0[0] => Side::Train,
            tick if tick <= self.0[1] => Side::Val,
            _ => Side::Test,
        }
    }
}

/// How many of `count` members each side gets.
fn sizes(count: usize, [val, test]: [f64; 2]) -> [usize; 3] {
    let test = (count as f64 * test).round() as usize;
    let val = ((count as f64 * val).round() as usize).min(count - test);
    [count - val - test, val, test]
}

/// The side of each member in turn. Each is drawn by the room that the sides have left, so all splits are equally likely.
pub(super) fn at_random(count: usize, shares: [f64; 2], rng: &mut Rng) -> impl Iterator<Item = Side> {
    let mut room = sizes(count, shares);
    (1..=count).rev().map(move |left| {
        let side = match rng.below(left) {
            drawn if drawn < room[0] => Side::Train,
            drawn if drawn < room[0] + room[1] => Side::Val,
            _ => Side::Test,
        };
        room[side as usize] -= 1;
        side
    })
}
