//! Reading a folder into shared memory.

use std::fs;
use std::path::Path;

use super::manifest::{self, Manifest};
use super::tensor_file::Checked;
use super::{CSC_NAMES, CscTensors};
use crate::error::{Context, Error, Result};
use crate::progress::Progress;
use crate::schema::Schema;
use crate::store::{Store, TensorInfo};
use crate::tensor::Tensor;

/// One generation of a folder, whose files all have the lengths and headers that they should.
pub(crate) struct Saved<'a> {
    folder: &'a Path,
    pub schema: Option<Schema>,
    csc: Vec<Checked>,
    tensors: Vec<(TensorInfo, Checked)>,
}

pub(crate) struct Loaded {
    /// One for each edge type, if the graph was asked for.
    pub csc: Vec<CscTensors>,
    pub store: Store,
}

/// Lets `read` load from the folder. Readers take no lock: where a save removes the files under
/// one, it starts again from the new manifest.
pub(crate) fn read<T>(folder: &Path, read: impl Fn(&Saved) -> Result<T>) -> Result<T> {
    const TRIES: usize = 100;
    if !fs::metadata(folder).cannot_at("open", folder)?.is_dir() {
        return Err(Error::bad_file(folder, "it is a file, and a dataset is a folder; `hivemem import` makes one"));
    }
    let current = || {
        let reason =
            format!("it is not a dataset, since it has no {}; `hivemem import` makes one", manifest::FILE_NAME);
        Manifest::read(folder)?.ok_or_else(|| Error::bad_file(folder, reason))
    };
    let mut manifest = current()?;
    for _ in 0..TRIES {
        let result = Saved::check(folder, &manifest).and_then(|saved| read(&saved));
        match result.is_err().then(current) {
            Some(Ok(newer)) if newer != manifest => manifest = newer,
            _ => return result,
        }
    }
    Err(Error::bad_file(folder, format!("it was replaced {TRIES} times while it was being read")))
}

impl<'a> Saved<'a> {
    fn check(folder: &'a Path, manifest: &Manifest) -> Result<Self> {
        let mut saved = Self { folder, schema: None, csc: Vec::new(), tensors: Vec::new() };
        if let Some(graph) = &manifest.graph {
            let edge_types = graph.edge_types.iter().map(|record| record.edge_type.clone()).collect();
            saved.schema =
                Some(Schema::new(graph.node_types.clone(), edge_types).map_err(|error| saved.damaged(error))?);
        }
        for record in manifest.edge_records() {
            for (file, name) in record.files().into_iter().zip(CSC_NAMES) {
                saved.csc.push(Checked::new(
                    folder,
                    file,
                    name,
                    &format!("the {name} of {:?}", record.edge_type.name()),
                )?);
            }
        }
        for record in &manifest.tensors {
            let key = record.key();
            let file = Checked::new(folder, &record.file, &record.name, &key.label())?;
            if let Some(schema) = &saved.schema {
                file.layout.check_domain(schema, record.domain, key.group()).map_err(|error| saved.damaged(error))?;
            }
            saved.tensors.push((TensorInfo::new(key, record.domain, &file.layout, record.frozen), file));
        }
        Ok(saved)
    }

    /// The error for contents that contradict each other.
    pub fn damaged(&self, reason: Error) -> Error {
        Error::bad_file(&self.folder.join(manifest::FILE_NAME), format!("it is damaged: {reason}"))
    }

    pub fn tensors(&self) -> impl Iterator<Item = &TensorInfo> {
        self.tensors.iter().map(|(info, _)| info)
    }

    /// Loads the wanted tensors. All that is frozen shares one segment.
    pub fn load(&self, graph: bool, wanted: impl Fn(&TensorInfo) -> bool, progress: &Progress) -> Result<Loaded> {
        let (frozen, mutable): (Vec<_>, Vec<_>) =
            self.tensors.iter().filter(|(info, _)| wanted(info)).partition(|(info, _)| info.frozen);
        let csc = if graph { &self.csc[..] } else { &[] };
        let files: Vec<&Checked> = csc.iter().chain(frozen.iter().map(|(_, file)| file)).collect();
        let sizes = files.iter().copied().chain(mutable.iter().map(|(_, file)| file)).map(|file| file.layout.bytes());
        let step = progress.step("loading", sizes.fold(0, usize::saturating_add));

        let layouts = files.iter().map(|file| file.layout.clone()).collect();
        let mut packed = Tensor::pack(&format!("the dataset in {}", self.folder.display()), layouts, |parts| {
            files.iter().zip(parts).try_for_each(|(file, part)| file.read(part, &step))
        })?;
        let mut tensors = packed.split_off(csc.len());
        for (_, file) in &mutable {
            tensors.push(Tensor::mutable_from(file.layout.clone(), |bytes| file.read(bytes, &step))?);
        }
        let mut store = Store::new();
        for ((info, _), tensor) in frozen.into_iter().chain(mutable).zip(tensors) {
            store.insert_in(info.domain, info.key.clone(), tensor).map_err(|error| self.damaged(error))?;
        }
        Ok(Loaded { csc: packed.as_chunks().0.to_vec(), store })
    }

    /// Adds the wanted tensors to `store`, as they lie in their files.
    pub fn leave_on_disk(&self, wanted: impl Fn(&TensorInfo) -> bool, store: &mut Store) -> Result<()> {
        self.tensors.iter().filter(|(info, _)| wanted(info)).try_for_each(|(info, file)| {
            store.insert_in(info.domain, info.key.clone(), file.on_disk()?).map_err(|error| self.damaged(error))
        })
    }

    /// Verifies every tensor's checksum, without holding any.
    pub fn verify_tensors(&self, progress: &Progress) -> Result<()> {
        let step = progress.step("verifying", self.tensors().map(|info| info.bytes).fold(0, usize::saturating_add));
        self.tensors.iter().try_for_each(|(_, file)| file.verify(&step))
    }
}
