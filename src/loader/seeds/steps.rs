//! Which seeds go into which rank's batch.

use std::ops::Range;

/// Deals `seeds` out in steps, each of which has one batch for every rank.
///
/// Full batches are consecutive runs of seeds, so they are the same for any number of ranks. What
/// is left over is shared evenly, with no seed lost or repeated. Where it is too little to give each
/// rank a seed, the last full step is shared out with it. So a batch is empty only where there are
/// fewer seeds than batches.
#[derive(Clone, Copy, Debug)]
pub(super) struct Steps {
    ranks: usize,
    batch_size: usize,
    full_steps: usize,
    /// The steps after the full ones, and the seeds that they share.
    short_steps: usize,
    left_over: usize,
}

impl Steps {
    pub fn new(seeds: usize, ranks: usize, batch_size: usize, drop_last: bool) -> Self {
        let per_step = ranks.saturating_mul(batch_size);
        let (full_steps, left_over) = (seeds / per_step, if drop_last { 0 } else { seeds % per_step });
        let (full_steps, short_steps, left_over) = match left_over {
            0 => (full_steps, 0, 0),
            few if few < ranks && full_steps > 0 => (full_steps - 1, 2, few + per_step),
            _ => (full_steps, 1, left_over),
        };
        Self { ranks, batch_size, full_steps, short_steps, left_over }
    }

    pub fn count(&self) -> usize {
        self.full_steps + self.short_steps
    }

    /// The positions of the seeds in one batch.
    pub fn batch(&self, step: usize, rank: usize) -> Range<usize> {
        self.start(step * self.ranks + rank)..self.start(step * self.ranks + rank + 1)
    }

    /// Where the batch stands among the rank's seeds alone, which are at most an even share.
    pub fn own_batch(&self, step: usize, rank: usize) -> Range<usize> {
        let short: usize = (self.full_steps..step).map(|step| self.batch(step, rank).len()).sum();
        let start = step.min(self.full_steps) * self.batch_size + short;
        start..start + self.batch(step, rank).len()
    }

    fn start(&self, batch: usize) -> usize {
        let full = batch.min(self.full_steps * self.ranks);
        let (short, shorts) = (batch - full, (self.short_steps * self.ranks).max(1));
        full * self.batch_size + short * (self.left_over / shorts) + short.min(self.left_over % shorts)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn batches(steps: Steps) -> Vec<Range<usize>> {
        (0..steps.count()).flat_map(|step| (0..steps.ranks).map(move |rank| steps.batch(step, rank))).collect()
    }

    #[test]
    fn every_seed_is_dealt_once_and_no_batch_is_needlessly_empty() {
        for (seeds, ranks, size) in (0..70).flat_map(|s| (1..6).flat_map(move |r| (1..8).map(move |b| (s, r, b)))) {
            let steps = Steps::new(seeds, ranks, size, false);
            let all = batches(steps);
            assert_eq!(steps.count(), seeds.div_ceil(ranks * size));
            assert!(all.iter().cloned().flatten().eq(0..seeds));
            assert!(all.iter().all(|batch| batch.len() <= size));
            assert_eq!(all.iter().filter(|batch| batch.is_empty()).count(), all.len().saturating_sub(seeds));

            let kept = batches(Steps::new(seeds, ranks, size, true));
            assert!(kept.iter().all(|batch| batch.len() == size));
            assert!(kept.into_iter().flatten().eq(0..seeds - seeds % (ranks * size)));
        }
    }

    #[test]
    fn a_huge_batch_size_gives_one_step() {
        assert_eq!(batches(Steps::new(5, 2, usize::MAX, false)), [0..3, 3..5]);
    }
}
