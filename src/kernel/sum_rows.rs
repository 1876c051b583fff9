//! Adding up chosen rows of a table where they lie: the kernel of neighbour aggregation.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::ops::{AddAssign, DivAssign};

use bytemuck::Pod;
use half::{bf16, f16};

use crate::os::cpu::{CACHE_LINE, prefetch_range};

const LANES: usize = 8;
/// The most IDs beyond those that are added that the kernel has a use for.
pub(crate) const MOST_AHEAD: usize = 32;

/// A type that rows hold.
pub(crate) trait Term: Pod {
    /// What they are added up in.
    type Sum: Pod + AddAssign + DivAssign;

    fn widen(self) -> Self::Sum;
    fn count(count: usize) -> Self::Sum;

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    /// # Safety
    /// The processor has AVX2 and F16C.
    unsafe fn widen_avx2(values: &[Self; LANES]) -> [Self::Sum; LANES] {
        from_fn(|lane| values[lane].widen())
    }
}

macro_rules! term {
    ($type:ty => $sum:ty, $widen:expr $(, $more:item)?) => {
        impl Term for $type {
            type Sum = $sum;

            #[inline(always)]
            fn widen(self) -> $sum {
                $widen(self)
            }
            fn count(count: usize) -> $sum {
                count as $sum
            }
            $($more)?
        }
    };
}

term!(f32 => f32, f32::from);
term!(f64 => f64, f64::from);
// The library's conversion branches on NaN, which keeps it from being vectorised.
term!(bf16 => f32, |value: bf16| f32::from_bits(u32::from(value.to_bits()) << 16));
term!(f16 => f32, f16::to_f32,
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    unsafe fn widen_avx2(values: &[f16; LANES]) -> [f32; LANES] {
        // SAFETY: the caller vouches for F16C.
        bytemuck::cast(unsafe { std::arch::x86_64::_mm256_cvtph_ps(bytemuck::cast(*values)) })
    }
);

/// Which rows of a table to add to which sum.
#[derive(Clone, Copy)]
pub(crate) struct Runs<'a, T> {
    pub table: &'a [T],
    /// The elements in a row, which are at least one.
    pub width: usize,
    /// Rows of the table. Any beyond the runs are only prefetched.
    pub ids: &'a [i64],
    /// How many of the IDs belong to each sum.
    pub lens: &'a [usize],
}

/// Adds each run of rows to its row of `sums`, in order, so that every processor gives the same bits.
pub(crate) fn add<T: Term>(runs: Runs<T>, sums: &mut [T::Sum]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c") {
        // SAFETY: the processor has both.
        return unsafe { avx2(runs, sums) };
    }
    portable(runs, sums);
}

fn portable<T: Term>(runs: Runs<T>, sums: &mut [T::Sum]) {
    add_with(runs, sums, |values| from_fn(|lane| values[lane].widen()));
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,f16c")]
fn avx2<T: Term>(runs: Runs<T>, sums: &mut [T::Sum]) {
    // SAFETY: this function runs only where the processor has both.
    add_with(runs, sums, |values| unsafe { T::widen_avx2(values) });
}

#[inline(always)]
fn add_with<T: Term>(runs: Runs<T>, sums: &mut [T::Sum], widen: impl Fn(&[T; LANES]) -> [T::Sum; LANES] + Copy) {
    let Runs { table, width, ids, lens } = runs;
    let row_bytes = width * size_of::<T>();
    let ahead = (4096 / (row_bytes + CACHE_LINE)).clamp(4, MOST_AHEAD);
    let row = |at: usize| {
        if let Some(&later) = ids.get(at + ahead) {
            prefetch_range(table.as_ptr().wrapping_add(later as usize * width).cast(), row_bytes);
        }
        &table[ids[at] as usize * width..][..width]
    };
    let mut at = 0;
    for (sum, &len) in sums.chunks_exact_mut(width).zip(lens) {
        let end = at + len;
        // Four rows at a time load and store the sum a quarter as often.
        while at + 4 <= end {
            add_rows(sum, [row(at), row(at + 1), row(at + 2), row(at + 3)], widen);
            at += 4;
        }
        while at < end {
            add_rows(sum, [row(at)], widen);
            at += 1;
        }
    }
}

#[inline(always)]
fn add_rows<T: Term, const N: usize>(
    sum: &mut [T::Sum],
    rows: [&[T]; N],
    widen: impl Fn(&[T; LANES]) -> [T::Sum; LANES],
) {
    let (vectors, tail) = sum.as_chunks_mut::<LANES>();
    for (i, vector) in vectors.iter_mut().enumerate() {
        let mut lanes = *vector;
        for row in rows {
            let terms = widen(&row.as_chunks().0[i]);
            (0..LANES).for_each(|lane| lanes[lane] += terms[lane]);
        }
        *vector = lanes;
    }
    for (sum, column) in tail.iter_mut().zip(vectors.len() * LANES..) {
        rows.iter().for_each(|row| *sum += row[column].widen());
    }
}

#[cfg(test)]
mod tests {
    use bytemuck::{Zeroable, cast_slice};

    use super::*;

    fn compare<T: Term>(narrow: impl Fn(f32) -> T) {
        let mut rng = fastrand::Rng::with_seed(0);
        for width in 1..40 {
            let table = Vec::from_iter((0..20 * width).map(|_| narrow(rng.f32() - 0.5)));
            let (ids, lens) = (Vec::from_iter((0..60).map(|_| rng.i64(0..20))), Vec::from_iter(0..11));
            let runs = Runs { table: &table, width, ids: &ids, lens: &lens };
            let [mut chosen, mut plain] = [(); 2].map(|()| vec![T::Sum::zeroed(); 11 * width]);
            add(runs, &mut chosen);
            portable(runs, &mut plain);
            assert_eq!(cast_slice::<_, u8>(&chosen), cast_slice::<_, u8>(&plain), "width {width}");
        }
    }

    #[test]
    fn the_kernel_for_this_processor_gives_the_bits_of_the_portable_one() {
        compare(f16::from_f32);
        compare(bf16::from_f32);
        compare(f32::from);
        compare(f64::from);
    }
}
