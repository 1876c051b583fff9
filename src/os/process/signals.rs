//! The signals that ask a program to end.

use std::ffi::c_int;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};

use crate::os::sync::parallel::lock;

const TERMINATION: [Signal; 2] = [Signal::SIGTERM, Signal::SIGINT];

static CAUGHT: AtomicUsize = AtomicUsize::new(0);
static CATCHERS: Mutex<Catchers> = Mutex::new(Catchers { count: 0, replaced: Vec::new() });

struct Catchers {
    /// How many [`Termination`]s there are.
    count: usize,
    /// The actions from before the first.
    replaced: Vec<(Signal, SigAction)>,
}

/// Gives the actions that it has replaced.
fn count_termination(flags: SaFlags) -> Vec<(Signal, SigAction)> {
    extern "C" fn count(_: c_int) {
        CAUGHT.fetch_add(1, Relaxed);
    }
    let action = SigAction::new(SigHandler::Handler(count), flags | SaFlags::SA_RESTART, SigSet::empty());
    // SAFETY: the handler only adds to an atomic, and the old one is never called from here.
    let replace = |signal| Some((signal, unsafe { signal::sigaction(signal, &action) }.ok()?));
    TERMINATION.into_iter().filter_map(replace).collect()
}

/// For a process that another one ends. Unlike `SIG_IGN`, this does not pass to the programs that it runs.
pub(crate) fn ignore_termination() {
    count_termination(SaFlags::empty());
}

/// For a thread that writes to sockets with calls that cannot pass `MSG_NOSIGNAL`. C programs do not ignore the signal.
#[cfg(feature = "http")]
pub(crate) fn block_sigpipe() {
    let _ = SigSet::from(Signal::SIGPIPE).thread_block();
}

/// While it lives, the first `SIGTERM` and the first `SIGINT` are noted, and a second of either ends the process.
pub(crate) struct Termination(usize);

impl Termination {
    pub fn catch() -> Self {
        let (mut catchers, before) = (lock(&CATCHERS), CAUGHT.load(Relaxed));
        if catchers.count == 0 {
            catchers.replaced = count_termination(SaFlags::SA_RESETHAND);
        }
        catchers.count += 1;
        Self(before)
    }

    pub fn has_come(&self) -> bool {
        CAUGHT.load(Relaxed) != self.0
    }
}

impl Drop for Termination {
    fn drop(&mut self) {
        let mut catchers = lock(&CATCHERS);
        catchers.count -= 1;
        if catchers.count > 0 {
            return;
        }
        for (signal, action) in &catchers.replaced {
            // SAFETY: this is the action that the program itself had installed.
            let _ = unsafe { signal::sigaction(*signal, action) };
        }
    }
}
