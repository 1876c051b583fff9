//! Making tensors, and lending their memory.

use std::ffi::{c_char, c_int, c_void};
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;

use hivemem::Tensor;
use hivemem::binding::dlpack::{self, DLManagedTensorVersioned};
use hivemem::binding::{self, Array};

use crate::arguments::{Output, handle};
use crate::array::{HIVEMEM_MAX_AXES, axes, hivemem_array, hivemem_dtype, hivemem_view};
use crate::status::{call_back, free, guard, hivemem_status};

/// A dtype and a shape over shared memory, whose first axis is rows. A frozen one is sealed by the kernel, and a
/// mutable one may be written by any process. The memory lasts until its last handle, array or DLPack tensor goes.
pub struct hivemem_tensor(pub Tensor);

impl hivemem_tensor {
    pub fn new(tensor: Tensor) -> *mut Self {
        handle(Self(tensor))
    }
}

/// All about a tensor but its elements.
#[repr(C)]
pub struct hivemem_tensor_info {
    rows: usize,
    /// The number of elements in a row.
    row_len: usize,
    bytes: usize,
    ndim: usize,
    shape: [usize; HIVEMEM_MAX_AXES],
    dtype: hivemem_dtype,
    frozen: bool,
    /// It was left in its file, so it can be pulled and gathered, but has no view or segment.
    on_disk: bool,
    reserved: [u64; 4],
}

/// Where a tensor's elements lie in a memfd, in row-major order with no gaps.
#[repr(C)]
pub struct hivemem_segment {
    /// A multiple of 64, which need not be the start of a page.
    offset: usize,
    /// In bytes.
    length: usize,
    descriptor: c_int,
    /// If true, the memfd is sealed against writes: map it with PROT_READ and MAP_PRIVATE. Otherwise use MAP_SHARED,
    /// with PROT_WRITE only if hivemem_tensor_is_writable.
    frozen: bool,
}

/// Writes the `len` elements of a new tensor, which start as zeros.
pub type hivemem_fill_function =
    Option<unsafe extern "C" fn(values: *mut c_void, len: usize, user: *mut c_void) -> MaybeUninit<hivemem_status>>;

/// A frozen tensor with a copy of `values`.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_tensor_frozen(
    dtype: MaybeUninit<hivemem_dtype>,
    shape: *const usize,
    ndim: usize,
    values: *const c_void,
    len: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_tensor>>,
) -> hivemem_status {
    guard(|| {
        let (dtype, out) = (hivemem_dtype::read(dtype)?, need!(out)?);
        out.set(hivemem_tensor::new(binding::frozen(list!(shape, ndim)?, elements!(dtype, values, len)?)?))
    })
}

/// A frozen tensor that `fill` writes in place, so that no second copy is needed.
///
/// Ownership: the caller frees `*out`. Threads: any, and `fill` runs on the calling one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_tensor_frozen_with(
    dtype: MaybeUninit<hivemem_dtype>,
    shape: *const usize,
    ndim: usize,
    fill: hivemem_fill_function,
    user: *mut c_void,
    out: Option<&mut MaybeUninit<*mut hivemem_tensor>>,
) -> hivemem_status {
    guard(|| {
        let (dtype, fill, out) = (hivemem_dtype::read(dtype)?, need!(fill)?, need!(out)?);
        out.set(hivemem_tensor::new(binding::frozen_with(dtype, list!(shape, ndim)?, |bytes| {
            // SAFETY: the function gets what its type promises.
            call_back("`fill`", || unsafe { fill(bytes.as_mut_ptr().cast(), bytes.len() / dtype.size(), user) })
        })?))
    })
}

/// A mutable tensor with a copy of `values`.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_tensor_mutable(
    dtype: MaybeUninit<hivemem_dtype>,
    shape: *const usize,
    ndim: usize,
    values: *const c_void,
    len: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_tensor>>,
) -> hivemem_status {
    guard(|| {
        let (dtype, out) = (hivemem_dtype::read(dtype)?, need!(out)?);
        out.set(hivemem_tensor::new(binding::mutable(list!(shape, ndim)?, elements!(dtype, values, len)?)?))
    })
}

/// A mutable tensor of zeros.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_tensor_zeros(
    dtype: MaybeUninit<hivemem_dtype>,
    shape: *const usize,
    ndim: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_tensor>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_tensor::new(Tensor::zeros(hivemem_dtype::read(dtype)?, list!(shape, ndim)?)?)))
}

/// A frozen copy of the start of a named POSIX segment.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_tensor_from_posix_segment(
    name: *const c_char,
    dtype: MaybeUninit<hivemem_dtype>,
    shape: *const usize,
    ndim: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_tensor>>,
) -> hivemem_status {
    guard(|| {
        let (dtype, out) = (hivemem_dtype::read(dtype)?, need!(out)?);
        out.set(hivemem_tensor::new(Tensor::from_posix_segment(text!(name)?, dtype, list!(shape, ndim)?)?))
    })
}

/// Copies the elements to the start of a named POSIX segment, which is made if there is none.
///
/// Ownership: the caller unlinks the segment. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_tensor_to_posix_segment(
    tensor: Option<&hivemem_tensor>,
    name: *const c_char,
) -> hivemem_status {
    guard(|| need!(tensor)?.0.to_posix_segment(text!(name)?))
}

/// Another handle to the same memory.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_tensor_clone(
    tensor: Option<&hivemem_tensor>,
    out: Option<&mut MaybeUninit<*mut hivemem_tensor>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_tensor::new(need!(tensor)?.0.clone())))
}

/// A frozen copy.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_tensor_to_frozen(
    tensor: Option<&hivemem_tensor>,
    out: Option<&mut MaybeUninit<*mut hivemem_tensor>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_tensor::new(need!(tensor)?.0.to_frozen()?)))
}

/// A mutable copy.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_tensor_to_mutable(
    tensor: Option<&hivemem_tensor>,
    out: Option<&mut MaybeUninit<*mut hivemem_tensor>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_tensor::new(need!(tensor)?.0.to_mutable()?)))
}

/// A tensor's dtype and shape, on either transport.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_tensor_describe(
    tensor: Option<&hivemem_tensor>,
    out: Option<&mut MaybeUninit<hivemem_tensor_info>>,
) -> hivemem_status {
    guard(|| {
        let tensor = &need!(tensor)?.0;
        need!(out)?.set(hivemem_tensor_info {
            rows: tensor.rows(),
            row_len: tensor.row_len(),
            bytes: tensor.bytes(),
            ndim: tensor.shape().len(),
            shape: axes(tensor.shape())?,
            dtype: hivemem_dtype::of(tensor.dtype())?,
            frozen: tensor.is_frozen(),
            on_disk: tensor.is_on_disk(),
            reserved: [0; 4],
        })
    })
}

/// Whether this process may write a tensor: it is neither frozen nor shared as read-only.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_tensor_is_writable(
    tensor: Option<&hivemem_tensor>,
    out: Option<&mut MaybeUninit<bool>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(tensor)?.0.is_writable()))
}

/// A tensor's own memory, which is writable if the tensor is. Accesses take no row lock and run no handler, so
/// order them with barriers.
///
/// Ownership: the view lasts as long as `tensor`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_tensor_view(
    tensor: Option<&hivemem_tensor>,
    out: Option<&mut MaybeUninit<hivemem_view>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_view::of(&Array::of_tensor(&need!(tensor)?.0)?)?))
}

/// The memory of hivemem_tensor_view as a DLPack 1.x tensor, which is flagged read-only unless it is writable.
///
/// Ownership: `*out` keeps the memory until its deleter is called, once, on any thread. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_tensor_to_dlpack(
    tensor: Option<&hivemem_tensor>,
    out: Option<&mut MaybeUninit<*mut DLManagedTensorVersioned>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(dlpack::versioned(Array::of_tensor(&need!(tensor)?.0)?)))
}

/// A tensor's memory as an array that is always writable, for a runtime that ignores read-only flags. A frozen
/// tensor is mapped copy-on-write: its pages are shared until they are written, and only this array sees that. One that
/// is shared as read-only is HIVEMEM_ERROR_FROZEN.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_tensor_writable_array(
    tensor: Option<&hivemem_tensor>,
    out: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_array::new(Array::writable(&need!(tensor)?.0)?)))
}

/// The memfd that holds a tensor, for a runtime to map by itself. Touch no byte outside the range.
///
/// Ownership: the descriptor is open as long as `tensor` is; dup it to keep it, and never close it. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_tensor_segment(
    tensor: Option<&hivemem_tensor>,
    out: Option<&mut MaybeUninit<hivemem_segment>>,
) -> hivemem_status {
    guard(|| {
        let (tensor, out) = (&need!(tensor)?.0, need!(out)?);
        let binding::Segment { descriptor, offset, length } = binding::segment(tensor)?;
        out.set(hivemem_segment { offset, length, descriptor: descriptor.as_raw_fd(), frozen: tensor.is_frozen() })
    })
}

/// Ownership: frees `tensor`. Threads: exclusive `tensor`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_tensor_free(tensor: Option<Box<hivemem_tensor>>) {
    free(tensor);
}
