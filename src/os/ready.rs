//! Waiting for descriptors to become readable.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, ppoll};
use nix::sys::eventfd::{EfdFlags, EventFd};

use crate::error::{Context, Result};
use crate::os::descriptors;

/// The positions of those descriptors that are readable or closed, once there are any. There may be
/// none before the timeout, as after a signal.
pub(crate) fn wait(descriptors: &[BorrowedFd<'_>], timeout: Duration) -> Result<Vec<usize>> {
    let mut polled = Vec::from_iter(descriptors.iter().map(|&descriptor| PollFd::new(descriptor, PollFlags::POLLIN)));
    match ppoll(&mut polled, Some(timeout.min(Duration::from_secs(3600)).into()), None) {
        Ok(_) | Err(Errno::EINTR) => Ok((0..polled.len()).filter(|&at| polled[at].any() != Some(false)).collect()),
        // The kernel polls no more descriptors than the process may open.
        Err(errno) => {
            Err(if errno == Errno::EINVAL { Errno::EMFILE } else { errno }).cannot("wait for other processes")
        }
    }
}

/// A descriptor that becomes readable when a thread is to stop what it does, or to stop waiting.
#[derive(Debug)]
pub(crate) struct Stop(EventFd);

impl Stop {
    pub fn new() -> Result<Self> {
        let open = |()| EventFd::from_flags(EfdFlags::EFD_CLOEXEC | EfdFlags::EFD_NONBLOCK);
        descriptors::reserve_standard().and_then(open).map(Self).cannot("start a thread")
    }

    pub fn raise(&self) {
        let _ = self.0.write(1);
    }

    pub fn lower(&self) {
        let _ = self.0.read();
    }
}

impl AsFd for Stop {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
