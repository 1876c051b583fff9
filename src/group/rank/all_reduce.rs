//! All-reduce through a communicator's chunks.
//!
//! Every element is combined in the order of the ranks, so the result has the same bits on every
//! rank and in every run.

use bytemuck::Zeroable;

use super::communicator::Communicator;
use crate::error::{Error, Result};
use crate::group::shared::call::Call;
use crate::group::shared::control::CHUNK;
use crate::group::shared::reduce::Reduce;
use crate::kernel::{Element, Number, Scalar};

/// Elements that are combined at a time.
const BLOCK: usize = 1024;

impl Communicator {
    pub fn all_reduce<T: Element>(&self, values: &mut [T], reduce: Reduce) -> Result<()> {
        if reduce == Reduce::Mean && !T::DTYPE.is_float() {
            return self.refuse(Error::wrong_dtype("the array of a mean all-reduce", "float", T::DTYPE));
        }
        let call = Call::AllReduce { reduce, dtype: T::DTYPE, len: values.len() };
        if values.is_empty() {
            return self.meet(call);
        }
        let size = self.size();
        for chunk in values.chunks_mut(CHUNK / size_of::<T>()) {
            self.next_turn()?;
            self.segment.write(self.chunk_of(self.index), bytemuck::cast_slice(chunk));
            self.meet(call)?;
            if size == 2 {
                match reduce {
                    Reduce::Sum => self.combine_pair(chunk, Number::plus),
                    Reduce::Mean => self.combine_pair(chunk, |first, second| first.plus(second).over(2)),
                    Reduce::Min => self.combine_pair(chunk, Number::least),
                    Reduce::Max => self.combine_pair(chunk, Number::greatest),
                }
                continue;
            }
            if size == 1 || size * size_of_val(chunk) <= CHUNK / 2 {
                self.combine(0, chunk, reduce);
                continue;
            }
            // Each rank combines one share for all, at the price of a second meeting.
            let share = chunk.len() * self.index / size..chunk.len() * (self.index + 1) / size;
            self.combine(share.start, &mut chunk[share.clone()], reduce);
            self.segment.write(self.result_chunk() + share.start * size_of::<T>(), bytemuck::cast_slice(&chunk[share]));
            self.meet(call)?;
            self.read(self.result_chunk(), chunk)?;
        }
        Ok(())
    }

    /// Like [`combine`](Self::combine), in one pass, since two ranks need no running totals.
    fn combine_pair<T: Element>(&self, own: &mut [T], combine: impl Fn(T::Wide, T::Wide) -> T::Wide) {
        let mut raw = [<T as Scalar>::Raw::zeroed(); BLOCK];
        let other = self.chunk_of(1 - self.index);
        for (block, own) in own.chunks_mut(BLOCK).enumerate() {
            let raw = &mut raw[..own.len()];
            self.segment.read(other + block * BLOCK * size_of::<T>(), bytemuck::cast_slice_mut(raw));
            let pairs = own.iter_mut().zip(raw.iter().map(|&raw| T::widen_raw(raw)));
            if self.index == 0 {
                pairs.for_each(|(own, other)| *own = T::narrow(combine(own.widen(), other)));
            } else {
                pairs.for_each(|(own, other)| *own = T::narrow(combine(other, own.widen())));
            }
        }
    }

    /// Replaces this rank's values, which start at element `first` of its chunk, by the result.
    fn combine<T: Element>(&self, first: usize, own: &mut [T], reduce: Reduce) {
        let mut raw = [<T as Scalar>::Raw::zeroed(); BLOCK];
        let mut total = [<T as Scalar>::Wide::zeroed(); BLOCK];
        for (block, own) in own.chunks_mut(BLOCK).enumerate() {
            let (raw, total) = (&mut raw[..own.len()], &mut total[..own.len()]);
            for index in 0..self.size() {
                let reduce = (index > 0).then_some(reduce);
                if index == self.index {
                    fold(total, own.iter().map(|value| value.widen()), reduce);
                } else {
                    let offset = self.chunk_of(index) + (first + block * BLOCK) * size_of::<T>();
                    self.segment.read(offset, bytemuck::cast_slice_mut(raw));
                    fold(total, raw.iter().map(|&raw| T::widen_raw(raw)), reduce);
                }
            }
            if reduce == Reduce::Mean {
                total.iter_mut().for_each(|total| *total = total.over(self.size()));
            }
            own.iter_mut().zip(total).for_each(|(own, total)| *own = T::narrow(*total));
        }
    }
}

/// With no `reduce`, the values start the totals.
#[inline(always)]
fn fold<N: Number>(totals: &mut [N], values: impl Iterator<Item = N>, reduce: Option<Reduce>) {
    let pairs = totals.iter_mut().zip(values);
    match reduce {
        None => pairs.for_each(|(total, value)| *total = value),
        Some(Reduce::Sum | Reduce::Mean) => pairs.for_each(|(total, value)| *total = total.plus(value)),
        Some(Reduce::Min) => pairs.for_each(|(total, value)| *total = total.least(value)),
        Some(Reduce::Max) => pairs.for_each(|(total, value)| *total = total.greatest(value)),
    }
}
