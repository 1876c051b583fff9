//! The frozen tensors that a sampler refers to by number, so that the sampler itself is plain data.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::graph::index::Index;
use crate::tensor::Tensor;

/// A place in a [`TensorTable`].
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct TensorId(usize);

#[derive(Default)]
pub(crate) struct TensorTable {
    tensors: Vec<Tensor>,
    /// Held so that other loaders find them.
    indexes: Vec<Arc<Index>>,
}

impl TensorTable {
    /// The table of another process, from its [`tensors`](Self::tensors).
    pub fn of(tensors: Vec<Tensor>) -> Self {
        Self { tensors, indexes: Vec::new() }
    }

    pub fn tensors(&self) -> &[Tensor] {
        &self.tensors
    }

    /// Adds tensors side by side, and gives the place of the first.
    pub(super) fn add<'a>(&mut self, tensors: impl IntoIterator<Item = &'a Tensor>) -> TensorId {
        let at = TensorId(self.tensors.len());
        self.tensors.extend(tensors.into_iter().cloned());
        at
    }

    pub(super) fn hold(&mut self, index: Arc<Index>) -> Arc<Index> {
        self.indexes.push(index.clone());
        index
    }

    pub(super) fn one(&self, TensorId(at): TensorId) -> &Tensor {
        &self.tensors[at]
    }

    pub(super) fn several<const N: usize>(&self, TensorId(at): TensorId) -> &[Tensor; N] {
        &self.tensors[at..].as_chunks().0[0]
    }
}
