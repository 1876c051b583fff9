//! Pulling, pushing and changing a tensor's rows.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use hivemem::binding::{self, invalid};
use hivemem::{DType, Result, Tensor, Update};

use crate::arguments::Output;
use crate::array::hivemem_dtype;
use crate::status::{call_back, guard, hivemem_status};
use crate::tensor::hivemem_tensor;

/// How a push changes the rows that are there.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_update {
    /// Of repeated IDs, the last wins.
    HIVEMEM_UPDATE_ASSIGN = 0,
    /// Integers wrap, and booleans are ORed.
    HIVEMEM_UPDATE_ADD = 1,
    HIVEMEM_UPDATE_MIN = 2,
    HIVEMEM_UPDATE_MAX = 3,
}

choices!(hivemem_update => Update {
    HIVEMEM_UPDATE_ASSIGN => Update::Assign, HIVEMEM_UPDATE_ADD => Update::Add,
    HIVEMEM_UPDATE_MIN => Update::Min, HIVEMEM_UPDATE_MAX => Update::Max,
});

/// Changes the `len` elements of the row whose ID is at `position` in the list.
pub type hivemem_modify_function = Option<
    unsafe extern "C" fn(
        position: usize,
        row: *mut c_void,
        len: usize,
        user: *mut c_void,
    ) -> MaybeUninit<hivemem_status>,
>;

/// Checks the arguments of a pull, and passes them to `copy`.
#[inline]
pub unsafe fn pull(
    tensor: &Tensor,
    (ids, count): (*const i64, usize),
    dtype: DType,
    (out, capacity): (*mut c_void, usize),
    copy: impl FnOnce(&Tensor, &[i64], DType, &mut [u8]) -> Result<()>,
) -> Result<()> {
    let (ids, len) = (list!(ids, count)?, count.saturating_mul(tensor.row_len()));
    // IDs that changed after their check would lead outside the tensor.
    let (read, end) = (ids.as_ptr_range(), out.addr().saturating_add(len.min(capacity).saturating_mul(dtype.size())));
    if !out.is_null() && out.addr().max(read.start.addr()) < end.min(read.end.addr()) {
        return Err(invalid("`out` overlaps `ids`"));
    }
    copy(tensor, ids, dtype, room_for_elements!(dtype, out, capacity, len)?)
}

/// Copies the rows `ids`, in that order, to `out`. No row is ever half written. `dtype` is the tensor's. If a
/// handler or another process fails meanwhile, some rows may have been copied.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_tensor_pull(
    tensor: Option<&hivemem_tensor>,
    ids: *const i64,
    count: usize,
    dtype: MaybeUninit<hivemem_dtype>,
    out: *mut c_void,
    capacity: usize,
) -> hivemem_status {
    guard(|| {
        let (tensor, dtype) = (&need!(tensor)?.0, hivemem_dtype::read(dtype)?);
        // SAFETY: the pointers are the caller's, with their lengths.
        unsafe { pull(tensor, (ids, count), dtype, (out, capacity), binding::pull_into) }
    })
}

/// Like hivemem_tensor_pull, but any tensor may be pulled as floats of any dtype. Each element is rounded to the
/// nearest.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_tensor_pull_as(
    tensor: Option<&hivemem_tensor>,
    ids: *const i64,
    count: usize,
    dtype: MaybeUninit<hivemem_dtype>,
    out: *mut c_void,
    capacity: usize,
) -> hivemem_status {
    guard(|| {
        let (tensor, dtype) = (&need!(tensor)?.0, hivemem_dtype::read(dtype)?);
        // SAFETY: the pointers are the caller's, with their lengths.
        unsafe { pull(tensor, (ids, count), dtype, (out, capacity), binding::pull_as_into) }
    })
}

/// Changes the rows `ids` of a mutable tensor, each atomically. If a handler or another process fails meanwhile,
/// earlier rows may have changed.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_tensor_push(
    tensor: Option<&hivemem_tensor>,
    ids: *const i64,
    count: usize,
    dtype: MaybeUninit<hivemem_dtype>,
    values: *const c_void,
    len: usize,
    update: MaybeUninit<hivemem_update>,
) -> hivemem_status {
    guard(|| {
        let (dtype, update) = (hivemem_dtype::read(dtype)?, hivemem_update::read(update)?);
        binding::push(&need!(tensor)?.0, list!(ids, count)?, elements!(dtype, values, len)?, update)
    })
}

/// Lets `change` alter the rows `ids`, one by one and each atomically, until it fails. It holds a row lock, so it
/// must not use this tensor. On the channel transport the rows must be this rank's own, as a push handler's are.
///
/// Ownership: none. Threads: any, and `change` runs on the calling one.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_tensor_modify(
    tensor: Option<&hivemem_tensor>,
    ids: *const i64,
    count: usize,
    dtype: MaybeUninit<hivemem_dtype>,
    change: hivemem_modify_function,
    user: *mut c_void,
) -> hivemem_status {
    guard(|| {
        let (tensor, ids, change) = (&need!(tensor)?.0, list!(ids, count)?, need!(change)?);
        check_dtype(tensor, hivemem_dtype::read(dtype)?)?;
        binding::modify(tensor, ids, |position, row| {
            // SAFETY: the function gets what its type promises.
            call_back("`change`", || unsafe { change(position, row.as_mut_ptr().cast(), tensor.row_len(), user) })
        })
    })
}

/// Checks that a callback will get the elements that it expects.
pub fn check_dtype(tensor: &Tensor, dtype: DType) -> Result<()> {
    if tensor.dtype() == dtype { Ok(()) } else { Err(binding::wrong_dtype("the tensor", dtype, tensor.dtype())) }
}

/// The number of elements that are not zero.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_tensor_count_nonzero(
    tensor: Option<&hivemem_tensor>,
    out: Option<&mut MaybeUninit<usize>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(tensor)?.0.count_nonzero()?))
}
