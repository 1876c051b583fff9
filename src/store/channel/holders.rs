//! Who still needs a tensor's rows. Its owners keep them, past a delete too, until nobody does.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::Result;
use crate::group::RankState;
use crate::os::memory::segment::Shared;

/// A count, in shared memory, of the processes that have a handle, and of the catalogue.
#[derive(Clone)]
pub(in crate::store) struct Holders(Arc<Shared>);

impl Holders {
    /// The catalogue is the first.
    pub fn new() -> Result<Self> {
        let holders = Self(Arc::new(Shared::zeroed(size_of::<AtomicU32>(), "a tensor")?));
        holders.word().store(1, Relaxed);
        Ok(holders)
    }

    pub fn map(segment: OwnedFd) -> Result<Self> {
        Shared::map(segment).map(|segment| Self(Arc::new(segment)))
    }

    fn word(&self) -> &AtomicU32 {
        self.0.atomic(0)
    }

    pub fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        Some(self.0.descriptor())
    }

    pub fn count(&self) -> usize {
        self.word().load(Relaxed) as usize
    }

    /// Counts a holder in, unless the rows are gone.
    pub fn hold(&self) -> bool {
        self.word().fetch_update(Relaxed, Relaxed, |count| (count > 0).then_some(count + 1)).is_ok()
    }

    /// Counts a holder out. After the last, every rank's service drops its rows.
    pub fn let_go(&self, rank_state: &RankState) {
        if self.word().fetch_sub(1, Relaxed) == 1 {
            rank_state.wake_services();
        }
    }
}
