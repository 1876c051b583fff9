//! Copying chosen rows of a frozen or lent table to one contiguous array: the bulk of a batch's time.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod streaming;
mod table;
#[cfg(test)]
mod tests;
mod widen;

use std::sync::atomic::AtomicU8;

use table::{Byte, prefetched};
pub(crate) use widen::Half;

use crate::os::cpu::CACHE_LINE;

/// From this size an output would leave the cache before it is read, so it is written past it.
/// That spares reading each of its lines first, which is a third of the memory traffic.
const STREAM_FROM: usize = 4 << 20;

pub(crate) fn is_worth_streaming(out_bytes: usize, row_bytes: usize) -> bool {
    out_bytes >= STREAM_FROM && row_bytes >= CACHE_LINE
}

/// Copies row `ids[i]` of `table` to row `i` of `out`. It panics on an ID out of range.
pub(crate) fn gather(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    copy_rows(table, row_bytes, ids, out, is_worth_streaming(out.len(), row_bytes));
}

/// Copies a piece of an output that is too large for the cache, without reading the memory that it replaces.
pub(crate) fn copy_past_the_cache(piece: &[u8], out: &mut [u8]) {
    copy_rows(piece, piece.len(), &[0], out, piece.len() >= CACHE_LINE);
}

#[cfg_attr(not(target_arch = "x86_64"), allow(unused_variables))]
fn copy_rows(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8], streams: bool) {
    assert_eq!(Some(out.len()), ids.len().checked_mul(row_bytes));
    #[cfg(target_arch = "x86_64")]
    if streams {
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
