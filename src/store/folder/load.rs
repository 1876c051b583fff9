//! Reading a folder into shared memory.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use super::checked_file::CheckedFile;
use super::manifest::{self, Manifest};
use super::origin::{FolderListing, Origin, place_of};
use super::{BLOCK_SUMS_NAME, OriginFacts};
use crate::error::option_names::IMPORT;
use crate::error::{Context, Error, Result};
use crate::graph::{CSC_NAMES, CscTensors};
use crate::progress::{Progress, Step};
use crate::schema::{Key, NodeType, Schema};
use crate::store::entries::{Entries, TensorInfo};
use crate::tensor::{Layout, Tensor};

/// One generation of a folder, whose files all have the lengths and headers that they should.
pub(crate) struct SavedFolder<'a> {
    folder: &'a Path,
    manifest: &'a Manifest,
    pub schema: Option<Schema>,
    csc: Vec<CheckedFile>,
    tensors: Vec<SavedTensor>,
}

struct SavedTensor {
    info: TensorInfo,
    file: CheckedFile,
    block_sums: Option<CheckedFile>,
}

/// Where a saved tensor is to be kept.
#[derive(Clone, Copy)]
pub(crate) enum Keep {
    Nowhere,
    /// Frozen or mutable, as it was saved.
    InMemory,
    /// Frozen, however it was saved.
    Frozen,
    OnDisk {
        verified: bool,
    },
}

/// What fills one array of the frozen segment.
enum Source<'a> {
    File(&'a CheckedFile),
    /// The checksums of the blocks of a file that has none stored. It is small, or of format 1.
    SumsOf(&'a CheckedFile),
}

impl Source<'_> {
    fn file(&self) -> &CheckedFile {
        let (Self::File(file) | Self::SumsOf(file)) = self;
        file
    }

    fn layout(&self) -> Result<Layout> {
        match self {
            Self::File(file) => Ok(file.layout.clone()),
            Self::SumsOf(file) => file.block_sums_layout(),
        }
    }

    fn fill(&self, out: &mut [u8], step: &Step) -> Result<()> {
        match self {
            Self::File(file) => file.read(out, step),
            Self::SumsOf(file) => file.sum_blocks(out, step),
        }
    }
}

pub(crate) struct LoadedFolder {
    /// One for each edge type, if the graph was asked for.
    pub csc: Vec<CscTensors>,
    pub entries: Entries,
    /// That of a store which starts with these entries.
    pub origin: Origin,
    /// What that has learnt of the folder.
    pub facts: OriginFacts,
}

/// Lets `read` load from the folder. Readers take no lock: where a save removes the files under
/// one, it starts again from the new manifest.
pub(crate) fn read<T>(folder: &Path, read: impl Fn(&SavedFolder) -> Result<T>) -> Result<T> {
    const TRIES: usize = 100;
    if !fs::metadata(folder).cannot_at("open", folder)?.is_dir() {
        return Err(Error::bad_file(folder, format!("it is a file, and a dataset is a folder; {IMPORT} makes one")));
    }
    let current = || {
        let reason = format!("it is not a dataset, since it has no {}; {IMPORT} makes one", manifest::FILE_NAME);
        Manifest::read(folder)?.ok_or_else(|| Error::bad_file(folder, reason))
    };
    let mut manifest = current()?;
    for _ in 0..TRIES {
        let result = SavedFolder::check(folder, &manifest).and_then(|saved| read(&saved));
        match result.is_err().then(current) {
            Some(Ok(newer)) if newer != manifest => manifest = newer,
            _ => return result,
        }
    }
    Err(Error::bad_file(folder, format!("it was replaced {TRIES} times while it was being read")))
}

impl<'a> SavedFolder<'a> {
    fn check(folder: &'a Path, manifest: &'a Manifest) -> Result<Self> {
        let mut saved = Self { folder, manifest, schema: None, csc: Vec::new(), tensors: Vec::new() };
        if let Some(graph) = &manifest.graph {
            let edge_types = graph.edge_types.iter().map(|record| record.edge_type.clone()).collect();
            saved.schema =
                Some(Schema::new(graph.node_types.clone(), edge_types).map_err(|error| saved.damaged(error))?);
        }
        for record in manifest.edge_records() {
            for (file, name) in record.files().into_iter().zip(CSC_NAMES) {
                saved.csc.push(CheckedFile::new(
                    folder,
                    file,
                    name,
                    &format!("the {name} of {:?}", record.edge_type.name()),
                )?);
            }
        }
        for record in &manifest.tensors {
            let key = record.key();
            let file = CheckedFile::new(folder, &record.file, &record.name, &key.label())?;
            if let Some(schema) = &saved.schema {
                file.layout.check_domain(schema, record.domain, key.group()).map_err(|error| saved.damaged(error))?;
            }
            let block_sums = record.block_sums.as_ref().map(|sums| {
                CheckedFile::new(folder, sums, BLOCK_SUMS_NAME, &format!("the checksums of {}", key.label()))
            });
            let info = TensorInfo::new(key.clone(), record.domain, &file.layout, record.frozen);
            saved.tensors.push(SavedTensor { info, file, block_sums: block_sums.transpose()? });
        }
        if !manifest.has_checksum() {
            saved.check_reserved_groups()?;
        }
        Ok(saved)
    }

    /// Nothing else shows a changed byte in the group of a type's IDs or parts, and they would vanish.
    fn check_reserved_groups(&self) -> Result<()> {
        let Some(schema) = &self.schema else { return Ok(()) };
        let keys = BTreeSet::from_iter(self.tensors().map(|info| &info.key).filter(|key| key.is_reserved()));
        for key in &keys {
            let Some(group) = key.group() else { continue };
            let Err(error) = schema.node_type(group) else { continue };
            let is_meant = |NodeType { name, .. }: &NodeType| {
                let differences = name.bytes().zip(group.bytes()).filter(|(one, other)| one != other).count();
                name.len() == group.len() && differences == 1 && !keys.contains(&Key::from((name, key.name())))
            };
            if schema.node_types().iter().any(is_meant) {
                return Err(self.damaged(error));
            }
        }
        Ok(())
    }

    /// The error for contents that contradict each other.
    pub fn damaged(&self, reason: Error) -> Error {
        Error::bad_file(&self.folder.join(manifest::FILE_NAME), format!("it is damaged: {reason}"))
    }

    pub fn tensors(&self) -> impl Iterator<Item = &TensorInfo> {
        self.tensors.iter().map(|tensor| &tensor.info)
    }

    pub fn listing(&self) -> FolderListing {
        FolderListing::new(self.manifest, place_of(self.folder))
    }

    /// Whether it has a tensor of this key, with contents that the store of `origin` has met.
    pub fn has_as_seen_by(&self, origin: &Origin, key: &Key) -> bool {
        self.manifest.tensors.iter().any(|record| record.key() == *key && origin.has_seen(record))
    }

    /// Loads the tensors that are to be kept. All that is frozen in memory shares one segment.
    pub fn load(&self, graph: bool, keep: impl Fn(&TensorInfo) -> Keep, progress: &Progress) -> Result<LoadedFolder> {
        let csc = if graph { &self.csc[..] } else { &[] };
        let kept = Vec::from_iter(self.tensors.iter().map(|tensor| (tensor, keep(&tensor.info))));
        let (mut sources, mut mutable_bytes) = (Vec::from_iter(csc.iter().map(Source::File)), 0usize);
        for (SavedTensor { info, file, block_sums }, keep) in &kept {
            match keep {
                Keep::Nowhere | Keep::OnDisk { verified: false } => {}
                Keep::InMemory if !info.frozen => mutable_bytes = mutable_bytes.saturating_add(info.bytes),
                Keep::InMemory | Keep::Frozen => sources.push(Source::File(file)),
                Keep::OnDisk { verified: true } => {
                    sources.push(block_sums.as_ref().map_or(Source::SumsOf(file), Source::File))
                }
            }
        }
        let sizes = sources.iter().map(|source| source.file().layout.bytes());
        let step = progress.step("loading", sizes.fold(mutable_bytes, usize::saturating_add));

        let layouts = sources.iter().map(Source::layout).collect::<Result<_>>()?;
        let mut packed = Tensor::pack(&format!("the dataset in {}", self.folder.display()), layouts, |parts| {
            sources.iter().zip(parts).try_for_each(|(source, part)| source.fill(part, &step))
        })?;
        let (mut entries, mut frozen) = (Entries::default(), packed.split_off(csc.len()).into_iter());
        for (SavedTensor { info, file, .. }, keep) in kept {
            let tensor = match keep {
                Keep::Nowhere => continue,
                Keep::OnDisk { verified: false } => file.on_disk(None)?,
                Keep::InMemory if !info.frozen => {
                    Tensor::mutable_from(file.layout.clone(), |bytes| file.read(bytes, &step))?
                }
                Keep::InMemory | Keep::Frozen => frozen.next().expect("it had a source"),
                Keep::OnDisk { verified: true } => file.on_disk(frozen.next())?,
            };
            entries.insert(info.domain, info.key.clone(), tensor).map_err(|error| self.damaged(error))?;
        }
        let origin = Origin::default();
        let facts = origin
            .note(self.manifest, &place_of(self.folder), &self.manifest.tensors, |key: &Key| entries.contains(key));
        Ok(LoadedFolder { csc: packed.as_chunks().0.to_vec(), entries, origin, facts })
    }

    /// Verifies every tensor's checksum, without holding any.
    pub fn verify_tensors(&self, progress: &Progress) -> Result<()> {
        let files = || self.tensors.iter().flat_map(|tensor| [&tensor.file].into_iter().chain(&tensor.block_sums));
        let step = progress.step("verifying", files().map(|file| file.layout.bytes()).fold(0, usize::saturating_add));
        files().try_for_each(|file| file.verify(&step))
    }
}
