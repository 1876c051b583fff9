//! Freeing memory that can be spared before a request is refused.

use std::fmt::Display;
use std::sync::{Mutex, Weak};

use crate::error::{Error, Result};
use crate::os::cache_lock::lock_cache;

/// What holds memory that it would give up sooner than have a request refused.
pub(crate) trait Reclaim: Send + Sync {
    /// Frees some, and says so, if all that it has would make up for the bytes that are `lacking`.
    fn free_some(&self, lacking: u64) -> bool;
}

static RECLAIM: Mutex<Option<Weak<dyn Reclaim>>> = Mutex::new(None);

/// Has requests that cannot be met turn to `holder`, in place of any earlier one.
pub(crate) fn reclaim_from(holder: Weak<impl Reclaim + 'static>) {
    if let Some(mut current) = lock_cache(&RECLAIM) {
        *current = Some(holder);
    }
}

/// Refuses a request for more `bytes` than there is `room` for, which is `None` where there is no limit.
pub(in crate::os) fn require_room(room: fn() -> Option<u64>, bytes: usize, what: &dyn Display) -> Result<()> {
    while let Some(available) = room().filter(|&available| bytes as u64 > available) {
        let holder = lock_cache(&RECLAIM).and_then(|holder| holder.as_ref()?.upgrade());
        if !holder.is_some_and(|holder| holder.free_some(bytes as u64 - available)) {
            return Err(Error::OutOfMemory { what: what.to_string(), needed: bytes as u64, available, cure: None });
        }
    }
    Ok(())
}
