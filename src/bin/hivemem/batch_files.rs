//! Writing each batch to a safetensors file of its own.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use hivemem::{Batch, Dataset, Domain, Error, Result};
use safetensors::Dtype;
use safetensors::tensor::TensorView;

const SUBGRAPH: [&str; 4] = ["n_id", "edge_index", "e_id", "num_sampled_nodes"];

pub struct BatchFiles {
    folder: PathBuf,
}

impl BatchFiles {
    /// Makes the folder ready. Batches of an earlier run would mix with the new ones, so they are
    /// refused, or removed with `force`.
    pub fn create(folder: &Path, data: &Dataset, force: bool) -> Result<Self> {
        let mut gathered = data.store().tensors().filter(|info| info.domain == Domain::Node);
        if let Some(info) = gathered.find(|info| SUBGRAPH.contains(&info.key.name())) {
            let reason = "has the name of an array of the batch itself; import it under another name";
            return Err(Error::other(format!("node tensor {} {reason}", info.key)));
        }
        let cannot = |error| Error::other(format!("cannot write batches to {}: {error}", folder.display()));
        fs::create_dir_all(folder).map_err(cannot)?;
        for entry in fs::read_dir(folder).map_err(cannot)? {
            let entry = entry.map_err(cannot)?;
            if entry.file_name().to_str().is_some_and(is_batch_file) {
                if !force {
                    let reason = "holds batches of an earlier run; pass --force to replace them";
                    return Err(Error::other(format!("{} {reason}", folder.display())));
                }
                fs::remove_file(entry.path()).map_err(cannot)?;
            }
        }
        Ok(Self { folder: folder.into() })
    }

    /// The file appears under its name only once it is whole.
    pub fn write(&self, epoch: u64, step: usize, rank: usize, batch: &Batch) -> Result<()> {
        let path = self.folder.join(format!("epoch{epoch:04}-step{step:06}-rank{rank:03}.safetensors"));
        let edge_index = batch.edge_index().concat();
        let counts: Vec<i64> = batch.num_sampled_nodes().iter().map(|&count| count as i64).collect();
        let subgraph =
            SUBGRAPH.into_iter().zip([batch.n_id(), &edge_index, batch.e_id(), &counts]).map(|(name, ids)| {
                let shape = if name == "edge_index" { vec![2, ids.len() / 2] } else { vec![ids.len()] };
                Ok((name, TensorView::new(Dtype::I64, shape, bytemuck::cast_slice(ids))?))
            });
        let rows = batch.tensors().map(|(key, view)| {
            Ok((key.name(), TensorView::new(view.dtype().into(), view.shape().into(), view.as_bytes())?))
        });
        let tensors: Result<Vec<_>, _> = subgraph.chain(rows).collect();
        let written = tensors.and_then(|tensors| safetensors::serialize_to_file(tensors, None, &path));
        // The library's files are private to their owner. These are as open as their folder.
        let mode = || Ok(Permissions::from_mode(fs::metadata(&self.folder)?.permissions().mode() & 0o666));
        let written = written.and_then(|()| Ok(mode().and_then(|mode| fs::set_permissions(&path, mode))?));
        written.map_err(|error| Error::other(format!("cannot write {}: {error}", path.display())))
    }
}

fn is_batch_file(name: &str) -> bool {
    name.replace(|c: char| c.is_ascii_digit(), "") == "epoch-step-rank.safetensors"
}
