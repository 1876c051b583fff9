//! Saving a group's mutable tensors, and loading them back into a group of any size.

use std::collections::HashSet;
use std::path::Path;

use super::{Key, Store, folder};
use crate::error::{Error, Result};
use crate::group::Rank;
use crate::progress::Progress;
use crate::tensor::{Tensor, Update};

impl Store {
    /// A collective in which the first rank [saves](Self::save) its store's mutable tensors, with all
    /// that any rank pushed before. A kill at any moment leaves the old checkpoint or the new one, whole.
    pub fn checkpoint(&self, rank: &Rank, folder: impl AsRef<Path>) -> Result<()> {
        self.on_first_rank(rank, "a checkpoint", |mutable| mutable.save(folder))
    }

    /// A collective that overwrites every mutable tensor of the first rank's store with the one of its
    /// key in a checkpoint. A tensor that has more rows than were saved keeps the further ones.
    ///
    /// Nothing is written until all has been read and verified, which takes that much memory again.
    pub fn restore(&self, rank: &Rank, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        self.on_first_rank(rank, "a restore", |mutable| {
            let saved = folder::read(folder, |saved| {
                Ok(saved.load(false, |info| mutable.contains(&info.key), &Progress::default())?.store)
            })?;
            let pairs = mutable.entries.iter().map(|(key, (_, tensor))| {
                let saved =
                    saved.tensor(key).map_err(|_| Error::bad_file(folder, format!("it has no {}", key.label())))?;
                check_fit(saved, tensor)
                    .map(|()| (saved, tensor.plain()))
                    .map_err(|reason| Error::bad_file(folder, reason))
            });
            pairs.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(|(saved, tensor)| copy_rows(saved, &tensor))
        })
    }

    fn on_first_rank(&self, rank: &Rank, call: &str, work: impl FnOnce(Self) -> Result<()>) -> Result<()> {
        let mut mutable = self.clone();
        mutable.entries.retain(|_, (_, tensor)| !tensor.is_frozen());
        let labels = Vec::from_iter(mutable.keys().filter(|key| self.sharing.contains_key(key)).map(Key::label));
        let labels = rank.share(call, Ok(labels))?;
        let first = HashSet::<_>::from_iter(&labels[0]);
        if let Some(label) = labels.iter().flatten().find(|label| !first.contains(label)) {
            return Err(Error::invalid(format!(
                "the first rank lacks {label}, so {call} would too; call map_shared_data first"
            )));
        }
        rank.agree(call, if rank.index() == 0 { work(mutable) } else { Ok(()) })
    }
}

fn check_fit(saved: &Tensor, tensor: &Tensor) -> Result<(), String> {
    let row = |tensor: &Tensor| (tensor.dtype(), tensor.shape().get(1..).map(Vec::from));
    if row(saved) == row(tensor) && saved.rows() <= tensor.rows() {
        return Ok(());
    }
    let [found, room] = [saved, tensor].map(|tensor| format!("{} {:?}", tensor.dtype(), tensor.shape()));
    Err(format!("its {} is {found}, which does not fit in {room}", tensor.layout().label))
}

fn copy_rows(saved: &Tensor, tensor: &Tensor) -> Result<()> {
    let (mut next, row_bytes) = (0, saved.layout().row_bytes());
    saved.for_each_block(row_bytes.max(1) * (1 + (1 << 20) / (8 + row_bytes)), |block| {
        let ids = Vec::from_iter((next..).take(block.len() / row_bytes));
        next += ids.len() as i64;
        tensor.scatter(&ids, block, Update::Assign)
    })
}
