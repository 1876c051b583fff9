//! Who owns each ID.

use std::mem::MaybeUninit;

use hivemem::Policy;

use crate::arguments::{Output, handle};
use crate::array::hivemem_array;
use crate::status::{free, guard, hivemem_status};

/// Which part owns each of the IDs from 0 to its length. In a group of n ranks, rank p % n owns part p.
pub struct hivemem_policy(pub Policy);

impl hivemem_policy {
    pub fn new(policy: Policy) -> *mut Self {
        handle(Self(policy))
    }
}

/// A policy's extent.
#[repr(C)]
pub struct hivemem_policy_info {
    parts: usize,
    /// The number of IDs in all parts.
    len: usize,
    reserved: [u64; 4],
}

/// Where an ID lies.
#[repr(C)]
pub struct hivemem_place {
    part: usize,
    /// Its position among the IDs of its part.
    local_id: i64,
}

/// Ranges whose sizes differ by at most one.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_policy_even(
    len: usize,
    parts: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_policy>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_policy::new(Policy::even(len, parts)?)))
}

/// Consecutive ranges of these sizes.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_policy_from_sizes(
    sizes: *const usize,
    parts: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_policy>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_policy::new(Policy::from_sizes(list!(sizes, parts)?)?)))
}

/// ID i belongs to part `owners[i]`.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_policy_from_owners(
    owners: *const i64,
    len: usize,
    parts: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_policy>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_policy::new(Policy::from_owners(list!(owners, len)?, parts)?)))
}

/// The numbers of parts and of IDs.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_policy_describe(
    policy: Option<&hivemem_policy>,
    out: Option<&mut MaybeUninit<hivemem_policy_info>>,
) -> hivemem_status {
    guard(|| {
        let policy = &need!(policy)?.0;
        need!(out)?.set(hivemem_policy_info { parts: policy.parts(), len: policy.len(), reserved: [0; 4] })
    })
}

/// An ID's part and local ID.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_policy_locate(
    policy: Option<&hivemem_policy>,
    id: i64,
    out: Option<&mut MaybeUninit<hivemem_place>>,
) -> hivemem_status {
    guard(|| {
        let policy = &need!(policy)?.0;
        need!(out)?.set(hivemem_place { part: policy.owner(id)?, local_id: policy.local_id(id)? })
    })
}

/// The IDs of a part as HIVEMEM_I64, in ascending order, which is that of their local IDs.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_policy_ids(
    policy: Option<&hivemem_policy>,
    part: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_array::new(need!(policy)?.0.ids(part)?)))
}

/// The share of `ids` for rank `index` of `ranks`, as HIVEMEM_I64. Shares differ in size by one at most, and within
/// that as many IDs as possible go to a rank that serves their part.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_policy_split(
    policy: Option<&hivemem_policy>,
    ids: *const i64,
    count: usize,
    index: usize,
    ranks: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_array::new(need!(policy)?.0.split(list!(ids, count)?, index, ranks)?)))
}

/// Ownership: frees `policy`. Threads: exclusive `policy`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_policy_free(policy: Option<Box<hivemem_policy>>) {
    free(policy);
}
