//! Calls into `ipc-channel`, which panics where it gets no descriptor or no address space.
//!
//! So what a call needs is checked first. Another thread can still take that in between, and then the
//! panic is caught.

use std::io;
use std::panic::{self, AssertUnwindSafe};

use ipc_channel::platform::OsIpcSender;
use ipc_channel::{IpcError, TryRecvError};
use nix::errno::Errno;

use crate::os::descriptors;

/// Makes a call that opens up to `count` descriptors.
pub(in crate::group) fn opening<T>(count: usize, call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    // The first send or receive of a process opens two more, to learn this size.
    descriptors::require(count.max(2))?;
    guarded(|| {
        OsIpcSender::get_max_fragment_size();
        call()
    })
}

/// Makes a call on an endpoint that came through [`opening`].
pub(in crate::group) fn guarded<T>(call: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let lack = |_| descriptors::require(2).and(Err(Errno::ENOMEM.into()));
    panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(lack)
}

/// The system's own error, with its code.
pub(in crate::group) fn into_io(error: impl Into<TryRecvError>) -> io::Error {
    match error.into() {
        TryRecvError::IpcError(IpcError::Io(error)) => error,
        TryRecvError::IpcError(IpcError::Disconnected) => Errno::ECONNRESET.into(),
        // The kernel drops a descriptor that this process cannot open, and the message then lacks a part.
        TryRecvError::IpcError(IpcError::SerializationError(_)) => Errno::EMFILE.into(),
        TryRecvError::Empty => Errno::EAGAIN.into(),
    }
}
