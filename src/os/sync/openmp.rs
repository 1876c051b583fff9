//! Borrowing the threads of another library's OpenMP runtime.
//!
//! Those threads spin for a while after each of that library's loops. Threads of our own would then have to share the
//! cores with them.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_uint, c_void};
use std::panic::{self, AssertUnwindSafe};
use std::process;
use std::sync::{Mutex, PoisonError};

use nix::libc;

/// GNU's entry to a parallel region, which LLVM's and Intel's runtimes also have.
type Parallel = unsafe extern "C" fn(extern "C" fn(*mut c_void), *mut c_void, c_uint, c_uint);
type MaxThreads = unsafe extern "C" fn() -> c_int;

thread_local! {
    static BORROWED: Cell<Option<OpenMp>> = const { Cell::new(None) };
}

/// An OpenMP runtime that this process has loaded.
#[derive(Clone, Copy)]
pub struct OpenMp {
    parallel: Parallel,
    max_threads: MaxThreads,
    /// A forked child has none of the runtime's threads, and would wait for them for ever.
    process: u32,
}

impl OpenMp {
    /// The runtime that a loaded library uses, if it uses one.
    pub fn of_library(path: &CStr) -> Option<Self> {
        // SAFETY: this loads nothing, and so runs no code. The handle is never closed, so the functions stay.
        let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
        if library.is_null() {
            return None;
        }
        // SAFETY: the handle is open, these are the types of the functions of these names, and null becomes `None`.
        let (parallel, max_threads) = unsafe {
            let find = |name: &CStr| libc::dlsym(library, name.as_ptr());
            (
                std::mem::transmute::<*mut c_void, Option<Parallel>>(find(c"GOMP_parallel"))?,
                std::mem::transmute::<*mut c_void, Option<MaxThreads>>(find(c"omp_get_max_threads"))?,
            )
        };
        Some(Self { parallel, max_threads, process: process::id() })
    }

    /// From now on the calling thread's parallel loops use this runtime, or none. Gives the one that they used before.
    pub fn borrow(runtime: Option<Self>) -> Option<Self> {
        BORROWED.replace(runtime)
    }

    /// The runtime that this thread has borrowed, if it has so many threads to give.
    pub(super) fn with_threads(threads: usize) -> Option<Self> {
        let runtime = BORROWED.get().filter(|runtime| runtime.process == process::id())?;
        // SAFETY: it only reads a setting.
        (threads <= unsafe { (runtime.max_threads)() } as usize).then_some(runtime)
    }

    /// Runs `work` on each of the runtime's threads, this one among them.
    pub(super) fn run(self, work: &(dyn Fn() + Sync)) {
        extern "C" fn enter(job: *mut c_void) {
            // SAFETY: it points to the `job` below, which outlasts the region.
            unsafe { (*job.cast::<&(dyn Fn() + Sync)>())() }
        }

        let panicked = Mutex::new(None);
        let job: &(dyn Fn() + Sync) = &|| {
            if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(work)) {
                *panicked.lock().unwrap_or_else(PoisonError::into_inner) = Some(payload);
            }
        };
        // SAFETY: the call returns once every thread has left `enter`. Zeros ask for the usual team.
        unsafe { (self.parallel)(enter, (&raw const job).cast_mut().cast(), 0, 0) };
        if let Some(payload) = panicked.into_inner().unwrap_or_else(PoisonError::into_inner) {
            panic::resume_unwind(payload);
        }
    }
}
