//! What the C and Python bindings share. It is no part of the Rust API, and may change in any release.

mod array;
mod batch;
mod buffers;
mod digest;
pub mod dlpack;
mod elements;
mod errors;
mod handles;
mod json;
mod loader;
mod serve;
mod shards;
mod testing;
#[cfg(test)]
mod tests;
mod training;
mod untyped;

use std::time::Duration;

pub use array::{Array, Segment, segment};
pub use batch::*;
pub use buffers::Buffers;
pub use digest::digest;
pub use elements::{Elements, change_elements};
pub use errors::{
    Kind, Language, gone, internal, invalid, invalid_id, name_at_fault, not_found, out_of_range, panicked,
    unknown_name, wrong_dtype, wrong_shape,
};
pub use handles::*;
pub use json::*;
pub use loader::*;
pub use serve::*;
pub use shards::*;
pub use testing::*;
pub use training::*;
pub use untyped::*;

pub use crate::dataset::{Lender, Loan, Summary};
pub use crate::error::Context;
use crate::error::Result;
pub use crate::files::{Access, StagedFile, StagedFolder};
pub use crate::graph::Degrees;
use crate::graph::Graph;
use crate::group::{self, GroupBuilder, Rank};
pub use crate::group::{
    ByteKind, Job, Launched, Membership, cores_per_rank, count_ranks_with, launched_job, place_among_machines,
};
#[cfg(feature = "formats")]
pub use crate::import::printable;
use crate::ipc::value;
use crate::kernel::DType;
pub use crate::os::memory::allocator::ExitingAllocator;
pub use crate::os::memory::lent::use_huge_pages;
pub use crate::os::process::lifeline::Lifeline;
pub use crate::os::sync::interrupt::on_long_wait;
pub use crate::os::sync::openmp::OpenMp;
pub use crate::os::sync::threads::start as start_thread;
pub use crate::tensor::LentTensor;
use crate::tensor::Tensor;
pub use crate::with_element;

/// Every dtype.
pub const DTYPES: [DType; 10] = DType::ALL;
/// The node type of a graph that names none.
pub const DEFAULT_NODE_TYPE: &str = crate::schema::DEFAULT_NODE_TYPE;
/// The relation of a graph that names none.
pub const DEFAULT_RELATION: &str = crate::schema::DEFAULT_RELATION;

/// Passes on what a binding has made of a collective's arguments. With an error it first meets the
/// other ranks, lest their call be paired with this rank's next one.
pub fn collective_arguments<T>(rank: &Rank, arguments: Result<T>) -> Result<T> {
    arguments.or_else(|error| rank.refuse(error))
}

/// [`Rank::send`], for bytes that are of a kind.
pub fn send_bytes(rank: &Rank, to: usize, kind: ByteKind, bytes: &[u8]) -> Result<()> {
    rank.send_bytes(to, kind, checked_copy(bytes, 2, "the message")?)
}

/// The next message of any kind of bytes, with its sender. Only with a `timeout` can there be none.
pub fn receive_bytes(
    rank: &Rank,
    from: Option<usize>,
    timeout: Option<Duration>,
) -> Result<Option<(usize, ByteKind, Vec<u8>)>> {
    rank.receive_bytes(from, timeout)
}

/// The frozen `indptr`, `indices` and `edge_ids` of an edge type, which may be `None` if it is the only one.
pub fn csc(graph: &Graph, edge_type: Option<&str>) -> Result<[Tensor; 3]> {
    Ok(graph.tensors()[graph.schema().named_or_only_edge_type(edge_type)?].clone())
}

/// [`Entry::enter`](crate::Entry::enter), for a name and a function that are known only at run time.
pub fn enter(entry: &str, body: impl FnOnce(Rank, Vec<u8>) -> Result<Vec<u8>>) {
    group::enter(entry, body);
}

/// [`GroupBuilder::spawn`], at an entry point of [`enter`]. Errors call that function `enter_name`.
pub fn spawn(options: &GroupBuilder, entry: &str, enter_name: &str, arguments: &[u8]) -> Result<Vec<Vec<u8>>> {
    options.spawn_at(entry, enter_name, value::encode(&arguments.to_vec(), "the arguments")?, value::decode)
}

/// What the `safetensors` crate calls a dtype.
pub fn in_safetensors(dtype: DType) -> safetensors::Dtype {
    dtype.in_safetensors()
}

/// A copy of a caller's values, with room for `more` copies that the call will make. Errors call it `what`.
pub fn checked_copy<T: Copy>(values: &[T], more: usize, what: &str) -> Result<Vec<T>> {
    crate::os::memory::budget::require_for_heap((1 + more) * size_of_val(values), what).map(|()| values.to_vec())
}

/// A time of so many seconds, where infinity is no limit. Errors call it `what`.
pub fn seconds(seconds: f64, what: &str) -> Result<Duration> {
    if seconds >= 0.0 {
        return Ok(Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX));
    }
    Err(invalid(format!("{what} is a number of seconds that is not negative, unlike {seconds}")))
}

/// The bytes of a size such as `4096`, `500MB` or `1.5 GiB`.
pub fn size_in_bytes(text: &str) -> Result<usize> {
    let size = text.trim().parse::<bytesize::ByteSize>().map(|size| size.as_u64() as usize);
    size.map_err(|_| invalid(format!("a size is a number of bytes, or is like 500MB or 1.5GiB, unlike {text:?}")))
}
