//! What a save may destroy.
//!
//! A folder that the store was opened from, or has saved to, is updated: the store's tensors replace those of their
//! keys, those that were taken out of it go, and the rest stay. A checkpoint updates any saved store in that way. To
//! replace another folder, or a tensor that the store has never met, a save must be forced.

use std::collections::{BTreeMap, HashSet};
use std::ffi::OsString;
use std::path::Path;

use super::file_name::FileName;
use super::manifest::{self, GraphRecord, Manifest, TensorRecord};
use super::{Origin, Saved};
use crate::error::{Context, Error, Result};
use crate::files::{Claim, Folder};
use crate::random;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SaveKind {
    Dataset,
    /// Some tensors of a dataset, back to its folder. The graph's files stay as they are.
    Amendment,
    Store,
    Checkpoint,
}

pub(super) struct Rules {
    pub kind: SaveKind,
    pub origin: Origin,
    pub force: bool,
}

impl Rules {
    /// The manifest that the save updates, or `None` if it starts afresh. It fails where the save must not go on.
    pub fn base(&self, folder: &Folder) -> Result<Option<Manifest>> {
        // Listed first: the files of a save that has let go of its claim are in the manifest by then.
        let (path, names) = (folder.path(), folder.names().cannot_at("list", folder.path())?);
        let has_arrays = names.iter().any(|name| FileName::parse(name).is_some());
        let old = match read_whole(path) {
            Ok(Some(old)) => old,
            Ok(None) if self.force && has_arrays => return Ok(None),
            Ok(None) => return check_empty(path, &names).map(|()| None),
            Err(Error::BadFile { .. }) if self.force && has_arrays => return Ok(None),
            Err(Error::BadFile { path, reason }) if has_arrays => {
                return Err(Error::BadFile { path, reason: format!("{reason}; {FORCE}") });
            }
            Err(error) => return Err(error),
        };
        let has_graph = old.graph.is_some();
        match self.kind {
            SaveKind::Store | SaveKind::Checkpoint if has_graph => {
                Err(Error::bad_file(path, "it holds a graph, which saving a store alone would lose"))
            }
            SaveKind::Checkpoint => Ok(Some(old)),
            SaveKind::Store if self.origin.knows_folder(&old) => Ok(Some(old)),
            SaveKind::Dataset | SaveKind::Amendment if has_graph && self.origin.knows_folder(&old) => Ok(Some(old)),
            SaveKind::Amendment => Err(replaced_meanwhile(path)),
            SaveKind::Dataset | SaveKind::Store if self.force => Ok(None),
            SaveKind::Dataset | SaveKind::Store => {
                let what = format!("a {} in {}", if has_graph { "dataset" } else { "store" }, path.display());
                Err(Error::AlreadyExists { what, cure: Some(FORCE.into()) })
            }
        }
    }

    /// The manifest that `folder` is to have, given its `base` and what the save has written.
    pub fn merge(
        &self,
        folder: &Path,
        base: Option<Manifest>,
        graph: Option<&GraphRecord>,
        written: &[TensorRecord],
    ) -> Result<Manifest> {
        let base = match base {
            Some(base) => base,
            None if self.kind == SaveKind::Amendment => return Err(replaced_meanwhile(folder)),
            None => Manifest::new(format!("{:016x}", random::fresh()), self.origin.id().into(), None, Vec::new()),
        };
        let mut tensors = BTreeMap::from_iter(written.iter().map(|record| (record.key(), record.clone())));
        for old in base.tensors {
            let (key, is_known) = (old.key(), self.origin.knows_tensor(&old));
            match tensors.get(&key) {
                Some(new) if is_known || self.force || new.has_contents_of(&old) => {}
                Some(_) => {
                    let what = format!("{} of another store in {}", key.label(), folder.display());
                    let cure = format!("open or restore that first, {FORCE}");
                    return Err(Error::AlreadyExists { what, cure: Some(cure) });
                }
                None if is_known && self.origin.has_removed(&key) => {}
                None => _ = tensors.insert(key, old),
            }
        }
        Ok(Manifest::new(base.id, base.made_by, graph.cloned().or(base.graph), tensors.into_values().collect()))
    }
}

const FORCE: &str = "choose another folder, or use force to replace it";

fn replaced_meanwhile(folder: &Path) -> Error {
    Error::bad_file(folder, "it was replaced or removed while this call worked on it")
}

/// A manifest with no checksum is held against its files, lest a damaged entry of it be carried into one that has.
fn read_whole(folder: &Path) -> Result<Option<Manifest>> {
    match Manifest::read(folder)? {
        Some(manifest) if !manifest.has_checksum() => {
            super::read(folder, |saved: &Saved| Ok(saved.manifest())).map(Some)
        }
        manifest => Ok(manifest),
    }
}

/// Checks that a folder with no manifest holds nothing but what other saves are writing.
fn check_empty(folder: &Path, names: &[OsString]) -> Result<()> {
    let claims = HashSet::<_>::from_iter(names.iter().filter_map(|name| Claim::number_in(name)));
    for name in names {
        // NFS gives this name to a file that is removed while it is open.
        let is_of_the_file_system = name == "lost+found" || name.as_encoded_bytes().starts_with(b".nfs");
        let reason = match FileName::parse(name) {
            Some(file) if claims.contains(&file.generation) => continue,
            Some(_) => format!("it holds {name:?} of a dataset whose {} is missing; {FORCE}", manifest::FILE_NAME),
            None if is_of_the_file_system || Claim::is_hidden(name) => continue,
            None => format!("it holds {name:?} and no dataset; choose a new or empty folder"),
        };
        return Err(Error::bad_file(folder, reason));
    }
    Ok(())
}
