//! The gather with x86-64's streaming stores, which write past the cache.

use std::arch::asm;
use std::arch::x86_64::{
    _mm_loadu_si128, _mm_sfence, _mm_stream_si128, _mm256_castps_si256, _mm256_cvtepu16_epi32, _mm256_cvtph_ps,
    _mm256_loadu_si256, _mm256_slli_epi32, _mm256_stream_si256,
};
use std::sync::atomic::AtomicU8;

use super::table::{Byte, prefetched};
use super::widen::Half;
use crate::os::cpu::CACHE_LINE;

pub(super) fn sse2(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    // SAFETY: both are 64 bytes, and `stream` aligns `to` and fences after the stores.
    stream::<u8, 64>(table, row_bytes, ids, out, <[u8]>::copy_from_slice, |to, from| unsafe {
        let line = [0, 16, 32, 48].map(|at| (at, _mm_loadu_si128(from.as_ptr().add(at).cast())));
        line.into_iter().for_each(|(at, vector)| _mm_stream_si128(to.as_mut_ptr().add(at).cast(), vector));
    });
}

#[target_feature(enable = "avx")]
pub(super) fn avx(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    // SAFETY: both are 64 bytes, and `stream` aligns `to` and fences after the stores.
    stream::<u8, 64>(table, row_bytes, ids, out, <[u8]>::copy_from_slice, |to, from| unsafe {
        let (low, high) = (_mm256_loadu_si256(from.as_ptr().cast()), _mm256_loadu_si256(from.as_ptr().add(32).cast()));
        _mm256_stream_si256(to.as_mut_ptr().cast(), low);
        _mm256_stream_si256(to.as_mut_ptr().add(32).cast(), high);
    });
}

/// The loads are assembly, so that the compiler cannot assume that nobody else writes the table. What the machine does
/// is a relaxed load of each byte.
#[target_feature(enable = "avx")]
pub(super) fn avx_lent(table: &[AtomicU8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    // SAFETY: both are 64 bytes, and `stream` aligns `to` and fences after the stores.
    stream::<AtomicU8, 64>(table, row_bytes, ids, out, AtomicU8::copy, |to, from| unsafe {
        let (low, high);
        asm!(
            "vmovdqu {low}, [{from}]",
            "vmovdqu {high}, [{from} + 32]",
            from = in(reg) from.as_ptr(),
            low = out(ymm_reg) low,
            high = out(ymm_reg) high,
            options(nostack, readonly, preserves_flags),
        );
        _mm256_stream_si256(to.as_mut_ptr().cast(), low);
        _mm256_stream_si256(to.as_mut_ptr().add(32).cast(), high);
    });
}

pub(super) fn can_widen() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c")
}

#[target_feature(enable = "avx2,f16c")]
pub(super) fn widened(half: Half, table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    let plain = |to: &mut [u8], from: &[u8]| half.widen(to, from);
    let widen = |narrow| match half {
        Half::F16 => _mm256_castps_si256(_mm256_cvtph_ps(narrow)),
        Half::BF16 => _mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(narrow)),
    };
    // SAFETY: `from` is 32 bytes and `to` is 64, and `stream` aligns that and fences after the stores.
    stream::<u8, 32>(table, row_bytes, ids, out, plain, |to, from| unsafe {
        let (low, high) = (_mm_loadu_si128(from.as_ptr().cast()), _mm_loadu_si128(from.as_ptr().add(16).cast()));
        _mm256_stream_si256(to.as_mut_ptr().cast(), widen(low));
        _mm256_stream_si256(to.as_mut_ptr().add(32).cast(), widen(high));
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

/// Writes `out` as whole cache lines, each from `FROM` bytes of the rows, whatever their width, which
/// is at least `FROM`. A line that spans two rows is put together first, since one ordinary store to
/// it would undo the gain. `store` reads all of a line before it writes any, which measures an eighth
/// faster than leaving one half written during a wait for memory. `plain` writes both ends.
#[inline(always)]
fn stream<B: Byte, const FROM: usize>(
    table: &[B],
    row_bytes: usize,
    ids: &[i64],
    out: &mut [u8],
    plain: impl Fn(&mut [u8], &[B]),
    store: impl Fn(&mut [u8; CACHE_LINE], &[B; FROM]),
) {
    assert!(row_bytes >= FROM);
    let mut rows = prefetched(table, row_bytes, ids);
    let Some(mut row) = rows.next() else { return };
    let _fence = Fence;

    let (head, aligned) = out.split_at_mut(out.as_ptr().addr().wrapping_neg() % CACHE_LINE);
    // Bytes of `row` that are already written.
    let mut written = head.len() * FROM / CACHE_LINE;
    plain(head, &row[..written]);
    let (mut lines, tail) = aligned.as_chunks_mut::<CACHE_LINE>();
    loop {
        let (whole, rest) = row[written..].as_chunks::<FROM>();
        let here;
        (here, lines) = lines.split_at_mut(whole.len());
        here.iter_mut().zip(whole).for_each(|(to, from)| store(to, from));

        let Some(next) = rows.next() else { return plain(tail, rest) };
        written = 0;
        if !rest.is_empty() {
            let mut seam = [[0; FROM]; 2];
            B::copy(&mut seam[0], &row[row_bytes - FROM..]);
            B::copy(&mut seam[1], &next[..FROM]);
            written = FROM - rest.len();
            let here;
            (here, lines) = lines.split_at_mut(1);
            store(&mut here[0], &B::of(seam.as_flattened_mut())[written..].as_chunks::<FROM>().0[0]);
        }
        row = next;
    }
}
