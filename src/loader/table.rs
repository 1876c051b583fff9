//! The frozen tensors that a recipe refers to by number, so that the recipe itself is plain data.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::graph::index::Index;
use crate::tensor::Tensor;

/// A place in a [`Table`].
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct At(usize);

#[derive(Default)]
pub(super) struct Table {
    pub tensors: Vec<Tensor>,
    /// Held so that other loaders find them.
    indexes: Vec<Arc<Index>>,
}

impl Table {
    /// Adds tensors side by side, and gives the place of the first.
    pub fn add<'a>(&mut self, tensors: impl IntoIterator<Item = &'a Tensor>) -> At {
        let at = At(self.tensors.len());
        self.tensors.extend(tensors.into_iter().cloned());
        at
    }

    pub fn hold(&mut self, index: Arc<Index>) -> Arc<Index> {
        self.indexes.push(index.clone());
        index
    }

    pub fn one(&self, At(at): At) -> &Tensor {
        &self.tensors[at]
    }

    pub fn several<const N: usize>(&self, At(at): At) -> &[Tensor; N] {
        &self.tensors[at..].as_chunks().0[0]
    }
}
