//! A batch and its arrays.

use std::ffi::c_char;
use std::mem::MaybeUninit;
use std::sync::Arc;

use hivemem::binding::{self, Array, Owner, invalid, not_found};
use hivemem::{Batch, Result};

use crate::arguments::Output;
use crate::array::{hivemem_array, hivemem_view};
use crate::keys::hivemem_keys;
use crate::status::{free, guard, hivemem_status};

/// A sampled subgraph with its rows gathered, laid out as PyG's loaders lay it out. Its holder may write its arrays.
pub struct hivemem_batch(pub Arc<Batch>);

/// A batch's place in its epoch.
#[repr(C)]
pub struct hivemem_batch_info {
    /// Its number, from 0.
    step: usize,
    /// The number of seeds.
    batch_size: usize,
    reserved: [u64; 4],
}

/// One of a batch's arrays, by PyG's name. IDs and counts are HIVEMEM_I64.
#[repr(i32)]
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum hivemem_field {
    /// Of a node type: the nodes' IDs in the graph, seeds first.
    HIVEMEM_N_ID = 0,
    /// Of a node type, in a disjoint batch: the seed that each node belongs to.
    HIVEMEM_BATCH = 1,
    /// Of a node type: the number of seeds, and then the number that each hop added.
    HIVEMEM_NUM_SAMPLED_NODES = 2,
    /// Of an edge type: sources and destinations as positions among the batch's nodes, in shape [2, edges].
    HIVEMEM_EDGE_INDEX = 3,
    /// Of an edge type: the edges' IDs in the graph.
    HIVEMEM_E_ID = 4,
    /// Of an edge type: the number that each hop added.
    HIVEMEM_NUM_SAMPLED_EDGES = 5,
    /// Each seed's position among the loader's seeds or, where those are a mask, its ID.
    HIVEMEM_INPUT_ID = 6,
    /// In temporal sampling.
    HIVEMEM_SEED_TIME = 7,
    /// The seed links and then the binary negatives, in shape [2, links].
    HIVEMEM_EDGE_LABEL_INDEX = 8,
    /// A row for each of those, where there are labels or binary negatives.
    HIVEMEM_EDGE_LABEL = 9,
    /// With triplet negatives: each seed's source, its destination, and its row of negative destinations.
    HIVEMEM_SRC_INDEX = 10,
    HIVEMEM_DST_POS_INDEX = 11,
    HIVEMEM_DST_NEG_INDEX = 12,
}

use hivemem_field::*;

choices!(hivemem_field => hivemem_field {
    HIVEMEM_N_ID => HIVEMEM_N_ID, HIVEMEM_BATCH => HIVEMEM_BATCH,
    HIVEMEM_NUM_SAMPLED_NODES => HIVEMEM_NUM_SAMPLED_NODES, HIVEMEM_EDGE_INDEX => HIVEMEM_EDGE_INDEX,
    HIVEMEM_E_ID => HIVEMEM_E_ID, HIVEMEM_NUM_SAMPLED_EDGES => HIVEMEM_NUM_SAMPLED_EDGES,
    HIVEMEM_INPUT_ID => HIVEMEM_INPUT_ID, HIVEMEM_SEED_TIME => HIVEMEM_SEED_TIME,
    HIVEMEM_EDGE_LABEL_INDEX => HIVEMEM_EDGE_LABEL_INDEX, HIVEMEM_EDGE_LABEL => HIVEMEM_EDGE_LABEL,
    HIVEMEM_SRC_INDEX => HIVEMEM_SRC_INDEX, HIVEMEM_DST_POS_INDEX => HIVEMEM_DST_POS_INDEX,
    HIVEMEM_DST_NEG_INDEX => HIVEMEM_DST_NEG_INDEX,
});

impl hivemem_batch {
    fn field(&self, field: MaybeUninit<hivemem_field>, type_name: Option<&str>) -> Result<Array> {
        let field = hivemem_field::read(field)?;
        let owner = match field {
            HIVEMEM_N_ID | HIVEMEM_BATCH | HIVEMEM_NUM_SAMPLED_NODES => binding::node_owner(&self.0, type_name)?,
            HIVEMEM_EDGE_INDEX | HIVEMEM_E_ID | HIVEMEM_NUM_SAMPLED_EDGES => binding::edge_owner(&self.0, type_name)?,
            _ if type_name.is_some() => return Err(invalid(format!("{field:?} is of no type, so it takes none"))),
            _ => Owner::Seeds,
        };
        let absent = || not_found(format!("{field:?} in this loader's batches"), [""; 0]);
        binding::owned_array(&self.0, owner, field.name()).ok_or_else(absent)
    }
}

impl hivemem_field {
    fn name(self) -> &'static str {
        match self {
            HIVEMEM_N_ID => "n_id",
            HIVEMEM_BATCH => "batch",
            HIVEMEM_NUM_SAMPLED_NODES => "num_sampled_nodes",
            HIVEMEM_EDGE_INDEX => "edge_index",
            HIVEMEM_E_ID => "e_id",
            HIVEMEM_NUM_SAMPLED_EDGES => "num_sampled_edges",
            HIVEMEM_INPUT_ID => "input_id",
            HIVEMEM_SEED_TIME => "seed_time",
            HIVEMEM_EDGE_LABEL_INDEX => "edge_label_index",
            HIVEMEM_EDGE_LABEL => "edge_label",
            HIVEMEM_SRC_INDEX => "src_index",
            HIVEMEM_DST_POS_INDEX => "dst_pos_index",
            HIVEMEM_DST_NEG_INDEX => "dst_neg_index",
        }
    }
}

/// A batch's step and size.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_batch_describe(
    batch: Option<&hivemem_batch>,
    out: Option<&mut MaybeUninit<hivemem_batch_info>>,
) -> hivemem_status {
    guard(|| {
        let batch = &need!(batch)?.0;
        need!(out)?.set(hivemem_batch_info { step: batch.step(), batch_size: batch.batch_size(), reserved: [0; 4] })
    })
}

/// One of a batch's arrays, or HIVEMEM_ERROR_NOT_FOUND if its loader makes none such. For the seeds' node type, for
/// the only edge type, and for a field of no type, `type_name` may be NULL.
///
/// Ownership: the view lasts as long as `batch`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_batch_view(
    batch: Option<&hivemem_batch>,
    field: MaybeUninit<hivemem_field>,
    type_name: *const c_char,
    out: Option<&mut MaybeUninit<hivemem_view>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_view::of(&need!(batch)?.field(field, optional_text!(type_name)?)?)?))
}

/// Like hivemem_batch_view, as an array, which is the way to DLPack. `type_name` may be NULL.
///
/// Ownership: the caller frees `*out`, which keeps the whole batch. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_batch_array(
    batch: Option<&hivemem_batch>,
    field: MaybeUninit<hivemem_field>,
    type_name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_array::new(need!(batch)?.field(field, optional_text!(type_name)?)?)))
}

/// The keys of all the arrays that sampling has made, such as "n_id". In a heterogeneous graph, the group of a node or
/// edge type's array is the name of that type.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_batch_array_keys(
    batch: Option<&hivemem_batch>,
    out: Option<&mut MaybeUninit<*mut hivemem_keys>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_keys::new(need!(batch)?.0.arrays().map(|(key, _)| key))))
}

/// The array that has one of those keys. `group` may be NULL.
///
/// Ownership: the view lasts as long as `batch`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_batch_named_view(
    batch: Option<&hivemem_batch>,
    group: *const c_char,
    name: *const c_char,
    out: Option<&mut MaybeUninit<hivemem_view>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_view::of(&binding::sampled_array(&need!(batch)?.0, &key!(group, name)?)?)?))
}

/// Like hivemem_batch_named_view, as an array, which is the way to DLPack. `group` may be NULL.
///
/// Ownership: the caller frees `*out`, which keeps the whole batch. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_batch_named_array(
    batch: Option<&hivemem_batch>,
    group: *const c_char,
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_array::new(binding::sampled_array(&need!(batch)?.0, &key!(group, name)?)?)))
}

/// The gathered rows of a tensor: one for each of the batch's nodes or edges of its type. `group` may be NULL.
///
/// Ownership: the view lasts as long as `batch`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_batch_rows_view(
    batch: Option<&hivemem_batch>,
    group: *const c_char,
    name: *const c_char,
    out: Option<&mut MaybeUninit<hivemem_view>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_view::of(&binding::gathered_array(&need!(batch)?.0, &key!(group, name)?)?)?))
}

/// Like hivemem_batch_rows_view, as an array, which is the way to DLPack. `group` may be NULL.
///
/// Ownership: the caller frees `*out`, which keeps the whole batch. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_batch_rows_array(
    batch: Option<&hivemem_batch>,
    group: *const c_char,
    name: *const c_char,
    out: Option<&mut MaybeUninit<*mut hivemem_array>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_array::new(binding::gathered_array(&need!(batch)?.0, &key!(group, name)?)?)))
}

/// The keys of the gathered tensors.
///
/// Ownership: the caller frees `*out`. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_batch_keys(
    batch: Option<&hivemem_batch>,
    out: Option<&mut MaybeUninit<*mut hivemem_keys>>,
) -> hivemem_status {
    guard(|| need!(out)?.set(hivemem_keys::new(need!(batch)?.0.tensors().map(|(key, _)| key))))
}

/// The edges that one layer of a model reads. Destination `i` has the neighbours from `indices[indptr[i]]` up to
/// `indices[indptr[i + 1]]`, which are positions among the batch's nodes.
#[repr(C)]
pub struct hivemem_block {
    indptr: *const i64,
    indices: *const i64,
    /// The layer reads the rows of the first so many nodes.
    num_sources: usize,
    /// It writes those of the first so many, which are all that the next layer reads.
    num_destinations: usize,
    /// The block has the batch's first so many edges.
    num_edges: usize,
    /// The number of the batch's blocks, which is that of its hops.
    num_layers: usize,
    reserved: [u64; 2],
}

/// The block of a model's layer, from 0. The last gives the seeds' outputs. A bidirectional or induced batch has none.
/// For the only edge type, `edge_type` may be NULL.
///
/// Ownership: the arrays last as long as `batch`. Threads: any.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn hivemem_batch_block(
    batch: Option<&hivemem_batch>,
    layer: usize,
    edge_type: *const c_char,
    out: Option<&mut MaybeUninit<hivemem_block>>,
) -> hivemem_status {
    guard(|| {
        let (batch, out) = (&need!(batch)?.0, need!(out)?);
        let blocks = optional_text!(edge_type)?.map_or_else(|| batch.blocks(), |name| batch.blocks_of(name))?;
        let absent = || invalid(format!("the batch has {} blocks, so there is none for layer {layer}", blocks.len()));
        let block = blocks.get(layer).ok_or_else(absent)?;
        out.set(hivemem_block {
            indptr: block.indptr().as_ptr(),
            indices: block.indices().as_ptr(),
            num_sources: block.num_sources(),
            num_destinations: block.num_destinations(),
            num_edges: block.indices().len(),
            num_layers: blocks.len(),
            reserved: [0; 2],
        })
    })
}

/// Ownership: frees `batch`. Its buffers go back to the loader with its last array. Threads: exclusive `batch`.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_batch_free(batch: Option<Box<hivemem_batch>>) {
    free(batch);
}
