//! What Rust's borrows would have checked: that no call changes a handle while another uses it.

use std::sync::{PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard, TryLockError, TryLockResult};

use hivemem::Result;
use hivemem::binding::invalid;

use crate::status::guard;

/// The contents of a handle, for any number of calls that read them or for one that changes them.
///
/// A call that comes second is refused and does not wait. The first may be the caller of its callback, or a thread
/// that a fork has left behind.
pub struct Guarded<T> {
    /// What errors call it.
    what: &'static str,
    value: RwLock<T>,
}

impl<T> Guarded<T> {
    pub fn new(what: &'static str, value: T) -> Self {
        Self { what, value: RwLock::new(value) }
    }

    pub fn read(&self) -> Result<RwLockReadGuard<'_, T>> {
        self.unless_in_use(self.value.try_read())
    }

    pub fn write(&self) -> Result<RwLockWriteGuard<'_, T>> {
        self.unless_in_use(self.value.try_write())
    }

    /// For hivemem's own use of a handle that it has lent, which cannot be refused.
    pub fn wait_to_write(&self) -> RwLockWriteGuard<'_, T> {
        self.value.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn unless_in_use<G>(&self, attempt: TryLockResult<G>) -> Result<G> {
        match attempt {
            Ok(guard) => Ok(guard),
            Err(TryLockError::Poisoned(poisoned)) => Ok(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) => Err(self.in_use()),
        }
    }

    pub fn in_use(&self) -> hivemem::Error {
        invalid(format!("{} is in use by another call; use it from one thread at a time", self.what))
    }
}

/// Frees a handle, unless a call is using its `contents`. That sets the last error, and leaves the handle valid.
pub unsafe fn free_unused<H, T>(handle: *mut H, contents: impl FnOnce(&H) -> &Guarded<T>) {
    guard(|| {
        // SAFETY: the caller vouches that the handle is null or valid.
        let Some(valid) = (unsafe { handle.as_ref() }) else { return Ok(()) };
        drop(contents(valid).write()?);
        // SAFETY: it came from `handle`, and no call is using it.
        drop(unsafe { Box::from_raw(handle) });
        Ok(())
    });
}
