//! Calling the engine without the GIL, and calling back into Python from there.

use std::cell::{Cell, RefCell};
use std::panic;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::time::Duration;

use hivemem::{Progress, binding};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::error::{Error, Result};

/// How soon a wait notices a signal.
pub const TICK: Duration = Duration::from_millis(50);
/// How long interrupted work has to clean up, before it is left to do so alone.
const UNWINDING: Duration = Duration::from_secs(1);

thread_local! {
    /// Whether Python called the engine on this thread. Only then is there a caller to raise to.
    static HAS_CALLER: Cell<bool> = const { Cell::new(false) };
    /// The exception that the engine's error stands for, while that travels up to the caller.
    static RAISED: RefCell<Option<PyErr>> = const { RefCell::new(None) };
}

/// Runs `work` without the GIL. Its waits for other processes answer signals.
pub fn released<T: Send>(py: Python, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let outer = HAS_CALLER.replace(true);
    let outcome = py.detach(work);
    HAS_CALLER.set(outer);
    RAISED.take().map_or(outcome, |raised| Err(raised.into()))
}

/// Runs Python code for the engine, on any thread. An exception reaches this thread's caller as it is, and
/// other processes as text.
pub fn call_back<T>(work: impl FnOnce(Python) -> Result<T>) -> hivemem::Result<T> {
    let outcome = Python::try_attach(|py| match work(py) {
        Ok(value) => Ok(value),
        Err(Error::Engine(error)) => Err(error),
        Err(Error::Python(raised)) => {
            let error = hivemem::Error::other(raised.to_string().trim_end_matches([':', ' ']));
            if HAS_CALLER.get() {
                RAISED.set(Some(raised));
            }
            Err(error)
        }
    });
    outcome.unwrap_or_else(|| Err(binding::gone("the Python interpreter")))
}

/// Runs Python's signal handlers, from within [`released`].
pub fn check_signals() -> hivemem::Result<()> {
    // A daemon thread that still waits when the interpreter ends is no failure of its group.
    let check = || Python::try_attach(|_| call_back(|py| Ok(py.check_signals()?)));
    HAS_CALLER.get().then(check).flatten().unwrap_or(Ok(()))
}

/// Runs a long computation on a thread, while this one answers signals. After Ctrl-C, `work` is unwound from
/// its next report of progress. Its files and memory are then cleaned up as they are after an error.
pub fn interruptible<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(Progress) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (interrupted, (running, ended)) = (Arc::new(AtomicBool::new(false)), mpsc::channel::<()>());
    let seen = interrupted.clone();
    let progress = Progress::new(move |_, _, _| {
        if seen.load(Relaxed) {
            panic::resume_unwind(Box::new("interrupted"));
        }
    });
    let worker = binding::start_thread("hivemem-call", move || {
        let _running = running;
        work(progress)
    })?;
    released(py, move || {
        while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
            check_signals().inspect_err(|_| {
                interrupted.store(true, Relaxed);
                let _ = ended.recv_timeout(UNWINDING);
            })?;
        }
        worker.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
    })
}

/// A value that one call uses at a time, until it is closed.
///
/// A second call raises and does not wait: the first may be a signal handler's caller, or a thread that a fork
/// has left behind.
pub struct Exclusive<T: Send> {
    what: &'static str,
    value: Mutex<Option<T>>,
}

impl<T: Send> Exclusive<T> {
    /// Errors call the value `what`.
    pub fn new(what: &'static str, value: T) -> Self {
        Self { what, value: Mutex::new(Some(value)) }
    }

    /// The value, which is `None` once it has been taken.
    pub fn lock(&self) -> Result<MutexGuard<'_, Option<T>>> {
        match self.value.try_lock() {
            Ok(guard) => Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => {
                let text = format!("{} is in use by another call; use it from one thread at a time", self.what);
                Err(PyRuntimeError::new_err(text).into())
            }
        }
    }

    /// For the engine's own use of a value that it has lent, which cannot be refused. The GIL is not held.
    pub fn wait_to_lock(&self) -> MutexGuard<'_, Option<T>> {
        self.value.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        work(self.lock()?.as_mut().ok_or_else(|| hivemem::binding::invalid(format!("{} is closed", self.what)))?)
    }
}

/// Dropping the value may wait for a thread, and that for the GIL to run a handler.
impl<T: Send> Drop for Exclusive<T> {
    fn drop(&mut self) {
        if let Some(value) = self.value.get_mut().ok().and_then(Option::take) {
            Python::try_attach(|py| py.detach(|| drop(value)));
        }
    }
}
