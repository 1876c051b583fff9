//! What a store has opened, restored and saved, which is what it may replace without being forced to.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::manifest::{Manifest, TensorRecord};
use crate::os::memory::segment::inode_of;
use crate::os::sync::parallel::lock;
use crate::random;
use crate::schema::Key;
use crate::tensor::Tensor;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Random. A forked or copied store has the same, so it recognises a folder that another of them has made.
    id: u64,
    /// The hashes of facts. Clones share them.
    facts: Arc<Mutex<HashSet<u64>>>,
    /// The groups and names of tensors that were in a folder, and that have been taken out of the store since.
    /// One that has been inserted again is saved, and so is not dropped.
    removed: BTreeSet<(Option<String>, String)>,
}

/// What one save or one reading of a folder adds to an [`Origin`].
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct OriginFacts(Vec<u64>);

/// Which folder was read, and the keys of the mutable tensors that it had.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct FolderListing {
    id: String,
    /// Not a path, since serde refuses one that is not UTF-8.
    place: OsString,
    keys: Vec<(Option<String>, String)>,
}

impl FolderListing {
    pub(super) fn new(manifest: &Manifest, place: PathBuf) -> Self {
        let keys = manifest.tensors.iter().filter(|record| !record.frozen).map(|record| parts(&record.key()));
        Self { id: manifest.id.clone(), place: place.into(), keys: keys.collect() }
    }

    pub fn place(&self) -> &Path {
        self.place.as_ref()
    }

    pub fn is_of(&self, folder: &Path) -> bool {
        self.place() == place_of(folder)
    }

    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.keys.iter().map(|(group, name)| Key::within(group.as_deref(), name))
    }
}

#[derive(Hash)]
enum Fact<'a> {
    /// The store has met the folder of this ID, at this place. A copy of a folder has its ID, and is another folder.
    Folder(&'a str, &'a Path),
    /// It has met that folder at any place.
    FolderAnywhere(&'a str),
    /// It has met a tensor with these contents. They count, and not who wrote them, so that machines which train equal
    /// copies can take turns in one folder.
    Contents { key: Key, shape: &'a [usize], file_bytes: u64, crc32: u32 },
    /// It has loaded or saved a tensor of this key.
    Held { key: Key, frozen: bool },
    /// It has loaded a tensor of this key from that folder, or saved one there, and has not dropped it since.
    HeldIn(&'a str, &'a Path, Key),
}

impl<'a> Fact<'a> {
    fn contents(record: &'a TensorRecord) -> Self {
        let file = &record.file;
        Self::Contents { key: record.key(), shape: &file.shape, file_bytes: file.file_bytes, crc32: file.crc32 }
    }
}

fn hashed(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// The path of a folder, which need not exist yet, with no links and no `..`.
pub(super) fn place_of(folder: &Path) -> PathBuf {
    let absolute = path::absolute(folder).unwrap_or_else(|_| folder.into());
    let resolved = |above: &Path| {
        let mut place = above.canonicalize().ok()?;
        place.extend(absolute.strip_prefix(above).ok()?);
        Some(place)
    };
    absolute.ancestors().find_map(resolved).unwrap_or_else(|| absolute.clone())
}

/// The `saved_by` of a tensor. It names its segment, and so is the same in every process and store that maps that.
pub(super) fn memory_of(tensor: &Tensor, boot_id: &[u8]) -> String {
    let inode = tensor.descriptor().and_then(|descriptor| inode_of(descriptor).ok());
    inode.map(|inode| format!("{:016x}", hashed((boot_id, inode)))).unwrap_or_default()
}

fn parts(key: &Key) -> (Option<String>, String) {
    (key.group.clone(), key.name.clone())
}

impl Default for Origin {
    fn default() -> Self {
        Self { id: random::fresh(), facts: Arc::default(), removed: BTreeSet::new() }
    }
}

impl Origin {
    /// The `made_by` of a folder that this store makes at `place`.
    pub(super) fn as_maker_at(&self, place: &Path) -> String {
        format!("{:016x}", hashed((self.id, place)))
    }

    fn knows(&self, fact: Fact) -> bool {
        lock(&self.facts).contains(&hashed(fact))
    }

    /// Whether the store was opened from this folder, or has saved to it.
    pub(super) fn knows_folder(&self, manifest: &Manifest, place: &Path) -> bool {
        manifest.made_by == self.as_maker_at(place) || self.knows(Fact::Folder(&manifest.id, place))
    }

    /// Whether it knows this folder, or the one that was moved or copied here.
    pub(super) fn knows_folder_anywhere(&self, manifest: &Manifest) -> bool {
        self.knows(Fact::FolderAnywhere(&manifest.id))
    }

    /// Whether the store saved this tensor, or found it in the folder when it read that.
    pub(super) fn has_seen(&self, record: &TensorRecord) -> bool {
        self.knows(Fact::contents(record))
    }

    /// Whether it also loaded a tensor of that key, and did not only see one listed.
    pub(super) fn has_held(&self, record: &TensorRecord) -> bool {
        self.has_seen(record) && self.has_held_key(&record.key())
    }

    fn has_held_key(&self, key: &Key) -> bool {
        self.has_held_mutable(key) || self.knows(Fact::Held { key: key.clone(), frozen: true })
    }

    /// Whether a tensor of this key was loaded or saved as a mutable one.
    pub fn has_held_mutable(&self, key: &Key) -> bool {
        self.knows(Fact::Held { key: key.clone(), frozen: false })
    }

    /// Whether this tensor of the folder `id` has been taken out of the store.
    pub(super) fn has_removed(&self, id: &str, place: &Path, record: &TensorRecord) -> bool {
        let key = record.key();
        self.removed.contains(&parts(&key)) && self.has_seen(record) && self.knows(Fact::HeldIn(id, place, key))
    }

    pub fn note_removed(&mut self, key: &Key) {
        if self.has_held_key(key) {
            self.removed.insert(parts(key));
        }
    }

    /// Treats a tensor that the store saw in this folder as one that it loaded from there and has removed since.
    pub fn note_given_up(&mut self, folder: &FolderListing, key: &Key) {
        let held =
            [Fact::Held { key: key.clone(), frozen: false }, Fact::HeldIn(&folder.id, folder.place(), key.clone())];
        lock(&self.facts).extend(held.iter().map(hashed));
        self.removed.insert(parts(key));
    }

    /// Like [`note`](Self::note), for a save. The tensors that it has dropped stay if another store puts them back.
    pub(super) fn note_saved(&self, manifest: &Manifest, place: &Path, written: &[TensorRecord]) -> OriginFacts {
        for (group, name) in &self.removed {
            lock(&self.facts).remove(&hashed(Fact::HeldIn(&manifest.id, place, Key::within(group.as_deref(), name))));
        }
        self.note(manifest, place, written, |_| true)
    }

    /// Notes that the store has met the folder of `manifest` with the tensors `seen`, and has those of them that are
    /// `held`. It gives those facts, for the same store in other ranks.
    pub(super) fn note(
        &self,
        manifest: &Manifest,
        place: &Path,
        seen: &[TensorRecord],
        held: impl Fn(&Key) -> bool,
    ) -> OriginFacts {
        let mut facts = vec![Fact::Folder(&manifest.id, place), Fact::FolderAnywhere(&manifest.id)];
        for record in seen {
            facts.push(Fact::contents(record));
            if held(&record.key()) {
                facts.push(Fact::Held { key: record.key(), frozen: record.frozen });
                facts.push(Fact::HeldIn(&manifest.id, place, record.key()));
            }
        }
        let facts = OriginFacts(facts.iter().map(hashed).collect());
        self.learn(&facts);
        facts
    }

    pub fn learn(&self, facts: &OriginFacts) {
        lock(&self.facts).extend(&facts.0);
    }
}
