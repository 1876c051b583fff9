//! The faults that a test injects into a rank's collectives and messages.

use std::cell::Cell;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

use crate::os::process;
use crate::random::{self, Rng};

/// After so many chances for a delay, delays thin out, so that their sum grows only with the logarithm of a long run.
const DENSE_POINTS: u64 = 100;

#[derive(Clone, Copy, Debug)]
pub(crate) struct RandomDelays {
    pub seed: u64,
    pub longest: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Faults {
    pub delays: Option<RandomDelays>,
    /// The collective, counted from 1, as it comes to which the rank is killed.
    pub kill_at: Option<u64>,
}

/// One rank's faults, and how far it has come.
#[derive(Debug)]
pub(super) struct Injector {
    faults: Faults,
    index: usize,
    size: usize,
    points: AtomicU64,
    collectives: AtomicU64,
}

thread_local! {
    /// A collective that is made of others counts once.
    static IS_IN_COLLECTIVE: Cell<bool> = const { Cell::new(false) };
}

impl RandomDelays {
    /// Each point puts the ranks in a random order and spaces them evenly. Independent delays would often be too close
    /// for the same seed to give the same order.
    fn at(self, point: u64, index: usize, size: usize) -> Duration {
        let mut common = Rng::new(random::key([self.seed, point]));
        if common.below(point as usize + 1) as u64 >= DENSE_POINTS {
            return Duration::ZERO;
        }
        let ticket = |rank: usize| random::key([self.seed, point, rank as u64]);
        let place = (0..size).filter(|&other| ticket(other) < ticket(index)).count();
        // The scale keeps the sums over several points apart.
        let scale = 0.5 + common.fraction() / 2.0;
        self.longest.mul_f64(scale * place as f64 / (size - 1).max(1) as f64)
    }
}

impl Injector {
    pub fn new(faults: Faults, index: usize, size: usize) -> Self {
        Self { faults, index, size, points: AtomicU64::new(0), collectives: AtomicU64::new(0) }
    }

    #[cold]
    pub fn delay(&self) {
        if let Some(delays) = self.faults.delays {
            thread::sleep(delays.at(self.points.fetch_add(1, Relaxed), self.index, self.size));
        }
    }

    #[cold]
    pub fn around_collective<T>(&self, collective: impl FnOnce() -> T) -> T {
        if IS_IN_COLLECTIVE.replace(true) {
            return collective();
        }
        if self.faults.kill_at == Some(self.collectives.fetch_add(1, Relaxed) + 1) {
            process::kill_current();
        }
        let result = collective();
        IS_IN_COLLECTIVE.set(false);
        self.delay();
        result
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const LONGEST: Duration = Duration::from_millis(30);

    #[test]
    fn seeds_give_every_order_with_the_ranks_well_apart() {
        let orders = (0..100).map(|seed| {
            let mut delays = [0, 1, 2].map(|rank| (RandomDelays { seed, longest: LONGEST }.at(0, rank, 3), rank));
            delays.sort();
            assert!(delays[2].0 <= LONGEST && delays.windows(2).all(|pair| pair[1].0 - pair[0].0 >= LONGEST / 4));
            delays.map(|(_, rank)| rank)
        });
        assert_eq!(BTreeSet::from_iter(orders).len(), 6);
    }

    #[test]
    fn a_long_run_is_delayed_by_seconds_in_all() {
        let delays = RandomDelays { seed: 1, longest: LONGEST };
        let total: Duration = (0..1_000_000).map(|point| delays.at(point, 0, 2)).sum();
        assert!((5..20).contains(&total.as_secs()), "{total:?}");
    }
}
