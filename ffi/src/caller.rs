//! Calling a servable, and the named arrays of requests and answers.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use hivemem::binding::{self, Array};
use hivemem::serve::{Arrays, Caller};
use hivemem::{Error, Key, Result};

use crate::arguments::{Builder, Output, given_time, handle};
use crate::array::{hivemem_array, hivemem_dtype, hivemem_view};
use crate::guarded::{Guarded, free_unused};
use crate::keys::hivemem_keys;
use crate::status::{free, guard, hivemem_status};

/// The named arrays of a request, of a servable's batch or of an answer. They are read-only.
pub struct hivemem_arrays(Guarded<Arrays>);

impl hivemem_arrays {
    pub fn new(arrays: Arrays) -> Self {
        Self(Guarded::new("the list of arrays", arrays))
    }

    fn get(&self, name: &str) -> Result<Array> {
        binding::served_array(&*self.0.read()?, name)
    }
}

/// The way to a servable that this user runs on this machine, through shared memory.
pub struct hivemem_caller(pub Caller);

/// No arrays yet.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_arrays_new(out: Option<&mut MaybeUninit<*mut hivemem_arrays>>) -> hivemem_status {
    guard(|| need!(out)?.set(handle(hivemem_arrays::new(Arrays::new()))))
}

/// Adds an array under a name that is not yet taken.
///
/// Ownership: the values are copied. Threads: exclusive `arrays`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_arrays_add(
    arrays: *mut hivemem_arrays,
    name: *const c_char,
    dtype: MaybeUninit<hivemem_dtype>,
    shape: *const usize,
    ndim: usize,
    values: *const c_void,
    len: usize,
) -> hivemem_status {
    guard(|| {
        let (mut arrays, dtype) = (need_changing!(arrays)?.0.write()?, hivemem_dtype::read(dtype)?);
        *arrays =
            binding::with_input(arrays.clone(), text!(name)?, list!(shape, ndim)?, elements!(dtype, values, len)?)?;
        Ok(())
    })
}

/// Adds an array of text, as `count` strings in row-major order.
///
/// Ownership: the texts are copied. Threads: exclusive `arrays`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_arrays_add_texts(
    arrays: *mut hivemem_arrays,
    name: *const c_char,
    shape: *const usize,
    ndim: usize,
    texts: *const *const c_char,
    count: usize,
) -> hivemem_status {
    guard(|| {
        let mut arrays = need_changing!(arrays)?.0.write()?;
        *arrays = arrays.clone().with_texts(text!(name)?, list!(shape, ndim)?, texts!(texts, count)?)?;
        Ok(())
    })
}

/// The elements of the array of text that has this name, in row-major order, as keys with no group. A text with a NUL in
/// it is refused, which in a stage blames the request.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_arrays_texts(
    arrays: Option<&hivemem_arrays>,
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_keys>>,
) -> hivemem_status {
    guard(|| {
        let (arrays, out) = (need!(arrays)?.0.read()?, need!(out)?);
        let texts = arrays.texts(text!(name)?)?;
        if let Some(text) = texts.iter().find(|text| text.contains('\0')) {
            return Err(Error::invalid(format!("the text {text:?} has a NUL in it")));
        }
        out.set(hivemem_keys::new(Vec::from_iter(texts.into_iter().map(Key::from)).iter()))
    })
}

/// The array of this name, where it lies.
///
/// Ownership: the view lasts as long as `arrays`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_arrays_view(
    arrays: Option<&hivemem_arrays>,
    name: *const c_char,
    out: Option<&mut MaybeUninit<hivemem_view>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_view::of(&need!(arrays)?.get(text!(name)?)?)?))
}

/// Like hivemem_arrays_view, as an array, which is the way to DLPack.
///
/// Ownership: the caller frees `*out`, which keeps all the arrays. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_arrays_array(
    arrays: Option<&hivemem_arrays>,
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_array::new(need!(arrays)?.get(text!(name)?)?)))
}

/// The arrays' names, as keys with no group.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_arrays_keys(
    arrays: Option<&hivemem_arrays>,
    out: Option<&mut MaybeUninit<*mut hivemem_keys>>,
) -> hivemem_status {
    guard(|| {
        let keys = Vec::from_iter(need!(arrays)?.0.read()?.names().map(Key::from));
        need!(out)?.set(hivemem_keys::new(keys.iter()))
    })
}

/// Ownership: frees `arrays`. Threads: exclusive `arrays`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_arrays_free(arrays: *mut hivemem_arrays) {
    // SAFETY: the handle is the caller's.
    unsafe { free_unused(arrays, |arrays| &arrays.0) }
}

/// Connects to the servable of this name or address.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_caller_connect(
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_caller>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(handle(hivemem_caller(Caller::connect(text!(name)?)?))))
}

/// The outputs for these inputs, within so many seconds or, with 0, within the servable's timeout.
///
/// Ownership: the caller frees `*out`. Threads: any, and their calls go on side by side.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_caller_call(
    caller: Option<&hivemem_caller>,
    inputs: Option<&hivemem_arrays>,
    seconds: f64,
    out: Option<&mut MaybeUninit<*mut hivemem_arrays>>,
) -> hivemem_status {
    guard(|| {
        let caller = need!(caller)?.0.clone().with(given_time(seconds, "the timeout")?, Caller::timeout);
        need!(out)?.set(handle(hivemem_arrays::new(caller.call(&*need!(inputs)?.0.read()?)?)))
    })
}

/// Whether all ranks serve, and the server is not draining.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_caller_is_ready(
    caller: Option<&hivemem_caller>,
    out: Option<&mut MaybeUninit<bool>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(caller)?.0.is_ready()?))
}

/// Ownership: frees `caller`. Threads: exclusive `caller`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_caller_free(caller: Option<Box<hivemem_caller>>) {
    free(caller);
}
