//! Pulling floats as floats of another width.

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};

use super::{DType, Element, Number, Tensor};
use crate::error::{Error, Result};

/// Rows are converted in blocks of this many elements, while they are in the cache.
const BLOCK: usize = 64 << 10;

impl Tensor {
    /// Like [`pull`](Self::pull), but a tensor of floats may be pulled as floats of any type. Each is
    /// rounded to the nearest.
    pub fn pull_as<T: Element>(&self, ids: &[i64]) -> Result<Vec<T>> {
        let mut out = self.room_for(ids)?;
        self.pull_as_into(ids, &mut out)?;
        Ok(out)
    }

    /// Like [`pull_as`](Self::pull_as), into a buffer of exactly the right length.
    pub fn pull_as_into<T: Element>(&self, ids: &[i64], out: &mut [T]) -> Result<()> {
        match self.dtype() {
            same if same == T::DTYPE => self.pull_into(ids, out),
            DType::F16 if T::DTYPE == DType::F32 => T::fill_bytes(out, |out| {
                self.pull_through(ids, bytemuck::cast_slice_mut(out), |from: &[f16], to| from.convert_to_f32_slice(to))
            }),
            DType::F16 if T::DTYPE.is_float() => self.pull_through(ids, out, convert::<f16, T>),
            DType::BF16 if T::DTYPE.is_float() => self.pull_through(ids, out, convert::<bf16, T>),
            DType::F32 if T::DTYPE.is_float() => self.pull_through(ids, out, convert::<f32, T>),
            DType::F64 if T::DTYPE.is_float() => self.pull_through(ids, out, convert::<f64, T>),
            other => Err(Error::wrong_dtype(
                &self.layout.label,
                if T::DTYPE.is_float() { "float".into() } else { T::DTYPE.to_string() },
                other,
            )),
        }
    }

    fn pull_through<S: Element, T>(&self, ids: &[i64], out: &mut [T], convert: impl Fn(&[S], &mut [T])) -> Result<()> {
        self.layout.check_len(ids.len(), out.len())?;
        self.layout.check_ids(ids)?;
        let Some(rows) = BLOCK.checked_div(self.row_len()).map(|rows| rows.max(1)) else { return Ok(()) };
        let mut stored = self.room_for::<S>(&ids[..rows.min(ids.len())])?;
        for (ids, out) in ids.chunks(rows).zip(out.chunks_mut(rows * self.row_len())) {
            self.pull_into(ids, &mut stored[..out.len()])?;
            convert(&stored[..out.len()], out);
        }
        Ok(())
    }
}

fn convert<S: Element, T: Element>(from: &[S], to: &mut [T]) {
    to.iter_mut().zip(from).for_each(|(to, from)| *to = T::narrow(Number::from_f64(from.widen().to_f64())));
}
