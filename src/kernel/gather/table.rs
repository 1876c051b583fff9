//! Reading the rows of a table, frozen or lent, ahead of their use.

use std::sync::atomic::AtomicU8;

use crate::os::cpu::{CACHE_LINE, prefers_far_prefetch, prefetch_range, prefetch_range_far};
use crate::os::memory::lent;

/// A byte of a table: `u8` where it is frozen, and `AtomicU8` where others may write it.
pub(super) trait Byte: Sized {
    fn copy(to: &mut [u8], from: &[Self]);

    #[cfg(target_arch = "x86_64")]
    fn of(bytes: &mut [u8]) -> &[Self];
}

impl Byte for u8 {
    #[inline(always)]
    fn copy(to: &mut [u8], from: &[u8]) {
        to.copy_from_slice(from);
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn of(bytes: &mut [u8]) -> &[u8] {
        bytes
    }
}

impl Byte for AtomicU8 {
    #[inline(always)]
    fn copy(to: &mut [u8], from: &[AtomicU8]) {
        lent::read(from, to);
    }

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn of(bytes: &mut [u8]) -> &[AtomicU8] {
        // SAFETY: both types have one layout, and the bytes are borrowed exclusively.
        unsafe { std::slice::from_raw_parts(bytes.as_mut_ptr().cast(), bytes.len()) }
    }
}

/// The rows of `ids`, each of which was prefetched a little earlier.
#[inline(always)]
pub(super) fn prefetched<'a, B: Byte>(
    table: &'a [B],
    row_bytes: usize,
    ids: &'a [i64],
) -> impl Iterator<Item = &'a [B]> {
    // About 3 KiB in flight covers the latency of memory without crowding the first cache. The second has room for
    // more.
    let is_far = ids.len() >= 512 && row_bytes >= CACHE_LINE && prefers_far_prefetch();
    let in_flight = if is_far { 18 << 10 } else { 3 << 10 };
    let ahead = (in_flight / (row_bytes + CACHE_LINE)).max(2);
    let start = move |id: i64| (id as usize).saturating_mul(row_bytes);
    ids.iter().enumerate().map(move |(i, &id)| {
        if let Some(&later) = ids.get(i + ahead) {
            let row = table.as_ptr().wrapping_add(start(later)).cast();
            if is_far { prefetch_range_far(row, row_bytes) } else { prefetch_range(row, row_bytes) }
        }
        &table[start(id)..][..row_bytes]
    })
}
