//! What a save may destroy.
//!
//! A folder that the store was opened from, or has saved to, is updated: the store's tensors replace those of their
//! keys, those that were taken out of it go, and the rest stay. A checkpoint updates any saved store in that way. To
//! replace another folder, or a tensor that the store has never held, a save must be forced.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::file_name::FileName;
use super::manifest::{self, GraphRecord, Manifest, TensorRecord};
use super::{Origin, commit};
use crate::error::{Context, Error, Result};
use crate::files::{Claim, Folder};
use crate::graph::CSC_NAMES;
use crate::random;
use crate::schema::{Key, OWNERS};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SaveKind {
    Dataset,
    /// Some tensors of a dataset, back to its folder. The graph's files stay as they are.
    Amendment,
    Store,
    Checkpoint,
}

pub(super) struct SaveRules {
    pub kind: SaveKind,
    pub origin: Origin,
    /// Where the folder is.
    pub place: PathBuf,
    pub force: bool,
}

impl SaveRules {
    /// The manifest that the save updates, or `None` if it starts afresh. It fails where the save must not go on.
    pub fn base(&self, folder: &Folder) -> Result<Option<Manifest>> {
        // Listed first: the files of a save that has let go of its claim are in the manifest by then.
        let (path, names) = (folder.path(), folder.names().cannot_at("list", folder.path())?);
        let hints =
            HashSet::<_>::from_iter(names.iter().filter_map(|name| FileName::parse(name)).map(|file| file.hint));
        let is_for_a_store = matches!(self.kind, SaveKind::Store | SaveKind::Checkpoint);
        let holds_a_graph = || Error::bad_file(path, "it holds a graph, which saving a store alone would lose");
        let old = match self.read_manifest(folder) {
            Ok(Some(old)) => old,
            Ok(None) | Err(Error::BadFile { .. }) if self.force && !hints.is_empty() => {
                let has_graph = CSC_NAMES.iter().all(|name| hints.contains(name));
                return if is_for_a_store && has_graph { Err(holds_a_graph()) } else { Ok(None) };
            }
            Ok(None) => return check_empty(path, &names).map(|()| None),
            Err(Error::BadFile { path, reason }) if !hints.is_empty() => {
                return Err(Error::BadFile { path, reason: format!("{reason}; {FORCE}") });
            }
            Err(error) => return Err(error),
        };
        let has_graph = old.graph.is_some();
        let is_own =
            self.origin.knows_folder(&old, &self.place) || self.force && self.origin.knows_folder_anywhere(&old);
        match self.kind {
            SaveKind::Store | SaveKind::Checkpoint if has_graph => Err(holds_a_graph()),
            SaveKind::Checkpoint => Ok(Some(old)),
            SaveKind::Store if is_own => Ok(Some(old)),
            SaveKind::Dataset | SaveKind::Amendment if has_graph && is_own => Ok(Some(old)),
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
            None => Manifest::new(
                format!("{:016x}", random::fresh()),
                self.origin.as_maker_at(&self.place),
                None,
                Vec::new(),
            ),
        };
        let mut tensors = BTreeMap::from_iter(written.iter().map(|record| (record.key(), record.clone())));
        let lists = BTreeSet::from_iter(tensors.keys().filter_map(Key::names_stem));
        for old in base.tensors {
            let key = old.key();
            // The parts of a list of names make sense only together.
            let is_in_a_written_list =
                self.kind == SaveKind::Dataset && key.names_stem().is_some_and(|stem| lists.contains(&stem));
            match tensors.get(&key) {
                Some(new) if new.has_contents_of(&old) || new.is_from_the_memory_of(&old) => {}
                None if self.origin.has_removed(&base.id, &self.place, &old) => {}
                None if !is_in_a_written_list => _ = tensors.insert(key, old),
                _ if self.may_replace(&old) => {}
                _ => {
                    let what = format!("{} of another store in {}", key.label(), folder.display());
                    let cure = format!("open or restore that tensor first, {FORCE}");
                    return Err(Error::AlreadyExists { what, cure: Some(cure) });
                }
            }
        }
        Ok(Manifest::new(base.id, base.made_by, graph.cloned().or(base.graph), tensors.into_values().collect()))
    }

    fn may_replace(&self, old: &TensorRecord) -> bool {
        // A partition supersedes the one before, whether or not that was loaded.
        self.force || self.origin.has_held(old) || old.name == OWNERS && self.origin.has_seen(old)
    }

    /// A manifest with no checksum is held against its files, lest a damaged entry be carried into one that has.
    fn read_manifest(&self, folder: &Folder) -> Result<Option<Manifest>> {
        let manifest = Manifest::read_in(folder)?;
        if !self.force && manifest.as_ref().is_some_and(|manifest| !manifest.has_checksum()) {
            super::read(folder.path(), |_| Ok(()))?;
        }
        Ok(manifest)
    }
}

const FORCE: &str = "choose another folder, or use force to replace it";

fn replaced_meanwhile(folder: &Path) -> Error {
    Error::bad_file(folder, "it was replaced or removed while this call worked on it")
}

/// Checks that a folder with no manifest holds nothing but the files of saves that are under way or were killed.
fn check_empty(folder: &Path, names: &[OsString]) -> Result<()> {
    let claims = HashSet::<_>::from_iter(names.iter().filter_map(|name| Claim::number_in(name)));
    let is_marked = names.iter().any(|name| name == commit::FIRST_SAVE_MARK);
    for name in names {
        // NFS gives this name to a file that is removed while it is open.
        let is_of_the_file_system = name == "lost+found" || name.as_encoded_bytes().starts_with(b".nfs");
        let reason = match FileName::parse(name) {
            Some(file) if is_marked || claims.contains(&file.generation) => continue,
            Some(_) => format!("it holds {name:?} of a dataset whose {} is missing; {FORCE}", manifest::FILE_NAME),
            None if is_of_the_file_system || Claim::is_hidden(name) => continue,
            None => format!("it holds {name:?} and no dataset; choose a new or empty folder"),
        };
        return Err(Error::bad_file(folder, reason));
    }
    Ok(())
}
