//! Writing each batch to a safetensors file of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hivemem::binding::{Access, Context, StagedFolder, in_safetensors};
use hivemem::{Batch, Error, Result, View};
use safetensors::tensor::TensorView;

const VERB: &str = "write batches to";

pub struct BatchFiles {
    folder: PathBuf,
    staged: StagedFolder,
    /// The names of the batches of an earlier run. They stay until this one has succeeded.
    earlier: Vec<String>,
    /// What all of those allow.
    access: Option<Access>,
}

impl BatchFiles {
    /// Batches of an earlier run would mix with the new ones, so they are refused, or replaced with `force`.
    ///
    /// The `example` shows whether batches can be written at all.
    pub fn create(folder: &Path, example: Option<&Batch>, force: bool) -> Result<Self> {
        let earlier = batch_files_in(folder).cannot_at(VERB, folder)?;
        if !force && !earlier.is_empty() {
            let reason = "holds batches of an earlier run; pass --force to replace them";
            return Err(Error::invalid(format!("{} {reason}", folder.display())));
        }
        let accesses = earlier.iter().filter_map(|name| Access::of(&folder.join(name)));
        let access = accesses.reduce(|all, access| all.narrowed_by(&access));
        example.map(arrays).transpose()?;
        Ok(Self { folder: folder.into(), staged: StagedFolder::new(folder)?, earlier, access })
    }

    /// The file appears under its name only once it is whole.
    pub fn write(&self, epoch: u64, rank: usize, batch: &Batch) -> Result<()> {
        let name = format!("epoch{epoch:04}-step{:06}-rank{rank:03}.safetensors", batch.step());
        let staged_path = self.staged.path().join(&name);
        let views = arrays(batch)?.into_iter().map(|(name, view)| {
            Ok((name, TensorView::new(in_safetensors(view.dtype()), view.shape().into(), view.as_bytes())?))
        });
        let tensors: Result<Vec<_>, _> = views.collect();
        let written = tensors.and_then(|tensors| safetensors::serialize_to_file(tensors, None, &staged_path));
        let written = written.and_then(|()| Ok(self.open_up(&staged_path)?));
        written.map_err(io::Error::other).cannot_at(VERB, &self.folder)?;
        if self.earlier.is_empty() { self.staged.move_file(&name, &self.folder.join(&name)) } else { Ok(()) }
    }

    /// The library's files are private to their owner. These are as open as the earlier ones, or else as their folder.
    fn open_up(&self, path: &Path) -> io::Result<()> {
        if let Some(access) = &self.access {
            return access.give_to(&File::open(path)?);
        }
        let folder = fs::metadata(&self.folder).or_else(|_| fs::metadata(self.staged.path()))?;
        fs::set_permissions(path, Permissions::from_mode(folder.permissions().mode() & 0o666))
    }

    /// Puts the run's batches in the place of the earlier ones.
    pub fn finish(self) -> Result<()> {
        fs::create_dir_all(&self.folder).cannot_at(VERB, &self.folder)?;
        let names = BTreeSet::from_iter(batch_files_in(self.staged.path()).cannot_at(VERB, &self.folder)?);
        names.iter().try_for_each(|name| self.staged.move_file(name, &self.folder.join(name)))?;
        for name in self.earlier.iter().filter(|name| !names.contains(*name)) {
            match fs::remove_file(self.folder.join(name)) {
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error).cannot_at(VERB, &self.folder),
                _ => {}
            }
        }
        Ok(())
    }
}

/// All of a batch, by the names in its file. In a heterogeneous graph those start with the name of a type.
fn arrays(batch: &Batch) -> Result<BTreeMap<String, View<'_>>> {
    let mut arrays = BTreeMap::new();
    for (key, view) in batch.arrays().chain(batch.tensors()) {
        let name = key.group().map_or(key.name().into(), |group| format!("{group}/{}", key.name()));
        if arrays.insert(name, view).is_some() {
            let reason = "has the name of an array of the batch itself; import it under another name";
            return Err(Error::invalid(format!("node tensor {key} {reason}")));
        }
    }
    Ok(arrays)
}

fn batch_files_in(folder: &Path) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let names = entries.iter().filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.filter(|name| name.replace(|c: char| c.is_ascii_digit(), "") == "epoch-step-rank.safetensors").collect())
}
