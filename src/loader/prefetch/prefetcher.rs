//! A queue that its caller fills with seeds, and takes batches from.

use std::sync::Arc;
use std::time::Duration;

use super::options::Limits;
use super::processes::{SamplerProgram, WorkerProcesses};
use super::read_ahead::ReadAhead;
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
    /// Where rows come from a disk, tasks pass through this on their way to the workers.
    read_ahead: Option<ReadAhead>,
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
        let read_ahead = (config.limits.workers > 0).then(|| ReadAhead::new(&config.maker)).flatten();
        Self { config, most_workers, read_ahead, workers: None, process: 0, under_way: 0, ready: None }
    }

    /// Whether another batch may be submitted.
    pub fn has_room(&self) -> bool {
        match (self.config.limits.workers, &self.read_ahead) {
            (0, _) => self.is_empty(),
            (_, Some(read_ahead)) => read_ahead.has_room(),
            _ => self.under_way < self.config.limits.prefetch,
        }
    }

    /// Whether every batch that was submitted has been taken.
    pub fn is_empty(&self) -> bool {
        !self.has_more() && self.ready.is_none()
    }

    /// Whether a batch is to come, beside the one that is ready.
    fn has_more(&self) -> bool {
        self.under_way > 0 || self.read_ahead.as_ref().is_some_and(|read_ahead| read_ahead.len() > 0)
    }

    pub fn timeout(&self) -> Duration {
        self.config.limits.timeout
    }

    /// Has a batch prepared. Its step is greater than all before.
    pub fn submit(&mut self, step: usize, seeds: SeedBatch) -> Result<()> {
        self.check()?;
        if self.workers.is_none() {
            self.process = process::current();
            self.workers = Some(Workers::start(&self.config, self.most_workers)?);
        }
        let task = Task { step, seeds, fetched: None };
        match &mut self.read_ahead {
            Some(read_ahead) => read_ahead.submit(task),
            None => self.give_to_workers(task)?,
        }
        Ok(())
    }

    fn give_to_workers(&mut self, task: Task) -> Result<()> {
        self.under_way += 1;
        match &mut self.workers {
            None => return Err(Error::internal("a task came before the workers")),
            Some(Workers::Caller(queue)) => queue.submit(task),
            Some(Workers::Threads(threads)) => threads.submit(task)?,
            Some(Workers::Processes(processes, queue)) => {
                queue.submit(task);
                processes.deal(queue)?;
            }
        }
        Ok(())
    }

    /// Keeps the disk busy, and gives the workers the tasks whose rows have been read. It waits for up to `timeout` for
    /// some.
    fn advance_reading(&mut self, timeout: Duration) -> Result<()> {
        let Some(read_ahead) = &mut self.read_ahead else { return Ok(()) };
        read_ahead.advance(if read_ahead.has_read() { Duration::ZERO } else { timeout })?;
        let room = read_ahead.most_under_way().min(self.config.limits.prefetch).saturating_sub(self.under_way);
        let tasks = Vec::from_iter(std::iter::from_fn(|| read_ahead.take()).take(room));
        tasks.into_iter().try_for_each(|task| self.give_to_workers(task))
    }

    /// Waits for up to `timeout` until [`next`](Self::next) need not wait for a worker, and says whether that is so.
    ///
    /// With no workers, this makes the batch, however long that takes.
    pub fn wait(&mut self, timeout: Duration) -> bool {
        let mut waited = Stopwatch::start();
        while self.has_more() && self.ready.is_none() {
            let patience = timeout.saturating_sub(waited.read());
            self.ready = self.poll(patience.min(CHECK_EVERY)).transpose();
            self.under_way = self.under_way.saturating_sub(usize::from(self.ready.is_some()));
            if patience.is_zero() {
                break;
            }
        }
        !self.has_more() || self.ready.is_some()
    }

    /// Whether rows have been read ahead since this was last asked. A pass may take longer than the timeout for a batch.
    pub fn has_advanced(&self) -> bool {
        self.read_ahead.as_ref().is_some_and(ReadAhead::has_advanced)
    }

    fn wait_in_full(&mut self) -> Result<()> {
        while !self.wait(self.timeout()) {
            if !self.has_advanced() {
                return Err(self.timed_out());
            }
        }
        Ok(())
    }

    /// Hands the next batch over, unless none was submitted.
    pub fn next(&mut self) -> Result<Option<Batch>> {
        self.wait_in_full()?;
        let Some(batch) = self.ready.take().transpose()? else { return Ok(None) };
        let read = self.read_ahead.as_mut().and_then(|read_ahead| read_ahead.finish(batch.step()));
        let batch = self.config.maker.hand_over(batch, read.as_deref())?;
        drop(read);
        // An error there belongs to a later batch, so it waits for the next call.
        if self.read_ahead.is_some() {
            self.ready = self.check().and_then(|()| self.advance_reading(Duration::ZERO)).err().map(Err);
        }
        Ok(Some(batch))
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
        let (read_ahead, workers) = (self.read_ahead.take(), self.workers.take());
        if workers.is_some() && self.process != process::current() {
            // The threads are not in this process, and their locks may have been held at the fork.
            std::mem::forget(read_ahead);
            if let Some(Workers::Threads(threads)) = workers {
                std::mem::forget(threads);
            }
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
        self.advance_reading(if self.under_way == 0 { timeout } else { Duration::ZERO })?;
        let maker = &self.config.maker;
        match &mut self.workers {
            None => Ok(None),
            Some(_) if self.under_way == 0 => Ok(None),
            Some(Workers::Caller(queue)) => {
                if let Some(Task { step, seeds, .. }) = queue.claim() {
                    queue.put(step, maker.prepare(step, seeds, None, &Stop::default()));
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
