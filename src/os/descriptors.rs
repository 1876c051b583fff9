//! Making room for new descriptors, and keeping them off the numbers of the standard streams.
//!
//! The kernel gives out the lowest number that is free. In a program that has closed its standard
//! error, that is 2, and the next log line would go into a segment, a socket or a saved file.

use std::io;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};

use nix::fcntl::{OFlag, open};
use nix::libc::{self, STDERR_FILENO};
use nix::sys::stat::Mode;

/// Opens `/dev/null` as each standard stream that is closed, as Rust and glibc do at a program's start.
/// Call it ahead of making a descriptor, since a program may close them at any time.
pub(crate) fn reserve_standard() -> nix::Result<()> {
    // SAFETY: the call takes no pointers, and only reads a descriptor's flags.
    while (0..=STDERR_FILENO).any(|number| unsafe { libc::fcntl(number, libc::F_GETFD) } < 0) {
        let null = open("/dev/null", OFlag::O_RDWR, Mode::empty())?;
        // Another thread may have taken the number meanwhile.
        if null.as_raw_fd() <= STDERR_FILENO {
            std::mem::forget(null);
        }
    }
    Ok(())
}

/// Moves a descriptor that has come with a standard stream's number. Unlike [`reserve_standard`], it
/// costs a message that has none no system call.
pub(in crate::os) fn above_standard(descriptor: OwnedFd) -> io::Result<OwnedFd> {
    if descriptor.as_raw_fd() > STDERR_FILENO { Ok(descriptor) } else { descriptor.try_clone() }
}

/// A descriptor that only keeps a number from being taken.
pub(in crate::os) fn placeholder() -> nix::Result<OwnedFd> {
    reserve_standard()?;
    open("/", OFlag::O_PATH | OFlag::O_CLOEXEC, Mode::empty())
}

/// Fails unless `count` more descriptors can be opened. It is for code that panics or leaks where they cannot.
pub(crate) fn require(count: usize) -> io::Result<()> {
    let first = placeholder()?;
    (1..count).map(|_| first.as_fd().try_clone_to_owned()).collect::<io::Result<Vec<_>>>().map(drop)
}

/// Sends this process's standard output and error to a file. C's streams then hold nothing that a crash would lose.
pub(crate) fn redirect_output(file: &std::fs::File) -> crate::error::Result<()> {
    // SAFETY: every C library defines this.
    unsafe extern "C" {
        static stdout: *mut nix::libc::FILE;
    }
    // SAFETY: the stream is the C library's own, and is given no buffer.
    unsafe { nix::libc::setvbuf(stdout, std::ptr::null_mut(), nix::libc::_IONBF, 0) };
    let redirected = nix::unistd::dup2_stdout(file).and_then(|()| nix::unistd::dup2_stderr(file));
    crate::error::Context::cannot(redirected, "redirect a rank's output")
}
