//! Having the kernel kill other processes when this one ends, however it does.
//!
//! This process holds both ends of a pipe, and each is set to send `SIGKILL` when the other closes.
//! Unlike the signal on a parent's death, that reaches a whole process group, and needs nothing of the
//! program that it kills. The kernel remembers the target itself, so a reused ID is never hit.

use std::ffi::c_int;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::fcntl::OFlag;
use nix::libc;
use nix::unistd::{getpid, pipe2};

use crate::error::{Context, Result};
use crate::os::descriptors;
use crate::os::process::child::Child;
use crate::os::process::no_fork::NoFork;

/// The same on x86-64 and aarch64. `libc` has no name for it.
const F_SETSIG: c_int = 10;
const ACTION: &str = "tie a rank to its launcher";

/// Its target is killed when it is dropped, or when this process ends.
#[derive(Debug)]
pub struct Lifeline {
    _ends: [NoFork; 2],
}

fn pipe() -> Result<[OwnedFd; 2]> {
    descriptors::reserve_standard().and_then(|()| pipe2(OFlag::O_CLOEXEC)).map(Into::into).cannot(ACTION)
}

/// A negative `target` is a process group.
fn arm(ends: [RawFd; 2], target: c_int) -> nix::Result<()> {
    for end in ends {
        for (setting, value) in [(libc::F_SETOWN, target), (F_SETSIG, libc::SIGKILL), (libc::F_SETFL, libc::O_ASYNC)] {
            // SAFETY: these settings take no pointers, and the caller keeps the descriptor open.
            Errno::result(unsafe { libc::fcntl(end, setting, value) })?;
        }
    }
    Ok(())
}

impl Lifeline {
    /// A lifeline to a child that has not been reaped.
    pub fn to_child(pid: u32) -> Result<Self> {
        let ends = pipe()?;
        arm(ends.each_ref().map(AsRawFd::as_raw_fd), pid as c_int).cannot(ACTION)?;
        Ok(Self { _ends: ends.map(NoFork::new) })
    }

    /// Runs a program that leads a process group, with a lifeline to all of that group.
    pub(crate) fn spawn(mut command: Command) -> Result<(Child, Self)> {
        let ends = pipe()?;
        let numbers = ends.each_ref().map(AsRawFd::as_raw_fd);
        // SAFETY: the closure only makes system calls, which is safe between `fork` and `exec`. The child
        // arms the pipe, so that the program never runs without it.
        unsafe { command.pre_exec(move || Ok(arm(numbers, -getpid().as_raw())?)) };
        let child = Child::spawn(command, true)?;
        Ok((child, Self { _ends: ends.map(NoFork::new) }))
    }
}
