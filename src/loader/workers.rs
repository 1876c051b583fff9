//! Threads that prepare one epoch's batches ahead of their use, and hand them over in order.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::batch::Batch;
use super::plan::Plan;
use crate::error::{Context, Error, Result, panic_message};
use crate::os::parallel::lock;

/// How soon a wait for a batch notices that the group has failed.
const CHECK_EVERY: Duration = Duration::from_millis(50);

/// Dropping this stops and joins the threads.
pub(super) struct Workers {
    queue: Arc<Queue>,
    threads: Vec<JoinHandle<()>>,
    /// The process that the threads run in.
    pid: u32,
}

#[derive(Default)]
struct Queue {
    state: Mutex<State>,
    has_room: Condvar,
    has_batch: Condvar,
}

#[derive(Default)]
struct State {
    /// The steps below this have been given to workers.
    claimed: usize,
    /// The steps below this have been handed over.
    delivered: usize,
    ready: BTreeMap<usize, Result<Batch>>,
    stopped: bool,
}

impl Workers {
    pub fn start(plan: &Arc<Plan>, epoch: u64) -> Result<Self> {
        let mut workers = Self { queue: Arc::default(), threads: Vec::new(), pid: std::process::id() };
        for _ in 0..plan.workers.min(plan.prefetch).min(plan.schedule.steps()) {
            let (plan, queue) = (plan.clone(), workers.queue.clone());
            let thread = thread::Builder::new().name("hivemem-loader".into()).spawn(move || queue.work(&plan, epoch));
            workers.threads.push(thread.cannot("start a loader's worker thread")?);
        }
        Ok(workers)
    }

    /// The next batch, of which there is one. Its step is claimed or next to be, and every claim
    /// ends in a result, so this cannot wait in vain.
    pub fn next(&self, plan: &Plan) -> Result<Batch> {
        if self.pid != std::process::id() {
            return Err(Error::invalid("this epoch's workers did not survive a fork; start a new epoch"));
        }
        let mut state = lock(&self.queue.state);
        loop {
            let step = state.delivered;
            if let Some(batch) = state.ready.remove(&step) {
                state.delivered += 1;
                drop(state);
                self.queue.has_room.notify_one();
                return batch;
            }
            plan.check_group()?;
            state = self.queue.has_batch.wait_timeout(state, CHECK_EVERY).unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}

impl Queue {
    fn work(&self, plan: &Plan, epoch: u64) {
        while let Some(step) = self.claim(plan) {
            let batch = panic::catch_unwind(AssertUnwindSafe(|| plan.prepare(epoch, step))).unwrap_or_else(|payload| {
                Err(Error::other(format!("a loader's worker panicked: {}", panic_message(&*payload))))
            });
            lock(&self.state).ready.insert(step, batch);
            self.has_batch.notify_one();
        }
    }

    fn claim(&self, plan: &Plan) -> Option<usize> {
        let ended = |state: &State| state.stopped || state.claimed == plan.schedule.steps();
        let full = |state: &mut State| !ended(state) && state.claimed - state.delivered >= plan.prefetch;
        let mut state = self.has_room.wait_while(lock(&self.state), full).unwrap_or_else(PoisonError::into_inner);
        if ended(&state) {
            return None;
        }
        state.claimed += 1;
        Some(state.claimed - 1)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        let threads = std::mem::take(&mut self.threads);
        if self.pid != std::process::id() {
            return std::mem::forget(threads);
        }
        lock(&self.queue.state).stopped = true;
        self.queue.has_room.notify_all();
        for thread in threads {
            let _ = thread.join();
        }
    }
}
