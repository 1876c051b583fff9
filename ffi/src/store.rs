//! A store, as one process uses it.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use hivemem::{Store, binding};

use crate::arguments::{Output, handle};
use crate::array::hivemem_dtype;
use crate::guarded::{Guarded, free_unused};
use crate::keys::hivemem_keys;
use crate::policy::hivemem_policy;
use crate::rows::{hivemem_update, pull};
use crate::status::{guard, hivemem_status};
use crate::tensor::hivemem_tensor;

/// Named tensors, as one rank sees them.
pub struct hivemem_store(pub Guarded<Store>);

impl hivemem_store {
    pub fn new(store: Store) -> *mut Self {
        handle(Self(Guarded::new("the store", store)))
    }
}

/// An empty store.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_store_new(out: Option<&mut MaybeUninit<*mut hivemem_store>>) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_store::new(Store::new())))
}

/// Loads the tensors of a saved store or dataset, and verifies their checksums.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_open(
    folder: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_store>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_store::new(Store::open(path!(folder)?)?)))
}

/// Saves to a folder that is new or empty, or that the store was opened from or has saved to. Tensors there that it
/// never held stay. Another store's folder is HIVEMEM_ERROR_ALREADY_EXISTS. The folder changes whole or not at all.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_save(store: Option<&hivemem_store>, folder: *const c_char) -> hivemem_status {
    guard(|| need!(store)?.0.read()?.save(path!(folder)?))
}

/// Like hivemem_store_save, but it also replaces another store's folder, a damaged one, and tensors that another store
/// has changed.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_force_save(
    store: Option<&hivemem_store>,
    folder: *const c_char,
) -> hivemem_status {
    guard(|| need!(store)?.0.read()?.force_save(path!(folder)?))
}

/// Adds a tensor to this store alone, under a key that is not yet taken. `group` may be NULL.
///
/// Ownership: the store takes a handle of its own. Threads: exclusive `store`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_insert(
    store: *mut hivemem_store,
    group: *const c_char,
    name: *const c_char,
    tensor: Option<&hivemem_tensor>,
) -> hivemem_status {
    guard(|| need_changing!(store)?.0.write()?.insert(key!(group, name)?, need!(tensor)?.0.clone()))
}

/// Takes a tensor out of this store alone. `group` may be NULL.
///
/// Ownership: other handles to it stay valid. Threads: exclusive `store`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_remove(
    store: *mut hivemem_store,
    group: *const c_char,
    name: *const c_char,
) -> hivemem_status {
    guard(|| need_changing!(store)?.0.write()?.remove(key!(group, name)?).map(drop))
}

/// A handle to the tensor of this key, with the handlers that it has now. `group` may be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_tensor(
    store: Option<&hivemem_store>,
    group: *const c_char,
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_tensor>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_tensor::new(need!(store)?.0.read()?.tensor(key!(group, name)?)?.clone())))
}

/// The keys of all the tensors, or only of those that are graph data.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_store_keys(
    store: Option<&hivemem_store>,
    only_graph_data: bool,
    out: Option<&mut MaybeUninit<*mut hivemem_keys>>,
) -> hivemem_status {
    guard(|| {
        let (store, out) = (need!(store)?.0.read()?, need!(out)?);
        out.set(if only_graph_data {
            hivemem_keys::new(store.graph_data_keys())
        } else {
            hivemem_keys::new(store.keys())
        })
    })
}

/// Who owns the rows of a tensor that ranks made together. `group` may be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_policy(
    store: Option<&hivemem_store>,
    group: *const c_char,
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_policy>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_policy::new(need!(store)?.0.read()?.policy(key!(group, name)?)?.clone())))
}

/// hivemem_tensor_pull, by key. `group` may be NULL.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_pull(
    store: Option<&hivemem_store>,
    group: *const c_char,
    name: *const c_char,
    ids: *const i64,
    count: usize,
    dtype: MaybeUninit<hivemem_dtype>,
    out: *mut c_void,
    capacity: usize,
) -> hivemem_status {
    guard(|| {
        let store = need!(store)?.0.read()?;
        let (tensor, dtype) = (store.tensor(key!(group, name)?)?, hivemem_dtype::read(dtype)?);
        // SAFETY: the pointers are the caller's, with their lengths.
        unsafe { pull(tensor, (ids, count), dtype, (out, capacity), binding::pull_into) }
    })
}

/// hivemem_tensor_push, by key. `group` may be NULL.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_push(
    store: Option<&hivemem_store>,
    group: *const c_char,
    name: *const c_char,
    ids: *const i64,
    count: usize,
    dtype: MaybeUninit<hivemem_dtype>,
    values: *const c_void,
    len: usize,
    update: MaybeUninit<hivemem_update>,
) -> hivemem_status {
    guard(|| {
        let store = need!(store)?.0.read()?;
        let (tensor, dtype) = (store.tensor(key!(group, name)?)?, hivemem_dtype::read(dtype)?);
        binding::push(tensor, list!(ids, count)?, elements!(dtype, values, len)?, hivemem_update::read(update)?)
    })
}

/// It runs no collective, so the group keeps the tensors that ranks made together.
///
/// Ownership: frees `store`. Threads: exclusive `store`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_store_free(store: *mut hivemem_store) {
    // SAFETY: the handle is the caller's.
    unsafe { free_unused(store, |store| &store.0) }
}
