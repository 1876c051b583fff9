//! Checking what C passes. Each macro gives a `Result` whose error names the argument.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;
use std::{ptr, slice};

use hivemem::binding::{self, Elements, invalid, wrong_shape};
use hivemem::{DType, Error, Result};

/// No options struct will grow beyond this.
const LARGEST_OPTIONS: usize = 4096;

/// Calls a reader of this module.
macro_rules! trusting {
    ($reader:ident($($argument:expr),*)) => {
        // SAFETY: by the header's rules, a pointer is null or leads to what its type and length say.
        unsafe { $crate::arguments::$reader($($argument),*) }
    };
}

/// A handle, an output or a callback.
macro_rules! need {
    ($pointer:expr) => {
        $pointer.ok_or_else(|| $crate::arguments::null(stringify!($pointer)))
    };
}

/// A handle that the call changes. It is taken as shared, since C may be using it elsewhere, and is then checked.
macro_rules! need_changing {
    ($handle:expr) => {
        // SAFETY: by the header's rules, a handle is null or valid.
        unsafe { $handle.as_ref() }.ok_or_else(|| $crate::arguments::null(stringify!($handle)))
    };
}

macro_rules! text {
    ($text:expr) => {
        optional_text!($text).and_then(|text| text.ok_or_else(|| $crate::arguments::null(stringify!($text))))
    };
}

macro_rules! optional_text {
    ($text:expr) => {
        trusting!(text($text, stringify!($text)))
    };
}

macro_rules! path {
    ($path:expr) => {
        trusting!(path($path, stringify!($path)))
    };
}

macro_rules! key {
    ($group:expr, $name:expr) => {
        optional_text!($group).and_then(|group| {
            text!($name).map(|name| group.map_or_else(|| hivemem::Key::from(name), |group| (group, name).into()))
        })
    };
}

macro_rules! list {
    ($items:expr, $len:expr) => {
        trusting!(list($items, $len, stringify!($items)))
    };
}

/// A list of texts.
macro_rules! texts {
    ($texts:expr, $len:expr) => {
        list!($texts, $len).and_then(|texts| texts.iter().map(|&text| text!(text)).collect::<hivemem::Result<Vec<_>>>())
    };
}

/// The first `$len` places of an output that has `$capacity`.
macro_rules! room {
    ($out:expr, $capacity:expr, $len:expr) => {
        trusting!(room($out, $capacity, $len, stringify!($out)))
    };
}

macro_rules! elements {
    ($dtype:expr, $values:expr, $len:expr) => {
        trusting!(elements($dtype, $values, $len, stringify!($values)))
    };
}

/// Like `room`, as the bytes of elements of a dtype.
macro_rules! room_for_elements {
    ($dtype:expr, $out:expr, $capacity:expr, $len:expr) => {
        trusting!(room_for_elements($dtype, $out, $capacity, $len, stringify!($out)))
    };
}

/// A copy of an options struct. NULL gives the defaults.
macro_rules! options {
    ($options:expr) => {
        trusting!(options($options, stringify!($options)))
    };
}

macro_rules! required_options {
    ($options:expr) => {
        if $options.is_null() { Err($crate::arguments::null(stringify!($options))) } else { options!($options) }
    };
}

/// Gives a C enum `read`, which takes any number that C may have passed, and `of`, which is its inverse.
macro_rules! choices {
    ($name:ident => $type:ty { $($variant:ident => $value:expr),* $(,)? }) => {
        impl $name {
            pub(crate) fn read(raw: std::mem::MaybeUninit<Self>) -> hivemem::Result<$type> {
                // SAFETY: C has passed an `int32_t`, though perhaps none of the variants.
                match unsafe { raw.as_ptr().cast::<i32>().read() } {
                    $(number if number == Self::$variant as i32 => Ok($value),)*
                    number => Err(hivemem::binding::invalid(format!("{number} is no {}", stringify!($name)))),
                }
            }

            #[allow(dead_code)]
            pub(crate) fn of(value: $type) -> hivemem::Result<Self> {
                $(if value == $value {
                    return Ok(Self::$variant);
                })*
                Err(hivemem::binding::invalid(format!("{value:?} has no {}", stringify!($name))))
            }
        }
    };
}

#[cold]
pub fn null(name: &str) -> Error {
    invalid(format!("`{name}` is NULL"))
}

pub unsafe fn path<'a>(path: *const c_char, name: &str) -> Result<&'a Path> {
    if path.is_null() {
        return Err(null(name));
    }
    // SAFETY: the caller vouches for the string.
    Ok(OsStr::from_bytes(unsafe { CStr::from_ptr(path) }.to_bytes()).as_ref())
}

pub unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<Option<&'a str>> {
    // SAFETY: the caller vouches for the string.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.map(|text| text.to_str().map_err(|_| invalid(format!("`{name}` is not UTF-8: {text:?}")))).transpose()
}

/// Where a slice of `len` items at `items` may start.
fn start_of<T>(items: *const T, len: usize, name: &str) -> Result<*mut T> {
    match len {
        0 => Ok(ptr::dangling_mut()),
        _ if items.is_null() => Err(null(name)),
        _ if !items.is_aligned() => Err(invalid(format!("`{name}` is not aligned to {} bytes", align_of::<T>()))),
        _ if len > isize::MAX as usize / size_of::<T>() => Err(invalid(format!("`{name}` is longer than any memory"))),
        _ => Ok(items.cast_mut()),
    }
}

pub unsafe fn list<'a, T>(items: *const T, len: usize, name: &str) -> Result<&'a [T]> {
    // SAFETY: the caller vouches for the items, and `start_of` has checked the rest.
    start_of(items, len, name).map(|start| unsafe { slice::from_raw_parts(start, len) })
}

fn check_capacity(capacity: usize, len: usize, name: &str) -> Result<()> {
    if capacity < len {
        return Err(wrong_shape(format!("`{name}`"), format!("room for {len} values"), format!("room for {capacity}")));
    }
    Ok(())
}

pub unsafe fn room<'a, T>(out: *mut T, capacity: usize, len: usize, name: &str) -> Result<&'a mut [MaybeUninit<T>]> {
    let start = start_of(out, capacity, name)?;
    // SAFETY: the caller vouches for `capacity` places, and `len` is no more.
    check_capacity(capacity, len, name).map(|()| unsafe { slice::from_raw_parts_mut(start.cast(), len) })
}

pub unsafe fn elements<'a>(dtype: DType, values: *const c_void, len: usize, name: &str) -> Result<Elements<'a>> {
    // SAFETY: the caller vouches for the elements.
    Ok(Elements { dtype, bytes: unsafe { list(values.cast(), len.saturating_mul(dtype.size()), name) }? })
}

pub unsafe fn room_for_elements<'a>(
    dtype: DType,
    out: *mut c_void,
    capacity: usize,
    len: usize,
    name: &str,
) -> Result<&'a mut [u8]> {
    let start = start_of(out.cast::<u8>(), capacity.saturating_mul(dtype.size()), name)?;
    // SAFETY: the caller vouches for `capacity` elements, and `len` is no more.
    check_capacity(capacity, len, name).map(|()| unsafe { slice::from_raw_parts_mut(start, len * dtype.size()) })
}

/// `T` starts with its size, and zeros are valid in all its fields. An older program's struct is filled up with
/// zeros, and a newer one's may be longer as long as it asks for nothing new.
pub unsafe fn options<T>(options: *const T, name: &str) -> Result<T> {
    let mut copy = MaybeUninit::<T>::zeroed();
    if !options.is_null() {
        // SAFETY: the caller vouches for the first field.
        let size = unsafe { options.cast::<usize>().read_unaligned() };
        if size == 0 || size > LARGEST_OPTIONS || !size.is_multiple_of(size_of::<usize>()) {
            return Err(invalid(format!("the size of `{name}` is {size}; set it to the struct's sizeof")));
        }
        let known = size.min(size_of::<T>());
        // SAFETY: the caller vouches for `size` bytes, and the copy has room for the known ones.
        let unknown = unsafe {
            ptr::copy_nonoverlapping(options.cast::<u8>(), copy.as_mut_ptr().cast(), known);
            slice::from_raw_parts(options.cast::<u8>().add(known), size - known)
        };
        if unknown.iter().any(|&byte| byte != 0) {
            let release = env!("CARGO_PKG_VERSION");
            return Err(invalid(format!("`{name}` sets a field that hivemem {release} lacks; install a later one")));
        }
    }
    // SAFETY: each field is the caller's or zero.
    Ok(unsafe { copy.assume_init() })
}

/// A field of options, unless it is zero.
pub fn given<T: Default + PartialEq>(field: T) -> Option<T> {
    (field != T::default()).then_some(field)
}

/// A field of options in seconds, unless it is zero.
pub fn given_time(seconds: f64, name: &str) -> Result<Option<Duration>> {
    given(seconds).map(|seconds| binding::seconds(seconds, name)).transpose()
}

/// Setting a builder's option only where C gave one.
pub trait Builder: Sized {
    fn with<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

impl<T> Builder for T {}

/// A place for a result.
pub trait Output<T> {
    fn set(self, value: T) -> Result<()>;
}

impl<T> Output<T> for &mut MaybeUninit<T> {
    fn set(self, value: T) -> Result<()> {
        self.write(value);
        Ok(())
    }
}

/// A handle for C to free.
pub fn handle<T>(value: T) -> *mut T {
    Box::into_raw(Box::new(value))
}

/// Like [`handle`], where none is NULL.
pub fn optional_handle<T>(value: Option<T>) -> *mut T {
    value.map_or(ptr::null_mut(), handle)
}
