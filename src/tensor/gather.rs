//! Copying chosen rows of a frozen table to one contiguous array: the bulk of a batch's time.
#![allow(unsafe_code)]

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

#[cfg(target_arch = "x86_64")]
mod streaming {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128, _mm256_loadu_si256, _mm256_stream_si256};

    pub fn sse2(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
        stream::<16>(table, row_bytes, ids, out, |to, from| {
            // SAFETY: both are 16 bytes, and `stream` aligns `to` and fences after the stores.
            unsafe { _mm_stream_si128(to.as_mut_ptr().cast(), _mm_loadu_si128(from.as_ptr().cast())) }
        });
    }

    #[target_feature(enable = "avx")]
    pub fn avx(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
        stream::<32>(table, row_bytes, ids, out, |to, from| {
            // SAFETY: both are 32 bytes, and `stream` aligns `to` and fences after the stores.
            unsafe { _mm256_stream_si256(to.as_mut_ptr().cast(), _mm256_loadu_si256(from.as_ptr().cast())) }
        });
    }

    /// Makes streamed stores visible in order, after a panic too.
    struct Fence;

    impl Drop for Fence {
        fn drop(&mut self) {
            // SAFETY: every x86-64 has SSE.
            unsafe { _mm_sfence() };
        }
    }

    /// Writes `out` as aligned vectors of `V` bytes, whatever the width of a row, which is at least
    /// `V`. A vector that spans two rows is put together first, since one ordinary store to a line
    /// would undo the gain.
    #[inline(always)]
    fn stream<const V: usize>(
        table: &[u8],
        row_bytes: usize,
        ids: &[i64],
        out: &mut [u8],
        store: impl Fn(&mut [u8; V], &[u8; V]),
    ) {
        assert!(row_bytes >= V);
        let mut rows = super::prefetched(table, row_bytes, ids);
        let Some(mut row) = rows.next() else { return };
        let _fence = Fence;

        // Bytes of `row` that are already written.
        let mut written = out.as_ptr().addr().wrapping_neg() % V;
        let (head, aligned) = out.split_at_mut(written);
        head.copy_from_slice(&row[..written]);
        let (mut vectors, tail) = aligned.as_chunks_mut::<V>();
        loop {
            let (whole, rest) = row[written..].as_chunks::<V>();
            let here;
            (here, vectors) = vectors.split_at_mut(whole.len());
            here.iter_mut().zip(whole).for_each(|(to, from)| store(to, from));

            let Some(next) = rows.next() else { return tail.copy_from_slice(rest) };
            written = 0;
            if !rest.is_empty() {
                let mut seam = [[0; V]; 2];
                seam[0].copy_from_slice(&row[row_bytes - V..]);
                seam[1].copy_from_slice(&next[..V]);
                written = V - rest.len();
                let here;
                (here, vectors) = vectors.split_at_mut(1);
                store(&mut here[0], &seam.as_flattened()[written..].as_chunks::<V>().0[0]);
            }
            row = next;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    type Kernel = fn(&[u8], usize, &[i64], &mut [u8]);

    /// Each kernel that this processor runs, with the narrowest row that it takes.
    fn kernels() -> Vec<(&'static str, Kernel, usize)> {
        #[allow(unused_mut)]
        let mut kernels: Vec<(_, Kernel, _)> = vec![("chosen", gather, 0), ("portable", portable, 0)];
        #[cfg(target_arch = "x86_64")]
        {
            kernels.push(("sse2", streaming::sse2, 16));
            if is_x86_feature_detected!("avx") {
                // SAFETY: the processor has AVX.
                kernels.push(("avx", |t, r, i, o| unsafe { streaming::avx(t, r, i, o) }, 32));
            }
        }
        kernels
    }

    fn compare(row_bytes: usize, count: usize, misalignment: usize) {
        let mut rng = fastrand::Rng::with_seed((row_bytes * 64 + misalignment) as u64);
        let table: Vec<u8> = (0..50 * row_bytes).map(|_| rng.u8(..)).collect();
        let ids: Vec<i64> = (0..count).map(|i| if i % 5 == 0 { 49 } else { rng.i64(0..50) }).collect();
        let mut expected = vec![0xAA; misalignment];
        ids.iter().for_each(|&id| expected.extend(&table[id as usize * row_bytes..][..row_bytes]));
        expected.extend([0xAA; 64]);
        for (name, kernel, _) in kernels().into_iter().filter(|&(.., narrowest)| row_bytes >= narrowest) {
            let mut out = vec![0xAA; expected.len()];
            kernel(&table, row_bytes, &ids, &mut out[misalignment..][..count * row_bytes]);
            assert!(out == expected, "{name}: {count} rows of {row_bytes} bytes at offset {misalignment}");
        }
    }

    #[test]
    fn every_kernel_agrees_at_every_width_and_alignment() {
        for row_bytes in (0..=130).chain([400, 1433, 4096]) {
            for misalignment in 0..32 {
                [0, 1, 2, 67].into_iter().for_each(|count| compare(row_bytes, count, misalignment));
            }
        }
    }

    #[test]
    fn an_output_large_enough_to_stream_is_the_same() {
        for row_bytes in [63, 64, 400, 1433] {
            compare(row_bytes, STREAM_FROM / row_bytes + 1, 4);
        }
    }

    #[test]
    fn no_kernel_reads_outside_the_table() {
        for (name, kernel, _) in kernels() {
            for id in [2, -1, i64::MAX, i64::MIN, 1 << 58] {
                let result = std::panic::catch_unwind(|| kernel(&[0; 128], 64, &[0, id], &mut [0; 128]));
                assert!(result.is_err(), "{name} took ID {id}");
            }
        }
    }
}
