//! The program that sampler processes run.

use std::env;
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use super::protocol::VARIABLE;
use crate::error::{Error, Result};
use crate::os::process::own_program;

static THIS_PROGRAM_ENTERS: AtomicBool = AtomicBool::new(false);

/// A program that can be a loader's [sampler process](crate::LoaderBuilder::processes): one that
/// calls [`enter`](Self::enter), as the `hivemem` command does.
///
/// ```standalone_crate
/// use hivemem::{Communities, NeighborLoader, SamplerProgram};
///
/// SamplerProgram::enter();
/// let data = Communities::new().generate()?;
/// let loader = NeighborLoader::builder(&data).fanout([5]).processes(SamplerProgram::current()).build()?;
/// assert_eq!(loader.epoch(0).collect::<Result<Vec<_>, _>>()?.len(), 20);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct SamplerProgram {
    /// `None` is this program.
    path: Option<OsString>,
    arguments: Vec<OsString>,
}

impl SamplerProgram {
    /// Call this at the top of `main`. In a sampler process it serves the loader and exits. In any
    /// other it returns at once.
    pub fn enter() {
        if env::var_os(VARIABLE).is_some() {
            super::worker::serve_and_exit();
        }
        THIS_PROGRAM_ENTERS.store(true, Relaxed);
    }

    /// The program that is running, with no arguments.
    pub fn current() -> Self {
        Self { path: None, arguments: Vec::new() }
    }

    /// Another program, with the same release of hivemem. A bare name is looked for in `PATH`.
    pub fn new(path: impl Into<OsString>) -> Self {
        Self { path: Some(path.into()), arguments: Vec::new() }
    }

    /// The arguments that bring it to [`enter`](Self::enter), such as an interpreter's script.
    pub fn args(self, arguments: impl IntoIterator<Item: Into<OsString>>) -> Self {
        Self { arguments: arguments.into_iter().map(Into::into).collect(), ..self }
    }

    /// Refuses a program that would run its `main` again in each sampler process.
    pub(in crate::loader) fn check(&self) -> Result<()> {
        if env::var_os(VARIABLE).is_some() || self.path.is_none() && !THIS_PROGRAM_ENTERS.load(Relaxed) {
            return Err(Error::bad_argument(
                "a program must call SamplerProgram::enter, or in C hivemem_sampler_enter, at the top of main to be a sampler",
            ));
        }
        Ok(())
    }

    pub(super) fn command(&self) -> Command {
        // The link leads to this very program, even if its file has been replaced.
        let mut command = Command::new(self.path.clone().unwrap_or_else(|| own_program().into()));
        command.arg0(self.path.clone().or_else(|| env::args_os().next()).unwrap_or_default());
        command.args(&self.arguments).env(VARIABLE, "1");
        command
    }
}
