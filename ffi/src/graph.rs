//! Building a dataset's graph from arrays, and reading it.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use hivemem::binding::{self, invalid};
use hivemem::{Aggregate, Dataset, Graph};

use crate::arguments::Output;
use crate::array::hivemem_dtype;
use crate::dataset::hivemem_dataset;
use crate::schema::hivemem_node_type;
use crate::status::{guard, hivemem_status};
use crate::tensor::hivemem_tensor;

/// The edges of one type. Edge i runs from `sources[i]` to `destinations[i]`.
#[repr(C)]
pub struct hivemem_edge_list {
    /// "SOURCE:RELATION:DESTINATION".
    edge_type: *const c_char,
    sources: *const i64,
    destinations: *const i64,
    count: usize,
}

/// An edge type's in-edges, as frozen tensors of HIVEMEM_I32 where that is wide enough, and else of HIVEMEM_I64.
#[repr(C)]
pub struct hivemem_csc {
    /// Node v's edges are from `indptr[v]` to `indptr[v + 1]`.
    indptr: *mut hivemem_tensor,
    /// Their sources.
    indices: *mut hivemem_tensor,
    edge_ids: *mut hivemem_tensor,
}

/// How the rows of a node's neighbours are combined.
#[repr(i32)]
#[derive(Clone, Copy)]
pub enum hivemem_aggregate {
    HIVEMEM_AGGREGATE_SUM = 0,
    HIVEMEM_AGGREGATE_MEAN = 1,
    HIVEMEM_AGGREGATE_MAX = 2,
}

choices!(hivemem_aggregate => Aggregate {
    HIVEMEM_AGGREGATE_SUM => Aggregate::Sum, HIVEMEM_AGGREGATE_MEAN => Aggregate::Mean,
    HIVEMEM_AGGREGATE_MAX => Aggregate::Max,
});

/// A homogeneous graph with no tensors yet. Edges may be in any order, and may repeat or loop.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_from_edges(
    nodes: usize,
    sources: *const i64,
    destinations: *const i64,
    count: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_dataset>>,
) -> hivemem_status {
    guard(|| {
        let (sources, destinations, out) = (list!(sources, count)?, list!(destinations, count)?, need!(out)?);
        out.set(hivemem_dataset::new(Dataset::new(Graph::from_edges(nodes, sources, destinations)?)))
    })
}

/// A graph of any number of node and edge types, with no tensors yet.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_from_types(
    node_types: *const hivemem_node_type,
    node_type_count: usize,
    edge_lists: *const hivemem_edge_list,
    edge_list_count: usize,
    out: Option<&mut MaybeUninit<*mut hivemem_dataset>>,
) -> hivemem_status {
    guard(|| {
        let (mut graph, out) = (Graph::builder(), need!(out)?);
        for nodes in list!(node_types, node_type_count)? {
            graph = graph.nodes(text!(nodes.name)?, nodes.count);
        }
        for edges in list!(edge_lists, edge_list_count)? {
            let name = text!(edges.edge_type)?;
            let [source, relation, destination] = Vec::from_iter(name.split(':'))[..] else {
                return Err(invalid(format!("an edge type is SOURCE:RELATION:DESTINATION, unlike {name:?}")));
            };
            let (sources, destinations) = (list!(edges.sources, edges.count)?, list!(edges.destinations, edges.count)?);
            graph = graph.edges((source, relation, destination), sources, destinations);
        }
        out.set(hivemem_dataset::new(Dataset::new(graph.build()?)))
    })
}

/// The graph's own arrays for one edge type. Where there is only one, `edge_type` may be NULL.
///
/// Ownership: the caller frees the three tensors in `*out`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_csc(
    dataset: Option<&hivemem_dataset>,
    edge_type: *const c_char,
    out: Option<&mut MaybeUninit<hivemem_csc>>,
) -> hivemem_status {
    guard(|| {
        let (graph, edge_type, out) =
            (&need!(dataset)?.data.read()?.graph().clone(), optional_text!(edge_type)?, need!(out)?);
        let [indptr, indices, edge_ids] = binding::csc(graph, edge_type)?.map(hivemem_tensor::new);
        out.set(hivemem_csc { indptr, indices, edge_ids })
    })
}

/// For each of `count` nodes from `first` on, the sum or mean of the rows of `tensor` at the sources of its in-edges.
/// `dtype` is HIVEMEM_F64 if the tensor's is, and else HIVEMEM_F32. Where there is only one, `edge_type` may be NULL.
/// If a handler or another process fails meanwhile, some rows may have been written.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_dataset_aggregate(
    dataset: Option<&hivemem_dataset>,
    edge_type: *const c_char,
    tensor: Option<&hivemem_tensor>,
    first: i64,
    count: usize,
    how: MaybeUninit<hivemem_aggregate>,
    dtype: MaybeUninit<hivemem_dtype>,
    out: *mut c_void,
    capacity: usize,
) -> hivemem_status {
    guard(|| {
        let (graph, tensor, dtype) =
            (&need!(dataset)?.data.read()?.graph().clone(), &need!(tensor)?.0, hivemem_dtype::read(dtype)?);
        let out = room_for_elements!(dtype, out, capacity, count.saturating_mul(tensor.row_len()))?;
        let job = (first..first.saturating_add_unsigned(count as u64), hivemem_aggregate::read(how)?);
        binding::aggregate_into(graph, optional_text!(edge_type)?, tensor, job, dtype, out)
    })
}
