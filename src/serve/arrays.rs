//! The named arrays of a request, of a batch and of an answer.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::text;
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

/// What the elements of an array are.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Kind {
    Numbers(DType),
    Text,
}

#[derive(Clone)]
pub(super) struct Array {
    pub name: String,
    /// That of text is one list of bytes.
    pub layout: Layout,
    /// Only text has one.
    pub text_shape: Option<Vec<usize>>,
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

/// Checks that an array may follow those named `earlier`.
pub(super) fn check_place<'a>(
    earlier: impl ExactSizeIterator<Item = &'a str>,
    name: &str,
    shape: &[usize],
) -> Result<()> {
    check_limits(earlier.len(), name, shape)?;
    if { earlier }.any(|other| other == name) {
        return Err(Error::bad_argument(format!("array {name:?} is given twice")));
    }
    Ok(())
}

/// How an array lies in memory, where its elements take `len` bytes.
pub(super) fn layout(name: &str, kind: Kind, shape: &[usize], len: usize) -> Result<Layout> {
    match kind {
        Kind::Numbers(dtype) => Layout::new(format_args!("array {name:?}"), dtype, shape),
        Kind::Text => Layout::new(format_args!("array {name:?}"), DType::U8, &[len]),
    }
}

/// Checks that `bytes` are all the elements of an array.
pub(super) fn check_bytes(name: &str, kind: Kind, shape: &[usize], bytes: &[u8]) -> Result<()> {
    if kind == Kind::Text {
        return text::check(name, shape, bytes);
    }
    let layout = layout(name, kind, shape, bytes.len())?;
    if bytes.len() != layout.bytes() {
        let expected = format!("{} bytes for {} of shape {:?}", layout.bytes(), layout.dtype(), layout.shape());
        return Err(Error::wrong_shape(&layout.label, expected, bytes.len()));
    }
    if layout.dtype() == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
        return Err(Error::bad_argument(format!("{} holds booleans that are neither 0 nor 1", layout.label)));
    }
    Ok(())
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbers(dtype) => dtype.fmt(f),
            Self::Text => f.write_str("text"),
        }
    }
}

impl Array {
    pub fn new(name: String, kind: Kind, shape: &[usize], layout: Layout, memory: Memory) -> Self {
        Self { name, layout, text_shape: (kind == Kind::Text).then(|| shape.into()), memory: Arc::new(memory) }
    }

    pub fn kind(&self) -> Kind {
        if self.text_shape.is_some() { Kind::Text } else { Kind::Numbers(self.layout.dtype()) }
    }

    pub fn shape(&self) -> &[usize] {
        self.text_shape.as_deref().unwrap_or(self.layout.shape())
    }

    pub fn bytes(&self) -> &[u8] {
        self.view().as_bytes()
    }

    /// The bytes of each run of so many rows in turn.
    pub fn runs_of_rows<'a>(&'a self, rows: &'a [usize]) -> impl Iterator<Item = &'a [u8]> {
        let mut rest = self.bytes();
        rows.iter().map(move |&rows| {
            let before = rest;
            match self.kind() {
                Kind::Numbers(_) => rest = &rest[rows * self.layout.row_bytes()..],
                Kind::Text => (0..rows * text::count(&self.shape()[1..])).for_each(|_| _ = text::take(&mut rest)),
            }
            &before[..before.len() - rest.len()]
        })
    }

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
    pub fn with_bytes(self, name: &str, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        self.with_kind(name, Kind::Numbers(dtype), shape, bytes)
    }

    /// Like [`with`](Self::with), for text.
    pub fn with_texts(self, name: &str, shape: &[usize], texts: impl IntoIterator<Item: AsRef<str>>) -> Result<Self> {
        self.with_kind(name, Kind::Text, shape, &text::encode(texts)?)
    }

    pub(super) fn with_kind(mut self, name: &str, kind: Kind, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        check_place(self.names(), name, shape)?;
        check_bytes(name, kind, shape, bytes)?;
        let mut copy = Buffer::zeroed(bytes.len(), "an array")?;
        copy.copy_from_slice(bytes);
        self.0.push(Array::new(name.into(), kind, shape, layout(name, kind, shape, bytes.len())?, Memory::Own(copy)));
        Ok(self)
    }

    pub(super) fn find(&self, name: &str) -> Result<&Array> {
        let found = self.0.iter().find(|array| array.name == name);
        found.ok_or_else(|| Error::not_found(format!("array {name:?}"), self.names()))
    }

    /// The array of numbers that has this name.
    pub fn get(&self, name: &str) -> Result<View<'_>> {
        match self.find(name)? {
            array if array.kind() == Kind::Text => Err(Error::wrong_dtype(&array.layout.label, "numeric", Kind::Text)),
            array => Ok(array.view()),
        }
    }

    /// The elements of the array of text that has this name, in row-major order.
    pub fn texts(&self, name: &str) -> Result<Vec<&str>> {
        match self.find(name)? {
            array if array.kind() == Kind::Text => Ok(text::decode(array.bytes()).collect()),
            array => Err(Error::wrong_dtype(&array.layout.label, Kind::Text, array.kind())),
        }
    }

    /// The shape of the array of this name, if it holds text.
    pub fn text_shape(&self, name: &str) -> Option<&[usize]> {
        self.find(name).ok()?.text_shape.as_deref()
    }

    /// The names of all the arrays.
    pub fn names(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(|array| &*array.name)
    }

    /// Each array, with its name. One of text appears as bytes, with each text after its length as a `u32`.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, View<'_>)> {
        self.0.iter().map(|array| (&*array.name, array.view()))
    }

    pub(super) fn bytes(&self) -> usize {
        self.0.iter().map(|array| array.layout.bytes()).sum()
    }

    /// A copy that keeps no shared memory from being used again.
    pub(super) fn to_private(&self) -> Result<Self> {
        self.0.iter().try_fold(Self::new(), |copy, array| {
            copy.with_kind(&array.name, array.kind(), array.shape(), array.bytes())
        })
    }
}

impl fmt::Debug for Arrays {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}
