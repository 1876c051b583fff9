//! Named tensors, and their folder on disk.

mod catalogue;
mod change;
mod channel;
mod checkpoint;
mod create;
mod entries;
pub(crate) mod folder;
mod init;
mod last_restore;
mod resume;
mod sharded;
mod sharing;

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

pub use entries::TensorInfo;
pub(crate) use entries::{Entries, Entry};
use folder::{Keep, Origin, Save, SaveKind};
pub use init::{Init, NewTensor};
pub(crate) use last_restore::LastRestore;
use sharing::Sharing;
pub(crate) use sharing::status;

use crate::error::Result;
use crate::kernel::Element;
use crate::progress::Progress;
use crate::schema::{Domain, Key};
use crate::tensor::{Tensor, Update};

/// Named tensors.
///
/// Forked ranks share the memory of the tensors that a store holds at the fork. A tensor that a
/// rank inserts later is that rank's alone. Running ranks make tensors together with
/// [`init_data`](Self::init_data) and [`put`](Self::put).
///
/// ```
/// use hivemem::{DType, Store, Tensor};
///
/// let mut store = Store::new();
/// store.insert("memory", Tensor::zeros(DType::F32, &[100, 2])?)?;
/// store.push("memory", &[7], &[1.0f32, 2.0])?;
///
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// store.save(folder)?;
/// assert_eq!(Store::open(folder)?.pull::<f32>("memory", &[7, 8])?, [1.0, 2.0, 0.0, 0.0]);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Store {
    pub(crate) entries: Entries,
    /// For those entries that ranks made together.
    sharing: BTreeMap<Key, Sharing>,
    /// The keys of sharded entries that are no graph data.
    sharded_states: BTreeSet<Key>,
    pub(crate) origin: Origin,
    pub(crate) last_restore: LastRestore,
}

impl Store {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }

    /// Loads the tensors of a saved store or dataset, and verifies their checksums.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        let loaded =
            folder::read(folder.as_ref(), |saved| saved.load(false, |_| Keep::InMemory, &Progress::default()))?;
        Ok(Self::with_entries(loaded.entries, loaded.origin))
    }

    pub(crate) fn with_entries(entries: Entries, origin: Origin) -> Self {
        Self { entries, origin, ..Self::default() }
    }

    /// Saves the store to a folder that is new or empty, or that it was opened from or has saved to. There it replaces
    /// its own tensors, drops those that were [removed](Self::remove) from it, and keeps any others. Another store's
    /// folder, or a tensor that another store has changed meanwhile, is
    /// [`Error::AlreadyExists`](crate::Error::AlreadyExists).
    ///
    /// However a save ends, the folder holds either all of the old contents or all of the new. Pushes made meanwhile
    /// may or may not be saved, each row as a whole.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.write(folder.as_ref(), false, &Progress::default())
    }

    /// Like [`save`](Self::save), but it also replaces another store's folder, a damaged one, and tensors that another
    /// store has changed.
    pub fn force_save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.write(folder.as_ref(), true, &Progress::default())
    }

    pub(crate) fn write(&self, folder: &Path, force: bool, progress: &Progress) -> Result<()> {
        let save = Save::begin(folder, SaveKind::Store, &self.origin, force)?;
        save.finish(None, &self.entries, self.keys(), progress).map(drop)
    }

    /// Adds a tensor under a key that is not yet taken.
    pub fn insert(&mut self, key: impl Into<Key>, tensor: Tensor) -> Result<()> {
        self.insert_in(Domain::Other, key.into(), tensor)
    }

    pub(crate) fn insert_in(&mut self, domain: Domain, key: Key, tensor: Tensor) -> Result<()> {
        self.entries.insert(domain, key, tensor)
    }

    /// Takes a tensor out of this store alone. Its memory lasts until the last handle to it is dropped.
    pub fn remove(&mut self, key: impl Into<Key>) -> Result<Tensor> {
        let key = key.into();
        let tensor = self.take_out(&key)?;
        self.origin.note_removed(&key);
        self.last_restore.note_removed(&key);
        Ok(tensor)
    }

    /// Like [`remove`](Self::remove), but a save does not drop the tensor from its folder for it.
    pub(crate) fn take_out(&mut self, key: &Key) -> Result<Tensor> {
        self.sharing.remove(key);
        self.sharded_states.remove(key);
        self.entries.remove(key)
    }

    /// Whether a tensor has this key.
    pub fn contains(&self, key: impl Into<Key>) -> bool {
        self.entries.contains(&key.into())
    }

    /// The tensor of this key.
    pub fn tensor(&self, key: impl Into<Key>) -> Result<&Tensor> {
        self.entries.tensor(&key.into())
    }

    pub(crate) fn entry(&self, key: &Key) -> Result<&Entry> {
        self.entries.get(key)
    }

    /// The keys, in order.
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.entries.iter().map(|(key, _)| key)
    }

    /// Every tensor's description, ordered by key.
    pub fn tensors(&self) -> impl Iterator<Item = TensorInfo> {
        self.entries.iter().map(|(key, Entry { domain, tensor })| {
            TensorInfo::new(key.clone(), *domain, tensor.layout(), tensor.is_frozen())
        })
    }

    /// [`Tensor::pull`], by key.
    pub fn pull<T: Element>(&self, key: impl Into<Key>, ids: &[i64]) -> Result<Vec<T>> {
        self.tensor(key)?.pull(ids)
    }

    /// [`Tensor::pull_into`], by key.
    pub fn pull_into<T: Element>(&self, key: impl Into<Key>, ids: &[i64], out: &mut [T]) -> Result<()> {
        self.tensor(key)?.pull_into(ids, out)
    }

    /// [`Tensor::push`], by key.
    pub fn push<T: Element>(&self, key: impl Into<Key>, ids: &[i64], values: &[T]) -> Result<()> {
        self.tensor(key)?.push(ids, values)
    }

    /// [`Tensor::push_with`], by key.
    pub fn push_with<T: Element>(&self, key: impl Into<Key>, ids: &[i64], values: &[T], update: Update) -> Result<()> {
        self.tensor(key)?.push_with(ids, values, update)
    }
}
