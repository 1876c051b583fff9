//! The atomics and pauses of the lock-free protocols. `tests/model.rs` puts a model checker's in their place.

pub(crate) use std::hint::spin_loop;
pub(crate) use std::sync::atomic::{AtomicU32, AtomicU64, fence};
pub(crate) use std::thread::{sleep, yield_now};

/// How often a loop tries before it falls back on a slower way. The model tries once, so that it reaches them all.
pub(crate) const fn tries(count: u32) -> u32 {
    count
}
