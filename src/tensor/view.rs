//! Borrowed elements that cannot change: a frozen tensor's, or a batch's.

use half::{bf16, f16};

use super::layout::Layout;
use crate::error::{Error, Result};
use crate::kernel::{DType, Element};
use crate::os::memory::budget;

/// A dtype and a shape over borrowed memory, in row-major order.
#[derive(Clone, Copy)]
pub struct View<'a> {
    layout: &'a Layout,
    bytes: &'a [u8],
}

impl<'a> View<'a> {
    /// `bytes` are aligned for the dtype.
    pub(crate) fn new(layout: &'a Layout, bytes: &'a [u8]) -> Self {
        debug_assert_eq!(layout.bytes(), bytes.len());
        Self { layout, bytes }
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.layout.dtype()
    }

    /// The length of each axis. The first is rows.
    pub fn shape(&self) -> &'a [usize] {
        self.layout.shape()
    }

    /// The elements as little-endian bytes.
    pub fn as_bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// The elements, which must be of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&'a [T]> {
        self.layout.check_dtype::<T>()?;
        T::cast_bytes(self.bytes)
            .ok_or_else(|| Error::bad_argument(format!("{} holds bytes that are no {}", self.layout.label, T::DTYPE)))
    }

    /// A copy of the elements, of any dtype, each rounded to the nearest `f32`.
    pub fn to_f32(&self) -> Result<Vec<f32>> {
        match self.dtype() {
            DType::Bool | DType::U8 => self.convert::<u8, _>(f32::from),
            DType::I8 => self.convert::<i8, _>(f32::from),
            DType::I16 => self.convert::<i16, _>(f32::from),
            DType::I32 => self.convert(|value: i32| value as f32),
            DType::I64 => self.convert(|value: i64| value as f32),
            DType::F16 => self.convert(f16::to_f32),
            DType::BF16 => self.convert(bf16::to_f32),
            DType::F32 => self.convert::<f32, _>(f32::from),
            DType::F64 => self.convert(|value: f64| value as f32),
        }
    }

    /// A copy of the elements, which must be integers or booleans.
    pub fn to_i64(&self) -> Result<Vec<i64>> {
        match self.dtype() {
            DType::Bool | DType::U8 => self.convert::<u8, _>(i64::from),
            DType::I8 => self.convert::<i8, _>(i64::from),
            DType::I16 => self.convert::<i16, _>(i64::from),
            DType::I32 => self.convert::<i32, _>(i64::from),
            DType::I64 => self.convert::<i64, _>(i64::from),
            float => Err(Error::wrong_dtype(&self.layout.label, "integer", float)),
        }
    }

    fn convert<T: bytemuck::Pod, U>(&self, convert: impl Fn(T) -> U) -> Result<Vec<U>> {
        let values: &[T] = bytemuck::cast_slice(self.bytes);
        budget::require(values.len().saturating_mul(size_of::<U>()), format_args!("a copy of {}", self.layout.label))?;
        Ok(values.iter().copied().map(convert).collect())
    }
}

impl std::fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "View({} {:?})", self.dtype(), self.shape())
    }
}
