//! What a store remembers of the checkpoint that it restored last.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::entries::Entries;
use super::folder::{FolderListing, Origin};
use crate::error::{Error, Result};
use crate::os::sync::parallel::lock;
use crate::schema::Key;

/// The states of all kinds of optimizers. A checkpoint has each as `WEIGHTS.STATE`.
const OPTIMIZER_STATES: [&str; 6] = ["momentum_buffer", "sum", "square_avg", "exp_avg_sq", "exp_avg", "step"];

/// The checkpoint that a store restored last. The store's clones and its embeddings share it.
#[derive(Clone, Debug, Default)]
pub(crate) struct LastRestore(Arc<Mutex<Checkpoint>>);

#[derive(Debug, Default)]
struct Checkpoint {
    listing: FolderListing,
    /// Its tensors that the store has neither trained nor removed since.
    current: BTreeSet<Key>,
    /// Its optimizer states that belong to weights which have been trained since.
    outdated: BTreeSet<Key>,
}

impl LastRestore {
    pub(super) fn set(&self, listing: FolderListing) {
        *lock(&self.0) = Checkpoint { current: listing.keys().collect(), outdated: BTreeSet::new(), listing };
    }

    pub(super) fn note_removed(&self, key: &Key) {
        lock(&self.0).current.remove(key);
    }

    /// Notes that the optimizer states in the checkpoint no longer belong to these weights.
    pub fn note_trained(&self, weights: &Key) {
        let checkpoint = &mut *lock(&self.0);
        if checkpoint.current.remove(weights) {
            checkpoint.outdated.extend(state_keys(weights));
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
    pub(super) fn folder_with(&self, weights: &Key, keys: &[Key]) -> Option<PathBuf> {
        let Checkpoint { listing, current, .. } = &*lock(&self.0);
        let has_any = current.contains(weights) && listing.keys().any(|key| keys.contains(&key));
        has_any.then(|| listing.place().into())
    }

    /// Refuses a checkpoint that would have restored weights without the state that awaits their optimizer.
    pub(super) fn check_keeps_state(&self, entries: &Entries, folder: &Path) -> Result<()> {
        let Checkpoint { listing, current, .. } = &*lock(&self.0);
        let is_here = |key: &Key| entries.contains(key);
        for weights in current.iter().filter(|key| is_here(key)) {
            let states = state_keys(weights);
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

    /// Runs `work`, and forgets the removals that it has noted.
    pub(super) fn ignoring_removals<T>(&self, work: impl FnOnce() -> T) -> T {
        let current = lock(&self.0).current.clone();
        let outcome = work();
        lock(&self.0).current = current;
        outcome
    }
}

fn state_keys(weights: &Key) -> [Key; OPTIMIZER_STATES.len()] {
    OPTIMIZER_STATES.map(|name| weights.with_ending(&format!(".{name}")))
}
