//! Printing where a test's rank is when it crashes, or when it is asked.
//!
//! Reading symbols is not safe in a signal handler: it may wait for a lock that the interrupted code holds. That is
//! why only tests do it. A crash ends the process on an alarm, and a rank that was asked is about to be killed.

use std::backtrace::Backtrace;
use std::cell::Cell;
use std::ffi::c_int;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;
use std::{io, ptr};

use nix::libc;
use nix::sys::signal::{self, SaFlags, SigAction, SigHandler, SigSet, Signal};
use nix::unistd::{getpid, gettid, write};

/// Asks a rank to print its stack and go on.
pub(crate) const SHOW_STACK: Signal = Signal::SIGQUIT;
const CRASHES: [Signal; 5] = [Signal::SIGBUS, Signal::SIGILL, Signal::SIGFPE, Signal::SIGABRT, Signal::SIGTRAP];
const HANDLER_STACK_BYTES: usize = 1 << 20;
const SECONDS_TO_PRINT: u32 = 10;

static CRASH: AtomicI32 = AtomicI32::new(0);
static TEST_THREAD: AtomicI32 = AtomicI32::new(0);

thread_local! {
    static IS_TEST_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Installs the handlers. The calling thread is the one whose stack [`SHOW_STACK`] prints.
pub(crate) fn install() {
    IS_TEST_THREAD.set(true);
    TEST_THREAD.store(gettid().as_raw(), Relaxed);
    let memory = Vec::leak(vec![0u8; HANDLER_STACK_BYTES]);
    let stack = libc::stack_t { ss_sp: memory.as_mut_ptr().cast(), ss_flags: 0, ss_size: memory.len() };
    // SAFETY: the memory is never freed, and nothing else uses it.
    unsafe { libc::sigaltstack(&stack, ptr::null_mut()) };
    handle(Signal::SIGSEGV, SigHandler::Handler(on_segfault), SaFlags::SA_ONSTACK);
    CRASHES.into_iter().for_each(|crash| handle(crash, SigHandler::Handler(on_crash), SaFlags::empty()));
    handle(SHOW_STACK, SigHandler::Handler(on_request), SaFlags::SA_RESTART);
}

fn handle(signal: Signal, handler: SigHandler, flags: SaFlags) {
    // SAFETY: the handlers are this file's, and the old ones are never called.
    let _ = unsafe { signal::sigaction(signal, &SigAction::new(handler, flags, SigSet::empty())) };
}

/// The test's thread has a stack for handlers, so its own may have overflowed. That of Rust's other threads is too
/// small, so they take the signal again on their own stack.
extern "C" fn on_segfault(number: c_int) {
    if IS_TEST_THREAD.get() {
        return on_crash(number);
    }
    handle(Signal::SIGSEGV, SigHandler::Handler(on_crash), SaFlags::empty());
    let _ = signal::raise(Signal::SIGSEGV);
}

extern "C" fn on_crash(number: c_int) {
    CRASH.store(number, Relaxed);
    handle(Signal::SIGALRM, SigHandler::Handler(end_by_crash), SaFlags::empty());
    nix::unistd::alarm::set(SECONDS_TO_PRINT);
    print_stack(Signal::try_from(number).map_or("a crash", Signal::as_str));
    end_by_crash(number);
}

extern "C" fn end_by_crash(_: c_int) {
    let crash = Signal::try_from(CRASH.load(Relaxed)).unwrap_or(Signal::SIGABRT);
    handle(crash, SigHandler::SigDfl, SaFlags::empty());
    let _ = SigSet::from(crash).thread_unblock();
    let _ = signal::raise(crash);
}

extern "C" fn on_request(number: c_int) {
    if IS_TEST_THREAD.get() {
        return print_stack("still running");
    }
    // SAFETY: the call takes no pointers.
    unsafe { libc::syscall(libc::SYS_tgkill, getpid().as_raw(), TEST_THREAD.load(Relaxed), number) };
}

fn print_stack(what: &str) {
    // `eprintln` would take a lock.
    let _ = write(io::stderr(), format!("{what} at:\n{}", Backtrace::force_capture()).as_bytes());
}
