//! The limits that are set on this process, and what is done when a request would pass one.

pub(crate) mod address_space;
pub(crate) mod cgroup;
pub(crate) mod reclaim;
