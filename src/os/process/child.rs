//! Starting children that end with their parent, and learning how they end.

use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::panic::{self, AssertUnwindSafe};
use std::process::{Command, ExitStatus};
use std::sync::Mutex;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use nix::errno::Errno;
use nix::libc;
use nix::sys::prctl;
use nix::sys::signal::{SigSet, Signal};
use nix::unistd::{ForkResult, Pid, getpid, getppid};
use procfs::process::Process;

use crate::error::{Context, Error, Failure, Result};
use crate::os::cache_lock::lock_cache;
use crate::os::descriptors;
use crate::os::memory::segment;
use crate::os::process::no_fork::NoFork;
use crate::os::process::{self, Watch, coverage};
use crate::os::sync::parallel::lock;

/// Has the kernel kill this process when the thread that started it ends.
///
/// That thread stays until the child is gone, so the signal means that the parent died. Unlike a
/// watching thread, it also reaches a child that is stopped or has not yet joined.
pub(crate) fn end_with(parent: Pid) -> nix::Result<()> {
    prctl::set_pdeathsig(Signal::SIGKILL)?;
    if getppid() == parent { Ok(()) } else { Err(Errno::ESRCH) }
}

/// Stops ignoring `SIGCHLD`, which a process inherits, and under which children's statuses are lost.
pub(crate) fn keep_statuses() {
    // SAFETY: zeros are a valid `sigaction`, the first call only fills it, and the default action runs no code.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        if libc::sigaction(libc::SIGCHLD, ptr::null(), &mut current) == 0 && current.sa_sigaction == libc::SIG_IGN {
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
    }
}

/// The process that has threads which hold no lock, and how many.
static IDLE_THREADS: Mutex<(u32, i64)> = Mutex::new((0, 0));

/// Lets this process fork beside so many other threads. They must stay asleep, and hold no lock.
pub(crate) fn note_idle_threads(count: usize) {
    *lock(&IDLE_THREADS) = (process::current(), count as i64);
}

fn idle_threads() -> i64 {
    let noted = lock_cache(&IDLE_THREADS).filter(|noted| noted.0 == process::current()).map_or(0, |noted| noted.1);
    // SAFETY: the name is a C string, and the result is only compared.
    let has_thread_sanitizer = !unsafe { libc::dlsym(libc::RTLD_DEFAULT, c"__tsan_init".as_ptr()) }.is_null();
    // That has a thread of its own, which it prepares for a fork.
    noted + i64::from(has_thread_sanitizer)
}

/// Proof that the process had one thread at work, and so may fork. Its holder starts no thread.
pub(crate) struct Forker(());

impl Forker {
    pub fn new() -> Result<Self> {
        // A thread that has been joined still counts until the kernel has cleared it away.
        let start = Instant::now();
        loop {
            let stat = Process::myself().and_then(|me| me.stat()).map_err(process::into_io);
            match stat.cannot("count this process's threads")?.num_threads {
                threads if threads <= 1 + idle_threads() => break,
                _ if start.elapsed() < Duration::from_millis(500) => thread::sleep(Duration::from_millis(1)),
                threads => return Err(Error::Threaded { threads: threads as usize }),
            }
        }
        if segment::draft_is_open() {
            return Err(Error::bad_argument("cannot fork ranks while a tensor is being filled"));
        }
        Ok(Self(()))
    }

    pub fn fork(&self) -> Result<Forked> {
        let parent = getpid();
        let socket = Watch::for_a_fork().cannot("watch a rank")?;
        flush_output();
        // SAFETY: no other thread holds a lock, and no draft exists, which the child would lack.
        match (unsafe { nix::unistd::fork() }.cannot("fork a rank")?, socket) {
            (ForkResult::Parent { child }, None) => Child::watch(child, false).map(Forked::Parent),
            (ForkResult::Parent { child }, Some((watch, _))) => {
                Ok(Forked::Parent(Child { pid: child, watch: Some(watch), leads: false, parent: process::current() }))
            }
            (ForkResult::Child, _) if end_with(parent).is_err() => exit(1),
            (ForkResult::Child, socket) => {
                Ok(Forked::Child(InChild { _watched_end: socket.map(|(_, other_end)| NoFork::new(other_end)) }))
            }
        }
    }
}

pub(crate) enum Forked {
    Parent(Child),
    Child(InChild),
}

/// The child's side of a fork.
pub(crate) struct InChild {
    _watched_end: Option<NoFork>,
}

impl InChild {
    /// Runs `body` and exits. The parent's destructors and exit handlers do not run here.
    pub fn run(self, body: impl FnOnce()) -> ! {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            coverage::reset();
            body();
            flush_output();
            coverage::write();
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

/// A child process. Dropping it, in its parent, kills and reaps it.
#[derive(Debug)]
pub(crate) struct Child {
    pid: Pid,
    /// `None` once the child is gone.
    watch: Option<Watch>,
    /// Whether it leads a process group, all of which then gets its signals and ends with it.
    leads: bool,
    parent: u32,
}

impl Child {
    /// Runs a program. The calling thread must outlive it.
    pub fn spawn(mut command: Command, leads: bool) -> Result<Self> {
        let parent = getpid();
        if leads {
            command.process_group(0);
        }
        // SAFETY: the closure only makes system calls, which is safe between `fork` and `exec`.
        unsafe { command.pre_exec(move || Ok(end_with(parent).and_then(|()| SigSet::empty().thread_set_mask())?)) };
        let child = descriptors::reserve_standard().map_err(io::Error::from).and_then(|()| command.spawn());
        let child = child.cannot(format_args!("run {:?}", command.get_program()))?;
        Self::watch(Pid::from_raw(child.id() as i32), leads)
    }

    fn watch(pid: Pid, leads: bool) -> Result<Self> {
        let child = |watch| Self { pid, watch, leads, parent: process::current() };
        match Watch::open(pid.as_raw() as u32) {
            Ok(watch) => Ok(child(Some(watch))),
            // Where `SIGCHLD` is ignored, a quick child may be gone already.
            Err(Errno::ESRCH) => Ok(child(None)),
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

    /// What becomes readable when the child ends, or `None` if it is gone.
    pub fn ending(&self) -> Option<&Watch> {
        self.watch.as_ref()
    }

    pub fn signal(&self, signal: i32) {
        match &self.watch {
            // SAFETY: the call takes no pointers. Until the child is reaped, the group's ID is its own.
            Some(_) if self.leads => _ = unsafe { libc::killpg(self.pid.as_raw(), signal) },
            Some(watch) => self.signal_alone(watch, signal),
            None => {}
        }
    }

    fn signal_alone(&self, watch: &Watch, signal: i32) {
        if watch.signal(signal) == Err(Errno::ENOSYS) {
            // SAFETY: the call takes no pointers. Until the child is reaped, its ID is its own.
            unsafe { libc::kill(self.pid.as_raw(), signal) };
        }
    }

    /// Kills the child, if it has not ended, and says how it did.
    pub fn end(&mut self) -> Failure {
        self.signal(libc::SIGKILL);
        let Some(watch) = self.watch.take() else { return Failure::Vanished };
        // It may have left its process group.
        self.signal_alone(&watch, libc::SIGKILL);
        reap(self.pid)
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if self.parent == process::current() {
            self.end();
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
