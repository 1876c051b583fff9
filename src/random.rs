//! Random numbers. They are made here so that a seed gives the same batches whatever versions of
//! other crates a program is built with.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

/// Scrambles a word, one to one. This is the output function of SplitMix64.
#[inline]
pub(crate) fn scramble(mut word: u64) -> u64 {
    word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// A key that depends on all of `words` and on their order.
pub(crate) fn key(words: impl IntoIterator<Item = u64>) -> u64 {
    words.into_iter().fold(0, |key, word| scramble(key.wrapping_add(0x9e37_79b9_7f4a_7c15) ^ word))
}

/// A word that no other call gives, in any process. Forked processes share the standard library's
/// random keys, so those alone would not do.
pub(crate) fn fresh() -> u64 {
    RandomState::new().hash_one((std::process::id(), SystemTime::now()))
}

/// The wyrand generator.
pub(crate) struct Rng(u64);

impl Rng {
    pub fn new(key: u64) -> Self {
        Self(key)
    }

    #[inline]
    pub fn word(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x2d35_8dcc_aa6c_78a5);
        let product = u128::from(self.0) * u128::from(self.0 ^ 0x8bb8_4b93_962e_acc9);
        product as u64 ^ (product >> 64) as u64
    }

    /// A number in `0..bound`. It spends a whole word, so the bias is below `bound / 2^64`.
    #[inline]
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.word()) * bound as u128) >> 64) as usize
    }

    /// A number in `[0, 1)`.
    pub fn fraction(&mut self) -> f64 {
        (self.word() >> 11) as f64 / (1u64 << 53) as f64
    }
}
