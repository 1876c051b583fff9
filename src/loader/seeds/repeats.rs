//! Finding the seeds that a loader's list has more than once.
//!
//! A batch's random numbers follow from its seeds. Two batches of equal seeds would thus be equal, so a batch that has
//! only such seeds also draws by its place in the list.

use crate::error::Result;
use crate::graph::BitSet;
use crate::os::memory::buffer::Buffer;
use crate::random::scramble;

const WHAT: &str = "the search for repeated seeds";
const BLOCK: usize = 1 << 16;
/// With so many cells of the filter for each seed, at most one seed in nine shares its cell by chance.
const CELLS_PER_SEED: usize = 8;

/// The positions of the seeds that have the word of another, among `count` seeds.
///
/// A filter of two bits in each cell rules most seeds out, and only the rest are sorted.
pub(super) fn repeated(count: usize, words: impl Fn(&[i64]) -> Result<Vec<u64>>) -> Result<BitSet> {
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

    let repeated = BitSet::new(count)?;
    for equal in candidates.chunk_by(|one, other| one[0] == other[0]).filter(|equal| equal.len() > 1) {
        equal.iter().for_each(|&[_, position]| repeated.insert(position as usize));
    }
    Ok(repeated)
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
            let found = repeated(count, |positions| Ok(positions.iter().map(|&at| seeds[at as usize]).collect()));
            assert!(found.unwrap().iter().eq((0..count).filter(|&at| times[&seeds[at]] > 1)));
        }
    }
}
