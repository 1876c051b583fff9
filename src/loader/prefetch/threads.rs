//! Threads that prepare batches.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use super::reorder_queue::{ReorderQueue, Task};
use crate::batch::Batch;
use crate::error::{Error, Result, panic_message};
use crate::loader::batch_maker::BatchMaker;
use crate::os::sync::parallel::lock;
use crate::os::sync::threads;
use crate::sample::Stop;

/// Dropping this stops the threads midway through their batches, and joins them.
pub(super) struct WorkerThreads {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
    most_threads: usize,
}

struct Shared {
    maker: Arc<BatchMaker>,
    queue: Mutex<ReorderQueue>,
    stop: Stop,
    has_task: Condvar,
    has_batch: Condvar,
}

impl WorkerThreads {
    pub fn new(maker: Arc<BatchMaker>, queue: ReorderQueue, most_threads: usize) -> Self {
        let (has_task, has_batch) = (Condvar::new(), Condvar::new());
        let shared = Shared { maker, queue: Mutex::new(queue), stop: Stop::default(), has_task, has_batch };
        Self { shared: Arc::new(shared), threads: Vec::new(), most_threads }
    }

    /// Each of the first tasks starts a thread.
    pub fn submit(&mut self, task: Task) -> Result<()> {
        lock(&self.shared.queue).submit(task);
        self.shared.has_task.notify_one();
        if self.threads.len() < self.most_threads {
            let shared = self.shared.clone();
            self.threads.push(threads::start("hivemem-loader", move || shared.work())?);
        }
        Ok(())
    }

    /// The next batch, or `None` if it does not come for a while, at most `timeout`.
    pub fn next(&self, timeout: Duration) -> Option<Result<Batch>> {
        let mut queue = lock(&self.shared.queue);
        queue.take().or_else(move || {
            self.shared.has_batch.wait_timeout(queue, timeout).unwrap_or_else(PoisonError::into_inner).0.take()
        })
    }
}

impl Shared {
    /// Every claim ends in a result, so that no wait for one is in vain.
    fn work(&self) {
        while let Some(Task { step, seeds, fetched }) = self.claim() {
            let prepare = AssertUnwindSafe(move || self.maker.prepare(step, seeds, fetched.as_deref(), &self.stop));
            let batch = panic::catch_unwind(prepare).unwrap_or_else(|payload| {
                Err(Error::internal(format!("a loader's worker panicked: {}", panic_message(&*payload))))
            });
            lock(&self.queue).put(step, batch);
            self.has_batch.notify_one();
        }
    }

    fn claim(&self) -> Option<Task> {
        let mut queue = lock(&self.queue);
        while !self.stop.is_set() {
            if let Some(task) = queue.claim() {
                return Some(task);
            }
            queue = self.has_task.wait(queue).unwrap_or_else(PoisonError::into_inner);
        }
        None
    }
}

impl Drop for WorkerThreads {
    fn drop(&mut self) {
        // Under the lock, so that no thread is between looking at it and going to sleep.
        let queue = lock(&self.shared.queue);
        self.shared.stop.set();
        drop(queue);
        self.shared.has_task.notify_all();
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }
}
