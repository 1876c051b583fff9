//! Ending the work on a batch early.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Error, Result};

/// Tells those who work on a batch that it is no longer wanted.
#[derive(Default)]
pub(crate) struct Stop(AtomicBool);

impl Stop {
    pub fn set(&self) {
        self.0.store(true, Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Relaxed)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_set() { Err(Error::Gone { what: "the epoch".into() }) } else { Ok(()) }
    }
}
