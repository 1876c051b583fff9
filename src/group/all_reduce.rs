//! All-reduce through shared staging memory.
//!
//! Every element is combined in the order of the ranks, so the result has the same bits on every
//! rank and in every run.

use std::ops::Range;

use bytemuck::Zeroable;

use super::collective::{Collective, Reduce};
use super::control::Control;
use crate::error::{Error, Result};
use crate::os::segment::Shared;
use crate::tensor::{Element, Number, Scalar};

/// Longer arrays go through in chunks of this many bytes, which stay in the cache.
const CHUNK: usize = 64 << 10;
/// Elements that are combined at a time.
const BLOCK: usize = 256;

/// A chunk for the result, and two for each rank, which it writes in turn. A rank reuses one only
/// after a later meeting, and the others come to that when they have read it.
#[derive(Debug)]
pub(super) struct Staging {
    segment: Shared,
}

impl Staging {
    pub fn new(size: usize) -> Result<Self> {
        Ok(Self { segment: Shared::zeroed((1 + 2 * size) * CHUNK, "a group")? })
    }

    fn offset(rank: usize, turn: bool) -> usize {
        (1 + 2 * rank + usize::from(turn)) * CHUNK
    }

    /// `turn` is this rank's, and flips in step with every other rank's.
    pub fn all_reduce<T: Element>(
        &self,
        control: &Control,
        rank: usize,
        turn: &mut bool,
        values: &mut [T],
        reduce: Reduce,
    ) -> Result<()> {
        if reduce == Reduce::Mean && !T::DTYPE.is_float() {
            return Err(Error::wrong_dtype("the array of a mean all-reduce", "float", T::DTYPE));
        }
        let collective = Collective::AllReduce { reduce, dtype: T::DTYPE, len: values.len() };
        if values.is_empty() {
            return control.meet(rank, collective);
        }
        // A rank that has given up must not write where a slower one may still be reading.
        control.poison.check()?;
        let size = control.size;
        for chunk in values.chunks_mut(CHUNK / size_of::<T>()) {
            *turn = !*turn;
            self.segment.write(Self::offset(rank, *turn), bytemuck::cast_slice(chunk));
            control.meet(rank, collective)?;
            if size <= 2 || size * size_of_val(chunk) <= CHUNK / 2 {
                self.combine(size, *turn, 0, chunk, reduce);
                continue;
            }
            // Each rank combines one share for all, at the price of a second meeting.
            let share = share_of(rank, size, chunk.len());
            self.combine(size, *turn, share.start, &mut chunk[share.clone()], reduce);
            self.segment.write(share.start * size_of::<T>(), bytemuck::cast_slice(&chunk[share]));
            control.meet(rank, collective)?;
            T::fill_bytes(chunk, |bytes| {
                self.segment.read(0, bytes);
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Fills `out` from every rank's chunk, starting at element `first`.
    fn combine<T: Element>(&self, size: usize, turn: bool, first: usize, out: &mut [T], reduce: Reduce) {
        let mut raw = [<T as Scalar>::Raw::zeroed(); BLOCK];
        let mut total = [<T as Scalar>::Wide::zeroed(); BLOCK];
        for (block, out) in out.chunks_mut(BLOCK).enumerate() {
            let (raw, total) = (&mut raw[..out.len()], &mut total[..out.len()]);
            for rank in 0..size {
                let offset = Self::offset(rank, turn) + (first + block * BLOCK) * size_of::<T>();
                self.segment.read(offset, bytemuck::cast_slice_mut(raw));
                let pairs = total.iter_mut().zip(raw.iter().map(|&raw| T::widen_raw(raw)));
                match reduce {
                    _ if rank == 0 => pairs.for_each(|(total, value)| *total = value),
                    Reduce::Sum | Reduce::Mean => pairs.for_each(|(total, value)| *total = total.plus(value)),
                    Reduce::Min => pairs.for_each(|(total, value)| *total = total.least(value)),
                    Reduce::Max => pairs.for_each(|(total, value)| *total = total.greatest(value)),
                }
            }
            if reduce == Reduce::Mean {
                total.iter_mut().for_each(|total| *total = total.over(size));
            }
            out.iter_mut().zip(total).for_each(|(out, total)| *out = T::narrow(*total));
        }
    }
}

fn share_of(rank: usize, size: usize, len: usize) -> Range<usize> {
    len * rank / size..len * (rank + 1) / size
}
