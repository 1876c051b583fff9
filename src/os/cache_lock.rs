//! Locking a cache that a fork may have left locked.

use std::sync::{Mutex, MutexGuard, TryLockError};
use std::thread;
use std::time::Duration;

/// Locks a cache that is held only for moments, or gives up on it. In the child of a user's own
/// `fork`, the thread that held it is gone.
pub(crate) fn lock_cache<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    for round in 0..100 {
        match mutex.try_lock() {
            Ok(guard) => return Some(guard),
            Err(TryLockError::Poisoned(poisoned)) => return Some(poisoned.into_inner()),
            Err(TryLockError::WouldBlock) if round < 50 => thread::yield_now(),
            Err(TryLockError::WouldBlock) => thread::sleep(Duration::from_micros(100)),
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_that_stays_locked_is_given_up_on() {
        let cache = Mutex::new(());
        std::mem::forget(lock_cache(&cache).unwrap());
        assert!(lock_cache(&cache).is_none());
    }
}
