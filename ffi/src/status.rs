//! Statuses, each thread's last error, and the guard that keeps panics from C.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};

use hivemem::binding::{self, Kind};
use hivemem::{Error, Result};

/// How a call ended. The numbers never change, and later releases may add more.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum hivemem_status {
    HIVEMEM_OK = 0,
    /// A callback's own error, or a bug in hivemem.
    HIVEMEM_ERROR_OTHER = 1,
    /// An argument is NULL, or breaks a rule.
    HIVEMEM_ERROR_INVALID = 2,
    /// The operating system refused a call.
    HIVEMEM_ERROR_OS = 3,
    HIVEMEM_ERROR_OUT_OF_MEMORY = 4,
    HIVEMEM_ERROR_NOT_FOUND = 5,
    HIVEMEM_ERROR_ALREADY_EXISTS = 6,
    HIVEMEM_ERROR_WRONG_DTYPE = 7,
    /// A length or a shape does not fit, or a buffer is too short.
    HIVEMEM_ERROR_WRONG_SHAPE = 8,
    /// An ID is negative or too large.
    HIVEMEM_ERROR_OUT_OF_RANGE = 9,
    /// The tensor is frozen, or its owner has shared it as read-only.
    HIVEMEM_ERROR_FROZEN = 10,
    HIVEMEM_ERROR_NOT_FROZEN = 11,
    /// The channel transport has spread the tensor's rows over the ranks.
    HIVEMEM_ERROR_ELSEWHERE = 12,
    /// A process died while it held a row lock.
    HIVEMEM_ERROR_TORN_ROW = 13,
    HIVEMEM_ERROR_BAD_FILE = 14,
    HIVEMEM_ERROR_BAD_LINE = 15,
    /// The other process is of another user or release.
    HIVEMEM_ERROR_REFUSED = 16,
    /// A host or a coordinator has ended.
    HIVEMEM_ERROR_GONE = 17,
    /// A process with several threads tried to fork a group.
    HIVEMEM_ERROR_THREADED = 18,
    /// A rank died, failed or left early. Its group is poisoned.
    HIVEMEM_ERROR_RANK_FAILED = 19,
    HIVEMEM_ERROR_SAMPLER_FAILED = 20,
    /// Two ranks called different collectives. Their group is poisoned.
    HIVEMEM_ERROR_COLLECTIVE_MISMATCH = 21,
    HIVEMEM_ERROR_TIMEOUT = 22,
    /// A service cannot take the request now.
    HIVEMEM_ERROR_UNAVAILABLE = 23,
    /// A test's rank has skipped the test.
    HIVEMEM_ERROR_SKIPPED = 24,
    /// An assertion has failed in a test's rank.
    HIVEMEM_ERROR_ASSERTION = 25,
}

impl From<&Error> for hivemem_status {
    fn from(error: &Error) -> Self {
        match Kind::of(error) {
            Kind::Other => Self::HIVEMEM_ERROR_OTHER,
            Kind::Invalid => Self::HIVEMEM_ERROR_INVALID,
            Kind::Os => Self::HIVEMEM_ERROR_OS,
            Kind::OutOfMemory => Self::HIVEMEM_ERROR_OUT_OF_MEMORY,
            Kind::NotFound => Self::HIVEMEM_ERROR_NOT_FOUND,
            Kind::AlreadyExists => Self::HIVEMEM_ERROR_ALREADY_EXISTS,
            Kind::WrongDType => Self::HIVEMEM_ERROR_WRONG_DTYPE,
            Kind::WrongShape => Self::HIVEMEM_ERROR_WRONG_SHAPE,
            Kind::OutOfRange => Self::HIVEMEM_ERROR_OUT_OF_RANGE,
            Kind::Frozen => Self::HIVEMEM_ERROR_FROZEN,
            Kind::NotFrozen => Self::HIVEMEM_ERROR_NOT_FROZEN,
            Kind::Elsewhere => Self::HIVEMEM_ERROR_ELSEWHERE,
            Kind::TornRow => Self::HIVEMEM_ERROR_TORN_ROW,
            Kind::BadFile => Self::HIVEMEM_ERROR_BAD_FILE,
            Kind::BadLine => Self::HIVEMEM_ERROR_BAD_LINE,
            Kind::Refused => Self::HIVEMEM_ERROR_REFUSED,
            Kind::Gone => Self::HIVEMEM_ERROR_GONE,
            Kind::Threaded => Self::HIVEMEM_ERROR_THREADED,
            Kind::RankFailed => Self::HIVEMEM_ERROR_RANK_FAILED,
            Kind::SamplerFailed => Self::HIVEMEM_ERROR_SAMPLER_FAILED,
            Kind::CollectiveMismatch => Self::HIVEMEM_ERROR_COLLECTIVE_MISMATCH,
            Kind::Timeout => Self::HIVEMEM_ERROR_TIMEOUT,
            Kind::Unavailable => Self::HIVEMEM_ERROR_UNAVAILABLE,
            Kind::Skipped => Self::HIVEMEM_ERROR_SKIPPED,
            Kind::Assertion => Self::HIVEMEM_ERROR_ASSERTION,
        }
    }
}

#[derive(Default)]
struct Last {
    error: Option<Error>,
    message: CString,
    /// How many errors this thread has had.
    count: u64,
}

thread_local! {
    static LAST: RefCell<Last> = RefCell::default();
}

/// C may still call while its thread is ending, when there is no last error any more.
fn last<T>(visit: impl FnOnce(&mut Last) -> T) -> Option<T> {
    LAST.try_with(|last| visit(&mut last.borrow_mut())).ok()
}

/// Text for C, which cannot hold a NUL.
pub fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}

#[cold]
fn note(error: Error) -> hivemem_status {
    let (status, message) = ((&error).into(), c_string(&error.to_string()));
    last(|last| *last = Last { error: Some(error), message, count: last.count + 1 });
    status
}

/// Runs the body of an exported function.
#[inline]
pub fn guard(body: impl FnOnce() -> Result<()>) -> hivemem_status {
    binding::Language::C.make_current();
    match panic::catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(())) => hivemem_status::HIVEMEM_OK,
        Ok(Err(error)) => note(error),
        Err(payload) => note(binding::panicked(&*payload)),
    }
}

/// Runs the body of a function that frees.
pub fn free<T>(handle: Option<Box<T>>) {
    guard(|| {
        drop(handle);
        Ok(())
    });
}

/// Calls back into C. A status that the callback passes on from a call of its own keeps that call's error.
pub fn call_back(what: &str, call: impl FnOnce() -> MaybeUninit<hivemem_status>) -> Result<()> {
    let (before, returned) = (last(|last| last.count), call());
    // SAFETY: C has returned an `int32_t`, though perhaps none of the variants.
    let status = unsafe { returned.as_ptr().cast::<i32>().read() };
    if status == hivemem_status::HIVEMEM_OK as i32 {
        return Ok(());
    }
    let own = last(|last| last.error.clone().filter(|_| Some(last.count) != before)).flatten();
    let passed_on = own.filter(|error| hivemem_status::from(error) as i32 == status);
    Err(passed_on.unwrap_or_else(|| Error::other(format!("{what} returned status {status}"))))
}

/// The message of this thread's last call that failed, or "" if none has. A call that succeeds leaves it.
///
/// Ownership: the text lasts until this thread's next call that fails. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_last_error() -> *const c_char {
    last(|last| last.message.as_ptr()).unwrap_or(c"".as_ptr())
}

/// Makes `message` this thread's last error, and returns HIVEMEM_ERROR_OTHER for a callback to return.
///
/// Ownership: the message is copied. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_fail(message: *const c_char) -> hivemem_status {
    guard(|| Err(Error::other(path!(message)?.display())))
}

/// Like hivemem_fail, with HIVEMEM_ERROR_INVALID. In a servable it blames the request, which HTTP answers with 400.
/// The same status from any other call blames the model.
///
/// Ownership: the message is copied. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_refuse(message: *const c_char) -> hivemem_status {
    guard(|| Err(Error::invalid(path!(message)?.display())))
}
