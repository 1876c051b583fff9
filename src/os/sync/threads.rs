//! Starting threads. One that starts with no address space left beside its stack aborts the process.

use std::thread::{Builder, JoinHandle, Scope, ScopedJoinHandle};

use crate::error::{Context, Result};
use crate::os::limits::address_space;

/// What Rust gives a thread by default.
const STACK: usize = 2 << 20;

fn builder() -> Result<Builder> {
    address_space::require(STACK, "a thread").map(|()| Builder::new())
}

/// Runs `work` on a new thread of this name.
pub fn start<T: Send + 'static>(name: &str, work: impl FnOnce() -> T + Send + 'static) -> Result<JoinHandle<T>> {
    builder()?.name(name.into()).spawn(work).cannot("start a thread")
}

pub(in crate::os) fn start_scoped<'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() + Send + 'scope,
) -> Result<ScopedJoinHandle<'scope, ()>> {
    builder()?.spawn_scoped(scope, work).cannot("start a thread")
}
