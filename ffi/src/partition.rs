//! Dividing a graph into parts, and the book of them.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use hivemem::{Method, Partition, PartitionBook, Partitioner, Result};

use crate::arguments::{Output, optional_handle};
use crate::dataset::{hivemem_dataset, hivemem_domain};
use crate::keys::hivemem_key;
use crate::policy::hivemem_policy;
use crate::status::{free, guard, hivemem_status};

/// How the parts are chosen.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_method {
    /// METIS for up to 4 million nodes and edges together, and clustered for more.
    HIVEMEM_METHOD_AUTO = 0,
    HIVEMEM_METHOD_METIS = 1,
    /// Label propagation, then METIS on what is left, then refinement.
    HIVEMEM_METHOD_CLUSTERED = 2,
    HIVEMEM_METHOD_RANDOM = 3,
    HIVEMEM_METHOD_RANGE = 4,
}

choices!(hivemem_method => Method {
    HIVEMEM_METHOD_AUTO => Method::Auto, HIVEMEM_METHOD_METIS => Method::Metis,
    HIVEMEM_METHOD_CLUSTERED => Method::Clustered, HIVEMEM_METHOD_RANDOM => Method::Random,
    HIVEMEM_METHOD_RANGE => Method::Range,
});

/// The options of partitioning.
#[repr(C)]
pub struct hivemem_partition_options {
    size: usize,
    method: MaybeUninit<hivemem_method>,
    /// Balances the number of edges too.
    balance_edges: bool,
    /// Tensors of node IDs, or boolean masks, whose members are to be balanced too.
    balance: *const hivemem_key,
    balance_count: usize,
    random_seed: u64,
    /// The default is one for each core.
    threads: usize,
}

unsafe fn partitioner(parts: usize, options: *const hivemem_partition_options) -> Result<Partitioner> {
    let options = options!(options)?;
    let partitioner = Partitioner::new(parts)
        .method(hivemem_method::read(options.method)?)
        .balance_edges(options.balance_edges)
        .random_seed(options.random_seed)
        .threads(options.threads);
    Ok(keys!(options.balance, options.balance_count)?.into_iter().fold(partitioner, Partitioner::balance))
}

/// What partitioning made. An imbalance is the largest part over the mean.
#[repr(C)]
pub struct hivemem_partition_report {
    /// How many edges have their ends in different parts.
    cut: usize,
    node_imbalance: f64,
    edge_imbalance: f64,
    /// The greatest among the tensors that were to be balanced, or 1.
    tensor_imbalance: f64,
    /// The one that was used.
    method: hivemem_method,
    reserved: [u64; 4],
}

impl hivemem_partition_report {
    fn of(partition: Partition) -> Result<Self> {
        Ok(Self {
            cut: partition.cut,
            node_imbalance: partition.nodes.imbalance(),
            edge_imbalance: partition.edges.imbalance(),
            tensor_imbalance: partition.tensors.iter().map(|(_, balance)| balance.imbalance()).fold(1.0, f64::max),
            method: hivemem_method::of(partition.method)?,
            reserved: [0; 4],
        })
    }
}

/// Which part owns each node and each edge of a graph. Its homogeneous IDs number all types together, as DGL's do.
pub struct hivemem_book(PartitionBook);

/// A node or an edge of some type.
#[repr(C)]
pub struct hivemem_typed_id {
    /// The position of its type in hivemem_dataset_info.
    type_index: usize,
    id: i64,
}

/// Divides the nodes into parts of nearly equal size with few edges between them, and records their owners in the
/// dataset. No ID changes. `options` may be NULL.
///
/// Ownership: none. Threads: exclusive `dataset`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_partition(
    dataset: *mut hivemem_dataset,
    parts: usize,
    options: *const hivemem_partition_options,
    out: Option<&mut MaybeUninit<hivemem_partition_report>>,
) -> hivemem_status {
    guard(|| {
        // SAFETY: the options are the caller's.
        let (dataset, partitioner, out) =
            (need_changing!(dataset)?, unsafe { partitioner(parts, options) }?, need!(out)?);
        out.set(hivemem_partition_report::of(partitioner.partition(&mut *dataset.data.write()?)?)?)
    })
}

/// Like hivemem_dataset_partition, for a saved dataset, of which it loads only what it needs. `options` may be NULL.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_partition_folder(
    folder: *const c_char,
    parts: usize,
    options: *const hivemem_partition_options,
    out: Option<&mut MaybeUninit<hivemem_partition_report>>,
) -> hivemem_status {
    guard(|| {
        // SAFETY: the options are the caller's.
        let (folder, partitioner, out) = (path!(folder)?, unsafe { partitioner(parts, options) }?, need!(out)?);
        out.set(hivemem_partition_report::of(partitioner.partition_folder(folder)?)?)
    })
}

/// A dataset's partition book, or NULL if it is not partitioned.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_dataset_partition_book(
    dataset: Option<&hivemem_dataset>,
    out: Option<&mut MaybeUninit<*mut hivemem_book>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(optional_handle(need!(dataset)?.data.read()?.partition_book()?.map(hivemem_book))))
}

/// The policy "node~TYPE" or "edge~SOURCE:RELATION:DESTINATION". "node" and "edge" alone name the only type of that
/// kind or, where there are several, the homogeneous IDs.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_book_policy(
    book: Option<&hivemem_book>,
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_policy>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_policy::new(need!(book)?.0.policy(text!(name)?)?.clone())))
}

/// The homogeneous IDs of nodes or edges of one type.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_book_to_homogeneous(
    book: Option<&hivemem_book>,
    domain: MaybeUninit<hivemem_domain>,
    type_name: *const c_char,
    ids: *const i64,
    count: usize,
    out: *mut i64,
    capacity: usize,
) -> hivemem_status {
    guard(|| {
        let ids =
            need!(book)?.0.to_homogeneous(hivemem_domain::read(domain)?, text!(type_name)?, list!(ids, count)?)?;
        room!(out, capacity, count)?.iter_mut().zip(ids).try_for_each(|(out, id)| out.set(id))
    })
}

/// The type and the ID within it, for each homogeneous ID.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_book_to_typed(
    book: Option<&hivemem_book>,
    domain: MaybeUninit<hivemem_domain>,
    ids: *const i64,
    count: usize,
    out: *mut hivemem_typed_id,
    capacity: usize,
) -> hivemem_status {
    guard(|| {
        let typed = need!(book)?.0.to_typed(hivemem_domain::read(domain)?, list!(ids, count)?)?;
        let mut pairs = room!(out, capacity, count)?.iter_mut().zip(typed);
        pairs.try_for_each(|(out, (type_index, id))| out.set(hivemem_typed_id { type_index, id }))
    })
}

/// Ownership: frees `book`. Threads: exclusive `book`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_book_free(book: Option<Box<hivemem_book>>) {
    free(book);
}
