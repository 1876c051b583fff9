//! Tensors by their keys: what a store holds, and what is read from a folder or written to one.

use std::collections::BTreeMap;

use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::schema::{Domain, Key};
use crate::tensor::{Layout, Tensor};

/// A tensor, and what its rows stand for.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub domain: Domain,
    pub tensor: Tensor,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Entries(BTreeMap<Key, Entry>);

impl Entries {
    /// Adds a tensor under a key that is not yet taken.
    pub fn insert(&mut self, domain: Domain, key: Key, tensor: Tensor) -> Result<()> {
        self.check_free(&key)?;
        let tensor = tensor.labelled(key.label());
        self.0.insert(key, Entry { domain, tensor });
        Ok(())
    }

    pub fn check_free(&self, key: &Key) -> Result<()> {
        key.check()?;
        if self.contains(key) { Err(Error::already_exists(key.label())) } else { Ok(()) }
    }

    pub fn remove(&mut self, key: &Key) -> Result<Tensor> {
        self.0.remove(key).map(|entry| entry.tensor).ok_or_else(|| self.missing(key))
    }

    pub fn contains(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    pub fn get(&self, key: &Key) -> Result<&Entry> {
        self.0.get(key).ok_or_else(|| self.missing(key))
    }

    pub fn tensor(&self, key: &Key) -> Result<&Tensor> {
        self.get(key).map(|entry| &entry.tensor)
    }

    pub fn tensor_mut(&mut self, key: &Key) -> Result<&mut Tensor> {
        self.get(key)?;
        Ok(&mut self.0.get_mut(key).expect("it has just been found").tensor)
    }

    /// In the order of the keys.
    pub fn iter(&self) -> impl Iterator<Item = (&Key, &Entry)> {
        self.0.iter()
    }

    fn missing(&self, key: &Key) -> Error {
        Error::not_found(key.label(), self.0.keys())
    }
}

/// All about a named tensor but its elements.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TensorInfo {
    /// Its name.
    pub key: Key,
    /// What its rows stand for.
    pub domain: Domain,
    /// The type of its elements.
    pub dtype: DType,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The size of its elements in all.
    pub bytes: usize,
    /// Whether it is frozen, and not mutable.
    pub frozen: bool,
}

impl TensorInfo {
    pub(crate) fn new(key: Key, domain: Domain, layout: &Layout, frozen: bool) -> Self {
        Self { key, domain, dtype: layout.dtype(), shape: layout.shape().to_vec(), bytes: layout.bytes(), frozen }
    }
}
