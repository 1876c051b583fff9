//! Writing each batch to a safetensors file of its own.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hivemem::binding::Context;
use hivemem::{Batch, Dataset, Epoch, Error, Result, View};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

pub struct BatchFiles {
    folder: PathBuf,
    /// Whether an array's name starts with that of its type.
    typed: bool,
}

impl BatchFiles {
    /// Makes the folder ready. Batches of an earlier run would mix with the new ones, so they are
    /// refused, or removed with `force`.
    ///
    /// The first batch of `probe` shows whether batches can be written at all.
    pub fn create(folder: &Path, data: &Dataset, mut probe: Epoch, force: bool) -> Result<Self> {
        let files = Self { folder: folder.into(), typed: !data.graph().schema().is_homogeneous() };
        probe.next().map(|batch| files.arrays(&batch?).map(drop)).transpose()?;
        const VERB: &str = "write batches to";
        fs::create_dir_all(folder).cannot_at(VERB, folder)?;
        for entry in fs::read_dir(folder).cannot_at(VERB, folder)? {
            let entry = entry.cannot_at(VERB, folder)?;
            if entry.file_name().to_str().is_some_and(is_batch_file) {
                if !force {
                    let reason = "holds batches of an earlier run; pass --force to replace them";
                    return Err(Error::invalid(format!("{} {reason}", folder.display())));
                }
                fs::remove_file(entry.path()).cannot_at(VERB, folder)?;
            }
        }
        Ok(files)
    }

    /// The file appears under its name only once it is whole.
    pub fn write(&self, epoch: u64, rank: usize, batch: &Batch) -> Result<()> {
        let path = self.folder.join(format!("epoch{epoch:04}-step{:06}-rank{rank:03}.safetensors", batch.step()));
        let arrays = self.arrays(batch)?;
        let views = arrays
            .iter()
            .map(|(name, (dtype, shape, bytes))| Ok((name, TensorView::new(*dtype, shape.clone(), bytes)?)));
        let tensors: Result<Vec<_>, _> = views.collect();
        let written = tensors.and_then(|tensors| safetensors::serialize_to_file(tensors, None, &path));
        // The library's files are private to their owner. These are as open as their folder.
        let mode = || Ok(Permissions::from_mode(fs::metadata(&self.folder)?.permissions().mode() & 0o666));
        let written = written.and_then(|()| Ok(mode().and_then(|mode| fs::set_permissions(&path, mode))?));
        written.map_err(std::io::Error::other).cannot_at("write", &path)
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

fn is_batch_file(name: &str) -> bool {
    name.replace(|c: char| c.is_ascii_digit(), "") == "epoch-step-rank.safetensors"
}
