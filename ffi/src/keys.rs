//! Lists of tensors' keys, from C and for C.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::ptr;

use hivemem::{Key, Result};

use crate::arguments::{Output, handle};
use crate::status::{c_string, free, guard, hivemem_status};

/// A tensor's key.
#[repr(C)]
pub struct hivemem_key {
    /// In a heterogeneous graph, a node type or "SOURCE:RELATION:DESTINATION". It may be NULL.
    group: *const c_char,
    name: *const c_char,
}

impl hivemem_key {
    pub unsafe fn read(&self) -> Result<Key> {
        let key = self;
        key!(key.group, key.name)
    }
}

macro_rules! keys {
    ($keys:expr, $len:expr) => {
        list!($keys, $len).and_then(|keys| {
            // SAFETY: by the header's rules, a key's strings are null or valid.
            keys.iter().map(|key| unsafe { key.read() }).collect::<hivemem::Result<Vec<_>>>()
        })
    };
}

/// A list of keys that owns its text.
pub struct hivemem_keys {
    keys: Vec<hivemem_key>,
    _texts: Vec<(Option<CString>, CString)>,
}

impl hivemem_keys {
    pub fn new<'a>(keys: impl Iterator<Item = &'a Key>) -> *mut Self {
        let texts = Vec::from_iter(keys.map(|key| (key.group().map(c_string), c_string(key.name()))));
        let keys = texts.iter().map(|(group, name)| hivemem_key {
            group: group.as_ref().map_or(ptr::null(), |group| group.as_ptr()),
            name: name.as_ptr(),
        });
        handle(Self { keys: keys.collect(), _texts: texts })
    }
}

/// The keys, in order, and their number.
///
/// Ownership: `*out` lasts as long as `keys`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_keys_view(
    keys: Option<&hivemem_keys>,
    out: Option<&mut MaybeUninit<*const hivemem_key>>,
    out_count: Option<&mut MaybeUninit<usize>>,
) -> hivemem_status {
    guard(|| {
        let (keys, out, out_count) = (&need!(keys)?.keys, need!(out)?, need!(out_count)?);
        out.set(keys.as_ptr()).and(out_count.set(keys.len()))
    })
}

/// Ownership: frees `keys`. Threads: exclusive `keys`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_keys_free(keys: Option<Box<hivemem_keys>>) {
    free(keys);
}
