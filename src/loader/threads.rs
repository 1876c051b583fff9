//! Threads that prepare one epoch's batches ahead of their use.

use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::batch::Batch;
use super::plan::Plan;
use super::window::Window;
use crate::error::{Error, Result, panic_message};
use crate::os::sync::parallel::lock;
use crate::os::sync::threads;
use crate::sample::Stop;

/// Dropping this stops the threads midway through their batches, and joins them.
pub(super) struct Threads {
    queue: Arc<Queue>,
    threads: Vec<JoinHandle<()>>,
}

struct Queue {
    window: Mutex<Window>,
    stop: Stop,
    has_room: Condvar,
    has_batch: Condvar,
}

impl Threads {
    pub fn start(plan: &Arc<Plan>, epoch: u64, steps: Range<usize>) -> Result<Self> {
        let count = plan.delivery.busy_workers(steps.len());
        let window = Mutex::new(Window::new(steps, &plan.delivery));
        let queue = Queue { window, stop: Stop::default(), has_room: Condvar::new(), has_batch: Condvar::new() };
        let mut workers = Self { queue: Arc::new(queue), threads: Vec::new() };
        for _ in 0..count {
            let (plan, queue) = (plan.clone(), workers.queue.clone());
            workers.threads.push(threads::start("hivemem-loader", move || queue.work(&plan, epoch))?);
        }
        Ok(workers)
    }

    /// The next batch, or `None` if it does not come for a while, at most `timeout`.
    pub fn next(&self, timeout: Duration) -> Option<Result<Batch>> {
        let mut window = lock(&self.queue.window);
        let batch = window.take().or_else(move || {
            self.queue.has_batch.wait_timeout(window, timeout).unwrap_or_else(PoisonError::into_inner).0.take()
        })?;
        self.queue.has_room.notify_one();
        Some(batch)
    }
}

impl Queue {
    /// Every claim ends in a result, so that no wait for one is in vain.
    fn work(&self, plan: &Plan, epoch: u64) {
        while let Some(step) = self.claim() {
            let prepare = AssertUnwindSafe(|| plan.prepare(epoch, step, &self.stop));
            let batch = panic::catch_unwind(prepare).unwrap_or_else(|payload| {
                Err(Error::internal(format!("a loader's worker panicked: {}", panic_message(&*payload))))
            });
            lock(&self.window).put(step, batch);
            self.has_batch.notify_one();
        }
    }

    fn claim(&self) -> Option<usize> {
        let mut window = lock(&self.window);
        while !self.stop.is_set() && !window.all_claimed() {
            if let Some(step) = window.claim() {
                return Some(step);
            }
            window = self.has_room.wait(window).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        // Under the lock, so that no thread is between looking at it and going to sleep.
        let window = lock(&self.queue.window);
        self.queue.stop.set();
        drop(window);
        self.queue.has_room.notify_all();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
