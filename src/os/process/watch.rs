//! Learning of a process's end from a descriptor.

use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::ptr;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use nix::errno::Errno;
use nix::libc;
use nix::sys::socket::{AddressFamily, SockFlag, SockType, socketpair};
use procfs::process::Process;

use super::no_fork::NoFork;
use crate::error::{Context, Result};
use crate::os::sync::threads;
use crate::os::{descriptors, ready};

/// How often a thread looks at a process where there are no pidfds.
const POLL: Duration = Duration::from_millis(5);

/// A descriptor that is readable once its process has ended. It can be sent to another PID namespace.
///
/// It is a pidfd. Under an older valgrind, which has none, it is a socket whose other end closes with the process.
#[derive(Debug)]
pub(crate) struct Watch(pub OwnedFd);

impl Watch {
    pub fn open(pid: u32) -> nix::Result<Self> {
        match open_pidfd(pid) {
            Err(Errno::ENOSYS) => Self::by_polling(pid),
            opened => opened.map(Self),
        }
    }

    pub fn current() -> Result<Self> {
        Self::open(std::process::id()).cannot("open a pidfd")
    }

    /// Where there are no pidfds, a watch, and the descriptor that a forked child must keep until it ends.
    pub(super) fn for_a_fork() -> nix::Result<Option<(Self, OwnedFd)>> {
        let has_none = matches!(open_pidfd(std::process::id()), Err(Errno::ENOSYS));
        has_none.then(Self::with_other_end).transpose()
    }

    fn with_other_end() -> nix::Result<(Self, OwnedFd)> {
        let (watch, other_end) = socketpair(AddressFamily::Unix, SockType::Stream, None, SockFlag::SOCK_CLOEXEC)?;
        Ok((Self(watch), other_end))
    }

    /// A thread keeps the other end for as long as the process and the watch both last.
    fn by_polling(pid: u32) -> nix::Result<Self> {
        let (watch, other_end) = Self::with_other_end()?;
        let other_end = NoFork::new(other_end);
        let is_watched = move || ready::wait(&[other_end.as_fd()], POLL).is_ok_and(|ready| ready.is_empty());
        threads::start("hivemem-poller", move || while !has_ended(pid) && is_watched() {})
            .map_err(|_| Errno::EAGAIN)?;
        Ok(watch)
    }

    /// It fails with `ENOSYS` where there are no pidfds.
    pub(super) fn signal(&self, signal: i32) -> nix::Result<()> {
        if LACKS_PIDFDS.load(Relaxed) {
            return Err(Errno::ENOSYS);
        }
        let (number, no_info) = (self.0.as_raw_fd(), ptr::null::<u8>());
        // SAFETY: the descriptor is open, and the one pointer may be null.
        Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_send_signal, number, signal, no_info, 0) }).map(drop)
    }

    pub fn has_ended(&self) -> bool {
        ready::wait(&[self.as_fd()], Duration::ZERO).is_ok_and(|ready| !ready.is_empty())
    }
}

impl AsFd for Watch {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// valgrind prints a warning for each call that it does not know.
static LACKS_PIDFDS: AtomicBool = AtomicBool::new(false);

fn open_pidfd(pid: u32) -> nix::Result<OwnedFd> {
    descriptors::reserve_standard()?;
    if LACKS_PIDFDS.load(Relaxed) {
        return Err(Errno::ENOSYS);
    }
    // SAFETY: the call takes no pointers.
    let opened = Errno::result(unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) });
    LACKS_PIDFDS.fetch_or(opened == Err(Errno::ENOSYS), Relaxed);
    // SAFETY: the descriptor is new, so nothing else owns it.
    opened.map(|number| unsafe { OwnedFd::from_raw_fd(number as RawFd) })
}

/// Whether the process has ended, be it reaped or not.
pub(crate) fn has_ended(pid: u32) -> bool {
    match open_pidfd(pid) {
        Ok(pidfd) => Watch(pidfd).has_ended(),
        Err(Errno::ENOSYS) => match Process::new(pid as i32).and_then(|process| process.stat()) {
            Ok(stat) => stat.state == 'Z' && stat.num_threads <= 1,
            Err(error) => matches!(error, procfs::ProcError::NotFound(_)),
        },
        Err(errno) => errno == Errno::ESRCH,
    }
}
