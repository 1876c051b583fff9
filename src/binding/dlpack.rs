//! Arrays as the managed tensors of DLPack, whose structs these are.
#![allow(unsafe_code, missing_docs)]

use std::ffi::c_void;
use std::ptr;

use super::Array;
use crate::error::{Error, Result};
use crate::kernel::DType;

pub const VERSION: DLPackVersion = DLPackVersion { major: 1, minor: 0 };
pub const CPU: DLDevice = DLDevice { device_type: 1, device_id: 0 };
pub const READ_ONLY: u64 = 1;
pub const IS_COPIED: u64 = 2;

#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct DLPackVersion {
    pub major: u32,
    pub minor: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDevice {
    pub device_type: i32,
    pub device_id: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub struct DLDataType {
    pub code: u8,
    pub bits: u8,
    pub lanes: u16,
}

#[derive(Debug)]
#[repr(C)]
pub struct DLTensor {
    pub data: *mut c_void,
    pub device: DLDevice,
    pub ndim: i32,
    pub dtype: DLDataType,
    pub shape: *mut i64,
    pub strides: *mut i64,
    pub byte_offset: u64,
}

#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensorVersioned {
    pub version: DLPackVersion,
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
    pub flags: u64,
    pub dl_tensor: DLTensor,
}

#[derive(Debug)]
#[repr(C)]
pub struct DLManagedTensor {
    pub dl_tensor: DLTensor,
    pub manager_ctx: *mut c_void,
    pub deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

impl From<DType> for DLDataType {
    fn from(dtype: DType) -> Self {
        let code = match dtype {
            DType::I8 | DType::I16 | DType::I32 | DType::I64 => 0,
            DType::U8 => 1,
            DType::F16 | DType::F32 | DType::F64 => 2,
            DType::BF16 => 4,
            DType::Bool => 6,
        };
        Self { code, bits: 8 * dtype.size() as u8, lanes: 1 }
    }
}

/// A managed tensor, followed by all that it points to.
#[repr(C)]
struct Export<M> {
    managed: M,
    _shape_and_strides: Vec<i64>,
    _array: Array,
}

fn export<M>(array: Array, manage: impl FnOnce(DLTensor) -> M) -> *mut M {
    let (shape, axes) = (array.shape(), array.shape().len());
    let strides = (1..=axes).map(|next| shape[next..].iter().map(|&len| len.max(1)).product());
    let mut numbers = Vec::from_iter(shape.iter().copied().chain(strides).map(|number| number as i64));
    let start = numbers.as_mut_ptr();
    let managed = manage(DLTensor {
        data: if array.is_empty() { ptr::null_mut() } else { array.data().cast() },
        device: CPU,
        ndim: axes as i32,
        dtype: array.dtype().into(),
        shape: start,
        strides: start.wrapping_add(axes),
        byte_offset: 0,
    });
    Box::into_raw(Box::new(Export { managed, _shape_and_strides: numbers, _array: array })).cast()
}

/// The deleter of both forms. Any thread may call it.
///
/// # Safety
/// `managed` is null, or came from this module and has not been deleted.
pub unsafe extern "C" fn delete<M>(managed: *mut M) {
    if !managed.is_null() {
        // SAFETY: `export` boxed it, and the managed tensor is the first field.
        drop(unsafe { Box::from_raw(managed.cast::<Export<M>>()) });
    }
}

/// A DLPack 1.x tensor that holds `array` until its deleter is called.
pub fn versioned(array: Array) -> *mut DLManagedTensorVersioned {
    let flags = if array.is_writable() { 0 } else { READ_ONLY };
    export(array, |dl_tensor| DLManagedTensorVersioned {
        version: VERSION,
        manager_ctx: ptr::null_mut(),
        deleter: Some(delete),
        flags,
        dl_tensor,
    })
}

/// The form from before DLPack 1.0. It has no flags, so the array must be [writable](Array::writable).
pub fn unversioned(array: Array) -> Result<*mut DLManagedTensor> {
    if !array.is_writable() {
        return Err(Error::bad_argument("unversioned DLPack cannot mark an array as read-only; export a writable one"));
    }
    Ok(export(array, |dl_tensor| DLManagedTensor { dl_tensor, manager_ctx: ptr::null_mut(), deleter: Some(delete) }))
}
