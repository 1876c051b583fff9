//! The harness for tests of several processes.

use std::ffi::{c_char, c_void};
use std::io::{self, Write};
use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, PoisonError};

use hivemem::testing::{self, Ranks};
use hivemem::{Error, Result, binding};

use crate::arguments::{Builder, given, given_time};
use crate::array::hivemem_array;
use crate::group::{hivemem_rank, hivemem_rank_function, hivemem_transport};
use crate::status::{guard, hivemem_status};

/// This process's first failed assertion, whose status a helper function or another thread may not have passed on.
fn first_failure() -> MutexGuard<'static, Option<Error>> {
    static FIRST: Mutex<Option<Error>> = Mutex::new(None);
    FIRST.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The options of a test's ranks. Times are in seconds.
#[repr(C)]
pub struct hivemem_test_options {
    size: usize,
    transport: MaybeUninit<hivemem_transport>,
    /// Delays each rank at its start, after each collective, and around each message, as `seed` decides. Without it,
    /// the seed in the variable HIVEMEM_TEST_SEED does so, if there is one.
    random_delays: bool,
    /// Prints the ranks' output even if the test passes.
    show_output: bool,
    seed: u64,
    /// The longest of the random delays. The default is 0.05.
    longest_delay: f64,
    /// How long the ranks may take in all. The default is 60.
    timeout: f64,
    /// Kills rank `kill_rank` with SIGKILL as it comes to this collective of its own, counted from 1. It is
    /// HIVEMEM_ERROR_INVALID if the ranks finish sooner.
    kill_at: u64,
    kill_rank: usize,
}

impl hivemem_test_options {
    fn ranks(&self, size: usize) -> Result<Ranks> {
        Ok(Ranks::new(size)
            .with(hivemem_transport::read(self.transport)?, Ranks::transport)
            .with(self.random_delays.then_some(self.seed), Ranks::random_delays)
            .with(given_time(self.longest_delay, "the longest delay")?, Ranks::longest_delay)
            .with(given_time(self.timeout, "the timeout")?, Ranks::timeout)
            .with(given(self.kill_at), |ranks, collective| ranks.kill_at(self.kill_rank, collective)))
    }
}

/// Like hivemem_fork, for a test. Each rank's output is kept apart, and goes to the standard error if the test fails. A
/// rank that crashes, or that is busy at the timeout, prints its stack. The status is HIVEMEM_ERROR_ASSERTION if any
/// rank's was, else the group's error, and else HIVEMEM_ERROR_SKIPPED if a rank skipped the test. `options` and
/// `results` may be NULL.
///
/// Ownership: the caller frees each result. Threads: the process must have only one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_test_run(
    ranks: usize,
    options: *const hivemem_test_options,
    body: hivemem_rank_function,
    user: *mut c_void,
    results: *mut *mut hivemem_array,
) -> hivemem_status {
    guard(|| {
        let (options, body, wanted) = (options!(options)?, need!(body)?, if results.is_null() { 0 } else { ranks });
        let results = room!(results, wanted, wanted)?;
        let run = |rank| {
            first_failure().take();
            // SAFETY: the function gets what its type promises.
            let result = hivemem_rank::run(rank, |rank| unsafe { body(rank, user) });
            first_failure().take().map_or(result, Err)
        };
        let test = binding::fork_test(&options.ranks(ranks)?, run)?;
        if options.show_output || !matches!(test.results, Ok(_) | Err(Error::Skipped { .. })) {
            let _ = io::stderr().write_all(test.output.as_bytes());
        }
        hivemem_array::set_all(results, test.results?)
    })
}

/// Like hivemem_fail, with HIVEMEM_ERROR_ASSERTION. A test's rank then fails, whatever it returns. The macros of
/// hivemem/testing.h call it.
///
/// Ownership: the message is copied. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_test_fail(message: *const c_char) -> hivemem_status {
    guard(|| {
        let error = binding::assertion(path!(message)?.display().to_string());
        first_failure().get_or_insert_with(|| error.clone());
        Err(error)
    })
}

/// Like hivemem_fail, with HIVEMEM_ERROR_SKIPPED, which a test's rank returns to skip the test.
///
/// Ownership: the message is copied. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_test_skip(message: *const c_char) -> hivemem_status {
    guard(|| Err(testing::skip(path!(message)?.display())))
}

/// A function of a coverage runtime.
pub type hivemem_coverage_function = Option<unsafe extern "C" fn()>;

/// Has forked ranks call `reset` as they start, and `write` as they end. The end of this header does so for gcov and
/// for LLVM, so a program need not. `reset` may be NULL.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_note_coverage(
    reset: hivemem_coverage_function,
    write: hivemem_coverage_function,
) -> hivemem_status {
    // SAFETY: the functions are the caller's.
    guard(|| need!(write).map(|write| unsafe { binding::note_coverage(reset, write) }))
}
