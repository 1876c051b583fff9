//! Copying chosen rows of a frozen or lent table to one contiguous array: the bulk of a batch's time.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod streaming;
#[cfg(test)]
mod tests;

use std::sync::atomic::AtomicU8;

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;

use crate::kernel::DType;
use crate::os::cpu::{CACHE_LINE, prefers_far_prefetch, prefetch_range, prefetch_range_far};
use crate::os::memory::lent;

/// From this size an output would leave the cache before it is read, so it is written past it.
/// That spares reading each of its lines first, which is a third of the memory traffic.
const STREAM_FROM: usize = 4 << 20;

pub(crate) fn is_worth_streaming(out_bytes: usize, row_bytes: usize) -> bool {
    out_bytes >= STREAM_FROM && row_bytes >= CACHE_LINE
}

/// A byte of a table: `u8` where it is frozen, and `AtomicU8` where others may write it.
trait Byte: Sized {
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

/// Copies row `ids[i]` of `table` to row `i` of `out`. It panics on an ID out of range.
pub(crate) fn gather(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    assert_eq!(Some(out.len()), ids.len().checked_mul(row_bytes));
    #[cfg(target_arch = "x86_64")]
    if is_worth_streaming(out.len(), row_bytes) {
        if is_x86_feature_detected!("avx") {
            // SAFETY: the processor has AVX.
            return unsafe { streaming::avx(table, row_bytes, ids, out) };
        }
        return streaming::sse2(table, row_bytes, ids, out);
    }
    portable(table, row_bytes, ids, out);
}

/// Like [`gather`], from a table that others may write. `out` is a piece of an output, and `streams` says whether the
/// whole [is worth streaming](is_worth_streaming).
#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
pub(crate) fn gather_lent(table: &[AtomicU8], row_bytes: usize, ids: &[i64], out: &mut [u8], streams: bool) {
    assert_eq!(Some(out.len()), ids.len().checked_mul(row_bytes));
    #[cfg(target_arch = "x86_64")]
    if streams && is_x86_feature_detected!("avx") {
        // SAFETY: the processor has AVX.
        return unsafe { streaming::avx_lent(table, row_bytes, ids, out) };
    }
    portable(table, row_bytes, ids, out);
}

/// A float of 16 bits.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Half {
    F16,
    BF16,
}

impl Half {
    pub fn of(dtype: DType) -> Option<Self> {
        match dtype {
            DType::F16 => Some(Self::F16),
            DType::BF16 => Some(Self::BF16),
            _ => None,
        }
    }

    /// Writes the elements of `from` as `f32`. Both are aligned.
    #[inline]
    pub fn widen(self, to: &mut [u8], from: &[u8]) {
        match self {
            _ if from.is_empty() => {}
            Self::F16 => cast_slice::<_, f16>(from).convert_to_f32_slice(cast_slice_mut(to)),
            Self::BF16 => {
                let pairs = cast_slice_mut::<_, u32>(to).iter_mut().zip(cast_slice::<_, u16>(from));
                pairs.for_each(|(to, &from)| *to = u32::from(from) << 16);
            }
        }
    }
}

/// Like [`gather`], from rows that are not empty to rows of `f32`. Both arrays are aligned.
pub(crate) fn gather_widened(half: Half, table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    assert_eq!(Some(out.len()), ids.len().checked_mul(2 * row_bytes));
    #[cfg(target_arch = "x86_64")]
    if out.len() >= STREAM_FROM && 2 * row_bytes >= CACHE_LINE && streaming::can_widen() {
        // SAFETY: the processor has AVX2 and F16C.
        return unsafe { streaming::widened(half, table, row_bytes, ids, out) };
    }
    for (to, row) in out.chunks_exact_mut(2 * row_bytes).zip(prefetched(table, row_bytes, ids)) {
        half.widen(to, row);
    }
}

/// The rows of `ids`, each of which was prefetched a little earlier.
#[inline(always)]
fn prefetched<'a, B: Byte>(table: &'a [B], row_bytes: usize, ids: &'a [i64]) -> impl Iterator<Item = &'a [B]> {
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

fn portable<B: Byte>(table: &[B], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    #[inline(always)]
    fn copy<B: Byte>(table: &[B], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
        for (to, row) in out.chunks_exact_mut(row_bytes).zip(prefetched(table, row_bytes, ids)) {
            B::copy(to, row);
        }
    }
    // With a constant width, a label or a weight is one move and not a call to `memcpy`.
    match row_bytes {
        0 => {}
        1 => copy(table, 1, ids, out),
        2 => copy(table, 2, ids, out),
        4 => copy(table, 4, ids, out),
        8 => copy(table, 8, ids, out),
        _ => copy(table, row_bytes, ids, out),
    }
}
