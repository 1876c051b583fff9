//! Starting sampler processes, dealing them seeds and collecting their batches.

use std::collections::VecDeque;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use serde::Serialize;

use super::program::SamplerProgram;
use super::protocol::{BatchLocation, SourceSetup, WorkerSetup};
use crate::batch::Batch;
use crate::error::{Context, Error, Result};
use crate::ipc::{MappedBlocks, encode};
use crate::loader::batch_maker::BatchMaker;
use crate::loader::gather::RowSource;
use crate::loader::prefetch::reorder_queue::ReorderQueue;
use crate::os::process::child::Child;
use crate::os::process::{self, Watch};
use crate::os::ready;
use crate::os::socket::connection::{Connection, PATIENCE, Received};
use crate::tensor::Place;

/// So many frames of seeds, and as many answers, always fit a connection's buffer.
const MOST_ASKED: usize = 4;

/// Dropping this kills the processes, and the batches that they made stay whole.
pub(in crate::loader) struct WorkerProcesses {
    workers: Vec<WorkerProcess>,
    parent: u32,
}

struct WorkerProcess {
    child: Child,
    connection: Connection,
    blocks: MappedBlocks,
    /// The steps that it has yet to answer.
    asked: VecDeque<usize>,
}

impl WorkerProcesses {
    /// Starts `count` of them, each of which keeps the memory of `most_idle` batches at most.
    pub fn start(maker: &BatchMaker, program: &SamplerProgram, count: usize, most_idle: usize) -> Result<Self> {
        let (mut segments, mut sources) = (Vec::new(), Vec::new());
        let tensors = maker.tensors.tensors().iter().filter_map(|tensor| Place::of(tensor, &mut segments)).collect();
        for &RowSource { column, owner, ref tensor, ref layout, aggregate, ref bounds } in &maker.sources {
            if tensor.is_constant()
                && bounds.is_none()
                && let Some(tensor) = tensor.whole().and_then(|whole| Place::of(whole, &mut segments))
            {
                sources.push(SourceSetup { column, owner, tensor, dtype: layout.dtype(), aggregate });
            }
        }
        let (sampler, fields) = (encode(&maker.sampler, "the sampler")?, maker.fields.list().into());
        let setup = WorkerSetup { sampler, tensors, fields, sources, segments: segments.len(), most_idle };

        let mut workers = (0..count).map(|_| WorkerProcess::start(program)).collect::<Result<Vec<_>>>()?;
        let this_process = Watch::current()?;
        for worker in &mut workers {
            worker.tell(&setup, this_process.as_fd())?;
            segments.iter().try_for_each(|segment| worker.tell(&segment.is_file(), segment.descriptor()))?;
        }
        Ok(Self { workers, parent: process::current() })
    }

    /// Whether this very process has started them.
    pub fn are_children(&self) -> bool {
        self.parent == process::current()
    }

    pub fn block_bytes(&self) -> usize {
        self.workers.iter().map(|worker| worker.blocks.bytes()).sum()
    }

    pub fn pids(&self) -> Vec<u32> {
        self.workers.iter().map(|worker| worker.child.pid()).collect()
    }

    /// Gives the queue's tasks to the workers that have the fewest.
    pub(in crate::loader::prefetch) fn deal(&mut self, queue: &mut ReorderQueue) -> Result<()> {
        while let Some(worker) = self.workers.iter_mut().min_by_key(|worker| worker.asked.len())
            && worker.asked.len() < MOST_ASKED
            && let Some(task) = queue.claim()
        {
            worker.connection.send(&task.seeds, &[])?;
            worker.asked.push_back(task.step);
        }
        Ok(())
    }

    /// The next batch, or `None` if it does not come for a while, at most `timeout`.
    pub(in crate::loader::prefetch) fn next(
        &mut self,
        maker: &BatchMaker,
        queue: &mut ReorderQueue,
        timeout: Duration,
    ) -> Result<Option<Batch>> {
        if let Some(batch) = self.advance(maker, queue)? {
            return Ok(Some(batch));
        }
        let watches = self.workers.iter().filter_map(|worker| worker.child.ending()).map(AsFd::as_fd);
        let connections = self.workers.iter().map(|worker| worker.connection.as_fd());
        ready::wait(&Vec::from_iter(connections.chain(watches)), timeout)?;
        self.advance(maker, queue)
    }

    /// Collects what is ready, deals out more, and takes the next batch if that is there.
    fn advance(&mut self, maker: &BatchMaker, queue: &mut ReorderQueue) -> Result<Option<Batch>> {
        self.workers.iter_mut().try_for_each(|worker| worker.collect(maker, queue))?;
        self.deal(queue)?;
        queue.take().transpose()
    }
}

impl WorkerProcess {
    fn start(program: &SamplerProgram) -> Result<Self> {
        let owned = |end: Connection| end.as_fd().try_clone_to_owned().cannot("connect to a sampler process");
        let ([near, far], mut command) = (Connection::pair()?.map(owned), program.command());
        command.stdin(far?);
        // In a process group of its own, it outlives a Ctrl-C that the loader's process survives.
        let child = Child::spawn(command, true)?;
        let connection = Connection::over(near?, &format!("sampler process {}", child.pid()));
        Ok(Self { child, connection, blocks: MappedBlocks::default(), asked: VecDeque::new() })
    }

    fn tell(&mut self, message: &impl Serialize, descriptor: BorrowedFd) -> Result<()> {
        match self.connection.ask::<()>(message, &[descriptor], PATIENCE) {
            Err(Error::Gone { .. }) => Err(self.death()),
            answer => answer?.map(drop),
        }
    }

    fn death(&mut self) -> Error {
        // Its connection closes a moment before it has a status, which a kill would replace.
        let _ = self.child.ending().map(|watch| ready::wait(&[watch.as_fd()], Duration::from_secs(1)));
        Error::SamplerFailed { pid: self.child.pid(), cause: self.child.end() }
    }

    /// Puts the batches that it has made in the queue. A worker ends after an error.
    fn collect(&mut self, maker: &BatchMaker, queue: &mut ReorderQueue) -> Result<()> {
        loop {
            let (answer, mut descriptors) = match self.connection.receive::<Result<BatchLocation>>()? {
                Received::Value(answer, descriptors) => (answer, descriptors),
                Received::Nothing if self.child.ending().is_some_and(|watch| !watch.has_ended()) => return Ok(()),
                _ => return Err(self.death()),
            };
            let BatchLocation { slot, dropped, columns } = answer?;
            dropped.into_iter().for_each(|slot| self.blocks.forget(slot));
            if let Some(descriptor) = descriptors.pop() {
                self.blocks.map(slot, descriptor)?;
            }
            let unasked = || Error::refused("a sampler process gave a batch that was not asked for");
            let step = self.asked.pop_front().ok_or_else(unasked)?;
            queue.put(step, maker.leased(step, self.blocks.lease(slot, 0)?, columns));
        }
    }
}
