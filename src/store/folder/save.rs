//! Writing a folder so that it is whole at every moment.
//!
//! A folder that exists is written in place and commits with its manifest. A new one is written
//! beside its place under a hidden name, and commits by moving there. Whatever a killed save leaves
//! behind, the next save to the same place clears away.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use super::manifest::{self, EdgeRecord, FileRecord, GraphRecord, Manifest, TensorRecord};
use super::{CSC_NAMES, CscTensors, Writer};
use crate::error::{Context, Error, Result};
use crate::os::budget;
use crate::progress::{Progress, Step};
use crate::random;
use crate::schema::{Domain, Schema};
use crate::store::{Key, Store};
use crate::tensor::{Layout, Tensor};

/// Marks the files that a save wrote, and that a later one may therefore remove.
const MARK: &str = ".hm-";

/// What a save may replace.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Replace {
    Nothing,
    /// A store, but not a dataset, whose graph would be lost.
    Store,
    StoreOrDataset,
}

/// A save under way. Dropping it removes all that it has not committed.
pub(crate) struct Save {
    /// Where the files are written.
    folder: PathBuf,
    /// Where a new folder is to move.
    destination: Option<PathBuf>,
    /// The folder, locked against other saves.
    lock: File,
    /// Random, so that no name is ever used twice.
    generation: u64,
    written: Vec<PathBuf>,
    streamed: Vec<TensorRecord>,
}

impl Save {
    /// Claims the folder, or refuses it before any work is done.
    pub fn begin(target: &Path, replace: Replace) -> Result<Self> {
        let (folder, destination) = match fs::metadata(target) {
            Ok(metadata) if metadata.is_dir() => (target.to_owned(), None),
            Ok(_) => return Err(Error::bad_file(target, "it is a file, and a folder is needed")),
            Err(error) if error.kind() == ErrorKind::NotFound => (create_beside(target)?, Some(target.to_owned())),
            Err(error) => return Err(error).cannot_at("open", target),
        };
        let lock = lock(&folder)?.ok_or_else(|| Error::bad_file(target, "another save to it is under way"))?;
        let save =
            Self { folder, destination, lock, generation: random::fresh(), written: Vec::new(), streamed: Vec::new() };

        if save.destination.is_some() {
            let _ = fs::remove_file(save.folder.join(manifest::FILE_NAME));
        }
        let old = Manifest::read(&save.folder)?;
        match (&old, replace) {
            (Some(_), Replace::Nothing) => {
                return Err(Error::AlreadyExists { what: format!("a dataset in {}", target.display()) });
            }
            (Some(old), Replace::Store) if old.graph.is_some() => {
                return Err(Error::bad_file(target, "it holds a graph, which saving a store alone would lose"));
            }
            (Some(_), _) => {}
            (None, _) => {
                if let Some(name) = save.names()?.iter().find(|name| !is_ours(name) && *name != "lost+found") {
                    let reason = format!("it holds {name:?} and no dataset; choose a new or empty folder");
                    return Err(Error::bad_file(target, reason));
                }
            }
        }
        // A killed save may have renamed its manifest and not synced that.
        save.lock.sync_all().cannot_at("write", target)?;
        save.remove_all_but(old.as_ref());
        Ok(save)
    }

    /// Adds a frozen tensor that `fill` writes straight to its file, so that it need not fit in memory.
    pub fn stream(
        &mut self,
        key: &Key,
        domain: Domain,
        layout: &Layout,
        fill: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<()> {
        let file = self.write_file(&key.name, layout, fill)?;
        self.streamed.push(TensorRecord::new(key, domain, true, file));
        Ok(())
    }

    pub fn finish(mut self, graph: Option<(&Schema, &[CscTensors])>, store: &Store, progress: &Progress) -> Result<()> {
        let csc = graph.iter().flat_map(|(_, csc)| csc.iter().flatten());
        let step = progress.step("writing", csc.chain(store.entries.values().map(|(_, t)| t)).map(Tensor::bytes).sum());

        let graph = graph.map(|(schema, csc)| self.write_graph(schema, csc, &step)).transpose()?;
        let mut tensors = std::mem::take(&mut self.streamed);
        for (key, entry) in &store.entries {
            tensors.push(self.write_entry(key, entry, &step)?);
        }
        self.commit(&Manifest::new(graph, tensors))
    }

    fn write_graph(&mut self, schema: &Schema, csc: &[CscTensors], step: &Step) -> Result<GraphRecord> {
        let mut edge_types = Vec::new();
        for (edge_type, tensors) in schema.edge_types().iter().zip(csc) {
            let mut write = |i: usize| self.write_tensor(CSC_NAMES[i], &tensors[i], step);
            let (indptr, indices, edge_ids) = (write(0)?, write(1)?, write(2)?);
            edge_types.push(EdgeRecord { edge_type: edge_type.clone(), indptr, indices, edge_ids });
        }
        Ok(GraphRecord { node_types: schema.node_types().to_vec(), edge_types })
    }

    pub(super) fn write_entry(
        &mut self,
        key: &Key,
        (domain, tensor): &(Domain, Tensor),
        step: &Step,
    ) -> Result<TensorRecord> {
        Ok(TensorRecord::new(key, *domain, tensor.is_frozen(), self.write_tensor(&key.name, tensor, step)?))
    }

    fn write_tensor(&mut self, name: &str, tensor: &Tensor, step: &Step) -> Result<FileRecord> {
        self.write_file(name, tensor.layout(), |writer| writer.put_all(tensor, step))
    }

    fn write_file(
        &mut self,
        name: &str,
        layout: &Layout,
        fill: impl FnOnce(&mut Writer) -> Result<()>,
    ) -> Result<FileRecord> {
        let (file, path) = self.create(name, "safetensors")?;
        let mut writer = Writer::new(file, path, name, layout)?;
        fill(&mut writer)?;
        writer.finish()
    }

    /// A new file, whose name shows as much of `hint` as is safe in any file name.
    fn create(&mut self, hint: &str, ending: &str) -> Result<(File, PathBuf)> {
        let hint: String = hint.chars().take(40).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }).collect();
        let path = self.folder.join(format!("{hint}{MARK}{:016x}-{}.{ending}", self.generation, self.written.len()));
        let file = File::create_new(&path).cannot_at("create", &path)?;
        self.written.push(path.clone());
        Ok((file, path))
    }

    pub(super) fn commit(mut self, manifest: &Manifest) -> Result<()> {
        let (json, (mut file, draft)) = (manifest.to_json()?, self.create("manifest", "json")?);
        budget::require_file(json.len()).cannot_at("write", &draft)?;
        file.write_all(&json).and_then(|()| file.sync_all()).cannot_at("write", &draft)?;
        // The new files' names must be on disk before a manifest that lists them is.
        self.lock.sync_all().cannot_at("write", &self.folder)?;
        let path = self.folder.join(manifest::FILE_NAME);
        fs::rename(&draft, &path).cannot_at("write", &path)?;
        if self.destination.is_none() {
            self.written.clear();
        }
        self.lock.sync_all().cannot_at("write", &self.folder)?;

        if let Some(destination) = &self.destination {
            fs::rename(&self.folder, destination).cannot_at("create", destination)?;
            self.destination = None;
            self.written.clear();
            let parent = self.folder.parent().unwrap_or(&self.folder);
            return File::open(parent).and_then(|parent| parent.sync_all()).cannot_at("write", parent);
        }
        self.remove_all_but(Some(manifest));
        Ok(())
    }

    fn names(&self) -> Result<Vec<OsString>> {
        let names =
            fs::read_dir(&self.folder).and_then(|entries| entries.map(|entry| Ok(entry?.file_name())).collect());
        names.cannot_at("list", &self.folder)
    }

    /// Removes the files of other generations. One that stays only takes up space.
    fn remove_all_but(&self, manifest: Option<&Manifest>) {
        let kept: HashSet<OsString> = manifest.iter().flat_map(|m| m.file_names()).map(OsString::from).collect();
        for name in self.names().iter().flatten().filter(|name| is_ours(name) && !kept.contains(*name)) {
            let _ = fs::remove_file(self.folder.join(name));
        }
    }
}

impl Drop for Save {
    fn drop(&mut self) {
        for path in &self.written {
            let _ = fs::remove_file(path);
        }
        if self.destination.is_some() {
            let _ = fs::remove_file(self.folder.join(manifest::FILE_NAME));
            let _ = fs::remove_dir(&self.folder);
        }
        // Closing would not release the lock while a child that was forked meanwhile lives.
        let _ = self.lock.unlock();
    }
}

/// Whether the name has the form that `Save::create` gives.
fn is_ours(name: &OsString) -> bool {
    let parts = || {
        let (_, rest) = name.to_str()?.split_once(MARK)?;
        let (generation, rest) = rest.split_once('-')?;
        let (number, ending) = rest.split_once('.')?;
        let numbered =
            generation.len() == 16 && u64::from_str_radix(generation, 16).is_ok() && number.parse::<u64>().is_ok();
        Some(numbered && matches!(ending, "safetensors" | "json"))
    };
    parts() == Some(true)
}

/// Makes the hidden folder in which a new `target` is written, unless a killed save left it.
fn create_beside(target: &Path) -> Result<PathBuf> {
    let absolute = path::absolute(target).cannot_at("create", target)?;
    let name = absolute.file_name().ok_or_else(|| Error::bad_file(target, "a new folder cannot have this name"))?;
    let hidden = absolute.with_file_name(format!(".hivemem-partial-{:08x}", crc32fast::hash(name.as_encoded_bytes())));
    fs::create_dir_all(&hidden).cannot_at("create", target)?;
    Ok(hidden)
}

/// Locks a folder, or gives `None` if another save has it.
fn lock(folder: &Path) -> Result<Option<File>> {
    let file = File::open(folder).cannot_at("open", folder)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => return Ok(None),
        Err(TryLockError::Error(error)) => return Err(error).cannot_at("lock", folder),
    }
    // The save that had the lock a moment ago may have moved or removed the folder.
    let locked = file.metadata().cannot_at("open", folder)?;
    Ok(fs::metadata(folder).is_ok_and(|now| (now.dev(), now.ino()) == (locked.dev(), locked.ino())).then_some(file))
}
