//! What hivemem needs from Linux and the processor, behind safe interfaces.
#![allow(unsafe_code)]

pub(crate) mod cpu;
pub(crate) mod descriptors;
pub(crate) mod disk;
pub(crate) mod memory;
#[cfg(feature = "metis")]
pub(crate) mod metis;
pub(crate) mod process;
pub(crate) mod ready;
pub(crate) mod socket;
pub(crate) mod sync;
