//! Users' own node IDs, and the names of classes.

use std::ffi::c_char;
use std::mem::{self, MaybeUninit};
use std::ptr;

use hivemem::binding::not_found;
use hivemem::{Dataset, Name, Names, Result};

use crate::arguments::{Output, optional_handle};
use crate::dataset::hivemem_dataset;
use crate::status::{free, guard, hivemem_status};

/// The names that the numbers from 0 had in the imported files, to look up both ways.
pub struct hivemem_names {
    names: Names<'static>,
    _owner: Box<Dataset>,
}

impl hivemem_names {
    fn new(data: &Dataset, find: impl FnOnce(&Dataset) -> Result<Option<Names<'_>>>) -> Result<*mut Self> {
        let owner = Box::new(data.clone());
        // SAFETY: they borrow frozen segments, which stay where they are for as long as the owner holds them.
        let names = find(&owner)?.map(|names| unsafe { mem::transmute::<Names<'_>, Names<'static>>(names) });
        Ok(optional_handle(names.map(|names| Self { names, _owner: owner })))
    }

    fn find(&self, name: Name) -> Result<i64> {
        self.names.find(name).ok_or_else(|| not_found(format!("name {:?} in the list", name.to_string()), [""; 0]))
    }
}

/// A name as it stood in the file: `text` if that is not NULL, and otherwise `integer`.
#[repr(C)]
pub struct hivemem_name {
    /// `len` bytes of UTF-8, with no NUL at the end.
    text: *const c_char,
    len: usize,
    integer: i64,
}

/// The IDs that the nodes had in the imported files, or NULL if those numbered them from 0. Where there is only one,
/// `node_type` may be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_original_ids(
    dataset: Option<&hivemem_dataset>,
    node_type: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_names>>,
) -> hivemem_status {
    guard(|| {
        let node_type = optional_text!(node_type)?;
        need!(out)?.set(hivemem_names::new(&*need!(dataset)?.data.read()?, |data| data.original_ids(node_type))?)
    })
}

/// Gives each of the `count` nodes of a type its original ID, which is then saved with the dataset. No two may be the
/// same, and the type may have none yet. Where there is only one, `node_type` may be NULL.
///
/// Ownership: the IDs are copied. Threads: exclusive `dataset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_set_original_integers(
    dataset: *mut hivemem_dataset,
    node_type: *const c_char,
    ids: *const i64,
    count: usize,
) -> hivemem_status {
    guard(|| {
        let (node_type, ids) = (optional_text!(node_type)?, list!(ids, count)?);
        need_changing!(dataset)?.data.write()?.set_original_ids(node_type, ids.iter().copied())
    })
}

/// Like hivemem_dataset_set_original_integers, for IDs that are text. `node_type` may be NULL.
///
/// Ownership: the IDs are copied. Threads: exclusive `dataset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_set_original_texts(
    dataset: *mut hivemem_dataset,
    node_type: *const c_char,
    texts: *const *const c_char,
    count: usize,
) -> hivemem_status {
    guard(|| {
        let (node_type, texts) = (optional_text!(node_type)?, texts!(texts, count)?);
        need_changing!(dataset)?.data.write()?.set_original_ids(node_type, texts)
    })
}

/// What the integers in a tensor stand for, or NULL unless it was imported from text. `group` may be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_class_names(
    dataset: Option<&hivemem_dataset>,
    group: *const c_char,
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_names>>,
) -> hivemem_status {
    guard(|| {
        let key = key!(group, name)?;
        need!(out)?.set(hivemem_names::new(&*need!(dataset)?.data.read()?, |data| data.class_names(key))?)
    })
}

/// How many names there are.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_names_len(
    names: Option<&hivemem_names>,
    out: Option<&mut MaybeUninit<usize>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(names)?.names.len()))
}

/// The name of `number`, which is a node's ID or a class.
///
/// Ownership: the text lasts as long as `names`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_names_get(
    names: Option<&hivemem_names>,
    number: i64,
    out: Option<&mut MaybeUninit<hivemem_name>>,
) -> hivemem_status {
    guard(|| {
        need!(out)?.set(match need!(names)?.names.get(number)? {
            Name::Number(integer) => hivemem_name { text: ptr::null(), len: 0, integer },
            Name::Text(text) => hivemem_name { text: text.as_ptr().cast(), len: text.len(), integer: 0 },
            other => return Err(hivemem::binding::internal(format!("C has no form for the name {other}"))),
        })
    })
}

/// The number that has this name, by a binary search, or HIVEMEM_ERROR_NOT_FOUND. "7" and 7 are the same name.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_names_find_text(
    names: Option<&hivemem_names>,
    text: *const c_char,
    out: Option<&mut MaybeUninit<i64>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(names)?.find(text!(text)?.into())?))
}

/// Like hivemem_names_find_text, for a name that is an integer.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_names_find_integer(
    names: Option<&hivemem_names>,
    integer: i64,
    out: Option<&mut MaybeUninit<i64>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(need!(names)?.find(integer.into())?))
}

/// Ownership: frees `names`. Threads: exclusive `names`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_names_free(names: Option<Box<hivemem_names>>) {
    free(names);
}
