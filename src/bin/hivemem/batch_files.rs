//! Writing each batch to a safetensors file of its own.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hivemem::binding::{Access, Context, StagedFolder};
use hivemem::{Batch, Dataset, Epoch, Error, Result, View};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

const VERB: &str = "write batches to";

pub struct BatchFiles {
    folder: PathBuf,
    staged: StagedFolder,
    /// The names of the batches of an earlier run. They stay until this one has succeeded.
    earlier: Vec<String>,
    /// What all of those allow.
    access: Option<Access>,
    /// Whether an array's name starts with that of its type.
    typed: bool,
}

impl BatchFiles {
    /// Batches of an earlier run would mix with the new ones, so they are refused, or replaced with `force`.
    ///
    /// The first batch of `probe` shows whether batches can be written at all.
    pub fn create(folder: &Path, data: &Dataset, mut probe: Epoch, force: bool) -> Result<Self> {
        let earlier = batch_files_in(folder).cannot_at(VERB, folder)?;
        if !force && !earlier.is_empty() {
            let reason = "holds batches of an earlier run; pass --force to replace them";
            return Err(Error::invalid(format!("{} {reason}", folder.display())));
        }
        let accesses = earlier.iter().filter_map(|name| Access::of(&folder.join(name)));
        let access = accesses.reduce(|all, access| all.narrowed_by(&access));
        let (staged, typed) = (StagedFolder::new(folder)?, !data.graph().schema().is_homogeneous());
        let files = Self { folder: folder.into(), staged, earlier, access, typed };
        probe.next().map(|batch| files.arrays(&batch?).map(drop)).transpose()?;
        Ok(files)
    }

    /// The file appears under its name only once it is whole.
    pub fn write(&self, epoch: u64, rank: usize, batch: &Batch) -> Result<()> {
        let name = format!("epoch{epoch:04}-step{:06}-rank{rank:03}.safetensors", batch.step());
        let (arrays, staged_path) = (self.arrays(batch)?, self.staged.path().join(&name));
        let views = arrays
            .iter()
            .map(|(name, (dtype, shape, bytes))| Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?)));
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

    fn arrays<'a>(&self, batch: &'a Batch) -> Result<BTreeMap<String, Array<'a>>> {
        let named = |group: &str, name: &str| if self.typed { format!("{group}/{name}") } else { name.into() };
        let mut arrays = BTreeMap::new();
        for nodes in batch.all_nodes() {
            arrays.insert(named(nodes.name(), "n_id"), list(nodes.n_id()));
            arrays.insert(named(nodes.name(), "num_sampled_nodes"), list(nodes.num_sampled_nodes()));
            arrays.extend(nodes.batch().map(|seeds| (named(nodes.name(), "batch"), list(seeds))));
        }
        for edges in batch.all_edges() {
            arrays.insert(named(edges.name(), "e_id"), list(edges.e_id()));
            arrays.insert(named(edges.name(), "edge_index"), table(2, edges.flat_edge_index().into()));
        }
        arrays.extend(batch.seed_time().map(|times| ("seed_time".into(), rows(times))));
        arrays.extend(batch.edge_label().map(|labels| ("edge_label".into(), rows(labels))));
        arrays.extend(batch.edge_label_index().map(|ends| ("edge_label_index".into(), table(2, ends.concat().into()))));
        if let Some([sources, positives, negatives]) = batch.triplets() {
            arrays.extend([("src_index".into(), list(sources)), ("dst_pos_index".into(), list(positives))]);
            arrays.insert("dst_neg_index".into(), table(sources.len(), negatives.into()));
        }
        for (key, view) in batch.tensors() {
            if arrays.insert(named(key.group().unwrap_or_default(), key.name()), rows(view)).is_some() {
                let reason = "has the name of an array of the batch itself; import it under another name";
                return Err(Error::invalid(format!("node tensor {key} {reason}")));
            }
        }
        Ok(arrays)
    }
}

type Array<'a> = (Dtype, Vec<usize>, Cow<'a, [u8]>);

/// The elements are integers of 64 bits.
fn list<T: bytemuck::Pod>(integers: &[T]) -> Array<'_> {
    (Dtype::I64, vec![integers.len()], bytemuck::cast_slice(integers).into())
}

fn table(rows: usize, ids: Cow<'_, [i64]>) -> Array<'_> {
    let shape = vec![rows, ids.len() / rows.max(1)];
    match ids {
        Cow::Borrowed(ids) => (Dtype::I64, shape, bytemuck::cast_slice(ids).into()),
        Cow::Owned(ids) => (Dtype::I64, shape, bytemuck::cast_slice(&ids).to_vec().into()),
    }
}

fn rows(view: View<'_>) -> Array<'_> {
    (hivemem::binding::in_safetensors(view.dtype()), view.shape().into(), view.as_bytes().into())
}

fn batch_files_in(folder: &Path) -> io::Result<Vec<String>> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?.collect::<io::Result<Vec<_>>>()?,
    };
    let names = entries.iter().filter_map(|entry| entry.file_name().into_string().ok());
    Ok(names.filter(|name| name.replace(|c: char| c.is_ascii_digit(), "") == "epoch-step-rank.safetensors").collect())
}
