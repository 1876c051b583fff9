//! Guarding a program's signal handlers from a C library.

use std::mem::MaybeUninit;
use std::ptr;

use nix::libc::{SIGABRT, SIGTERM, sigaction};

/// Runs `call`, and then puts back the actions for `SIGTERM` and `SIGABRT`. A library that saves and
/// restores them with `signal` loses their flags, without which a handler gets the wrong arguments.
pub(crate) fn keeping_handlers<T>(call: impl FnOnce() -> T) -> T {
    let saved = [SIGTERM, SIGABRT].map(|signal| {
        let mut action = MaybeUninit::zeroed();
        // SAFETY: with no new action the call only writes the current one, to memory of that type.
        unsafe { sigaction(signal, ptr::null(), action.as_mut_ptr()) };
        (signal, action)
    });
    let result = call();
    for (signal, action) in saved {
        // SAFETY: this is the action that the program itself had installed.
        unsafe { sigaction(signal, action.as_ptr(), ptr::null_mut()) };
    }
    result
}
