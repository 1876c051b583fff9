//! Another language's bytes as Rust's elements.
//!
//! Such bytes need not be aligned, and any byte but 0 is a true boolean. Either costs a copy.

use std::borrow::Cow;

use crate::error::{Error, Result};
use crate::kernel::{DType, Element};
use crate::os::memory::budget;

/// Elements whose type is known only at run time.
#[derive(Clone, Copy, Debug)]
pub struct Elements<'a> {
    /// Their type.
    pub dtype: DType,
    /// Their bytes.
    pub bytes: &'a [u8],
}

impl<'a> Elements<'a> {
    /// Elements of a known type.
    pub fn of<T: Element>(values: &'a [T]) -> Self {
        Self { dtype: T::DTYPE, bytes: bytemuck::cast_slice(values) }
    }

    /// The elements, which must be of type `T`.
    pub fn typed<T: Element>(self) -> Result<Cow<'a, [T]>> {
        if self.dtype != T::DTYPE {
            return Err(Error::wrong_dtype("the array", T::DTYPE, self.dtype));
        }
        bytemuck::checked::try_cast_slice(self.bytes).map(Cow::Borrowed).or_else(|_| copy(self.bytes).map(Cow::Owned))
    }
}

/// Lets `change` read and write `bytes` as elements.
pub fn change_elements<T: Element>(bytes: &mut [u8], change: impl FnOnce(&mut [T]) -> Result<()>) -> Result<()> {
    if let Ok(values) = bytemuck::checked::try_cast_slice_mut(bytes) {
        return change(values);
    }
    let mut values = copy(bytes)?;
    change(&mut values).map(|()| bytes.copy_from_slice(bytemuck::cast_slice(&values)))
}

/// Lets `change` read and write `values` as bytes.
pub(super) fn change_bytes<T: Element>(values: &mut [T], change: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
    let booleans = (T::DTYPE == DType::Bool).then(|| bytemuck::cast_slice::<T, u8>(values).to_vec());
    T::fill_bytes(values, |bytes| {
        // Booleans are lent as a buffer of zeros.
        booleans.inspect(|booleans| bytes.copy_from_slice(booleans));
        change(bytes)
    })
}

fn copy<T: Element>(bytes: &[u8]) -> Result<Vec<T>> {
    if !bytes.len().is_multiple_of(size_of::<T>()) {
        return Err(Error::wrong_shape(
            "the array",
            format!("whole {} values", T::DTYPE),
            format!("{} bytes", bytes.len()),
        ));
    }
    budget::require(bytes.len(), "a copy of an array")?;
    Ok(bytes.chunks_exact(size_of::<T>()).map(|raw| T::from_raw(bytemuck::pod_read_unaligned(raw))).collect())
}
