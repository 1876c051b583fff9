//! The atomics of the lock-free protocols. `tests/model.rs` puts a model checker's in their place.

pub(crate) use std::sync::atomic::{AtomicU32, AtomicU64, fence};
