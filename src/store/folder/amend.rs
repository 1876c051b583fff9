//! Changing a few tensors of a saved folder, and leaving the files of the rest as they are.

use std::path::Path;

use super::manifest::{Manifest, TensorRecord};
use super::{Replace, Save, read};
use crate::error::{Error, Result};
use crate::progress::Progress;
use crate::store::{Key, Store};

/// A claim on a saved folder. No other save can change it until this ends, so what is read from it
/// meanwhile is what will be amended.
pub(crate) struct Amendment {
    save: Save,
    manifest: Manifest,
}

impl Amendment {
    pub fn begin(folder: &Path) -> Result<Self> {
        // A save would create a folder that is missing.
        read(folder, |_| Ok(()))?;
        let save = Save::begin(folder, Replace::StoreOrDataset)?;
        let manifest = Manifest::read(folder)?.ok_or_else(|| Error::bad_file(folder, "it has just been removed"))?;
        Ok(Self { save, manifest })
    }

    /// The keys of the folder's tensors.
    pub fn keys(&self) -> impl Iterator<Item = Key> {
        self.manifest.tensors.iter().map(TensorRecord::key)
    }

    /// Writes these tensors of `store`, in place of any that have their keys, all or none.
    pub fn finish(mut self, store: &Store, keys: &[Key]) -> Result<()> {
        let progress = Progress::default();
        self.manifest.tensors.retain(|record| !keys.contains(&record.key()));
        for key in keys {
            let entry @ (_, tensor) = store.entry(key)?;
            self.manifest.tensors.push(self.save.write_entry(key, entry, &progress.step("writing", tensor.bytes()))?);
        }
        self.manifest.tensors.sort_by_cached_key(TensorRecord::key);
        self.save.commit(&self.manifest)
    }
}
