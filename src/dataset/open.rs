//! Opening a saved dataset, whole or in part.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use super::{Dataset, Names};
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::progress::Progress;
use crate::store::folder::{self, Loaded, Saved};
use crate::store::{Key, TensorInfo};

/// How to open a [`Dataset`].
#[must_use]
pub struct OpenOptions<'a> {
    filter: Box<dyn Fn(&TensorInfo) -> bool + 'a>,
    keys: Option<Vec<Key>>,
    on_disk: Vec<String>,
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

impl<'a> OpenOptions<'a> {
    /// Options that load everything.
    pub fn new() -> Self {
        Self { filter: Box::new(|_| true), keys: None, on_disk: Vec::new(), progress: Progress::default() }
    }

    /// Loads only these tensors, with the original IDs, the names of classes and the partition. The dataset
    /// then knows of no others, and saving it saves no others.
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
    /// memory. They are frozen, and are pulled and gathered through the page cache, but lend no slices.
    /// Their checksums are verified only by [`inspect`](Self::inspect), and not by a save that copies them.
    pub fn on_disk(mut self, name: &str) -> Self {
        self.on_disk.push(name.into());
        self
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
            let known = || saved.tensors().map(|info| &info.key);
            if let Some(key) = self.keys.iter().flatten().find(|key| known().all(|other| other != *key)) {
                return Err(Error::not_found(format!("tensor {key}"), known()));
            }
            self.load(folder, saved, |info| is_listed(&info.key) && (self.filter)(info))
        })
    }

    /// Lists all the tensors in `folder` and verifies every checksum. It loads only the graph, so
    /// the tensors may be larger than memory.
    pub fn inspect(&self, folder: impl AsRef<Path>) -> Result<Summary> {
        let folder = folder.as_ref();
        folder::read(folder, |saved| {
            let graph = self.load(folder, saved, |_| false)?.graph;
            saved.verify_tensors(&self.progress)?;
            Ok(Summary { graph, tensors: saved.tensors().cloned().collect() })
        })
    }

    fn load(&self, folder: &Path, saved: &Saved, wanted: impl Fn(&TensorInfo) -> bool) -> Result<Dataset> {
        let schema = saved.schema.clone();
        let schema =
            schema.ok_or_else(|| Error::bad_file(folder, "it holds a store and no graph; open it as a store"))?;
        if let Some(name) = self.on_disk.iter().find(|name| saved.tensors().all(|info| info.key.name() != *name)) {
            let known = BTreeSet::from_iter(saved.tensors().map(|info| info.key.name()));
            return Err(Error::not_found(format!("tensor {name:?} to leave on disk"), known));
        }
        let stays = |info: &TensorInfo| self.on_disk.iter().any(|name| name == info.key.name());
        let Loaded { csc, mut store } =
            saved.load(true, |info| !stays(info) && wanted(info), &self.progress).map_err(advise)?;
        saved.leave_on_disk(|info| stays(info) && wanted(info), &mut store)?;
        Ok(Dataset { graph: Graph::from_csc(schema, csc).map_err(|error| saved.damaged(error))?, store })
    }
}

fn advise(mut error: Error) -> Error {
    if let Error::OutOfMemory { cure, .. } = &mut error {
        *cure = Some("large tensors can be left in their files, with on_disk or --on-disk".into());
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
