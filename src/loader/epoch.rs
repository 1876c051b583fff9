//! Going through one epoch.

use std::fmt;
use std::iter::FusedIterator;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::batch::Batch;
use super::plan::Plan;
use super::processes::Processes;
use super::threads::Threads;
use crate::error::{Error, Result};
use crate::os::process;
use crate::os::sync::futex::Stopwatch;
use crate::sample::Stop;

/// How soon a wait for a batch notices that the group has failed.
const CHECK_EVERY: Duration = Duration::from_millis(50);

/// The batches of one epoch. It ends after an error.
///
/// Dropping it stops its workers at once, midway through their batches. It keeps what it needs of
/// its loader, and any number of its batches may be held.
#[must_use]
pub struct Epoch {
    plan: Arc<Plan>,
    number: u64,
    /// How many results are still to be handed over.
    left: usize,
    /// The next of them, but for its mutable tensors.
    ready: Option<Result<Batch>>,
    /// With the process that they work for.
    workers: Option<(u32, Workers)>,
}

enum Workers {
    Threads(Threads),
    Processes(Processes),
}

impl Workers {
    fn start(plan: &Arc<Plan>, epoch: u64, steps: Range<usize>) -> Result<Self> {
        match &plan.delivery.program {
            Some(program) => Processes::start(plan, program, epoch, steps).map(Self::Processes),
            None => Threads::start(plan, epoch, steps).map(Self::Threads),
        }
    }
}

impl Epoch {
    pub(super) fn new(plan: Arc<Plan>, number: u64, first: usize) -> Self {
        let (left, ready) = match plan.steps().checked_sub(first) {
            Some(left) => (left, None),
            None => {
                let reason = format!("an epoch of {} batches cannot resume at batch {first}", plan.steps());
                (1, Some(Err(Error::bad_argument(reason))))
            }
        };
        Self { plan, number, left, ready, workers: None }
    }

    /// Waits for up to `timeout` until [`next`](Iterator::next) need not wait for a worker, and says
    /// whether that is so. Between such waits a caller can see to other things, such as signals.
    ///
    /// With no workers, this makes the batch, however long that takes.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        let mut waited = Stopwatch::start();
        while self.left > 0 && self.ready.is_none() {
            let patience = timeout.saturating_sub(waited.read());
            self.ready = self.poll(patience.min(CHECK_EVERY)).transpose();
            if patience.is_zero() {
                break;
            }
        }
        self.left == 0 || self.ready.is_some()
    }

    fn poll(&mut self, timeout: Duration) -> Result<Option<Batch>> {
        let (plan, pid) = (&self.plan, process::current());
        let steps = plan.steps() - self.left..plan.steps();
        plan.check_group()?;
        let workers = match &mut self.workers {
            _ if plan.delivery.workers == 0 => {
                return plan.prepare(self.number, steps.start, &Stop::default()).map(Some);
            }
            Some((owner, workers)) if *owner == pid => workers,
            Some(_) => {
                return Err(Error::bad_argument("this epoch's workers did not survive a fork; start a new epoch"));
            }
            none => &mut none.insert((pid, Workers::start(plan, self.number, steps)?)).1,
        };
        match workers {
            Workers::Threads(threads) => threads.next(timeout).transpose(),
            Workers::Processes(processes) => processes.next(plan, timeout),
        }
    }

    fn end_workers(&mut self, all_given: bool) {
        match self.workers.take() {
            Some((owner, Workers::Threads(threads))) if owner != process::current() => std::mem::forget(threads),
            Some((_, Workers::Processes(processes))) if all_given => processes.finish(&self.plan),
            _ => {}
        }
    }
}

impl Iterator for Epoch {
    type Item = Result<Batch>;

    fn next(&mut self) -> Option<Self::Item> {
        let (left, after) = (self.left.checked_sub(1)?, self.plan.delivery.timeout);
        self.wait(after);
        let late = || Err(Error::Timeout { what: "a loader's workers to give a batch".into(), after });
        let batch = self.ready.take().unwrap_or_else(late).and_then(|batch| self.plan.finish(batch));
        self.left = if batch.is_ok() { left } else { 0 };
        if self.left == 0 {
            self.end_workers(batch.is_ok());
        }
        Some(batch)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left.min(1), Some(self.left))
    }
}

impl FusedIterator for Epoch {}

impl Drop for Epoch {
    fn drop(&mut self) {
        self.end_workers(false);
    }
}

impl fmt::Debug for Epoch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Epoch").field("number", &self.number).field("left", &self.left).finish_non_exhaustive()
    }
}
