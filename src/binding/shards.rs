//! What a runtime needs that carries the rows of sharded tensors between machines.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

pub use crate::dataset::Sharding;
use crate::dataset::{Dataset, OpenOptions};
use crate::embedding::{Embedding, EmbeddingBuilder};
use crate::error::{Error, Result};
use crate::group::Rank;
use crate::schema::Key;
pub use crate::schema::Machines;
pub use crate::shard::{Exchange, Shards};
use crate::store::NewTensor;
use crate::tensor::Tensor;

/// Options for the one process that opens a dataset for all the ranks of its machine, and may shard it.
pub fn for_the_machine(options: OpenOptions<'_>, sharding: Option<Sharding>) -> OpenOptions<'_> {
    options.for_the_machine().sharded(sharding)
}

/// Has the tensors of these names, which were opened with a [`Sharding`], get their other rows through `exchange`.
///
/// It gives a checksum for each, which must be the same on all machines.
pub fn connect_shards(
    data: &mut Dataset,
    names: &BTreeSet<String>,
    exchange: &Arc<Exchange>,
    token: u64,
) -> Result<Vec<(Key, u64)>> {
    data.connect_shards(names, exchange, token)
}

/// A tensor of which each machine makes only its own rows.
pub fn sharded_tensor(new: NewTensor<'_>, shards: Arc<Shards>) -> NewTensor<'_> {
    new.sharded(Some(shards))
}

/// An embedding of which each machine makes only its own rows, and is given only the gradients of those.
pub fn sharded_embedding(builder: EmbeddingBuilder<'_>, shards: Arc<Shards>) -> EmbeddingBuilder<'_> {
    builder.sharded(Some(shards))
}

/// Counts one more step of a table whose optimizer has one count for all rows. One rank of all machines calls it.
pub fn count_table_step(embedding: &Embedding) -> Result<Option<i64>> {
    embedding.count_table_step()
}

/// [`Embedding::step`] for a sharded table, with what [`count_table_step`] gave.
pub fn step_shard(embedding: &mut Embedding, rank: &Rank, table_step: Option<i64>) -> Result<()> {
    embedding.step_with(rank, |_, _| Ok(table_step))
}

/// Whether some rows of a tensor belong to other machines.
pub fn is_sharded(tensor: &Tensor) -> bool {
    tensor.placement().is_some()
}

/// The rows that this machine holds of a tensor.
pub fn rows_here(tensor: &Tensor) -> Tensor {
    tensor.rows_here().clone()
}

/// The positions among `ids` of the share of rank `index` of `count`, which keeps to the rows that its machine owns of
/// the tensor as far as the shares stay even. There are none unless the tensor is sharded among so many ranks.
pub fn share_by_owner(tensor: &Tensor, ids: &[i64], [index, count]: [usize; 2]) -> Result<Option<Vec<i64>>> {
    let Some(placement) = tensor.placement().filter(|placement| placement.ranks() == count && index < count) else {
        return Ok(None);
    };
    tensor.layout().check_ids(ids)?;
    let mut owners = Vec::from_iter(ids.iter().map(|&id| placement.machine_of(id as usize) as u16));
    Ok(Some(placement.share(&mut owners, index)))
}

/// [`Error::Timeout`].
pub fn timed_out(what: String, after: Duration) -> Error {
    Error::Timeout { what, after }
}
