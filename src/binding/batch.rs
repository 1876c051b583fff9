//! A batch's arrays, each of which keeps the batch.

use std::sync::Arc;

use super::Array;
use crate::error::Result;
use crate::kernel::DType;
use crate::loader::Batch;
use crate::schema::Key;
use crate::tensor::View;

/// One array of a batch, by PyG's name. A node type of `None` is the seeds', and an edge type of `None`
/// is the only one.
#[derive(Clone, Copy, Debug)]
pub enum Field<'a> {
    /// `[nodes]`.
    NId(Option<&'a str>),
    /// `[nodes]`, in a disjoint batch.
    Batch(Option<&'a str>),
    /// `[hops + 1]`.
    NumSampledNodes(Option<&'a str>),
    /// `[2, edges]`.
    EdgeIndex(Option<&'a str>),
    /// `[edges]`.
    EId(Option<&'a str>),
    /// `[hops]`.
    NumSampledEdges(Option<&'a str>),
    /// The gathered rows of a tensor.
    Tensor(&'a Key),
    /// `[seeds]`.
    InputId,
    /// In temporal sampling.
    SeedTime,
    /// `[2, links]`, for links that are no triplets.
    EdgeLabelIndex,
    /// Where links have labels or binary negatives.
    EdgeLabel,
    /// `[seeds]`, for triplets.
    SrcIndex,
    /// `[seeds]`, for triplets.
    DstPosIndex,
    /// `[seeds, negatives]`, for triplets. With no seeds it is `[0, 0]`.
    DstNegIndex,
}

/// An array of `batch`, or `None` if its loader makes none such. IDs and counts are `i64`.
///
/// The array is its holder's to write, after which the batch shows what was written. The batch goes back
/// to its loader with the last of its arrays.
pub fn batch_array(batch: &Arc<Batch>, field: Field) -> Result<Option<Array>> {
    let shaped = |ids: &[i64], shape: &[usize]| Array::new(ids.as_ptr().cast(), DType::I64, shape, batch.clone());
    let list = |ids: &[i64]| shaped(ids, &[ids.len()]);
    let two_rows = |ids: &[i64]| shaped(ids, &[2, ids.len() / 2]);
    let rows = |view: View| Array::new(view.as_bytes().as_ptr(), view.dtype(), view.shape(), batch.clone());
    let counts = |counts: &[usize]| list(bytemuck::cast_slice(counts));
    let (nodes, edges) = (|name| batch.named_or_seed_nodes(name), |name| batch.named_or_only_edges(name));
    Ok(match field {
        Field::NId(name) => Some(list(nodes(name)?.n_id())),
        Field::Batch(name) => nodes(name)?.batch().map(list),
        Field::NumSampledNodes(name) => Some(counts(nodes(name)?.num_sampled_nodes())),
        Field::EdgeIndex(name) => Some(two_rows(edges(name)?.flat_edge_index())),
        Field::EId(name) => Some(list(edges(name)?.e_id())),
        Field::NumSampledEdges(name) => Some(counts(edges(name)?.num_sampled_edges())),
        Field::Tensor(key) => Some(rows(batch.tensor(key)?)),
        Field::InputId => Some(list(batch.input_id())),
        Field::SeedTime => batch.seed_time().map(rows),
        Field::EdgeLabelIndex => batch.flat_edge_label_index().map(two_rows),
        Field::EdgeLabel => batch.edge_label().map(rows),
        Field::SrcIndex => batch.triplets().map(|[sources, ..]| list(sources)),
        Field::DstPosIndex => batch.triplets().map(|[_, positives, _]| list(positives)),
        Field::DstNegIndex => batch.triplets().map(|[sources, _, negatives]| {
            shaped(negatives, &[sources.len(), negatives.len().checked_div(sources.len()).unwrap_or(0)])
        }),
    })
}
