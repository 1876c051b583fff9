//! What hivemem needs from Linux and the processor, behind safe interfaces.
//!
//! Each folder builds on those before it: `limits`, `sync`, `memory`, `process`, `socket`.
#![allow(unsafe_code)]

pub(crate) mod cache_lock;
pub(crate) mod cpu;
pub(crate) mod descriptors;
pub(crate) mod disk;
pub(crate) mod limits;
pub(crate) mod memory;
#[cfg(feature = "metis")]
pub(crate) mod metis;
pub(crate) mod poison;
pub(crate) mod process;
pub(crate) mod ready;
pub(crate) mod socket;
pub(crate) mod sync;
pub(crate) mod valgrind;
