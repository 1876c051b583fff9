//! Finding the seeds that a loader's list has more than once.
//!
//! A batch's random numbers follow from its seeds. Two batches of equal seeds would thus be equal, so a batch that has
//! only such seeds also draws by its place in the list.

use std::sync::Arc;

use crate::error::Result;
use crate::graph::index::Index;
use crate::os::memory::buffer::Buffer;
use crate::random::scramble;
use crate::tensor::Tensor;

const WHAT: &str = "the search for repeated seeds";
const BLOCK: usize = 1 << 16;
/// With so many cells of the filter for each seed, at most one seed in nine shares its cell by chance.
const CELLS_PER_SEED: usize = 8;

/// A bit for each position of a list. Loaders of the same seeds share it, as they do an index.
#[derive(Default)]
pub(super) struct Repeats(Option<Arc<Index>>);

impl Repeats {
    /// `words` gives, for some positions, a word that equal seeds share. It depends only on `name` and the `inputs`.
    pub fn find<'a>(
        name: String,
        inputs: impl IntoIterator<Item = &'a Tensor>,
        count: usize,
        words: impl Fn(&[i64]) -> Result<Vec<u64>>,
    ) -> Result<Self> {
        if count < 2 {
            return Ok(Self::default());
        }
        Index::shared(name, inputs, || Ok(vec![repeated(count, words)?])).map(|index| Self(Some(index)))
    }

    /// Whether there are seeds at these positions, and the list has each of them more than once.
    pub fn has_all(&self, positions: &[i64]) -> Result<bool> {
        let Some(index) = &self.0 else { return Ok(false) };
        let bits = index.arrays[0].as_slice::<u8>()?;
        Ok(!positions.is_empty() && positions.iter().all(|&at| bits[at as usize / 8] >> (at % 8) & 1 == 1))
    }
}

/// Marks the positions of the seeds that have the word of another, among `count` seeds.
///
/// A filter of two bits in each cell rules most seeds out, and only the rest are sorted.
fn repeated(count: usize, words: impl Fn(&[i64]) -> Result<Vec<u64>>) -> Result<Tensor> {
    let for_each_word = |visit: &mut dyn FnMut(usize, &[u64]) -> Result<()>| {
        (0..count)
            .step_by(BLOCK)
            .try_for_each(|first| visit(first, &words(&Vec::from_iter(first as i64..count.min(first + BLOCK) as i64))?))
    };
    let cells = count.saturating_mul(CELLS_PER_SEED).next_power_of_two().max(4);
    let mut filter = Buffer::<u8>::zeroed(cells / 4, WHAT)?;
    // A cell's lower bit says that one word has come to it, and its upper bit that another has.
    let cell = |word: u64| {
        let number = scramble(word) as usize & (cells - 1);
        (number / 4, 2 * (number % 4))
    };
    let mut latecomers = 0;
    for_each_word(&mut |_, words| {
        let filter = &mut filter[..];
        for (byte, shift) in words.iter().map(|&word| cell(word)) {
            let was_taken = filter[byte] >> shift & 1;
            filter[byte] |= (1 | was_taken << 1) << shift;
            latecomers += usize::from(was_taken);
        }
        Ok(())
    })?;

    let (mut candidates, mut found) = (Buffer::<[u64; 2]>::zeroed(count.min(2 * latecomers), WHAT)?, 0);
    for_each_word(&mut |first, words| {
        let (filter, candidates) = (&filter[..], &mut candidates[..]);
        for (position, &word) in (first as u64..).zip(words) {
            let (byte, shift) = cell(word);
            if filter[byte] >> shift & 2 != 0 {
                candidates[found] = [word, position];
                found += 1;
            }
        }
        Ok(())
    })?;
    candidates.truncate(found);
    candidates.sort_unstable_by_key(|[word, _]| *word);

    Tensor::frozen_with(&[count.div_ceil(8)], |bits: &mut [u8]| {
        for equal in candidates.chunk_by(|one, other| one[0] == other[0]).filter(|equal| equal.len() > 1) {
            equal.iter().for_each(|&[_, position]| bits[position as usize / 8] |= 1 << (position % 8));
        }
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn just_the_seeds_that_come_twice_or_more_are_found() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (count, values) in [(0, 1), (1, 1), (2, 1), (50, 40), (1000, u64::MAX), (2 * BLOCK + 7, 500_000)] {
            let seeds = Vec::from_iter((0..count).map(|_| rng.u64(..values)));
            let mut times = HashMap::<u64, usize>::new();
            seeds.iter().for_each(|&seed| *times.entry(seed).or_default() += 1);
            let words = |positions: &[i64]| Ok(positions.iter().map(|&at| seeds[at as usize]).collect());
            let found = Repeats::find(format!("a test of {count} seeds"), [], count, words).unwrap();
            assert!((0..count).all(|at| found.has_all(&[at as i64]).unwrap() == (times[&seeds[at]] > 1)));
        }
    }
}
