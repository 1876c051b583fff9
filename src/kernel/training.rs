//! Loops that a training step needs beside the sums: the gradient of a maximum, and dropout.

use crate::random::Rng;

/// A maximum that is NaN has come from a NaN.
#[inline]
fn is_tie(one: f32, other: f32) -> bool {
    (one == other) | (one.is_nan() & other.is_nan())
}

/// In each column where `own` equals `other`, adds that column of `values` to `total`, or 1 if there are none.
#[inline]
pub(crate) fn add_where_equal(total: &mut [f32], own: &[f32], other: &[f32], values: Option<&[f32]>) {
    let columns = total.iter_mut().zip(own.iter().zip(other));
    match values {
        None => columns.for_each(|(total, (own, other))| *total += if is_tie(*own, *other) { 1.0 } else { 0.0 }),
        Some(values) => {
            for ((total, (own, other)), &value) in columns.zip(values) {
                *total += if is_tie(*own, *other) { value } else { 0.0 };
            }
        }
    }
}

/// ReLU and then dropout, in place: each value is kept with the chance `kept`, to within 2^-17, and divided by that.
pub(crate) fn relu_and_drop(values: &mut [f32], kept: f32, rng: &mut Rng) {
    const AT_ONCE: usize = 256;
    let (bound, scale) = ((kept * 65536.0).round() as i32, kept.recip());
    for values in values.chunks_mut(AT_ONCE) {
        let words: [u64; AT_ONCE / 4] = std::array::from_fn(|_| rng.word());
        for (value, &draw) in values.iter_mut().zip(bytemuck::cast_slice::<u64, u16>(&words)) {
            // A NaN stays, as it does in torch.
            let positive = if *value < 0.0 { 0.0 } else { *value };
            *value = positive * if i32::from(draw) < bound { scale } else { 0.0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn dropout_keeps_its_share_of_the_positive_values_and_their_mean() {
        let mut values = Vec::from_iter([3.0, -1.0].into_iter().cycle().take(200_001));
        relu_and_drop(&mut values, 0.75, &mut Rng::new(1));
        assert!(values.iter().skip(1).step_by(2).all(|&value| value == 0.0));
        assert!(values.iter().all(|&value| value == 0.0 || value == 4.0));
        // Its standard deviation is 137.
        let kept = values.iter().filter(|&&value| value > 0.0).count();
        assert!(kept.abs_diff(75_000) < 500, "{kept}");
    }
}
