//! A random order that is computed, not stored.
//!
//! Every rank needs the same order of all the seeds. A stored one would cost each of them memory
//! and time in proportion to all the seeds, before its first batch.

use crate::random::scramble;

const ROUNDS: u64 = 10;

/// A Feistel network permutes the next power of four, and is applied until it lands in range.
pub(super) struct Shuffle {
    key: u64,
    len: usize,
    half_bits: u32,
}

impl Shuffle {
    pub fn new(key: u64, len: usize) -> Self {
        // A network over very few values favours some orders.
        Self { key, len, half_bits: (usize::BITS - len.leading_zeros()).div_ceil(2).max(3) }
    }

    /// What stands at `position`, which is below the length.
    pub fn get(&self, mut position: usize) -> usize {
        let mask = (1 << self.half_bits) - 1;
        loop {
            let (mut left, mut right) = (position as u64 >> self.half_bits, position as u64 & mask);
            for round in 0..ROUNDS {
                // With XOR in place of the sum, only even permutations would come up.
                (left, right) = (right, left.wrapping_add(scramble(self.key ^ (round << 32 | right))) & mask);
            }
            position = (left << self.half_bits | right) as usize;
            if position < self.len {
                return position;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;
    use crate::random::key;

    fn order(seed: u64, len: usize) -> Vec<usize> {
        let shuffle = Shuffle::new(key([seed]), len);
        (0..len).map(|position| shuffle.get(position)).collect()
    }

    #[test]
    fn every_length_gets_a_permutation() {
        for len in (0..300).chain([4095, 4096, 4097, 100_000]) {
            let mut order = order(7, len);
            order.sort_unstable();
            assert!(order.into_iter().eq(0..len));
        }
    }

    #[test]
    fn all_120_orders_of_five_are_equally_likely() {
        let mut counts = HashMap::<_, f64>::new();
        (0..24_000).for_each(|seed| *counts.entry(order(seed, 5)).or_default() += 1.0);
        let chi_squared: f64 = counts.values().map(|count| (count - 200.0).powi(2) / 200.0).sum();
        // With 119 degrees of freedom, a fair shuffle passes 999 times in 1,000.
        assert!(counts.len() == 120 && chi_squared < 172.4, "{chi_squared}");
    }

    #[test]
    fn neighbours_are_not_kept_together() {
        let order = order(1, 100_000);
        let mean_gap = order.windows(2).map(|pair| pair[0].abs_diff(pair[1])).sum::<usize>() as f64 / 1e5;
        assert!((mean_gap / (1e5 / 3.0) - 1.0).abs() < 0.01, "{mean_gap}");
    }
}
