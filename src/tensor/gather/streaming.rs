//! The gather with x86-64's streaming stores, which write past the cache.

use std::arch::x86_64::{
    _mm_loadu_si128, _mm_sfence, _mm_stream_si128, _mm256_castps_si256, _mm256_cvtepu16_epi32, _mm256_cvtph_ps,
    _mm256_loadu_si256, _mm256_slli_epi32, _mm256_stream_si256,
};

use super::Half;

pub(super) fn sse2(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    stream::<16, 16>(table, row_bytes, ids, out, <[u8]>::copy_from_slice, |to, from| {
        // SAFETY: both are 16 bytes, and `stream` aligns `to` and fences after the stores.
        unsafe { _mm_stream_si128(to.as_mut_ptr().cast(), _mm_loadu_si128(from.as_ptr().cast())) }
    });
}

#[target_feature(enable = "avx")]
pub(super) fn avx(table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    stream::<32, 32>(table, row_bytes, ids, out, <[u8]>::copy_from_slice, |to, from| {
        // SAFETY: both are 32 bytes, and `stream` aligns `to` and fences after the stores.
        unsafe { _mm256_stream_si256(to.as_mut_ptr().cast(), _mm256_loadu_si256(from.as_ptr().cast())) }
    });
}

pub(super) fn can_widen() -> bool {
    is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c")
}

#[target_feature(enable = "avx2,f16c")]
pub(super) fn widened(half: Half, table: &[u8], row_bytes: usize, ids: &[i64], out: &mut [u8]) {
    let plain = |to: &mut [u8], from: &[u8]| half.widen(to, from);
    stream::<16, 32>(table, row_bytes, ids, out, plain, |to, from| {
        // SAFETY: `from` is 16 bytes.
        let narrow = unsafe { _mm_loadu_si128(from.as_ptr().cast()) };
        let wide = match half {
            Half::F16 => _mm256_castps_si256(_mm256_cvtph_ps(narrow)),
            Half::BF16 => _mm256_slli_epi32::<16>(_mm256_cvtepu16_epi32(narrow)),
        };
        // SAFETY: `to` is 32 bytes, and `stream` aligns it and fences after the stores.
        unsafe { _mm256_stream_si256(to.as_mut_ptr().cast(), wide) }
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

/// Writes `out` as aligned vectors of `TO` bytes, each from `FROM` bytes of the rows, whatever their
/// width, which is at least `FROM`. A vector that spans two rows is put together first, since one
/// ordinary store to a line would undo the gain. `plain` writes what is left at both ends.
#[inline(always)]
fn stream<const FROM: usize, const TO: usize>(
    table: &[u8],
    row_bytes: usize,
    ids: &[i64],
    out: &mut [u8],
    plain: impl Fn(&mut [u8], &[u8]),
    store: impl Fn(&mut [u8; TO], &[u8; FROM]),
) {
    assert!(row_bytes >= FROM);
    let mut rows = super::prefetched(table, row_bytes, ids);
    let Some(mut row) = rows.next() else { return };
    let _fence = Fence;

    let (head, aligned) = out.split_at_mut(out.as_ptr().addr().wrapping_neg() % TO);
    // Bytes of `row` that are already written.
    let mut written = head.len() * FROM / TO;
    plain(head, &row[..written]);
    let (mut vectors, tail) = aligned.as_chunks_mut::<TO>();
    loop {
        let (whole, rest) = row[written..].as_chunks::<FROM>();
        let here;
        (here, vectors) = vectors.split_at_mut(whole.len());
        here.iter_mut().zip(whole).for_each(|(to, from)| store(to, from));

        let Some(next) = rows.next() else { return plain(tail, rest) };
        written = 0;
        if !rest.is_empty() {
            let mut seam = [[0; FROM]; 2];
            seam[0].copy_from_slice(&row[row_bytes - FROM..]);
            seam[1].copy_from_slice(&next[..FROM]);
            written = FROM - rest.len();
            let here;
            (here, vectors) = vectors.split_at_mut(1);
            store(&mut here[0], &seam.as_flattened()[written..].as_chunks::<FROM>().0[0]);
        }
        row = next;
    }
}
