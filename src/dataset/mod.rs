//! A graph together with its tensors.

mod generate;
mod host;
mod most_used;
mod names;
mod on_disk;
mod open;
mod original_ids;
mod owners;
mod reserved;
mod sharded;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

pub use generate::Communities;
pub use host::{Client, Host, HostBuilder, Lender, Live, Loan};
pub use names::{Name, Names};
pub use open::{OpenOptions, Summary};
pub use sharded::Sharding;

use crate::error::Result;
use crate::graph::Graph;
use crate::progress::Progress;
use crate::schema::{Domain, Key, NameTensors};
use crate::store::Store;
use crate::store::folder::{Save, SaveKind};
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
    /// By the stem of each list of names that has a part in the store.
    name_orders: BTreeMap<Key, Arc<TrueOrder>>,
}

/// The numbers of a list of names in the order of the names, or `None` where the list's tensors give that. The first
/// search that finds nothing works it out.
type TrueOrder = OnceLock<Option<Vec<i64>>>;

impl Dataset {
    /// A dataset with no tensors yet.
    pub fn new(graph: Graph) -> Self {
        Self::with_store(graph, Store::new())
    }

    pub(crate) fn with_store(graph: Graph, store: Store) -> Self {
        let name_orders = store.keys().filter_map(Key::names_stem).map(|stem| (stem, Arc::default())).collect();
        Self { graph, store, name_orders }
    }

    /// Saves the dataset to a folder that is new or empty, or that it was opened from or has saved to. There it
    /// replaces its own tensors, drops those that were [removed](Self::remove) from it, and keeps any others, such as
    /// those that were not loaded. Another dataset's folder, or a tensor that another program has changed meanwhile, is
    /// [`Error::AlreadyExists`](crate::Error::AlreadyExists).
    ///
    /// However a save ends, the folder holds either all of the old contents or all of the new.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.write(folder.as_ref(), false, &Progress::default())
    }

    /// Like [`save`](Self::save), but it also replaces the folder of another dataset or of a store, a damaged one, and
    /// tensors that another program has changed.
    pub fn force_save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.write(folder.as_ref(), true, &Progress::default())
    }

    pub(crate) fn write(&self, folder: &Path, force: bool, progress: &Progress) -> Result<()> {
        self.check_reserved()?;
        self.finish_save(Save::begin(folder, SaveKind::Dataset, &self.store.origin, force)?, progress)
    }

    pub(crate) fn finish_save(&self, save: Save, progress: &Progress) -> Result<()> {
        let graph = (self.graph.schema(), self.graph.tensors());
        save.finish(Some(graph), &self.store.entries, self.store.keys(), progress).map(drop)
    }

    /// The graph.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The tensors, to list, pull and push.
    pub fn store(&self) -> &Store {
        &self.store
    }

    pub(crate) fn store_mut(&mut self) -> &mut Store {
        &mut self.store
    }

    /// The tensor of this key.
    pub fn tensor(&self, key: impl Into<Key>) -> Result<&Tensor> {
        self.store.tensor(key)
    }

    /// Adds a tensor under a key that is not yet taken.
    ///
    /// A node or edge tensor has a row for each node or edge. In a heterogeneous graph its key is
    /// `(type, name)`. A tensor under a name that the stored format reserves, such as `original_id.numbers`, must be
    /// what the format says.
    pub fn insert(&mut self, key: impl Into<Key>, domain: Domain, tensor: Tensor) -> Result<()> {
        self.insert_all(vec![(key.into(), domain, tensor)])
    }

    /// Adds all of these tensors, or none.
    pub(crate) fn insert_all(&mut self, entries: Vec<(Key, Domain, Tensor)>) -> Result<()> {
        let mut added = Vec::new();
        let inserted = entries.into_iter().try_for_each(|(key, domain, tensor)| {
            let tensor = tensor.labelled(key.label());
            tensor.layout().check_domain(self.graph.schema(), domain, key.group())?;
            self.store.insert_in(domain, key.clone(), tensor)?;
            self.note_change(&key);
            added.push(key.clone());
            self.check_inserted(&key)
        });
        if inserted.is_err() {
            for key in added {
                self.store.take_out(&key)?;
                self.note_change(&key);
            }
        }
        inserted
    }

    fn has_name_part(&self, stem: &Key, ending: &str) -> bool {
        self.store.contains(stem.with_ending(ending))
    }

    /// Forgets the order of the list of names that this key is a part of, if any.
    fn note_change(&mut self, key: &Key) {
        let Some(stem) = key.names_stem() else { return };
        if NameTensors::ALL.iter().any(|ending| self.has_name_part(&stem, ending)) {
            self.name_orders.insert(stem, Arc::default());
        } else {
            self.name_orders.remove(&stem);
        }
    }

    /// Takes a tensor out. Its memory lasts until the last handle to its segment is dropped, and
    /// the frozen tensors of an opened dataset share one segment.
    pub fn remove(&mut self, key: impl Into<Key>) -> Result<Tensor> {
        let key = key.into();
        self.store.remove(&key).inspect(|_| self.note_change(&key))
    }

    /// The size of the graph and all the tensors.
    pub fn bytes(&self) -> usize {
        self.graph.bytes() + self.store.tensors().map(|info| info.bytes).sum::<usize>()
    }
}
