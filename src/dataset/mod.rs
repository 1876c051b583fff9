//! A graph together with its tensors.

mod client;
mod generate;
mod generation;
mod host;
mod lender;
mod names;
mod open;
mod owners;

use std::path::Path;

pub use client::Client;
pub use generate::Communities;
pub use host::{Host, HostBuilder};
pub use lender::{Lender, Loan};
pub use names::{Name, Names};
pub(crate) use names::{NameTensors, ORIGINAL_ID};
pub use open::{OpenOptions, Summary};

use crate::error::Result;
use crate::graph::Graph;
use crate::progress::Progress;
use crate::schema::Domain;
use crate::store::folder::{Replace, Save};
use crate::store::{Key, Store};
use crate::tensor::Tensor;

/// A graph and its tensors, once in shared memory however many ranks use them. A clone is another
/// handle to the same memory.
///
/// ```
/// use hivemem::{Dataset, Domain, Graph, Tensor};
///
/// let mut data = Dataset::new(Graph::from_edges(3, &[0, 1], &[1, 2])?);
/// data.insert("x", Domain::Node, Tensor::frozen(&[3, 2], &[0.5f32; 6])?)?;
/// data.insert("train_idx", Domain::Other, Tensor::frozen(&[2], &[0i64, 2])?)?;
///
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// data.save(folder)?;
/// assert_eq!(Dataset::open(folder)?.tensor("x")?.shape(), [3, 2]);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Dataset {
    graph: Graph,
    store: Store,
}

impl Dataset {
    /// A dataset with no tensors yet.
    pub fn new(graph: Graph) -> Self {
        Self { graph, store: Store::new() }
    }

    /// Loads a saved dataset, and verifies its checksums. [`OpenOptions`] can load a part of one.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(folder)
    }

    /// Saves the dataset to a folder that is new, empty, or holds a saved dataset or store, which it
    /// replaces. However a save ends, the folder holds either all of the old contents or all of the
    /// new.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.write(Save::begin(folder.as_ref(), Replace::StoreOrDataset)?, &Progress::default())
    }

    pub(crate) fn write(&self, save: Save, progress: &Progress) -> Result<()> {
        save.finish(Some((self.graph.schema(), self.graph.tensors())), &self.store, progress)
    }

    /// The graph.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The tensors, to list, pull and push.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// The tensor of this key.
    pub fn tensor(&self, key: impl Into<Key>) -> Result<&Tensor> {
        self.store.tensor(key)
    }

    /// Adds a tensor under a key that is not yet taken.
    ///
    /// A node or edge tensor has a row for each node or edge. In a heterogeneous graph its key is
    /// `(type, name)`.
    pub fn insert(&mut self, key: impl Into<Key>, domain: Domain, tensor: Tensor) -> Result<()> {
        let key = key.into();
        let tensor = tensor.labelled(key.label());
        tensor.layout().check_domain(self.graph.schema(), domain, key.group())?;
        self.store.insert_in(domain, key, tensor)
    }

    /// Takes a tensor out. Its memory lasts until the last handle to its segment is dropped, and
    /// the frozen tensors of an opened dataset share one segment.
    pub fn remove(&mut self, key: impl Into<Key>) -> Result<Tensor> {
        self.store.remove(key)
    }

    /// The size of the graph and all the tensors.
    pub fn bytes(&self) -> usize {
        self.graph.bytes() + self.store.tensors().map(|info| info.bytes).sum::<usize>()
    }
}
