//! A batch's arrays, each of which keeps the batch.
//!
//! An array is its holder's to write, after which the batch shows what was written. The batch goes back to its loader
//! with the last of its arrays.

use std::sync::Arc;

use super::array::Array;
use crate::batch::Batch;
pub use crate::batch::Owner;
use crate::error::Result;
use crate::schema::Key;
use crate::tensor::View;

fn holding(batch: &Arc<Batch>, view: View) -> Array {
    Array::new(view.as_bytes().as_ptr(), view.dtype(), view.shape(), batch.clone())
}

/// An array for each of the loader's [fields](super::fields), where this batch has it.
pub fn all_arrays(batch: Batch) -> Vec<Option<Array>> {
    let batch = Arc::new(batch);
    let positions = 0..batch.columns().fields().list().len();
    positions.map(|position| batch.columns().view(position).map(|view| holding(&batch, view))).collect()
}

/// [`Batch::array`].
pub fn sampled_array(batch: &Arc<Batch>, key: &Key) -> Result<Array> {
    Ok(holding(batch, batch.array(key)?))
}

/// [`Batch::tensor`].
pub fn gathered_array(batch: &Arc<Batch>, key: &Key) -> Result<Array> {
    Ok(holding(batch, batch.tensor(key)?))
}

/// The sampled array of this owner and name, if the batch has it.
pub fn owned_array(batch: &Arc<Batch>, owner: Owner, name: &str) -> Option<Array> {
    batch.columns().sampled(owner, name).map(|view| holding(batch, view))
}

/// The nodes of the type of this name, or else of the seeds' type.
pub fn node_owner(batch: &Batch, name: Option<&str>) -> Result<Owner> {
    batch.node_owner(name)
}

/// The edges of the type of this name, or else of the only type.
pub fn edge_owner(batch: &Batch, name: Option<&str>) -> Result<Owner> {
    batch.edge_owner(name)
}
