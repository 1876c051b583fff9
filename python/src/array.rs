//! The engine's arrays, which NumPy and torch read where they lie.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::NonNull;

use hivemem::binding::dlpack::{self, DLManagedTensor, DLManagedTensorVersioned};
use hivemem::binding::{self, Elements, with_element};
use hivemem::{DType, Element};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCapsule, PyDict, PyTuple, PyType};

use crate::convert::{self, DTYPES, name_of};
use crate::error::Result;

/// Memory that can always be written without harm, since torch ignores read-only flags.
#[pyclass(frozen, module = "hivemem._native")]
pub struct Array {
    memory: binding::Array,
    /// A write would reach nobody else, so consumers are asked to refuse it.
    read_only: bool,
    /// It stands for a tensor, and is a copy of that.
    copied: bool,
}

impl From<binding::Array> for Array {
    fn from(memory: binding::Array) -> Self {
        Self { memory, read_only: false, copied: false }
    }
}

impl<T: Element> From<Vec<T>> for Array {
    fn from(values: Vec<T>) -> Self {
        binding::Array::from(values).into()
    }
}

impl Array {
    pub fn shaped<T: Element>(values: Vec<T>, shape: &[usize]) -> Result<Self> {
        Ok(binding::Array::from(values).reshaped(shape)?.into())
    }

    pub fn copy_of(values: Elements, shape: &[usize]) -> Result<Self> {
        with_element!(values.dtype, |T| Self::shaped(values.typed::<T>()?.into_owned(), shape))
    }

    pub fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    pub fn copied(self) -> Self {
        Self { copied: true, ..self }
    }
}

#[pymethods]
impl Array {
    #[new]
    fn new(data: &[u8], dtype: &str, shape: Vec<usize>) -> Result<Self> {
        Self::copy_of(Elements { dtype: convert::dtype(dtype)?, bytes: data }, &shape)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, Bound<'py, PyTuple>)> {
        // SAFETY: the array keeps so many bytes alive.
        let data = unsafe { PyBytes::from_ptr(py, self.memory.data(), self.memory.bytes()) };
        Ok((py.get_type::<Self>(), (data, self.dtype(), self.shape()).into_pyobject(py)?))
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        name_of(self.memory.dtype(), &DTYPES)
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.memory.shape()
    }

    /// NumPy has no bfloat16, so it gets those bits as int16.
    #[getter]
    fn __array_interface__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let kind = match self.memory.dtype() {
            DType::Bool => 'b',
            DType::U8 => 'u',
            DType::F16 | DType::F32 | DType::F64 => 'f',
            _ => 'i',
        };
        let interface = PyDict::new(py);
        interface.set_item("version", 3)?;
        interface.set_item("shape", PyTuple::new(py, self.shape())?)?;
        interface.set_item("typestr", format!("<{kind}{}", self.memory.dtype().size()))?;
        interface.set_item("data", (self.memory.data() as usize, self.read_only))?;
        Ok(interface)
    }

    #[pyo3(signature = (*, stream=None, max_version=None, dl_device=None))]
    fn __dlpack__<'py>(
        &self,
        py: Python<'py>,
        stream: Option<i64>,
        max_version: Option<(u32, u32)>,
        dl_device: Option<(i32, i32)>,
    ) -> Result<Bound<'py, PyCapsule>> {
        let cpu = (dlpack::CPU.device_type, dlpack::CPU.device_id);
        if stream.is_some_and(|stream| stream != -1) || dl_device.is_some_and(|device| device != cpu) {
            return Err(PyBufferError::new_err("the array is on the CPU, and has no stream or other device").into());
        }
        if max_version.is_none_or(|(major, _)| major < dlpack::VERSION.major) {
            return capsule(py, dlpack::unversioned(self.memory.clone())?);
        }
        let managed = dlpack::versioned(self.memory.clone());
        let flags = (u64::from(self.read_only) * dlpack::READ_ONLY) | (u64::from(self.copied) * dlpack::IS_COPIED);
        // SAFETY: it was just made, and nothing else has it.
        unsafe { (*managed).flags |= flags };
        capsule(py, managed)
    }
}

/// A form of DLPack's managed tensor.
trait Managed {
    /// The name of its capsule, until a consumer takes it over.
    const NAME: &CStr;
}

impl Managed for DLManagedTensor {
    const NAME: &CStr = c"dltensor";
}

impl Managed for DLManagedTensorVersioned {
    const NAME: &CStr = c"dltensor_versioned";
}

fn capsule<M: Managed>(py: Python<'_>, managed: *mut M) -> Result<Bound<'_, PyCapsule>> {
    let pointer = NonNull::new(managed.cast::<c_void>()).ok_or_else(|| PyBufferError::new_err("the export is null"))?;
    // SAFETY: the tensor lives until its deleter runs, which either the consumer or the destructor calls.
    Ok(unsafe { PyCapsule::new_with_pointer_and_destructor(py, pointer, M::NAME, Some(delete_unused::<M>)) }?)
}

unsafe extern "C" fn delete_unused<M: Managed>(capsule: *mut ffi::PyObject) {
    // SAFETY: Python passes a capsule of `capsule`. While it has its first name, it owns the tensor.
    unsafe {
        if ffi::PyCapsule_IsValid(capsule, M::NAME.as_ptr()) == 1 {
            dlpack::delete(ffi::PyCapsule_GetPointer(capsule, M::NAME.as_ptr()).cast::<M>());
        }
    }
}
