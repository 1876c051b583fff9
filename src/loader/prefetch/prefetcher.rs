//! A queue that its caller fills with seeds, and takes batches from.

use std::sync::Arc;
use std::time::Duration;

use super::options::Limits;
use super::processes::{SamplerProgram, WorkerProcesses};
use super::reorder_queue::{ReorderQueue, Task};
use super::threads::WorkerThreads;
use crate::batch::{Batch, Pool};
use crate::error::{Error, Result};
use crate::loader::batch_maker::BatchMaker;
use crate::os::poison::Poison;
use crate::os::process;
use crate::os::sync::futex::Stopwatch;
use crate::sample::{SeedBatch, Stop};

/// How soon a wait for a batch notices that the group has failed.
const CHECK_EVERY: Duration = Duration::from_millis(50);

/// What all the prefetchers of one loader share.
pub(in crate::loader) struct WorkerConfig {
    pub maker: Arc<BatchMaker>,
    pub limits: Limits,
    /// What workers run, if they are processes.
    program: Option<SamplerProgram>,
    /// Its failure ends every wait.
    group: Option<Arc<Poison>>,
    /// The sampler processes that wait for the next epoch.
    idle_processes: Pool<WorkerProcesses>,
}

impl WorkerConfig {
    pub fn new(
        maker: BatchMaker,
        limits: Limits,
        program: Option<SamplerProgram>,
        group: Option<Arc<Poison>>,
    ) -> Result<Self> {
        program.as_ref().map_or(Ok(()), SamplerProgram::check)?;
        Ok(Self { maker: Arc::new(maker), limits, program, group, idle_processes: Pool::new(1) })
    }

    /// The size of the batch buffers that wait to be reused.
    pub fn idle_bytes(&self) -> usize {
        self.maker.idle_bytes() + self.idle_processes.each(WorkerProcesses::block_bytes).into_iter().sum::<usize>()
    }

    pub fn idle_pids(&self) -> Vec<u32> {
        self.idle_processes.each(WorkerProcesses::pids).concat()
    }
}

/// Its workers start with the first seeds, and never call back to the caller. Dropping it stops them at once, midway
/// through their batches. After an error it is of no further use.
pub(crate) struct Prefetcher {
    config: Arc<WorkerConfig>,
    /// More workers than this would have nothing to do.
    most_workers: usize,
    workers: Option<Workers>,
    /// The process that the workers work for.
    process: u32,
    /// How many batches the workers have, finished or not.
    under_way: usize,
    /// The next result, but for what the handover gathers.
    ready: Option<Result<Batch>>,
}

enum Workers {
    /// The thread that asks for a batch makes it.
    Caller(ReorderQueue),
    Threads(WorkerThreads),
    Processes(WorkerProcesses, ReorderQueue),
}

impl Prefetcher {
    /// For at most so many batches in all.
    pub(in crate::loader) fn new(config: Arc<WorkerConfig>, batches: usize) -> Self {
        let most_workers = config.limits.workers.min(config.limits.prefetch).min(batches);
        Self { config, most_workers, workers: None, process: 0, under_way: 0, ready: None }
    }

    /// Whether another batch may be submitted.
    pub fn has_room(&self) -> bool {
        match self.config.limits.workers {
            0 => self.is_empty(),
            _ => self.under_way < self.config.limits.prefetch,
        }
    }

    /// Whether every batch that was submitted has been taken.
    pub fn is_empty(&self) -> bool {
        self.under_way == 0 && self.ready.is_none()
    }

    pub fn timeout(&self) -> Duration {
        self.config.limits.timeout
    }

    /// Has a batch prepared. Its step is greater than all before.
    pub fn submit(&mut self, step: usize, seeds: SeedBatch) -> Result<()> {
        self.check()?;
        let workers = match &mut self.workers {
            Some(workers) => workers,
            none => {
                self.process = process::current();
                none.insert(Workers::start(&self.config, self.most_workers)?)
            }
        };
        self.under_way += 1;
        let task = Task { step, seeds };
        match workers {
            Workers::Caller(queue) => queue.submit(task),
            Workers::Threads(threads) => threads.submit(task)?,
            Workers::Processes(processes, queue) => {
                queue.submit(task);
                processes.deal(queue)?;
            }
        }
        Ok(())
    }

    /// Waits for up to `timeout` until [`next`](Self::next) need not wait for a worker, and says whether that is so.
    ///
    /// With no workers, this makes the batch, however long that takes.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        let mut waited = Stopwatch::start();
        while self.under_way > 0 && self.ready.is_none() {
            let patience = timeout.saturating_sub(waited.read());
            self.ready = self.poll(patience.min(CHECK_EVERY)).transpose();
            self.under_way -= usize::from(self.ready.is_some());
            if patience.is_zero() {
                break;
            }
        }
        self.under_way == 0 || self.ready.is_some()
    }

    /// Hands the next batch over, unless none was submitted.
    pub fn next(&mut self) -> Result<Option<Batch>> {
        if !self.wait(self.timeout()) {
            return Err(self.timed_out());
        }
        self.ready.take().map(|batch| self.config.maker.hand_over(batch?)).transpose()
    }

    pub fn timed_out(&self) -> Error {
        Error::Timeout { what: "a loader's workers to give a batch".into(), after: self.timeout() }
    }

    /// Ends the workers once every batch has been taken. Sampler processes are kept for the loader's next epoch.
    pub fn finish(&mut self) {
        match self.workers.take() {
            Some(Workers::Processes(processes, _)) if self.is_empty() => {
                self.config.idle_processes.give_back(processes);
            }
            workers => self.workers = workers,
        }
        self.stop();
    }

    /// Ends the workers at once, and drops the batches that are under way.
    pub fn stop(&mut self) {
        if let Some(Workers::Threads(threads)) = self.workers.take()
            && self.process != process::current()
        {
            // The threads are not in this process, and their lock may have been held at the fork.
            std::mem::forget(threads);
        }
        (self.under_way, self.ready) = (0, None);
    }

    fn check(&self) -> Result<()> {
        self.config.group.as_deref().map_or(Ok(()), Poison::check)?;
        match self.workers {
            Some(Workers::Threads(_) | Workers::Processes(..)) if self.process != process::current() => {
                Err(Error::bad_argument("this epoch's workers did not survive a fork; start a new epoch"))
            }
            _ => Ok(()),
        }
    }

    fn poll(&mut self, timeout: Duration) -> Result<Option<Batch>> {
        self.check()?;
        let maker = &self.config.maker;
        match &mut self.workers {
            None => Ok(None),
            Some(Workers::Caller(queue)) => {
                if let Some(Task { step, seeds }) = queue.claim() {
                    queue.put(step, maker.prepare(step, seeds, &Stop::default()));
                }
                queue.take().transpose()
            }
            Some(Workers::Threads(threads)) => threads.next(timeout).transpose(),
            Some(Workers::Processes(processes, queue)) => processes.next(maker, queue, timeout),
        }
    }
}

impl Workers {
    fn start(config: &WorkerConfig, count: usize) -> Result<Self> {
        let queue = ReorderQueue::new(config.limits.in_order);
        if config.limits.workers == 0 {
            return Ok(Self::Caller(queue));
        }
        let Some(program) = &config.program else {
            return Ok(Self::Threads(WorkerThreads::new(config.maker.clone(), queue, count)));
        };
        let processes = match config.idle_processes.take().filter(WorkerProcesses::are_children) {
            Some(idle) => idle,
            None => WorkerProcesses::start(&config.maker, program, count, config.limits.most_idle())?,
        };
        Ok(Self::Processes(processes, queue))
    }
}

impl Drop for Prefetcher {
    fn drop(&mut self) {
        self.stop();
    }
}
