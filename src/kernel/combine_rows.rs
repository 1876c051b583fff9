//! Combining chosen rows of a table where they lie: the kernel of neighbour aggregation.
#![allow(unsafe_code)]

use std::array::from_fn;
use std::ops::{Add, Div, Mul};

use bytemuck::Pod;
use half::{bf16, f16};

use crate::os::cpu::{CACHE_LINE, prefers_far_prefetch, prefetch_range, prefetch_range_far};

const LANES: usize = 8;
/// The most IDs beyond those that are combined that the kernel has a use for.
pub(crate) const MOST_AHEAD: usize = 48;

/// A type in which rows are combined.
pub(crate) trait Total:
    Pod + PartialOrd + From<f32> + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const LEAST: Self;

    fn count(count: usize) -> Self;
    fn is_nan(self) -> bool;
}

macro_rules! total {
    ($($type:ty),*) => {$(
        impl Total for $type {
            const LEAST: Self = Self::NEG_INFINITY;

            fn count(count: usize) -> Self {
                count as Self
            }
            #[inline(always)]
            fn is_nan(self) -> bool {
                <$type>::is_nan(self)
            }
        }
    )*};
}

total!(f32, f64);

/// A type that rows hold.
pub(crate) trait Term: Pod {
    type Total: Total;

    fn widen(self) -> Self::Total;

    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    /// # Safety
    /// The processor has AVX2 and F16C.
    unsafe fn widen_avx2(values: &[Self; LANES]) -> [Self::Total; LANES] {
        from_fn(|lane| values[lane].widen())
    }
}

macro_rules! term {
    ($type:ty => $total:ty, $widen:expr $(, $more:item)?) => {
        impl Term for $type {
            type Total = $total;

            #[inline(always)]
            fn widen(self) -> $total {
                $widen(self)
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

/// Which rows of a table belong to which total.
#[derive(Clone, Copy)]
pub(crate) struct Runs<'a, T> {
    pub table: &'a [T],
    /// The elements in a row, which are at least one.
    pub width: usize,
    /// Rows of the table. Any beyond the runs are only prefetched.
    pub ids: &'a [i64],
    /// How many of the IDs belong to each total.
    pub lens: &'a [usize],
}

#[derive(Clone, Copy)]
pub(crate) enum Combine<'a> {
    Add,
    /// With a weight for each ID.
    AddWeighted(&'a [f32]),
    Max,
}

/// Combines each run of rows with its row of `totals`, in order, so that every processor gives the same bits.
pub(crate) fn combine<T: Term>(runs: Runs<T>, how: Combine, totals: &mut [T::Total]) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("f16c") {
        // SAFETY: the processor has both.
        return unsafe { avx2(runs, how, totals) };
    }
    portable(runs, how, totals);
}

pub(crate) fn divide<S: Total>(total: &mut [S], count: usize) {
    #[inline(always)]
    fn portable<S: Total>(total: &mut [S], count: S) {
        total.iter_mut().for_each(|value| *value = *value / count);
    }

    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") {
        #[target_feature(enable = "avx2")]
        fn avx2<S: Total>(total: &mut [S], count: S) {
            portable(total, count);
        }
        // SAFETY: the processor has it.
        return unsafe { avx2(total, S::count(count)) };
    }
    portable(total, S::count(count));
}

fn portable<T: Term>(runs: Runs<T>, how: Combine, totals: &mut [T::Total]) {
    choose(runs, how, totals, |values| from_fn(|lane| values[lane].widen()));
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,f16c")]
fn avx2<T: Term>(runs: Runs<T>, how: Combine, totals: &mut [T::Total]) {
    // SAFETY: this function runs only where the processor has both.
    choose(runs, how, totals, |values| unsafe { T::widen_avx2(values) });
}

#[inline(always)]
fn choose<T: Term>(
    runs: Runs<T>,
    how: Combine,
    totals: &mut [T::Total],
    widen: impl Fn(&[T; LANES]) -> [T::Total; LANES] + Copy,
) {
    let one = |_| T::Total::from(1.0);
    match how {
        Combine::Add => combine_with(runs, totals, widen, one, |total, term, _| total + term),
        Combine::AddWeighted(weights) => {
            combine_with(runs, totals, widen, |at| weights[at].into(), |total, term, weight| total + term * weight)
        }
        Combine::Max => {
            let greater = |total, term: T::Total, _| if (term > total) | term.is_nan() { term } else { total };
            combine_with(runs, totals, widen, one, greater)
        }
    }
}

/// `step` takes a total, a term and the term's weight.
#[inline(always)]
fn combine_with<T: Term>(
    runs: Runs<T>,
    totals: &mut [T::Total],
    widen: impl Fn(&[T; LANES]) -> [T::Total; LANES] + Copy,
    weight: impl Fn(usize) -> T::Total,
    step: impl Fn(T::Total, T::Total, T::Total) -> T::Total + Copy,
) {
    let Runs { table, width, ids, lens } = runs;
    let row_bytes = width * size_of::<T>();
    let is_far = row_bytes >= CACHE_LINE && prefers_far_prefetch();
    let ahead = (if is_far { 18 << 10 } else { 4 << 10 } / (row_bytes + CACHE_LINE)).clamp(4, MOST_AHEAD);
    let row = |at: usize| {
        if let Some(&later) = ids.get(at + ahead) {
            let start = table.as_ptr().wrapping_add((later as usize).wrapping_mul(width)).cast();
            if is_far { prefetch_range_far(start, row_bytes) } else { prefetch_range(start, row_bytes) }
        }
        (&table[ids[at] as usize * width..][..width], weight(at))
    };
    let mut at = 0;
    for (total, &len) in totals.chunks_exact_mut(width).zip(lens) {
        let end = at + len;
        // Four rows at a time load and store the total a quarter as often.
        while at + 4 <= end {
            combine_rows(total, [row(at), row(at + 1), row(at + 2), row(at + 3)], widen, step);
            at += 4;
        }
        while at < end {
            combine_rows(total, [row(at)], widen, step);
            at += 1;
        }
    }
}

#[inline(always)]
fn combine_rows<T: Term, const N: usize>(
    total: &mut [T::Total],
    rows: [(&[T], T::Total); N],
    widen: impl Fn(&[T; LANES]) -> [T::Total; LANES],
    step: impl Fn(T::Total, T::Total, T::Total) -> T::Total,
) {
    let (vectors, tail) = total.as_chunks_mut::<LANES>();
    for (i, vector) in vectors.iter_mut().enumerate() {
        let mut lanes = *vector;
        for (row, weight) in rows {
            let terms = widen(&row.as_chunks().0[i]);
            (0..LANES).for_each(|lane| lanes[lane] = step(lanes[lane], terms[lane], weight));
        }
        *vector = lanes;
    }
    for (total, column) in tail.iter_mut().zip(vectors.len() * LANES..) {
        rows.iter().for_each(|&(row, weight)| *total = step(*total, row[column].widen(), weight));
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
            let (runs, weights) = (Runs { table: &table, width, ids: &ids, lens: &lens }, [(); 60].map(|()| rng.f32()));
            for how in [Combine::Add, Combine::AddWeighted(&weights), Combine::Max] {
                let [mut chosen, mut plain] = [(); 2].map(|()| vec![T::Total::zeroed(); 11 * width]);
                combine(runs, how, &mut chosen);
                portable(runs, how, &mut plain);
                assert_eq!(cast_slice::<_, u8>(&chosen), cast_slice::<_, u8>(&plain), "width {width}");
            }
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
