//! Forking children, and learning of their end through pidfds.

use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::process::ExitStatusExt;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitStatus;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::prctl;
use nix::sys::signal::Signal;
use nix::unistd::{ForkResult, Pid, getpid, getppid};
use procfs::process::Process;

use super::segment;
use crate::error::{Context, Error, Failure, Result};

/// Proof that the process had one thread, and so may fork. Its holder starts no thread.
pub(crate) struct Forker(());

impl Forker {
    pub fn new() -> Result<Self> {
        // A thread that has been joined still counts until the kernel has cleared it away.
        let start = Instant::now();
        loop {
            let stat = Process::myself().and_then(|me| me.stat()).map_err(io::Error::other);
            match stat.cannot("count this process's threads")?.num_threads {
                1 => break,
                _ if start.elapsed() < Duration::from_millis(500) => thread::sleep(Duration::from_millis(1)),
                threads => return Err(Error::Threaded { threads: threads as usize }),
            }
        }
        if segment::draft_is_open() {
            return Err(Error::invalid("cannot fork ranks while a tensor is being filled"));
        }
        Ok(Self(()))
    }

    /// Forks a child that the kernel kills when the calling thread ends.
    ///
    /// That thread is the only one, and the caller keeps it until the child is gone, so the signal
    /// means that the parent died. Unlike a watching thread, it also reaches a stopped child.
    pub fn fork(&self) -> Result<Forked> {
        let parent = getpid();
        flush_output();
        // SAFETY: no other thread exists to hold a lock, and no draft, which the child would lack.
        match unsafe { nix::unistd::fork() }.cannot("fork a rank")? {
            ForkResult::Parent { child } => Child::watch(child).map(Forked::Parent),
            ForkResult::Child => {
                if prctl::set_pdeathsig(Signal::SIGKILL).is_err() || getppid() != parent {
                    exit(1);
                }
                Ok(Forked::Child(InChild(())))
            }
        }
    }
}

pub(crate) enum Forked {
    Parent(Child),
    Child(InChild),
}

/// The child's side of a fork.
pub(crate) struct InChild(());

impl InChild {
    /// Runs `body` and exits. The parent's destructors and exit handlers do not run here.
    pub fn run(self, body: impl FnOnce()) -> ! {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            body();
            flush_output();
        }));
        exit(if outcome.is_ok() { 0 } else { 101 })
    }
}

fn exit(status: i32) -> ! {
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(status) }
}

/// Buffered output would be printed once per process after a fork, and never after `_exit`.
fn flush_output() {
    let _ = io::stdout().flush();
    // SAFETY: a null stream means all of the C library's streams.
    unsafe { libc::fflush(ptr::null_mut()) };
}

fn pidfd_open(pid: Pid) -> nix::Result<OwnedFd> {
    // SAFETY: the call takes no pointers.
    let fd = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid.as_raw(), 0) })?;
    // SAFETY: the descriptor is new, so nothing else owns it.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as RawFd) })
}

/// Whether the process has ended, be it reaped or not.
pub(crate) fn has_ended(pid: u32) -> bool {
    match pidfd_open(Pid::from_raw(pid as i32)) {
        Ok(pidfd) => poll(&mut [PollFd::new(pidfd.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO) == Ok(1),
        Err(errno) => errno == Errno::ESRCH,
    }
}

/// A forked child. Dropping it kills and reaps it.
pub(crate) struct Child {
    pid: Pid,
    /// `None` once the child is gone.
    pidfd: Option<OwnedFd>,
}

impl Child {
    fn watch(pid: Pid) -> Result<Self> {
        match pidfd_open(pid) {
            Ok(pidfd) => Ok(Self { pid, pidfd: Some(pidfd) }),
            // Where `SIGCHLD` is ignored, a quick child may be gone already.
            Err(Errno::ESRCH) => Ok(Self { pid, pidfd: None }),
            Err(errno) => {
                let _ = nix::sys::signal::kill(pid, Signal::SIGKILL);
                reap(pid);
                Err(errno).cannot("watch a rank through a pidfd")
            }
        }
    }

    pub fn pid(&self) -> u32 {
        self.pid.as_raw() as u32
    }

    pub fn kill(&self) {
        if let Some(pidfd) = &self.pidfd {
            // SAFETY: the descriptor is open, and the one pointer may be null.
            unsafe {
                libc::syscall(libc::SYS_pidfd_send_signal, pidfd.as_raw_fd(), libc::SIGKILL, ptr::null::<u8>(), 0)
            };
        }
    }

    /// Reaps a child that has ended, and says how it did.
    pub fn reap(mut self) -> Failure {
        self.pidfd.take().map_or(Failure::Vanished, |_| reap(self.pid))
    }

    /// Lets go of the child unharmed. A sibling does this with its inherited copy.
    pub fn disown(mut self) {
        self.pidfd = None;
    }

    /// The position of a child that has ended, or `None` if none does for a while, at most `timeout`.
    pub fn wait_any<'a>(children: impl Iterator<Item = &'a Self>, timeout: Duration) -> Result<Option<usize>> {
        let mut fds = Vec::new();
        for (position, child) in children.enumerate() {
            let Some(pidfd) = &child.pidfd else { return Ok(Some(position)) };
            fds.push(PollFd::new(pidfd.as_fd(), PollFlags::POLLIN));
        }
        match poll(&mut fds, PollTimeout::try_from(timeout).unwrap_or(PollTimeout::MAX)) {
            Ok(_) | Err(Errno::EINTR) => Ok(fds.iter().position(|fd| fd.any() == Some(true))),
            Err(errno) => Err(errno).cannot("wait for the ranks"),
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.pidfd.is_some() {
            self.kill();
            reap(self.pid);
        }
    }
}

/// `nix` reaps a child that a real-time signal killed and then fails to decode its status.
fn reap(pid: Pid) -> Failure {
    let mut status = 0;
    loop {
        // SAFETY: `status` is valid for the call.
        match Errno::result(unsafe { libc::waitpid(pid.as_raw(), &mut status, 0) }) {
            Ok(_) => break,
            Err(Errno::EINTR) => {}
            Err(_) => return Failure::Vanished,
        }
    }
    let status = ExitStatus::from_raw(status);
    status.signal().map(Failure::Signal).or(status.code().map(Failure::Exit)).unwrap_or(Failure::Vanished)
}

/// A process's proportional set size: its private memory, plus its share of each shared page. One
/// that is ending or gone has none.
pub(crate) fn pss_bytes(pid: u32) -> Result<u64> {
    let rollup = match Process::new(pid as i32).and_then(|process| process.smaps_rollup()) {
        Ok(rollup) => rollup,
        Err(_) if Process::new(pid as i32).and_then(|p| p.stat()).map_or(true, |stat| stat.vsize == 0) => return Ok(0),
        Err(error) => return Err(io::Error::other(error)).cannot(format_args!("read the memory use of process {pid}")),
    };
    Ok(rollup.memory_map_rollup.iter().filter_map(|map| map.extension.map.get("Pss")).sum())
}
