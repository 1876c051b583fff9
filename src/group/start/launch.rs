//! Starting and supervising ranks that are any programs.

use std::fmt;
use std::marker::PhantomData;
use std::process::Command;
use std::time::{Duration, Instant};

use super::builder::GroupBuilder;
use crate::error::{Error, Failure, Result};
use crate::group::coordinator::supervisor::{RankEnd, Start, Supervisor};
use crate::group::environment;
use crate::os::process::child;
use crate::os::process::lifeline::Lifeline;

/// Ranks that [`GroupBuilder::launch`] has started. They are supervised only while a wait is under
/// way, and dropping this kills them.
///
/// They also end with the thread that started them, so it cannot be sent to another.
#[doc(hidden)]
pub struct Launched {
    supervisor: Supervisor,
    _lifelines: Vec<Lifeline>,
    thread: PhantomData<*const ()>,
}

impl GroupBuilder {
    /// Runs the command that `command` gives for each rank, as `hivemem launch` does. Wherever those
    /// programs or their children [join](crate::Group::join), they join this group.
    ///
    /// Each rank leads a process group, which ends with it, and with this process even if that is killed.
    /// If this process ignores `SIGCHLD`, it stops doing so.
    #[doc(hidden)]
    pub fn launch(&self, mut command: impl FnMut(usize) -> Result<Command>) -> Result<Launched> {
        let mut supervisor = self.supervisor(Start::Launch)?;
        child::keep_statuses();
        let (mut lifelines, task) = (Vec::new(), environment::own_task());
        for index in 0..self.size {
            let mut command = command(index)?;
            command.env(environment::GROUP, supervisor.coordinator.address.text());
            command.env(environment::RANK, index.to_string()).env(environment::SIZE, self.size.to_string());
            command.env(environment::MACHINE, task.index.to_string()).env(environment::MACHINES, task.size.to_string());
            let (child, lifeline) = Lifeline::spawn(command)?;
            supervisor.adopt(child, None);
            lifelines.push(lifeline);
        }
        Ok(Launched { _lifelines: lifelines, ..Launched::new(supervisor) })
    }
}

impl Launched {
    pub(super) fn new(supervisor: Supervisor) -> Self {
        Self { supervisor, _lifelines: Vec::new(), thread: PhantomData }
    }

    /// Supervises until all ranks have ended, or for `timeout`, and says whether they have.
    ///
    /// It fails once they have ended if the group has failed, as it does when a rank exits with a
    /// status other than 0.
    pub fn wait_for(&mut self, timeout: Duration) -> Result<bool> {
        let start = Instant::now();
        while !self.supervisor.step(timeout.saturating_sub(start.elapsed()))? {
            if start.elapsed() >= timeout {
                return Ok(false);
            }
        }
        let Err(mut error) = self.supervisor.coordinator.control.poison.check() else { return Ok(true) };
        // A rank that fails leaves the group first, and the others may notice that before its status.
        if let Error::RankFailed { rank, cause: cause @ (Failure::Returned | Failure::Vanished), .. } = &mut error
            && let Some(end) = self.failures().find(|end| end.rank == *rank)
        {
            *cause = end.how.clone();
        }
        Err(error)
    }

    /// Sends a signal to every rank's process group.
    pub fn signal(&self, signal: i32) {
        self.supervisor.signal(signal);
    }

    /// The status of the first rank to fail, as a shell gives it: 128 and the number for a signal.
    pub fn failed_status(&self) -> Option<i32> {
        let blamed = match self.supervisor.coordinator.control.poison.check() {
            Err(Error::RankFailed { rank, .. }) => self.failures().find(|end| end.rank == rank),
            _ => None,
        };
        match blamed.or(self.failures().next())?.how {
            Failure::Exit(status) => Some(status),
            Failure::Signal(signal) => Some(128 + signal),
            _ => None,
        }
    }

    fn failures(&self) -> impl Iterator<Item = &RankEnd> {
        self.supervisor.ends.iter().filter(|end| end.how != Failure::Exit(0))
    }
}

impl fmt::Debug for Launched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Launched").field(&self.supervisor.coordinator.address.text()).finish()
    }
}
