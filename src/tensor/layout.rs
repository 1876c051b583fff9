//! A dtype and a shape whose size is known not to overflow.

use std::fmt::Display;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::error::{Error, Result};
use crate::kernel::{DType, Element};
use crate::schema::{Domain, Schema};

type Shape = SmallVec<[usize; 4]>;

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    /// What errors call the tensor, such as `tensor "x"`.
    pub label: Arc<str>,
    dtype: DType,
    shape: Shape,
    row_len: usize,
}

impl Layout {
    pub fn new(label: impl Display, dtype: DType, shape: &[usize]) -> Result<Self> {
        check_size(&label, dtype, shape)?;
        let row_len = shape.iter().skip(1).product();
        Ok(Self { label: label.to_string().into(), dtype, shape: shape.into(), row_len })
    }

    pub fn dtype(&self) -> DType {
        self.dtype
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// A scalar is one row of one element.
    pub fn rows(&self) -> usize {
        self.shape.first().copied().unwrap_or(1)
    }

    pub fn row_len(&self) -> usize {
        self.row_len
    }

    pub fn row_bytes(&self) -> usize {
        self.row_len * self.dtype.size()
    }

    pub fn bytes(&self) -> usize {
        self.rows() * self.row_bytes()
    }

    /// Changes the number of rows, of a layout that is no scalar.
    pub fn set_rows(&mut self, rows: usize) -> Result<()> {
        let mut shape = self.shape.clone();
        shape[0] = rows;
        check_size(&self.label, self.dtype, &shape)?;
        self.shape = shape;
        Ok(())
    }

    /// Changes the dtype and the shape, and keeps the label.
    pub fn set(&mut self, dtype: DType, shape: &[usize]) -> Result<()> {
        check_size(&self.label, dtype, shape)?;
        (self.dtype, self.shape, self.row_len) = (dtype, shape.into(), shape.iter().skip(1).product());
        Ok(())
    }

    pub fn check_dtype<T: Element>(&self) -> Result<()> {
        if self.dtype == T::DTYPE { Ok(()) } else { Err(Error::wrong_dtype(&self.label, T::DTYPE, self.dtype)) }
    }

    /// Checks that `values` are `rows` rows of this tensor.
    pub fn check_values<T: Element>(&self, rows: usize, values: &[T]) -> Result<()> {
        self.check_dtype::<T>()?;
        self.check_len(rows, values.len())
    }

    pub fn check_len(&self, rows: usize, len: usize) -> Result<()> {
        if rows.checked_mul(self.row_len) != Some(len) {
            let expected = format!("{rows} rows of {} values", self.row_len);
            return Err(Error::wrong_shape(&self.label, expected, format!("{len} values")));
        }
        Ok(())
    }

    /// Checks that there is a row for each node or edge of the type that `group` names.
    pub fn check_domain(&self, schema: &Schema, domain: Domain, group: Option<&str>) -> Result<()> {
        match schema.rows(domain, group)? {
            Some(rows) if self.shape.first() != Some(&rows) => {
                let expected = format!("{rows} rows, one for each {domain}");
                Err(Error::wrong_shape(&self.label, expected, format!("shape {:?}", self.shape())))
            }
            _ => Ok(()),
        }
    }

    pub fn check_ids(&self, ids: &[i64]) -> Result<()> {
        match first_out_of_range(ids, self.rows()) {
            None => Ok(()),
            Some(at) => Err(Error::out_of_range(format!("position {at}"), ids[at], &self.label, self.rows(), "rows")),
        }
    }
}

fn check_size(label: impl Display, dtype: DType, shape: &[usize]) -> Result<()> {
    // Zeros count as ones, so that a row's size is in bounds even where there are no rows.
    let bytes = shape.iter().try_fold(dtype.size(), |bytes, &len| bytes.checked_mul(len.max(1)));
    if bytes.is_none_or(|bytes| bytes > isize::MAX as usize) {
        return Err(Error::bad_argument(format!("{label} of shape {shape:?} is larger than any memory")));
    }
    Ok(())
}

/// The position of the first ID outside `0..count`.
pub(crate) fn first_out_of_range<T: Copy + Into<i64>>(ids: &[T], count: usize) -> Option<usize> {
    let outside = |id: &T| (*id).into() as u64 >= count as u64;
    // Without an early exit, the usual case vectorises.
    ids.iter().fold(false, |any, id| any | outside(id)).then(|| ids.iter().position(outside)).flatten()
}
