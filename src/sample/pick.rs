//! Choosing positions in columns, uniformly and without replacement.
//!
//! This is Floyd's algorithm: one draw for each pick, whatever the column's length. The `j`th draw
//! is from a range one longer than the last, and where it repeats an earlier pick, the range's new
//! last position is taken instead.

use super::SCRATCH;
use crate::error::Result;
use crate::os::buffer::Buffer;
use crate::random::Rng;

/// Up to this many picks, comparing with each earlier one is quicker than keeping a set.
const FEW: usize = 16;

pub(super) struct Picker {
    /// One bit for each position of the column at hand. All are clear between columns.
    taken: Buffer<u64>,
}

impl Picker {
    pub fn new() -> Self {
        Self { taken: Buffer::new(SCRATCH) }
    }

    /// Writes up to `most` positions for each column to `picks`, and the column's number, counted
    /// from `first`, to `owners`.
    pub fn pick(
        &mut self,
        columns: &[[usize; 2]],
        most: usize,
        first: usize,
        rng: &mut Rng,
        picks: &mut [i64],
        owners: &mut [i64],
    ) -> Result<()> {
        let mut done = 0;
        for (&[start, len], owner) in columns.iter().zip(first as i64..) {
            let count = most.min(len);
            let picks = &mut picks[done..][..count];
            owners[done..][..count].fill(owner);
            done += count;
            if count == len {
                picks.iter_mut().zip(start as i64..).for_each(|(pick, at)| *pick = at);
            } else if count <= FEW {
                pick_few(start, len, rng, picks);
            } else {
                self.pick_many(start, len, rng, picks)?;
            }
        }
        Ok(())
    }

    fn pick_many(&mut self, start: usize, len: usize, rng: &mut Rng, picks: &mut [i64]) -> Result<()> {
        self.taken.resize(len.div_ceil(64))?;
        let taken = &mut self.taken[..];
        for (last, pick) in (len - picks.len()..).zip(&mut *picks) {
            let draw = rng.below(last + 1);
            let at = if taken[draw / 64] >> (draw % 64) & 1 == 1 { last } else { draw };
            taken[at / 64] |= 1 << (at % 64);
            *pick = (start + at) as i64;
        }
        picks.iter().for_each(|&pick| taken[(pick as usize - start) / 64] = 0);
        Ok(())
    }
}

#[inline(always)]
fn pick_few(start: usize, len: usize, rng: &mut Rng, picks: &mut [i64]) {
    for (j, last) in (len - picks.len()..len).enumerate() {
        let draw = (start + rng.below(last + 1)) as i64;
        let repeats = picks[..j].iter().fold(false, |any, &pick| any | (pick == draw));
        picks[j] = if repeats { (start + last) as i64 } else { draw };
    }
}
