use bytemuck::{cast_slice, cast_slice_mut};
use half::f16;

use super::*;

type Kernel = fn(&[u8], usize, &[i64], &mut [u8]);

/// Each kernel that this processor runs, with the narrowest row that it takes.
fn kernels() -> Vec<(&'static str, Kernel, usize)> {
    let mut kernels: Vec<(_, Kernel, _)> = vec![("chosen", gather, 0), ("portable", portable, 0)];
    kernels.push(("lent", |t, r, i, o| gather_lent(&atomics(t), r, i, o, false), 0));
    kernels.push(("lent and streamed", |t, r, i, o| gather_lent(&atomics(t), r, i, o, true), 64));
    #[cfg(target_arch = "x86_64")]
    {
        kernels.push(("sse2", streaming::sse2, 64));
        if is_x86_feature_detected!("avx") {
            // SAFETY: the processor has AVX.
            kernels.push(("avx", |t, r, i, o| unsafe { streaming::avx(t, r, i, o) }, 64));
        }
    }
    kernels
}

fn atomics(table: &[u8]) -> Vec<AtomicU8> {
    table.iter().copied().map(AtomicU8::new).collect()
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
        for misalignment in 0..64 {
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

#[test]
fn every_half_float_is_widened_alike_at_every_width_and_alignment() {
    type Widening = fn(Half, &[u8], usize, &[i64], &mut [u8]);
    #[allow(unused_mut)]
    let mut kernels: Vec<(Widening, _)> = vec![(gather_widened, 1)];
    #[cfg(target_arch = "x86_64")]
    if streaming::can_widen() {
        // SAFETY: the processor has AVX2 and F16C.
        kernels.push((|h, t, r, i, o| unsafe { streaming::widened(h, t, r, i, o) }, 16));
    }
    let table = Vec::from_iter((0..=u16::MAX).chain(0..200));
    for (half, row_len) in
        [Half::F16, Half::BF16].into_iter().flat_map(|half| (1..=33).chain([100]).map(move |len| (half, len)))
    {
        let ids = Vec::from_iter((0..(table.len() / row_len) as i64).rev());
        let expected = ids.iter().flat_map(|&id| &table[id as usize * row_len..][..row_len]).map(|&bits| match half {
            Half::F16 => f16::from_bits(bits).to_f32_const().to_bits(),
            Half::BF16 => u32::from(bits) << 16,
        });
        let expected = Vec::from_iter(expected);
        for (kernel, _) in kernels.iter().filter(|&&(_, narrowest)| row_len >= narrowest) {
            for skip in 0..16 {
                let mut out = vec![7; expected.len() + 16];
                let part = skip..skip + expected.len();
                kernel(half, cast_slice(&table), 2 * row_len, &ids, cast_slice_mut(&mut out[part.clone()]));
                assert!(out.drain(part).eq(expected.iter().copied()), "{half:?} rows of {row_len} at {skip}");
                assert_eq!(out, [7; 16]);
            }
        }
    }
}
