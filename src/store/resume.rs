//! Giving an embedding and its optimizer, when they are made after a restore, what that checkpoint has for them.

use std::path::{Path, PathBuf};

use super::folder::{self, Keep, LoadedFolder, OriginFacts};
use super::sharded::keep_to_restore;
use super::{Store, TensorInfo};
use crate::error::{Error, Result};
use crate::group::Rank;
use crate::progress::Progress;
use crate::schema::Key;

const CALL: &str = "a restore of tensors that were made afterwards";

/// What the last restore's checkpoint has for tensors that are about to be made. Only the first rank holds any.
pub(crate) struct SavedRows(Option<(PathBuf, LoadedFolder)>);

impl Store {
    /// A collective that reads the tensors `keys` of the embedding `weights`, if the last restore has them for it.
    pub(crate) fn read_restored(
        &self,
        rank: &Rank,
        weights: &Key,
        keys: &[Key],
        is_sharded: bool,
    ) -> Result<SavedRows> {
        let folder = if rank.index() == 0 { self.last_restore.folder_with(weights, keys) } else { None };
        let loaded = folder
            .map(|folder| self.read_again(&folder, keys, keep_to_restore(is_sharded)).map(|loaded| (folder, loaded)));
        rank.agree(CALL, loaded.transpose()).map(SavedRows)
    }

    fn read_again(&self, folder: &Path, keys: &[Key], kept: Keep) -> Result<LoadedFolder> {
        let loaded = folder::read(folder, |saved| {
            if let Some(key) = keys.iter().find(|key| !saved.has_as_seen_by(&self.origin, key)) {
                return Err(Error::bad_file(folder, format!("it has no {} as it was then", key.label())));
            }
            let keep = |info: &TensorInfo| if keys.contains(&info.key) { kept } else { Keep::Nowhere };
            saved.load(false, keep, &Progress::default())
        });
        loaded.map_err(|error| match error {
            Error::BadFile { .. } | Error::Os { .. } => Error::bad_file(
                folder,
                format!(
                    "the store was restored from it, and the rest cannot be read now ({error}); make the embedding \
                     and its optimizer before the checkpoint changes, or restore a newer one first"
                ),
            ),
            other => other,
        })
    }

    /// A collective that deletes tensors whose making has failed. A second try still starts from the last restore.
    pub(crate) fn unmake(&mut self, rank: &Rank, keys: &[Key]) -> Result<()> {
        let (last_restore, origin) = (self.last_restore.clone(), self.origin.clone());
        let deleted = last_restore.ignoring_removals(|| keys.iter().try_for_each(|key| self.delete_data(rank, key)));
        self.origin = origin;
        deleted
    }

    /// A collective that overwrites the tensors `keys`, which have been made since `saved` was read for them.
    pub(crate) fn write_restored(&self, rank: &Rank, keys: &[Key], saved: SavedRows) -> Result<()> {
        let written = match saved.0 {
            Some((folder, loaded)) => self.overwrite_from(rank, &folder, &loaded.entries, keys).map(|()| loaded.facts),
            None => Ok(OriginFacts::default()),
        };
        self.origin.learn(&rank.share(CALL, written)?[0]);
        Ok(())
    }
}
