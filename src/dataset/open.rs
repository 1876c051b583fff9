//! Opening a saved dataset, whole or in part.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use super::on_disk::default_budget;
use super::sharded::Sharding;
use super::{Dataset, Names};
use crate::error::option_names::{MEMORY_BUDGET, ON_DISK};
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::group::ranks_here;
use crate::progress::Progress;
use crate::schema::Key;
use crate::store::folder::{self, Keep, LoadedFolder, SavedFolder};
use crate::store::{Store, TensorInfo};

/// How to open a [`Dataset`].
#[must_use]
pub struct OpenOptions<'a> {
    filter: Box<dyn Fn(&TensorInfo) -> bool + 'a>,
    keys: Option<BTreeSet<Key>>,
    on_disk: BTreeSet<String>,
    verify_on_disk: bool,
    memory_budget: Option<usize>,
    /// Whether all the ranks of the machine will use this one copy.
    is_for_the_machine: bool,
    sharding: Option<Sharding>,
    progress: Progress,
}

/// What a saved dataset holds.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Summary {
    /// The graph, loaded.
    pub graph: Graph,
    /// The tensors, which are not loaded.
    pub tensors: Vec<TensorInfo>,
}

impl Dataset {
    /// Loads a saved dataset, and verifies its checksums. [`OpenOptions`] can load a part of one.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self> {
        OpenOptions::new().open(folder)
    }
}

impl<'a> OpenOptions<'a> {
    /// Options that load everything.
    pub fn new() -> Self {
        let (filter, progress) = (Box::new(|_: &TensorInfo| true), Progress::default());
        Self {
            filter,
            keys: None,
            on_disk: BTreeSet::new(),
            verify_on_disk: true,
            memory_budget: None,
            is_for_the_machine: false,
            sharding: None,
            progress,
        }
    }

    /// Loads only these tensors, with the original IDs, the names of classes and the partition. A save back
    /// to the folder keeps the others.
    pub fn tensors<K: Into<Key>>(mut self, keys: impl IntoIterator<Item = K>) -> Self {
        self.keys = Some(keys.into_iter().map(Into::into).collect());
        self
    }

    /// Leaves out every tensor for which `wanted` is false, even one that holds names or the partition.
    pub fn filter(mut self, wanted: impl Fn(&TensorInfo) -> bool + 'a) -> Self {
        self.filter = Box::new(wanted);
        self
    }

    /// Leaves the tensors of this name, of any type, in their files, so that they may be larger than
    /// memory. Their most used rows are kept in shared memory, within a [budget](Self::memory_budget). They are
    /// frozen, but lend no slices. Rows are verified each time that they are read from the file.
    pub fn on_disk(mut self, name: &str) -> Self {
        self.on_disk.insert(name.into());
        self
    }

    /// Whether to verify the rows that are pulled and gathered from [tensors on disk](Self::on_disk), which is the
    /// default. It takes memory for their checksums, and a folder of format 1 is read through once to make those. A
    /// copy of a whole tensor, as in a save, is verified in any case.
    pub fn verify_on_disk(mut self, verify: bool) -> Self {
        self.verify_on_disk = verify;
        self
    }

    /// The bytes of memory that the [tensors on disk](Self::on_disk) may take between them, for their most used rows
    /// and for the rows that loaders read ahead. With 0 every row is read when it is needed.
    ///
    /// The default is half of what the machine and the cgroup have free once the rest is loaded. Ranks that each open
    /// the folder divide that among them. [`Tensor::memory_budget`](crate::Tensor::memory_budget) reports it.
    pub fn memory_budget(mut self, bytes: impl Into<Option<usize>>) -> Self {
        self.memory_budget = bytes.into();
        self
    }

    pub(crate) fn for_the_machine(self) -> Self {
        Self { is_for_the_machine: true, ..self }
    }

    pub(crate) fn sharded(self, sharding: Option<Sharding>) -> Self {
        Self { sharding, ..self }
    }

    /// Where to report progress.
    pub fn progress(mut self, progress: Progress) -> Self {
        self.progress = progress;
        self
    }

    /// Loads the dataset in `folder`, and verifies the checksums of what it loads.
    pub fn open(&self, folder: impl AsRef<Path>) -> Result<Dataset> {
        let folder = folder.as_ref();
        let is_listed = |key: &Key| {
            let is_kept = || key.name() == Dataset::OWNERS || Names::is_part(key);
            self.keys.as_ref().is_none_or(|keys| keys.contains(key) || is_kept())
        };
        folder::read(folder, |saved| {
            let known = BTreeSet::from_iter(saved.tensors().map(|info| &info.key));
            if let Some(key) = self.keys.iter().flatten().find(|key| !known.contains(key)) {
                return Err(Error::not_found(format!("tensor {key}"), known));
            }
            self.load(folder, saved, |info| is_listed(&info.key) && (self.filter)(info))
        })
    }

    /// Lists all the tensors in `folder` and verifies every checksum. It loads only the graph, so
    /// the tensors may be larger than memory.
    #[doc(hidden)]
    pub fn inspect(&self, folder: impl AsRef<Path>) -> Result<Summary> {
        let folder = folder.as_ref();
        folder::read(folder, |saved| {
            let graph = self.load(folder, saved, |_| false)?.graph;
            saved.verify_tensors(&self.progress)?;
            Ok(Summary { graph, tensors: saved.tensors().cloned().collect() })
        })
    }

    fn load(&self, folder: &Path, saved: &SavedFolder, wanted: impl Fn(&TensorInfo) -> bool) -> Result<Dataset> {
        let schema = saved.schema.clone();
        let schema =
            schema.ok_or_else(|| Error::bad_file(folder, "it holds a store and no graph; open it as a store"))?;
        let known = BTreeSet::from_iter(saved.tensors().map(|info| info.key.name()));
        if let Some(name) = self.on_disk.iter().find(|name| !known.contains(name.as_str())) {
            return Err(Error::not_found(format!("tensor {name:?} to leave on disk"), known));
        }
        let sharded = self.sharding.as_ref().map(|sharding| sharding.names.clone()).unwrap_or_default();
        if let Some(name) = sharded.iter().find(|name| !known.contains(name.as_str())) {
            return Err(Error::not_found(format!("tensor {name:?} to shard"), known));
        }
        let keep = |info: &TensorInfo| {
            if !wanted(info) {
                Keep::Nowhere
            } else if sharded.contains(info.key.name()) {
                Keep::OnDisk { verified: true }
            } else if self.on_disk.contains(info.key.name()) {
                Keep::OnDisk { verified: self.verify_on_disk }
            } else {
                Keep::InMemory
            }
        };
        let LoadedFolder { csc, entries, origin, .. } = saved.load(true, keep, &self.progress).map_err(advise)?;
        let graph = Graph::from_csc(schema, csc).map_err(|error| saved.damaged(error))?;
        let mut data = Dataset::with_store(graph, Store::with_entries(entries, origin));
        if let Some(sharding) = &self.sharding {
            data.keep_rows(data.choose_shards(sharding)?, &self.progress)?;
        }
        self.spend_budget(&mut data).map(|()| data)
    }

    fn spend_budget(&self, data: &mut Dataset) -> Result<()> {
        let keys = Vec::from_iter(data.store.keys().filter(|key| self.on_disk.contains(key.name())).cloned());
        if keys.is_empty() {
            return Ok(());
        }
        let openers = || if self.is_for_the_machine { 1 } else { ranks_here() };
        let budget = self.memory_budget.unwrap_or_else(|| default_budget(openers()));
        data.keep_rows(data.choose_within(&keys, budget)?, &self.progress).map_err(|mut error| {
            if let Error::OutOfMemory { cure, .. } = &mut error {
                *cure = Some(format!("give the tensors on disk less with {MEMORY_BUDGET}"));
            }
            error
        })
    }
}

fn advise(mut error: Error) -> Error {
    if let Error::OutOfMemory { cure, .. } = &mut error {
        *cure = Some(format!("large tensors can be left in their files, with {ON_DISK}"));
    }
    error
}

impl Default for OpenOptions<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for OpenOptions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OpenOptions").finish_non_exhaustive()
    }
}
