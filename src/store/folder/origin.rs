//! What a store has opened, restored and saved, which is what it may replace without being forced to.

use std::collections::{BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::manifest::{Manifest, TensorRecord};
use crate::os::parallel::lock;
use crate::random;
use crate::store::Key;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Random. A forked or copied store has the same, so it recognises what the others have saved.
    id: String,
    /// The hashes of facts. Clones share them.
    facts: Arc<Mutex<HashSet<u64>>>,
    /// The groups and names of tensors that were in a folder, and that have been taken out of the store since.
    /// One that has been inserted again is saved, and so is not dropped.
    removed: BTreeSet<(Option<String>, String)>,
}

/// What one save or one reading of a folder adds to an [`Origin`].
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Facts(Vec<u64>);

#[derive(Hash)]
enum Fact<'a> {
    /// The store has met the folder of this ID.
    Folder(&'a str),
    /// It has met a tensor with these contents. They count, and not who wrote them, so that machines which train equal
    /// copies can take turns in one folder.
    Contents { key: Key, shape: &'a [usize], file_bytes: u64, crc32: u32 },
    /// It has loaded or saved a tensor of this key.
    Held { key: Key, frozen: bool },
    /// It has loaded a tensor of this key from the folder of this ID, or saved one there, and has not dropped it since.
    HeldIn(&'a str, Key),
}

impl<'a> Fact<'a> {
    fn contents(record: &'a TensorRecord) -> Self {
        let file = &record.file;
        Self::Contents { key: record.key(), shape: &file.shape, file_bytes: file.file_bytes, crc32: file.crc32 }
    }

    fn hashed(self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

fn parts(key: &Key) -> (Option<String>, String) {
    (key.group.clone(), key.name.clone())
}

impl Default for Origin {
    fn default() -> Self {
        Self { id: format!("{:016x}", random::fresh()), facts: Arc::default(), removed: BTreeSet::new() }
    }
}

impl Origin {
    pub(super) fn id(&self) -> &str {
        &self.id
    }

    fn knows(&self, fact: Fact) -> bool {
        lock(&self.facts).contains(&fact.hashed())
    }

    /// Whether the store was opened from this folder, or has saved to it.
    pub(super) fn knows_folder(&self, manifest: &Manifest) -> bool {
        manifest.made_by == self.id || self.knows(Fact::Folder(&manifest.id))
    }

    /// Whether the store saved this tensor, or found it in the folder when it read that.
    pub(super) fn has_seen(&self, record: &TensorRecord) -> bool {
        record.saved_by == self.id || self.knows(Fact::contents(record))
    }

    /// Whether it also loaded a tensor of that key, and did not only see one listed.
    pub(super) fn has_held(&self, record: &TensorRecord) -> bool {
        record.saved_by == self.id || self.has_seen(record) && self.has_held_key(&record.key())
    }

    fn has_held_key(&self, key: &Key) -> bool {
        self.has_held_mutable(key) || self.knows(Fact::Held { key: key.clone(), frozen: true })
    }

    /// Whether a tensor of this key was loaded or saved as a mutable one.
    pub fn has_held_mutable(&self, key: &Key) -> bool {
        self.knows(Fact::Held { key: key.clone(), frozen: false })
    }

    /// Whether this tensor of the folder `id` has been taken out of the store.
    pub(super) fn has_removed(&self, id: &str, record: &TensorRecord) -> bool {
        let key = record.key();
        self.removed.contains(&parts(&key)) && self.has_seen(record) && self.knows(Fact::HeldIn(id, key))
    }

    pub fn note_removed(&mut self, key: &Key) {
        if self.has_held_key(key) {
            self.removed.insert(parts(key));
        }
    }

    /// Like [`note`](Self::note), for a save. The tensors that it has dropped stay if another store puts them back.
    pub(super) fn note_saved(&self, manifest: &Manifest, written: &[TensorRecord]) -> Facts {
        for (group, name) in &self.removed {
            lock(&self.facts).remove(&Fact::HeldIn(&manifest.id, Key::within(group.as_deref(), name)).hashed());
        }
        self.note(manifest, written, |_| true)
    }

    /// Notes that the store has met the folder of `manifest` with the tensors `seen`, and has those of them that are
    /// `held`. It gives those facts, for the same store in other ranks.
    pub(super) fn note(&self, manifest: &Manifest, seen: &[TensorRecord], held: impl Fn(&Key) -> bool) -> Facts {
        let mut facts = Facts(vec![Fact::Folder(&manifest.id).hashed()]);
        for record in seen {
            facts.0.push(Fact::contents(record).hashed());
            if held(&record.key()) {
                facts.0.push(Fact::Held { key: record.key(), frozen: record.frozen }.hashed());
                facts.0.push(Fact::HeldIn(&manifest.id, record.key()).hashed());
            }
        }
        self.learn(&facts);
        facts
    }

    pub fn learn(&self, facts: &Facts) {
        lock(&self.facts).extend(&facts.0);
    }
}
