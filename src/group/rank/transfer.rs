//! The collectives that only move data: broadcast, all-gather and all-to-all.

use std::ops::Range;

use super::communicator::Communicator;
use crate::error::Result;
use crate::group::shared::call::Call;
use crate::group::shared::control::CHUNK;
use crate::kernel::Element;
use crate::os::memory::budget;

impl Communicator {
    pub fn read<T: Element>(&self, offset: usize, out: &mut [T]) -> Result<()> {
        T::fill_bytes(out, |bytes| {
            self.segment.read(offset, bytes);
            Ok(())
        })
    }

    pub fn broadcast<T: Element>(&self, values: &mut [T], root: usize) -> Result<()> {
        let call = Call::Broadcast { root, dtype: T::DTYPE, len: values.len() };
        if values.is_empty() {
            return self.meet(call);
        }
        for chunk in values.chunks_mut(CHUNK / size_of::<T>()) {
            self.next_turn()?;
            if self.index == root {
                self.segment.write(self.chunk_of(root), bytemuck::cast_slice(chunk));
            }
            self.meet(call)?;
            if self.index != root {
                self.read(self.chunk_of(root), chunk)?;
            }
        }
        Ok(())
    }

    /// Gives what each rank has for this one. `parts` has one for each rank, or one for all.
    ///
    /// Each rank lays its parts end to end, and shows them a window at a time. Ahead of the first
    /// window stand the positions at which they start, and their end.
    pub fn transfer<T: Element>(&self, call: Call, parts: &[&[T]]) -> Result<Vec<Vec<T>>> {
        let mut starts = vec![0];
        parts.iter().for_each(|part| starts.push(starts[starts.len() - 1] + part.len()));
        let (heading, own_part) = (size_of_val(&starts[..]), if parts.len() == 1 { 0 } else { self.index });
        let width = (CHUNK - heading) / size_of::<T>();

        let (mut wanted, mut received): (Vec<Range<usize>>, Vec<Vec<T>>) = Default::default();
        let (mut window, mut longest) = (0..width, 1);
        while window.start < longest {
            self.next_turn()?;
            let first = window.start;
            let offset = |index, element: usize| self.chunk_of(index) + heading + (element - first) * size_of::<T>();
            if first == 0 {
                self.segment.write(self.chunk_of(self.index), bytemuck::cast_slice(&starts));
            }
            for (part, &start) in parts.iter().zip(&starts) {
                if let Some(shown) = overlap(&window, &(start..start + part.len())) {
                    let values = &part[shown.start - start..shown.end - start];
                    self.segment.write(offset(self.index, shown.start), bytemuck::cast_slice(values));
                }
            }
            self.meet(call)?;

            if first == 0 {
                let mut theirs = vec![0usize; starts.len()];
                for index in 0..self.size() {
                    self.segment.read(self.chunk_of(index), bytemuck::cast_slice_mut(&mut theirs));
                    wanted.push(theirs[own_part]..theirs[own_part + 1]);
                    longest = longest.max(theirs[parts.len()]);
                }
                // The others go on to the next window, so this rank cannot simply stop.
                let bytes = wanted.iter().map(Range::len).sum::<usize>().saturating_mul(size_of::<T>());
                budget::require(bytes, call).map_err(|error| self.state.fail(error))?;
                received = wanted.iter().map(|range| vec![T::default(); range.len()]).collect();
            }
            for (index, (range, out)) in wanted.iter().zip(&mut received).enumerate() {
                if let Some(shown) = overlap(&window, range) {
                    self.read(
                        offset(index, shown.start),
                        &mut out[shown.start - range.start..shown.end - range.start],
                    )?;
                }
            }
            window = window.end..window.end + width;
        }
        Ok(received)
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> Option<Range<usize>> {
    Some(a.start.max(b.start)..a.end.min(b.end)).filter(|both| !both.is_empty())
}
