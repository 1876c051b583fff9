//! A sampled subgraph with its rows gathered.

use std::fmt;
use std::sync::{Arc, Weak};

use super::pool::{Arrays, Pool};
use crate::error::{Error, Result};
use crate::store::Key;
use crate::tensor::{Element, View};

/// One mini-batch, laid out as PyG's `NeighborLoader` lays it out.
///
/// Its memory is its own for as long as it is held, and goes back to the loader when it is dropped.
pub struct Batch {
    pub(super) arrays: Arrays,
    pool: Weak<Pool>,
}

impl Batch {
    pub(super) fn new(pool: &Arc<Pool>) -> Self {
        Self { arrays: pool.take(), pool: Arc::downgrade(pool) }
    }

    /// The number of seeds. They are the first nodes of the batch.
    pub fn batch_size(&self) -> usize {
        self.arrays.input_id.len()
    }

    /// Each seed's position among the loader's seeds or, where those are a mask, its node ID.
    pub fn input_id(&self) -> &[i64] {
        &self.arrays.input_id
    }

    /// The nodes' IDs in the graph: the seeds, and then the others as they were found, hop by hop.
    pub fn n_id(&self) -> &[i64] {
        &self.arrays.subgraph.n_id
    }

    /// The edges' IDs in the graph.
    pub fn e_id(&self) -> &[i64] {
        &self.arrays.subgraph.e_id
    }

    /// The edges' sources and destinations, as positions in [`n_id`](Self::n_id). Destinations are
    /// the nodes that were expanded, and they never fall.
    pub fn edge_index(&self) -> [&[i64]; 2] {
        self.arrays.subgraph.edge_index.split_at(self.e_id().len()).into()
    }

    /// The number of seeds, and then the number of nodes that each hop added.
    pub fn num_sampled_nodes(&self) -> &[usize] {
        &self.arrays.subgraph.num_sampled_nodes
    }

    /// The number of edges that each hop added.
    pub fn num_sampled_edges(&self) -> &[usize] {
        &self.arrays.subgraph.num_sampled_edges
    }

    /// Every gathered tensor. A node tensor has a row for each of [`n_id`](Self::n_id), and an edge
    /// tensor for each of [`e_id`](Self::e_id).
    pub fn tensors(&self) -> impl Iterator<Item = (&Key, View<'_>)> {
        self.arrays.gathered.iter().map(|rows| (&rows.key, View::new(&rows.layout, &rows.bytes)))
    }

    /// The gathered tensor of this key.
    pub fn tensor(&self, key: impl Into<Key>) -> Result<View<'_>> {
        let key = key.into();
        let found = self.tensors().find(|(other, _)| **other == key).map(|(_, view)| view);
        found.ok_or_else(|| {
            Error::not_found(format!("{} in the batch", key.label()), self.tensors().map(|(key, _)| key))
        })
    }

    /// The elements of a gathered tensor, which must be of type `T`, in row-major order.
    pub fn rows<T: Element>(&self, key: impl Into<Key>) -> Result<&[T]> {
        self.tensor(key)?.as_slice()
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        if let Some(pool) = self.pool.upgrade() {
            pool.give_back(std::mem::replace(&mut self.arrays, Arrays::new(Vec::new())));
        }
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch")
            .field("num_sampled_nodes", &self.num_sampled_nodes())
            .field("num_sampled_edges", &self.num_sampled_edges())
            .field("tensors", &Vec::from_iter(self.tensors()))
            .finish()
    }
}
