//! Threads, and waiting for other threads and processes.

pub(crate) mod atomics;
pub(crate) mod futex;
pub(crate) mod group_futex;
pub(crate) mod interrupt;
pub(crate) mod openmp;
pub(crate) mod parallel;
pub(crate) mod threads;
