//! Dtypes, views, and arrays that keep their memory.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use hivemem::binding::dlpack::{self, DLManagedTensor, DLManagedTensorVersioned};
use hivemem::binding::{Array, wrong_shape};
use hivemem::{DType, Result};

use crate::arguments::{Output, handle};
use crate::status::{free, guard, hivemem_status};

/// The most axes that a view can describe. DLPack has no such limit.
pub const HIVEMEM_MAX_AXES: usize = 8;

/// The type of an array's elements.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_dtype {
    /// One byte. hivemem writes 0 or 1, and reads any other as 1.
    HIVEMEM_BOOL = 1,
    HIVEMEM_U8 = 2,
    HIVEMEM_I8 = 3,
    HIVEMEM_I16 = 4,
    HIVEMEM_I32 = 5,
    HIVEMEM_I64 = 6,
    HIVEMEM_F16 = 7,
    HIVEMEM_BF16 = 8,
    HIVEMEM_F32 = 9,
    HIVEMEM_F64 = 10,
}

choices!(hivemem_dtype => DType {
    HIVEMEM_BOOL => DType::Bool, HIVEMEM_U8 => DType::U8, HIVEMEM_I8 => DType::I8, HIVEMEM_I16 => DType::I16,
    HIVEMEM_I32 => DType::I32, HIVEMEM_I64 => DType::I64, HIVEMEM_F16 => DType::F16, HIVEMEM_BF16 => DType::BF16,
    HIVEMEM_F32 => DType::F32, HIVEMEM_F64 => DType::F64,
});

/// Elements where they lie, in row-major order with no gaps. A view owns nothing.
#[repr(C)]
pub struct hivemem_view {
    /// Aligned, and never NULL.
    data: *mut c_void,
    /// The number of elements.
    len: usize,
    ndim: usize,
    shape: [usize; HIVEMEM_MAX_AXES],
    dtype: hivemem_dtype,
    /// If false, the elements must not be written. In a frozen tensor, a write ends the process with SIGSEGV.
    writable: bool,
}

pub fn axes(shape: &[usize]) -> Result<[usize; HIVEMEM_MAX_AXES]> {
    let mut axes = [0; HIVEMEM_MAX_AXES];
    let too_many = || wrong_shape("a view", format!("at most {HIVEMEM_MAX_AXES} axes"), format!("shape {shape:?}"));
    axes.get_mut(..shape.len()).ok_or_else(too_many)?.copy_from_slice(shape);
    Ok(axes)
}

impl hivemem_view {
    pub fn of(array: &Array) -> Result<Self> {
        Ok(Self {
            data: array.data().cast(),
            len: array.len(),
            ndim: array.shape().len(),
            shape: axes(array.shape())?,
            dtype: hivemem_dtype::of(array.dtype())?,
            writable: array.is_writable(),
        })
    }
}

/// Elements together with whatever keeps them alive: a tensor, a batch, or memory of their own.
pub struct hivemem_array(pub Array);

impl hivemem_array {
    pub fn new(array: impl Into<Array>) -> *mut Self {
        handle(Self(array.into()))
    }

    /// Gives each place its array.
    pub fn set_all(out: &mut [MaybeUninit<*mut Self>], arrays: Vec<impl Into<Array>>) -> Result<()> {
        out.iter_mut().zip(arrays).try_for_each(|(out, array)| out.set(Self::new(array)))
    }
}

/// The bytes in an element, or 0 for a number that is no dtype.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_dtype_size(dtype: MaybeUninit<hivemem_dtype>) -> usize {
    hivemem_dtype::read(dtype).map_or(0, DType::size)
}

/// An array's pointer, dtype and shape.
///
/// Ownership: the view lasts as long as `array`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_array_view(
    array: Option<&hivemem_array>,
    out: Option<&mut MaybeUninit<hivemem_view>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_view::of(&need!(array)?.0)?))
}

/// The same memory as a DLPack 1.x tensor, which is flagged read-only unless the array is writable.
///
/// Ownership: `*out` keeps the memory until its deleter is called, once, on any thread. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_array_to_dlpack(
    array: Option<&hivemem_array>,
    out: Option<&mut MaybeUninit<*mut DLManagedTensorVersioned>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(dlpack::versioned(need!(array)?.0.clone())))
}

/// The same memory in the form from before DLPack 1.0. That has no flags, so the array must be writable.
///
/// Ownership: `*out` keeps the memory until its deleter is called, once, on any thread. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_array_to_unversioned_dlpack(
    array: Option<&hivemem_array>,
    out: Option<&mut MaybeUninit<*mut DLManagedTensor>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(dlpack::unversioned(need!(array)?.0.clone())?))
}

/// Ownership: frees `array`. Threads: exclusive `array`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_array_free(array: Option<Box<hivemem_array>>) {
    free(array);
}
