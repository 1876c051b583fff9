//! The named arrays of a request, of a batch and of an answer.

use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::kernel::{DType, Element};
use crate::os::memory::buffer::Buffer;
use crate::os::memory::lease::Lease;
use crate::tensor::{Layout, View};

/// So many blocks can be announced on a socket whose reader is busy.
pub(super) const MOST_ARRAYS: usize = 64;
pub(super) const MOST_AXES: usize = 32;
pub(super) const LONGEST_NAME: usize = 256;

/// Arrays that have names, in the order in which they were added. A clone copies no elements.
#[derive(Clone, Default)]
pub struct Arrays(pub(super) Vec<Array>);

#[derive(Clone)]
pub(super) struct Array {
    pub name: String,
    pub layout: Layout,
    pub memory: Arc<Memory>,
}

pub(super) enum Memory {
    Own(Buffer<u8>),
    Leased(Lease),
}

/// Checks an array that is to follow so many `earlier` ones.
pub(super) fn check_limits(earlier: usize, name: &str, shape: &[usize]) -> Result<()> {
    if earlier >= MOST_ARRAYS || shape.len() > MOST_AXES || name.len() > LONGEST_NAME {
        return Err(Error::bad_argument(format!(
            "at most {MOST_ARRAYS} arrays go together, each with at most {MOST_AXES} axes and a name of \
             {LONGEST_NAME} bytes"
        )));
    }
    Ok(())
}

/// The layout of an array that is to follow those named `earlier`.
pub(super) fn layout_after<'a>(
    earlier: impl ExactSizeIterator<Item = &'a str>,
    name: &str,
    dtype: DType,
    shape: &[usize],
) -> Result<Layout> {
    check_limits(earlier.len(), name, shape)?;
    if { earlier }.any(|other| other == name) {
        return Err(Error::bad_argument(format!("array {name:?} is given twice")));
    }
    Layout::new(format_args!("array {name:?}"), dtype, shape)
}

/// Checks that `bytes` are all the elements of an array.
pub(super) fn check_bytes(layout: &Layout, bytes: &[u8]) -> Result<()> {
    if bytes.len() != layout.bytes() {
        let expected = format!("{} bytes for {} of shape {:?}", layout.bytes(), layout.dtype(), layout.shape());
        return Err(Error::wrong_shape(&layout.label, expected, bytes.len()));
    }
    if layout.dtype() == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
        return Err(Error::bad_argument(format!("{} holds booleans that are neither 0 nor 1", layout.label)));
    }
    Ok(())
}

impl Array {
    pub fn view(&self) -> View<'_> {
        let bytes = match &*self.memory {
            Memory::Own(buffer) => buffer,
            Memory::Leased(lease) => lease.bytes(),
        };
        View::new(&self.layout, &bytes[..self.layout.bytes()])
    }
}

impl Arrays {
    /// No arrays.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a copy of `values`, which are in row-major order.
    pub fn with<T: Element>(self, name: &str, shape: &[usize], values: &[T]) -> Result<Self> {
        self.with_bytes(name, T::DTYPE, shape, bytemuck::cast_slice(values))
    }

    /// Like [`with`](Self::with), for elements as little-endian bytes.
    pub fn with_bytes(mut self, name: &str, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let layout = layout_after(self.0.iter().map(|array| &*array.name), name, dtype, shape)?;
        check_bytes(&layout, bytes)?;
        let mut copy = Buffer::zeroed(bytes.len(), "an array")?;
        copy.copy_from_slice(bytes);
        self.0.push(Array { name: name.into(), layout, memory: Arc::new(Memory::Own(copy)) });
        Ok(self)
    }

    /// The array of this name.
    pub fn get(&self, name: &str) -> Result<View<'_>> {
        let found = self.iter().find(|(other, _)| *other == name).map(|(_, view)| view);
        found.ok_or_else(|| Error::not_found(format!("array {name:?}"), self.iter().map(|(name, _)| name)))
    }

    /// Each array, with its name.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, View<'_>)> {
        self.0.iter().map(|array| (&*array.name, array.view()))
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.iter().map(|array| array.layout.bytes()).sum()
    }

    /// A copy that keeps no shared memory from being used again.
    pub(super) fn to_private(&self) -> Result<Self> {
        self.iter().try_fold(Self::new(), |copy, (name, view)| {
            copy.with_bytes(name, view.dtype(), view.shape(), view.as_bytes())
        })
    }
}

impl fmt::Debug for Arrays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
