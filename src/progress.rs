//! Reports from long calls, for progress bars.

use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

type Callback = dyn Fn(&str, u64, u64) + Send + Sync;

/// Hears how far a long call has come. The default hears nothing.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Callback>>);

impl Progress {
    /// Calls `report` with the name of the current step, the work done and the work in all.
    ///
    /// Each step starts with a report of no work done. Reports come from any thread, one at a time.
    pub fn new(report: impl Fn(&str, u64, u64) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(report)))
    }

    pub(crate) fn step(&self, name: &'static str, total: usize) -> Step<'_> {
        let step = Step { progress: self, name, done: Mutex::new(0), total: total as u64 };
        step.advance(0);
        step
    }
}

impl fmt::Debug for Progress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Progress").finish_non_exhaustive()
    }
}

/// One step of a long call, which several threads may work on.
pub(crate) struct Step<'a> {
    progress: &'a Progress,
    name: &'static str,
    done: Mutex<u64>,
    total: u64,
}

impl Step<'_> {
    pub fn advance(&self, work: usize) {
        if let Some(report) = &self.progress.0 {
            let mut done = self.done.lock().unwrap_or_else(PoisonError::into_inner);
            *done += work as u64;
            report(self.name, *done, self.total);
        }
    }
}
