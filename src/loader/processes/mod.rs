//! Sampler processes, which make a loader's batches in shared memory.
//!
//! They map the loader's frozen tensors and get its recipe. The thread that asks for a batch deals
//! out the steps and waits on their links and pidfds, so the loader needs no thread of its own.

mod program;
mod protocol;
mod sampler;

use std::collections::{HashMap, VecDeque};
use std::ops::Range;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Duration;

pub use program::SamplerProgram;
pub(super) use protocol::Extents;
use serde::Serialize;

use self::protocol::{Brief, Made, RELEASE};
use super::batch::Batch;
use super::gather::Source;
use super::plan::Plan;
use super::window::Window;
use crate::error::{Context, Error, Result};
use crate::ipc::encode;
use crate::os::memory::lease::{Block, Lease};
use crate::os::process::child::Child;
use crate::os::process::{self, Watch};
use crate::os::ready;
use crate::os::socket::connection::{Connection, PATIENCE, Received};
use crate::tensor::Place;

/// So many steps, and as many answers, always fit a link's buffer.
const MOST_ASKED: usize = 4;

/// A loader's sampler processes. Dropping this kills them, and the batches that they made stay whole.
pub(super) struct Crew {
    members: Vec<Member>,
    /// Their parent.
    process: u32,
}

struct Member {
    child: Child,
    link: Connection,
    blocks: HashMap<u64, Arc<Block>>,
    /// The steps that it has yet to answer.
    asked: VecDeque<usize>,
}

impl Crew {
    fn start(plan: &Plan, program: &SamplerProgram) -> Result<Self> {
        let mut segments = Vec::new();
        let table = plan.table.tensors.iter().filter_map(|tensor| Place::of(tensor, &mut segments)).collect();
        let sources = plan.sources.iter().map(|Source { tensor, rows_of, layout, .. }| {
            Some((*rows_of, tensor.is_constant().then(|| Place::of(tensor, &mut segments))??, layout.dtype()))
        });
        let brief = Brief {
            release: RELEASE.into(),
            recipe: encode(&plan.recipe, "the recipe")?,
            table,
            sources: sources.collect(),
            segments: segments.len(),
            most_idle: plan.delivery.most_idle(),
        };
        let members = (0..plan.delivery.busy_workers(plan.steps())).map(|_| Member::start(program));
        let (mut members, this_process) = (members.collect::<Result<Vec<_>>>()?, Watch::current()?);
        for member in &mut members {
            member.tell(&brief, this_process.as_fd())?;
            segments.iter().try_for_each(|segment| member.tell(&segment.is_file(), segment.descriptor()))?;
        }
        Ok(Self { members, process: process::current() })
    }

    pub fn block_bytes(&self) -> usize {
        self.members.iter().flat_map(|member| member.blocks.values()).map(|block| block.len()).sum()
    }

    pub fn pids(&self) -> Vec<u32> {
        self.members.iter().map(|member| member.child.pid()).collect()
    }
}

impl Member {
    fn start(program: &SamplerProgram) -> Result<Self> {
        let ends =
            Connection::pair()?.map(|end| end.as_fd().try_clone_to_owned().cannot("connect to a sampler process"));
        let ([near, far], mut command) = (ends, program.command());
        command.stdin(far?);
        // In a process group of its own, it outlives a Ctrl-C that the loader's process survives.
        let child = Child::spawn(command, true)?;
        let link = Connection::over(near?, &format!("sampler process {}", child.pid()));
        Ok(Self { child, link, blocks: HashMap::new(), asked: VecDeque::new() })
    }

    fn tell(&mut self, message: &impl Serialize, descriptor: BorrowedFd) -> Result<()> {
        match self.link.ask::<()>(message, &[descriptor], PATIENCE) {
            Err(Error::Gone { .. }) => Err(self.death()),
            answer => answer?.map(drop),
        }
    }

    fn death(&mut self) -> Error {
        // Its link closes a moment before it has a status, which a kill would replace.
        let _ = self.child.ending().map(|watch| ready::wait(&[watch.as_fd()], Duration::from_secs(1)));
        Error::SamplerFailed { pid: self.child.pid(), cause: self.child.end() }
    }

    /// Puts the batches that it has made in the window. A sampler ends after an error.
    fn collect(&mut self, plan: &Plan, window: &mut Window) -> Result<()> {
        loop {
            let (answer, mut descriptors) = match self.link.receive::<Result<Made>>()? {
                Received::Value(answer, descriptors) => (answer, descriptors),
                Received::Nothing if self.child.ending().is_some_and(|watch| !watch.has_ended()) => return Ok(()),
                _ => return Err(self.death()),
            };
            let Made { block, retired, extents } = answer?;
            retired.iter().for_each(|number| drop(self.blocks.remove(number)));
            if let Some(descriptor) = descriptors.pop() {
                self.blocks.insert(block, Arc::new(Block::map(descriptor)?));
            }
            let unasked = || Error::refused("a sampler process gave a batch that was not asked for");
            let (step, block) = self.asked.pop_front().zip(self.blocks.get(&block)).ok_or_else(unasked)?;
            window.put(step, plan.leased(step, Lease::take(block.clone())?, extents));
        }
    }
}

/// One epoch's work for a crew.
pub(super) struct Processes {
    crew: Crew,
    epoch: u64,
    window: Window,
}

impl Processes {
    /// With the crew that the last whole epoch left, or a new one.
    pub fn start(plan: &Plan, program: &SamplerProgram, epoch: u64, steps: Range<usize>) -> Result<Self> {
        let idle = plan.crews.take().filter(|crew| crew.process == process::current());
        let crew = idle.map_or_else(|| Crew::start(plan, program), Ok)?;
        Ok(Self { crew, epoch, window: Window::new(steps, &plan.delivery) })
    }

    /// The next batch, or `None` if it does not come for a while, at most `timeout`.
    pub fn next(&mut self, plan: &Plan, timeout: Duration) -> Result<Option<Batch>> {
        let mut batch = self.advance(plan)?;
        if batch.is_none() {
            let watches = self.crew.members.iter().filter_map(|member| member.child.ending()).map(AsFd::as_fd);
            let links = self.crew.members.iter().map(|member| member.link.as_fd());
            ready::wait(&Vec::from_iter(links.chain(watches)), timeout)?;
            batch = self.advance(plan)?;
        }
        Ok(batch)
    }

    /// Collects what is ready, takes the next batch if that is there, and deals out more steps.
    fn advance(&mut self, plan: &Plan) -> Result<Option<Batch>> {
        self.crew.members.iter_mut().try_for_each(|member| member.collect(plan, &mut self.window))?;
        let batch = self.window.take().transpose()?;
        while let Some(member) = self.crew.members.iter_mut().min_by_key(|member| member.asked.len())
            && member.asked.len() < MOST_ASKED
            && let Some(step) = self.window.claim()
        {
            member.link.send(&(self.epoch, step), &[])?;
            member.asked.push_back(step);
        }
        Ok(batch)
    }

    /// Keeps the crew for the next epoch, after this one has given all its batches.
    pub fn finish(self, plan: &Plan) {
        plan.crews.give_back(self.crew);
    }
}
