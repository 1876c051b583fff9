//! A graph with its tensors.

use std::ffi::{CString, c_char};
use std::mem::MaybeUninit;
use std::ptr;

use hivemem::{Communities, Dataset, Domain, OpenOptions};

use crate::arguments::{Builder, Output, given, handle};
use crate::guarded::{Guarded, free_unused};
use crate::keys::hivemem_key;
use crate::schema::{hivemem_edge_type, hivemem_node_type};
use crate::status::{c_string, guard, hivemem_status};
use crate::store::hivemem_store;
use crate::tensor::hivemem_tensor;

/// A graph and its tensors, once in shared memory however many ranks use them.
pub struct hivemem_dataset {
    pub data: Guarded<Dataset>,
    node_types: Vec<hivemem_node_type>,
    edge_types: Vec<hivemem_edge_type>,
    /// What the types point to.
    _texts: Vec<CString>,
}

impl hivemem_dataset {
    pub fn new(data: Dataset) -> *mut Self {
        let (schema, mut texts) = (data.graph().schema(), Vec::new());
        let mut keep = |text: &str| {
            texts.push(c_string(text));
            texts.last().map_or(ptr::null(), |text| text.as_ptr())
        };
        let node_types = schema.node_types().iter().map(|t| hivemem_node_type { name: keep(&t.name), count: t.count });
        let node_types = node_types.collect();
        let edge_types = schema.edge_types().iter().map(|t| hivemem_edge_type {
            name: keep(&t.name()),
            source: keep(&t.source),
            relation: keep(&t.relation),
            destination: keep(&t.destination),
            count: t.count,
        });
        let edge_types = edge_types.collect();
        handle(Self { data: Guarded::new("the dataset", data), node_types, edge_types, _texts: texts })
    }
}

/// A dataset's types and sizes. A homogeneous graph has one type of each kind.
#[repr(C)]
pub struct hivemem_dataset_info {
    /// Of all types together.
    nodes: usize,
    edges: usize,
    /// Of the graph and all the tensors.
    bytes: usize,
    node_types: *const hivemem_node_type,
    node_type_count: usize,
    edge_types: *const hivemem_edge_type,
    edge_type_count: usize,
    reserved: [u64; 4],
}

/// What the rows of a tensor stand for.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_domain {
    /// Anything else, such as a list of training nodes.
    HIVEMEM_DOMAIN_OTHER = 0,
    HIVEMEM_DOMAIN_NODE = 1,
    HIVEMEM_DOMAIN_EDGE = 2,
}

choices!(hivemem_domain => Domain {
    HIVEMEM_DOMAIN_OTHER => Domain::Other, HIVEMEM_DOMAIN_NODE => Domain::Node, HIVEMEM_DOMAIN_EDGE => Domain::Edge,
});

/// The options of opening a dataset.
#[repr(C)]
pub struct hivemem_open_options {
    size: usize,
    /// Takes an empty list of `tensors` as it is.
    no_tensors: bool,
    /// Loads only these, with the original IDs, the names of classes and the partition. The default is all.
    tensors: *const hivemem_key,
    tensor_count: usize,
    /// The names of tensors to leave in their files, so that they may be larger than memory.
    on_disk: *const *const c_char,
    on_disk_count: usize,
    /// 1 leaves the rows that are read from those unverified. A copy of a whole tensor is verified in any case.
    no_verify_on_disk: u64,
    /// The bytes of memory that the tensors on disk may take. The default is half of what is free. 1 is as good as none.
    memory_budget: usize,
}

/// The options of a generated dataset.
#[repr(C)]
pub struct hivemem_generate_options {
    size: usize,
    /// The default is 20,000.
    nodes: usize,
    /// The mean degree. The default is 20.
    degree: usize,
    /// The width of "x". The default is 64.
    features: usize,
    /// The default is 8.
    communities: usize,
    random_seed: u64,
}

/// Loads a saved dataset, such as one from `hivemem import`, and verifies its checksums. `options` may be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_open(
    folder: *const c_char,
    options: *const hivemem_open_options,
    out: Option<&mut MaybeUninit<*mut hivemem_dataset>>,
) -> hivemem_status {
    guard(|| {
        let (folder, options, out) = (path!(folder)?, options!(options)?, need!(out)?);
        let keys = keys!(options.tensors, options.tensor_count)?;
        let mut open =
            OpenOptions::new().with((options.no_tensors || !keys.is_empty()).then_some(keys), OpenOptions::tensors);
        for &name in list!(options.on_disk, options.on_disk_count)? {
            open = open.on_disk(text!(name)?);
        }
        let open = open.memory_budget((options.memory_budget > 0).then_some(options.memory_budget));
        out.set(hivemem_dataset::new(open.verify_on_disk(options.no_verify_on_disk == 0).open(folder)?))
    })
}

/// Generates a graph of communities, with the tensors "x", "y", "train_idx", "val_idx" and "test_idx". `options` may
/// be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_generate(
    options: *const hivemem_generate_options,
    out: Option<&mut MaybeUninit<*mut hivemem_dataset>>,
) -> hivemem_status {
    guard(|| {
        let options = options!(options)?;
        let communities = Communities::new()
            .with(given(options.nodes), Communities::nodes)
            .with(given(options.degree), Communities::degree)
            .with(given(options.features), Communities::features)
            .with(given(options.communities), Communities::communities)
            .random_seed(options.random_seed);
        need!(out)?.set(hivemem_dataset::new(communities.generate()?))
    })
}

/// Saves to a folder that is new or empty, or that the dataset was opened from or has saved to. Tensors there that it
/// never held stay. Another dataset's folder is HIVEMEM_ERROR_ALREADY_EXISTS. The folder changes whole or not at all.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_save(
    dataset: Option<&hivemem_dataset>,
    folder: *const c_char,
) -> hivemem_status {
    guard(|| need!(dataset)?.data.read()?.save(path!(folder)?))
}

/// Like hivemem_dataset_save, but it also replaces the folder of another dataset or of a store, a damaged one, and
/// tensors that another program has changed.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_force_save(
    dataset: Option<&hivemem_dataset>,
    folder: *const c_char,
) -> hivemem_status {
    guard(|| need!(dataset)?.data.read()?.force_save(path!(folder)?))
}

/// A dataset's types and sizes.
///
/// Ownership: the types last as long as `dataset`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_dataset_describe(
    dataset: Option<&hivemem_dataset>,
    out: Option<&mut MaybeUninit<hivemem_dataset_info>>,
) -> hivemem_status {
    guard(|| {
        let hivemem_dataset { data, node_types, edge_types, .. } = need!(dataset)?;
        let data = data.read()?;
        need!(out)?.set(hivemem_dataset_info {
            nodes: data.graph().num_nodes(),
            edges: data.graph().num_edges(),
            bytes: data.bytes(),
            node_types: node_types.as_ptr(),
            node_type_count: node_types.len(),
            edge_types: edge_types.as_ptr(),
            edge_type_count: edge_types.len(),
            reserved: [0; 4],
        })
    })
}

/// Adds a tensor under a key that is not yet taken. A node or edge tensor has a row for each member of the type that
/// `group` names. In a homogeneous graph `group` may be NULL. A tensor under a name that the stored format reserves,
/// such as "original_id.numbers", must be what the format says.
///
/// Ownership: the dataset takes a handle of its own. Threads: exclusive `dataset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_insert(
    dataset: *mut hivemem_dataset,
    group: *const c_char,
    name: *const c_char,
    domain: MaybeUninit<hivemem_domain>,
    tensor: Option<&hivemem_tensor>,
) -> hivemem_status {
    guard(|| {
        need_changing!(dataset)?.data.write()?.insert(
            key!(group, name)?,
            hivemem_domain::read(domain)?,
            need!(tensor)?.0.clone(),
        )
    })
}

/// Takes a tensor out. `group` may be NULL.
///
/// Ownership: other handles to it stay valid. Threads: exclusive `dataset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_remove(
    dataset: *mut hivemem_dataset,
    group: *const c_char,
    name: *const c_char,
) -> hivemem_status {
    guard(|| need_changing!(dataset)?.data.write()?.remove(key!(group, name)?).map(drop))
}

/// A handle to the tensor of this key. `group` may be NULL.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_tensor(
    dataset: Option<&hivemem_dataset>,
    group: *const c_char,
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_tensor>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_tensor::new(need!(dataset)?.data.read()?.tensor(key!(group, name)?)?.clone())))
}

/// A store with a handle to each tensor that the dataset has now, to list them or to checkpoint them.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_dataset_store(
    dataset: Option<&hivemem_dataset>,
    out: Option<&mut MaybeUninit<*mut hivemem_store>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_store::new(need!(dataset)?.data.read()?.store().clone())))
}

/// Ownership: frees `dataset`. Its loaders and tensors stay valid. Threads: exclusive `dataset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_free(dataset: *mut hivemem_dataset) {
    // SAFETY: the handle is the caller's.
    unsafe { free_unused(dataset, |dataset| &dataset.data) }
}
