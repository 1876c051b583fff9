//! Pulling a tensor's elements as floats of any width.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use half::{bf16, f16};

use super::{Converter, Memory, Tensor};
use crate::error::{Error, Result};
use crate::kernel::gather::{Half, gather_widened};
use crate::kernel::{DType, Element, Number, with_element};
use crate::os::memory::buffer::Buffer;

/// Rows are converted in blocks of about this many bytes, while they are in the cache.
const BLOCK: usize = 128 << 10;

impl Tensor {
    /// Like [`pull`](Self::pull), but any tensor may be pulled as floats of any type. Each element is rounded to the
    /// nearest.
    pub fn pull_as<T: Element>(&self, ids: &[i64]) -> Result<Vec<T>> {
        let mut out = self.room_for(ids)?;
        self.pull_as_into(ids, &mut out)?;
        Ok(out)
    }

    /// Like [`pull_as`](Self::pull_as), into a buffer of exactly the right length.
    pub fn pull_as_into<T: Element>(&self, ids: &[i64], out: &mut [T]) -> Result<()> {
        self.check_converts_to(T::DTYPE)?;
        self.layout.check_len(ids.len(), out.len())?;
        self.layout.check_ids(ids)?;
        T::fill_bytes(out, |bytes| self.gather_as(T::DTYPE, ids, bytes))
    }

    pub(crate) fn check_converts_to(&self, dtype: DType) -> Result<()> {
        if dtype == self.dtype() || dtype.is_float() {
            return Ok(());
        }
        Err(Error::wrong_dtype(&self.layout.label, dtype, self.dtype()))
    }

    /// Copies the rows `ids`, which are in range, to `out`, which is aligned, as a dtype that they
    /// [convert to](Self::check_converts_to).
    pub(crate) fn gather_as(&self, dtype: DType, ids: &[i64], out: &mut [u8]) -> Result<()> {
        let (row_bytes, width) = (self.layout.row_bytes(), self.row_len() * dtype.size());
        if dtype == self.dtype() || width == 0 {
            return self.gather(ids, out);
        }
        let convert = converter(self.dtype(), dtype);
        let half = if dtype == DType::F32 { Half::of(self.dtype()) } else { None };
        match (self.is_constant().then_some(&self.memory), half) {
            (Some(Memory::Frozen { .. }), Some(half)) => {
                gather_widened(half, self.view()?.as_bytes(), row_bytes, ids, out)
            }
            (Some(Memory::Partial(partial)), _) => partial.gather(&self.layout, (dtype, convert), ids, out)?,
            _ => {
                let rows = if self.may_fetch() { ids.len() } else { BLOCK / row_bytes };
                let (rows, mut stored) = (rows.max(1), Buffer::new("a copy of a tensor's rows"));
                for (ids, out) in ids.chunks(rows).zip(out.chunks_mut(rows * width)) {
                    stored.resize(ids.len() * row_bytes)?;
                    self.gather(ids, &mut stored)?;
                    convert(out, &stored);
                }
            }
        }
        Ok(())
    }
}

/// Rounds floats of one dtype to as many of another. Both arrays are aligned.
pub(crate) fn convert_floats((from, from_dtype): (&[u8], DType), (to, to_dtype): (&mut [u8], DType)) {
    converter(from_dtype, to_dtype)(to, from);
}

/// `to` is a float.
fn converter(from: DType, to: DType) -> Converter {
    fn rounding<S: Element>(to: DType) -> Converter {
        match to {
            DType::F16 => convert::<S, f16>,
            DType::BF16 => convert::<S, bf16>,
            DType::F32 => convert::<S, f32>,
            _ => convert::<S, f64>,
        }
    }
    match (from, to) {
        (DType::F16, DType::F32) => |to, from| Half::F16.widen(to, from),
        (DType::BF16, DType::F32) => |to, from| Half::BF16.widen(to, from),
        _ => with_element!(from, |S| rounding::<S>(to)),
    }
}

fn convert<S: Element, T: Element + Pod>(to: &mut [u8], from: &[u8]) {
    for (to, &from) in cast_slice_mut::<_, T>(to).iter_mut().zip(cast_slice::<_, S::Raw>(from)) {
        *to = T::narrow(Number::from_f64(S::widen_raw(from).to_f64()));
    }
}
