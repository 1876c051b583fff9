//! Copying chosen rows of a frozen table to one contiguous array: the bulk of a batch's time.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod streaming;
#[cfg(test)]
mod tests;

use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;
use half::slice::HalfFloatSliceExt;

use super::DType;
use crate::os::cpu::{CACHE_LINE, prefetch_range};

/// From this size an output would leave the cache before it is read, so it is written past it.
/// That spares reading each of its lines first, which is a third of the memory traffic.
#[cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]
const STREAM_FROM: usize = 4 << 20;

/// Copies row `ids[i]` of `table` to row `i` of `out`. It panics on an ID out of range.
pub(crate) fn gather(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    assert_eq!(Some(out.len()), ids.len().checked_mul(row_bytes));
    #[cfg(target_arch = "x86_64")]
    if out.len() >= STREAM_FROM && row_bytes >= CACHE_LINE {
        if is_x86_feature_detected!("avx") {
            // SAFETY: the processor has AVX.
            return unsafe { streaming::avx(table, row_bytes, ids, out) };
        }
        return streaming::sse2(table, row_bytes, ids, out);
    }
    portable(table, row_bytes, ids, out);
}

/// A float of 16 bits.
#[derive(Clone, Copy, Debug)]
pub(super) enum Half {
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
pub(super) fn gather_widened(half: Half, table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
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
fn prefetched<'a>(table: &'a [u8], row_bytes: usize, ids: &'a [i64]) -> impl Iterator<Item = &'a [u8]> {
    // About 3 KiB in flight covers the latency of memory without crowding the first cache.
    let ahead = (3072 / (row_bytes + CACHE_LINE)).max(2);
    let start = move |id: i64| (id as usize).saturating_mul(row_bytes);
    ids.iter().enumerate().map(move |(i, &id)| {
        if let Some(&later) = ids.get(i + ahead) {
            prefetch_range(table.as_ptr().wrapping_add(start(later)), row_bytes);
        }
        &table[start(id)..][..row_bytes]
    })
}

fn portable(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    #[inline(always)]
    fn copy(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
        for (to, row) in out.chunks_exact_mut(row_bytes).zip(prefetched(table, row_bytes, ids)) {
            to.copy_from_slice(row);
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
