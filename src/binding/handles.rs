//! What a runtime needs that starts its own processes, hands them its objects, and is interrupted by its user.

use std::path::Path;

use super::{Array, Elements, with_element};
use crate::dataset::{Client, Dataset};
pub use crate::embedding::CombinedGradients;
use crate::embedding::{Duplicates, Embedding, Optimizer};
use crate::error::{Context, Result};
use crate::graph::{Graph, write_edge_index};
use crate::group::{self, GroupBuilder, Rank};
use crate::kernel::{DType, Scalar};
use crate::os::descriptors;
use crate::os::memory::budget;
use crate::os::process::child;
use crate::partition::{Partition, Partitioner};
use crate::progress::Progress;
use crate::schema::{Domain, Key, NodeType};
use crate::store::Store;
use crate::tensor::Tensor;

/// Maps what the [`Lender`](super::Lender) `name` has lent. The receiver of a message `in_transit` says so.
pub fn borrow(name: &str, loan: u64, in_transit: bool) -> Result<Client> {
    Client::borrow(name, loan, in_transit)
}

/// What tells a client's generation from any other, of any host.
pub fn generation_id(client: &Client) -> u64 {
    client.id()
}

/// Fails for options that no group can have, and otherwise lets this process open a launcher's descriptors.
pub fn prepare_launch(options: &GroupBuilder) -> Result<()> {
    options.checked_size().map(group::allow_descriptors)
}

/// Fails unless `count` more descriptors can be opened. None of those will be a standard stream's.
pub fn require_descriptors(count: usize, action: &str) -> Result<()> {
    descriptors::require(count).cannot(action)
}

/// A pidfd of a child that has not been reaped, which is readable once the child has ended.
pub fn open_pidfd(pid: u32) -> Result<std::os::fd::OwnedFd> {
    crate::os::process::Watch::open(pid).map(|watch| watch.0).cannot(format_args!("watch process {pid}"))
}

/// Has the kernel kill this process when the thread that started it, in process `parent`, ends.
pub fn end_with_parent(parent: u32) -> Result<()> {
    child::end_with(nix::unistd::Pid::from_raw(parent as i32)).cannot("watch the parent process")
}

/// [`Dataset::save`] or [`Dataset::force_save`], with reports of progress.
pub fn save_dataset(data: &Dataset, folder: &Path, force: bool, progress: &Progress) -> Result<()> {
    data.write(folder, force, progress)
}

/// [`Store::save`] or [`Store::force_save`], with reports of progress.
pub fn save_store(store: &Store, folder: &Path, force: bool, progress: &Progress) -> Result<()> {
    store.write(folder, force, progress)
}

/// [`Partitioner::partition_folder`], which changes the folder only if `first` succeeds.
pub fn partition_folder_and(
    partitioner: &Partitioner,
    folder: &Path,
    first: impl FnOnce(&Partition) -> Result<()>,
) -> Result<Partition> {
    partitioner.partition_folder_and(folder, first)
}

/// What a store has opened and saved, as bytes for a copy of it in any process of this release.
pub fn origin(store: &Store) -> Result<Vec<u8>> {
    crate::ipc::encode(&store.origin, "a store's origin")
}

/// Lets a store replace what the one that gave this [`origin`] may.
pub fn set_store_origin(store: &mut Store, origin: &[u8]) -> Result<()> {
    store.origin = crate::ipc::decode(origin, "a store's origin")?;
    Ok(())
}

/// Like [`set_store_origin`], for a dataset.
pub fn set_dataset_origin(data: &mut Dataset, origin: &[u8]) -> Result<()> {
    set_store_origin(data.store_mut(), origin)
}

/// A graph with the edge types of all `parts`, whose edges it shares, and these numbers of nodes.
pub fn union(nodes: Vec<(String, usize)>, parts: &[Graph]) -> Result<Graph> {
    Graph::union(nodes.into_iter().map(|(name, count)| NodeType { name, count }).collect(), parts)
}

/// A store in the form that a host serves. Its tensors need have nothing to do with the graph.
pub fn bundle(graph: &Graph, store: Store) -> Dataset {
    Dataset::with_store(graph.clone(), store)
}

/// Adds all of these tensors, or none.
pub fn insert_all(data: &mut Dataset, entries: Vec<(Key, Domain, Tensor)>) -> Result<()> {
    data.insert_all(entries)
}

/// A collective that gives an embedding another optimizer, whose state in `store` replaces the earlier one's.
pub fn set_optimizer(
    embedding: &mut Embedding,
    rank: &Rank,
    store: &mut Store,
    (optimizer, duplicates): (Optimizer, Duplicates),
) -> Result<()> {
    embedding.set_optimizer(rank, store, optimizer, duplicates)
}

/// Changes the options of an embedding's optimizer, and keeps its state.
pub fn set_optimizer_options(
    embedding: &mut Embedding,
    (optimizer, duplicates): (Optimizer, Duplicates),
) -> Result<()> {
    embedding.set_options(optimizer, duplicates)
}

/// Keeps an embedding's next optimizer from starting with the state of its store's last restore.
pub fn forget_restored_state(embedding: &Embedding) {
    embedding.note_trained();
}

/// Takes tensors out of a store that is to have them again, from another group. Its last restore still counts for them.
///
/// `maker` is the rank that made them, unless that was in another process.
pub fn give_up_tensors(store: &mut Store, maker: Option<&Rank>, keys: &[Key]) -> Result<()> {
    match maker {
        Some(rank) => store.unmake(rank, keys),
        None => keys.iter().try_for_each(|key| store.take_out(key).map(drop)),
    }
}

/// Takes out the gradients that were noted, combined as a step would combine them if they were those of all ranks.
pub fn take_combined(embedding: &mut Embedding) -> CombinedGradients {
    embedding.take_combined()
}

/// Notes gradients that [`take_combined`] gave, so that a step applies them as they are.
pub fn add_combined(embedding: &mut Embedding, combined: CombinedGradients) -> Result<()> {
    embedding.add_combined(combined)
}

/// Whether pulls give the very bytes of frozen memory that this process has mapped.
pub fn lies_here(tensor: &Tensor) -> bool {
    tensor.is_constant() && tensor.frozen_place().is_some()
}

/// A copy of all the rows, as pulls give them.
pub fn all_rows(tensor: &Tensor) -> Result<Array> {
    // The IDs of all rows at once may be eight times the size of the rows.
    const PIECE: usize = 1 << 16;
    budget::require(tensor.bytes(), "a copy of a tensor")?;
    let width = tensor.row_len().max(1);
    with_element!(tensor.dtype(), |T| {
        let mut values = vec![T::default(); tensor.rows() * tensor.row_len()];
        if tensor.is_on_disk() && tensor.is_constant() {
            T::fill_bytes(&mut values, |bytes| tensor.copy_to(bytes))?;
            return Array::from(values).reshaped(tensor.shape());
        }
        for (first, out) in (0i64..).step_by(PIECE).zip(values.chunks_mut(PIECE.saturating_mul(width))) {
            tensor.pull_into(&Vec::from_iter(first..first + (out.len() / width) as i64), out)?;
        }
        Array::from(values).reshaped(tensor.shape())
    })
}

/// Frozen copies of arrays of these shapes, in one segment.
pub fn frozen_together(arrays: &[(&[usize], Elements)]) -> Result<Vec<Tensor>> {
    let layout = |(shape, values): &(&[usize], Elements)| {
        let layout = Tensor::unnamed_layout(values.dtype, shape)?;
        layout.check_len(layout.rows(), values.bytes.len() / values.dtype.size()).map(|()| layout)
    };
    if arrays.is_empty() {
        return Ok(Vec::new());
    }
    Tensor::pack("the tensors", arrays.iter().map(layout).collect::<Result<_>>()?, |parts| {
        for (part, (_, values)) in parts.into_iter().zip(arrays) {
            part.copy_from_slice(&values.bytes[..part.len()]);
            if values.dtype == DType::Bool {
                part.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
            }
        }
        Ok(())
    })
}

/// A new array of shape `[2, edges]`, with the sources and the destinations in the order of the edges' IDs.
pub fn edge_index(graph: &Graph, edge_type: Option<&str>) -> Result<Array> {
    let csc = graph.csc(edge_type)?;
    let edges = csc.indices.len();
    budget::require(2 * edges * size_of::<i64>(), "a list of edges")?;
    let mut ends = vec![0; 2 * edges];
    write_edge_index(&csc, &mut ends)?;
    Array::from(ends).reshaped(&[2, edges])
}
