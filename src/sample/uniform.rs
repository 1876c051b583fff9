//! Choosing positions in a range, all equally likely.
//!
//! Without replacement this is Floyd's algorithm: one draw for each pick, whatever the range's
//! length. The `j`th draw is from a range one longer than the last, and where it repeats an earlier
//! pick, the range's new last position is taken instead.

use super::sampler::SCRATCH;
use crate::error::Result;
use crate::os::memory::buffer::Buffer;
use crate::random::Rng;

/// Up to this many picks, comparing with each earlier one is quicker than keeping a set.
const FEW: usize = 16;

pub(super) struct Uniform {
    /// One bit for each position of the range at hand. All are clear between ranges.
    taken: Buffer<u64>,
}

impl Uniform {
    pub fn new() -> Self {
        Self { taken: Buffer::new(SCRATCH) }
    }

    /// Fills `picks` from the `len` positions at `start`, of which there are enough.
    #[inline(always)]
    pub fn pick(&mut self, [start, len]: [usize; 2], replace: bool, rng: &mut Rng, picks: &mut [i64]) -> Result<()> {
        if replace {
            picks.fill_with(|| (start + rng.below(len)) as i64);
        } else if picks.len() == len {
            picks.iter_mut().zip(start as i64..).for_each(|(pick, at)| *pick = at);
        } else if picks.len() <= FEW {
            pick_few(start, len, rng, picks);
        } else {
            self.pick_many(start, len, rng, picks)?;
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
