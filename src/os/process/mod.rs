//! Processes, and learning of their end through pidfds.

pub(crate) mod ancestors;
pub(crate) mod child;
pub(crate) mod coverage;
pub(crate) mod lifeline;
pub(crate) mod no_fork;
pub(crate) mod signals;
pub(crate) mod stack_trace;
mod watch;

use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};

use nix::libc;
use procfs::ProcError;
use procfs::process::Process;
pub(crate) use watch::{Watch, has_ended};

use crate::error::{Context, Result};

/// This process's ID, without the system call, which would double the time of a barrier.
pub(crate) fn current() -> u32 {
    static ID: AtomicU32 = AtomicU32::new(0);
    static FORKS_CLEAR_IT: AtomicBool = AtomicBool::new(false);
    extern "C" fn clear() {
        ID.store(0, Relaxed);
    }
    if let id @ 1.. = ID.load(Relaxed) {
        return id;
    }
    let id = std::process::id();
    // SAFETY: the handler only stores to an atomic, and does no harm if threads register it twice.
    if FORKS_CLEAR_IT.load(Acquire) || unsafe { libc::pthread_atfork(None, None, Some(clear)) } == 0 {
        FORKS_CLEAR_IT.store(true, Release);
        ID.store(id, Relaxed);
    }
    id
}

/// Has `exit` call `handler`, unless there is no memory to note that.
pub(crate) fn at_exit(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function, and the C library runs it before it unloads this code.
    unsafe { libc::atexit(handler) };
}

/// What tells this process's PID namespace from any other. It is never 0.
pub(crate) fn namespace() -> u64 {
    std::fs::metadata("/proc/self/ns/pid").map_or(1, |metadata| metadata.ino())
}

/// Ends this process as the kernel would.
pub(crate) fn kill_current() -> ! {
    let _ = nix::sys::signal::raise(nix::sys::signal::SIGKILL);
    // The first process of a PID namespace cannot kill itself.
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(128 + libc::SIGKILL) }
}

/// The path by which to run this very program again, even if its file has been replaced.
pub(crate) fn own_program() -> PathBuf {
    let (link, inode) = ("/proc/self/exe", |file: io::Result<Metadata>| file.map(|file| file.ino()).ok());
    // Under valgrind the link leads to valgrind, except where it is opened or read.
    let opened = inode(File::open(link).and_then(|file| file.metadata()));
    let is_emulated = opened.is_some() && opened != inode(std::fs::metadata(link));
    std::env::current_exe().ok().filter(|_| is_emulated).unwrap_or(link.into())
}

/// The system's own error, with its code.
pub(in crate::os) fn into_io(error: ProcError) -> io::Error {
    if let ProcError::Io(error, _) = error { error } else { io::Error::other(error) }
}

fn is_ending(pid: u32) -> bool {
    match Process::new(pid as i32).and_then(|process| process.stat()) {
        Ok(stat) => stat.vsize == 0,
        Err(error) => !matches!(into_io(error).raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM)),
    }
}

/// A process's proportional set size: its private memory, plus its share of each shared page. One
/// that is ending or gone has none.
pub(crate) fn pss_bytes(pid: u32) -> Result<u64> {
    let rollup = match Process::new(pid as i32).and_then(|process| process.smaps_rollup()) {
        Ok(rollup) => rollup,
        Err(_) if is_ending(pid) => return Ok(0),
        Err(error) => return Err(into_io(error)).cannot(format_args!("read the memory use of process {pid}")),
    };
    Ok(rollup.memory_map_rollup.iter().filter_map(|map| map.extension.map.get("Pss")).sum())
}
