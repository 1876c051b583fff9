//! Arrays that are given to a loader by value or by key.

use std::fmt;
use std::sync::Arc;

use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::index::readable;
use crate::kernel::{DType, Element};
use crate::schema::{Domain, Key};
use crate::tensor::{Layout, Tensor};

/// An array for a loader: a list of numbers, a [`Tensor`], or the key of one in the dataset. A
/// mutable tensor is read once, when the loader is built.
#[derive(Clone)]
pub struct Values(Source);

#[derive(Clone)]
enum Source {
    Key(Key),
    Tensor(Tensor),
    List(DType, Arc<[u8]>),
}

impl<T: Element> From<&[T]> for Values {
    fn from(values: &[T]) -> Self {
        Self(Source::List(T::DTYPE, bytemuck::cast_slice::<T, u8>(values).into()))
    }
}

impl<T: Element> From<Vec<T>> for Values {
    fn from(values: Vec<T>) -> Self {
        values.as_slice().into()
    }
}

impl<T: Element> From<&Vec<T>> for Values {
    fn from(values: &Vec<T>) -> Self {
        values.as_slice().into()
    }
}

impl<T: Element, const N: usize> From<[T; N]> for Values {
    fn from(values: [T; N]) -> Self {
        values.as_slice().into()
    }
}

macro_rules! values_from {
    ($source:ident: $($type:ty),*) => {$(
        impl From<$type> for Values {
            fn from(values: $type) -> Self {
                Self(Source::$source(values.into()))
            }
        }
    )*};
}

values_from!(Key: &str, String, Key, &Key, (&str, &str));
values_from!(Tensor: Tensor);

impl Values {
    pub(super) fn key(&self) -> Option<&Key> {
        if let Source::Key(key) = &self.0 { Some(key) } else { None }
    }

    /// A tensor that lends its memory, and what its rows stand for. Errors call it `what`, unless
    /// it has a key.
    pub(super) fn resolve(&self, data: &Dataset, what: &str) -> Result<(Domain, Tensor)> {
        match &self.0 {
            Source::Key(key) => data.store().entry(key).and_then(|entry| Ok((entry.domain, readable(&entry.tensor)?))),
            Source::Tensor(tensor) => Ok((Domain::Other, readable(tensor)?.labelled(what))),
            Source::List(dtype, bytes) => {
                let layout = Layout::new(what, *dtype, &[bytes.len() / dtype.size()])?;
                let fill = |mut parts: Vec<&mut [u8]>| {
                    parts[0].copy_from_slice(bytes);
                    Ok(())
                };
                Ok((Domain::Other, Tensor::pack(what, vec![layout], fill)?.remove(0)))
            }
        }
    }
}

impl fmt::Debug for Values {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Source::Key(key) => write!(f, "Values({key})"),
            Source::Tensor(tensor) => write!(f, "Values({tensor:?})"),
            Source::List(dtype, bytes) => write!(f, "Values({dtype} [{}])", bytes.len() / dtype.size()),
        }
    }
}

/// Checks that a tensor has `count` rows, one for each `member`.
pub(super) fn check_rows(tensor: &Tensor, count: usize, member: impl fmt::Display) -> Result<()> {
    if tensor.shape().first() == Some(&count) {
        return Ok(());
    }
    let expected = format!("{count} rows, one for each {member}");
    Err(Error::wrong_shape(&tensor.layout().label, expected, format!("shape {:?}", tensor.shape())))
}
