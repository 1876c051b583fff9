//! Arrays that Python lends for the length of a call.
#![allow(unsafe_code)]

use std::borrow::Cow;
use std::slice;
use std::sync::atomic::AtomicU8;

use hivemem::DType;
use hivemem::binding::{self, Elements, checked_copy, invalid};
use pyo3::buffer::PyBuffer;
use pyo3::prelude::*;

use crate::call::released;
use crate::convert;
use crate::error::Result;

/// Contiguous bytes, with their dtype and shape.
pub struct Lent {
    buffer: PyBuffer<u8>,
    pub dtype: DType,
    pub shape: Vec<usize>,
}

impl FromPyObject<'_, '_> for Lent {
    type Error = crate::error::Error;

    fn extract(object: Borrowed<PyAny>) -> Result<Self> {
        let (buffer, dtype, shape): (PyBuffer<u8>, String, _) = object.extract()?;
        if !buffer.is_c_contiguous() {
            return Err(invalid("an array that is lent must be contiguous").into());
        }
        Ok(Self { buffer, dtype: convert::dtype(&dtype)?, shape })
    }
}

impl Lent {
    pub fn elements(&self) -> Elements<'_> {
        let bytes = match self.buffer.len_bytes() {
            0 => &[],
            // SAFETY: the buffer keeps so many bytes alive and in place. As with any call that releases the
            // GIL, it is for the caller not to write them from another thread meanwhile.
            len => unsafe { slice::from_raw_parts(self.buffer.buf_ptr().cast(), len) },
        };
        Elements { dtype: self.dtype, bytes }
    }

    /// The bytes of an array that other threads and processes may write meanwhile.
    pub fn changing_bytes(&self) -> &[AtomicU8] {
        match self.buffer.len_bytes() {
            0 => &[],
            // SAFETY: the buffer keeps so many bytes alive and in place, and they are only loaded.
            len => unsafe { slice::from_raw_parts(self.buffer.buf_ptr().cast(), len) },
        }
    }

    /// The bytes of an array that no other argument of the call overlaps.
    pub fn bytes_mut(&mut self) -> Result<&mut [u8]> {
        match self.buffer.len_bytes() {
            0 => Ok(&mut []),
            _ if self.buffer.readonly() => Err(invalid("the array is read-only").into()),
            // SAFETY: as in `elements`, and its owner lets it be written.
            len => Ok(unsafe { slice::from_raw_parts_mut(self.buffer.buf_ptr().cast(), len) }),
        }
    }

    pub fn integers(&self) -> Result<Cow<'_, [i64]>> {
        Ok(self.elements().typed()?)
    }

    /// A copy, so that no other thread can change an ID between its check and its use.
    pub fn ids(&self) -> Result<Vec<i64>> {
        Ok(checked_copy(&self.integers()?, 0, "a copy of the IDs")?)
    }
}

#[pyfunction]
pub fn use_huge_pages(py: Python, values: Lent) {
    py.detach(|| binding::use_huge_pages(values.changing_bytes()));
}

#[pyfunction]
pub fn digest(py: Python, values: Lent) -> Result<u64> {
    released(py, || Ok(binding::digest(values.elements().bytes)?))
}
