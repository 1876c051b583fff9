//! Giving an embedding and its optimizer, when they are made after a restore, what that checkpoint has for them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::folder::{self, Facts, Keep, Listing, Loaded, Origin};
use super::{Store, TensorInfo};
use crate::embedding::ALL_STATES;
use crate::error::{Error, Result};
use crate::group::Rank;
use crate::os::sync::parallel::lock;
use crate::progress::Progress;
use crate::schema::Key;

const CALL: &str = "a restore of tensors that were made afterwards";

/// The checkpoint that a store restored last. The store's clones and its embeddings share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct LastRestore(Arc<Mutex<Checkpoint>>);

#[derive(Debug, Default)]
struct Checkpoint {
    listing: Listing,
    /// Its tensors that the store has neither trained nor removed since.
    current: BTreeSet<Key>,
    /// Its optimizer states that belong to weights which have been trained since.
    outdated: BTreeSet<Key>,
}

impl LastRestore {
    pub(super) fn set(&self, listing: Listing) {
        *lock(&self.0) = Checkpoint { current: listing.keys().collect(), outdated: BTreeSet::new(), listing };
    }

    pub(super) fn note_removed(&self, key: &Key) {
        lock(&self.0).current.remove(key);
    }

    /// Notes that what the checkpoint has as `states` no longer belongs to these weights.
    pub fn note_trained(&self, weights: &Key, states: impl Iterator<Item = Key>) {
        let checkpoint = &mut *lock(&self.0);
        if checkpoint.current.remove(weights) {
            checkpoint.outdated.extend(states);
        }
    }

    /// Lets a save with this origin replace the outdated states, and has it drop those that it does not replace.
    pub(super) fn give_up_outdated(&self, origin: &mut Origin) {
        let checkpoint = lock(&self.0);
        for key in checkpoint.listing.keys().filter(|key| checkpoint.outdated.contains(key)) {
            origin.note_given_up(&checkpoint.listing, &key);
        }
    }

    /// The checkpoint's folder, if it has any of `keys`, and `weights` are still those that it has.
    fn folder_with(&self, weights: &Key, keys: &[Key]) -> Option<PathBuf> {
        let Checkpoint { listing, current, .. } = &*lock(&self.0);
        let has_any = current.contains(weights) && listing.keys().any(|key| keys.contains(&key));
        has_any.then(|| listing.place().into())
    }
}

/// What the last restore's checkpoint has for tensors that are about to be made. Only the first rank holds any.
pub(crate) struct SavedRows(Option<(PathBuf, Loaded)>);

impl Store {
    /// Refuses a checkpoint that would have restored weights without the state that awaits their optimizer.
    pub(super) fn check_keeps_restored_state(&self, folder: &Path) -> Result<()> {
        let Checkpoint { listing, current, .. } = &*lock(&self.last_restore.0);
        let is_here = |key: &Key| self.entries.contains_key(key);
        for weights in current.iter().filter(|key| is_here(key)) {
            let states = ALL_STATES.map(|name| weights.with_name(format!("{}.{name}", weights.name())));
            let awaits_optimizer = states.iter().any(|key| current.contains(key)) && !states.iter().any(is_here);
            if awaits_optimizer && !listing.is_of(folder) {
                return Err(Error::bad_argument(format!(
                    "embedding {weights} was restored from {}, whose optimizer's state this checkpoint would lack; \
                     make that optimizer first, or use force to save the weights without it",
                    listing.place().display()
                )));
            }
        }
        Ok(())
    }

    /// A collective that reads the tensors `keys` of the embedding `weights`, if the last restore has them for it.
    pub(crate) fn read_restored(&self, rank: &Rank, weights: &Key, keys: &[Key]) -> Result<SavedRows> {
        let folder = if rank.index() == 0 { self.last_restore.folder_with(weights, keys) } else { None };
        let loaded = folder.map(|folder| self.read_again(&folder, keys).map(|loaded| (folder, loaded)));
        rank.agree(CALL, loaded.transpose()).map(SavedRows)
    }

    fn read_again(&self, folder: &Path, keys: &[Key]) -> Result<Loaded> {
        let loaded = folder::read(folder, |saved| {
            if let Some(key) = keys.iter().find(|key| !saved.has_as_seen_by(&self.origin, key)) {
                return Err(Error::bad_file(folder, format!("it has no {} as it was then", key.label())));
            }
            let keep = |info: &TensorInfo| if keys.contains(&info.key) { Keep::Frozen } else { Keep::Nowhere };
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
        let (current, origin) = (lock(&self.last_restore.0).current.clone(), self.origin.clone());
        let deleted = keys.iter().try_for_each(|key| self.delete_data(rank, key));
        (lock(&self.last_restore.0).current, self.origin) = (current, origin);
        deleted
    }

    /// A collective that overwrites the tensors `keys`, which have been made since `saved` was read for them.
    pub(crate) fn write_restored(&self, rank: &Rank, keys: &[Key], saved: SavedRows) -> Result<()> {
        let written = match saved.0 {
            Some((folder, loaded)) => self.overwrite_from(rank, &folder, &loaded.store, keys).map(|()| loaded.facts),
            None => Ok(Facts::default()),
        };
        self.origin.learn(&rank.share(CALL, written)?[0]);
        Ok(())
    }
}
