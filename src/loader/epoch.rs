//! Going through one epoch.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::prefetch::Prefetcher;
use super::seeds::SeedSource;
use crate::batch::Batch;
use crate::error::{Error, Result};

/// The batches of one epoch. It ends after an error.
///
/// Dropping it stops its workers at once, midway through their batches. It keeps what it needs of
/// its loader, and any number of its batches may be held.
#[must_use]
pub struct Epoch {
    seeds: Arc<SeedSource>,
    prefetcher: Prefetcher,
    number: u64,
    /// The steps that have yet to be given to the prefetcher.
    unsubmitted: Range<usize>,
    /// How many results are still to be handed over.
    left: usize,
    /// What ends the epoch, in place of its next batch.
    error: Option<Error>,
}

impl Epoch {
    pub(super) fn new(seeds: Arc<SeedSource>, prefetcher: Prefetcher, number: u64, first: usize) -> Self {
        let steps = seeds.steps();
        let left = steps.saturating_sub(first);
        let mut epoch = Self { seeds, prefetcher, number, unsubmitted: first..steps, left, error: None };
        if first > steps {
            epoch.fail(Error::bad_argument(format!("an epoch of {steps} batches cannot resume at batch {first}")));
        }
        epoch
    }

    /// Waits for up to `timeout` until [`next`](Iterator::next) need not wait for a worker, and says
    /// whether that is so. Between such waits a caller can see to other things, such as signals.
    ///
    /// With no workers, this makes the batch, however long that takes.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        self.fill();
        let is_ready = self.prefetcher.wait(timeout);
        self.fill();
        is_ready
    }

    /// How long [`next`](Iterator::next) waits, and its error after that.
    pub(crate) fn patience(&self) -> (Duration, Error) {
        (self.prefetcher.timeout(), self.prefetcher.timed_out())
    }

    /// Whether the wait for a batch may start anew, since rows for it have been read meanwhile.
    pub(crate) fn has_advanced(&self) -> bool {
        self.prefetcher.has_advanced()
    }

    /// Gives the prefetcher as many steps as it has room for.
    fn fill(&mut self) {
        while self.prefetcher.has_room()
            && let Some(step) = self.unsubmitted.next()
        {
            let seeds = self.seeds.scheduled(self.number, step);
            if let Err(error) = seeds.and_then(|seeds| self.prefetcher.submit(step, seeds)) {
                self.fail(error);
            }
        }
    }

    fn fail(&mut self, error: Error) {
        self.prefetcher.stop();
        (self.unsubmitted, self.left, self.error) = (0..0, 1, Some(error));
    }
}

impl Iterator for Epoch {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        if self.left == 0 {
            return None;
        }
        while !self.wait(self.prefetcher.timeout()) {
            if !self.has_advanced() {
                self.fail(self.prefetcher.timed_out());
            }
        }
        let batch = self.prefetcher.next().unwrap_or_else(|error| {
            self.fail(error);
            None
        });
        self.left -= 1;
        if self.left == 0 {
            self.prefetcher.finish();
        }
        self.error.take().map(Err).or(batch.map(Ok))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left.min(1), Some(self.left))
    }
}

impl FusedIterator for Epoch {}

impl fmt::Debug for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").field("number", &self.number).field("left", &self.left).finish_non_exhaustive()
    }
}
