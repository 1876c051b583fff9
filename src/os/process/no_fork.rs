//! Descriptors that a forked child does not keep, whoever forks. A listener's copy would keep its name
//! bound and its callers waiting, and a lifeline's would keep its target alive, for as long as the child lives.

use std::ops::Deref;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32};

use nix::libc;

const FREE: i32 = -1;

/// A descriptor beyond these is inherited as usual.
static SOCKETS: [AtomicI32; 2048] = [const { AtomicI32::new(FREE) }; 2048];

#[derive(Debug)]
pub(crate) struct NoFork<T: AsFd = OwnedFd>(T);

/// The child's copy of a [`NoFork`] still owns its number, so that is given another, idle socket.
extern "C" fn replace_all() {
    for number in SOCKETS.iter().map(|slot| slot.swap(FREE, SeqCst)).filter(|&number| number != FREE) {
        // SAFETY: these calls take no pointers and are safe after a fork. `number` is open and ours.
        unsafe {
            let idle = libc::socket(libc::AF_UNIX, libc::SOCK_SEQPACKET, 0);
            libc::dup3(idle, number, libc::O_CLOEXEC);
            libc::close(idle);
        }
    }
}

fn swap_one(old: i32, new: i32) {
    SOCKETS.iter().any(|slot| slot.compare_exchange(old, new, SeqCst, SeqCst).is_ok());
}

impl<T: AsFd> NoFork<T> {
    pub fn new(socket: T) -> Self {
        static REGISTERED: AtomicBool = AtomicBool::new(false);
        if !REGISTERED.swap(true, SeqCst) {
            // SAFETY: the handler uses only atomics and system calls.
            unsafe { libc::pthread_atfork(None, None, Some(replace_all)) };
        }
        swap_one(FREE, socket.as_fd().as_raw_fd());
        Self(socket)
    }
}

impl<T: AsFd> Deref for NoFork<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T: AsFd> AsFd for NoFork<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl<T: AsFd> Drop for NoFork<T> {
    fn drop(&mut self) {
        swap_one(self.0.as_fd().as_raw_fd(), FREE);
    }
}
