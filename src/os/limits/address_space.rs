//! The limit on address space, which `ulimit -v` sets.

use std::fmt::Display;

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit};
use procfs::process::Process;

use super::reclaim;
use crate::error::Result;

/// The address space that is left for the heap's small requests, whose failure aborts the process.
const HEADROOM: u64 = 8 << 20;

/// Refuses a mapping of any size that `ulimit -v` has no room for. With no such limit it is one system call.
pub(crate) fn require(bytes: usize, what: impl Display) -> Result<()> {
    reclaim::require_room(room, bytes, &what)
}

/// The bytes that may still be mapped, if there is a limit.
pub(in crate::os) fn room() -> Option<u64> {
    let (limit, _) = getrlimit(Resource::RLIMIT_AS).ok().filter(|&(soft, _)| soft != RLIM_INFINITY)?;
    Some(limit.saturating_sub(Process::myself().ok()?.stat().ok()?.vsize + HEADROOM))
}
