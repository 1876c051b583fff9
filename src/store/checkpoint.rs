//! Saving a group's mutable tensors, and loading them back into a group of any size.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::folder::{self, Keep, Save, SaveKind};
use super::sharded::{keep_to_restore, own_rows_of};
use super::{Entries, Store, TensorInfo};
use crate::error::{Error, Result};
use crate::group::Rank;
use crate::progress::Progress;
use crate::schema::Key;
use crate::tensor::{Tensor, Update};

impl Store {
    /// A collective in which the first rank saves its store's mutable tensors, with all that any rank pushed before. A
    /// kill at any moment leaves the old checkpoint or the new one, whole.
    ///
    /// Tensors of other keys stay in the folder, so several stores may share one. A tensor of the same key is replaced
    /// if this store saved it or [restored](Self::restore) it, and is otherwise [`Error::AlreadyExists`].
    pub fn checkpoint(&self, rank: &Rank, folder: impl AsRef<Path>) -> Result<()> {
        self.write_checkpoint(rank, folder.as_ref(), false)
    }

    /// Like [`checkpoint`](Self::checkpoint), but it replaces the tensors of its keys whoever saved them, and a damaged
    /// checkpoint as a whole. It also saves a restored embedding whose optimizer has not been made yet.
    pub fn force_checkpoint(&self, rank: &Rank, folder: impl AsRef<Path>) -> Result<()> {
        self.write_checkpoint(rank, folder.as_ref(), true)
    }

    fn write_checkpoint(&self, rank: &Rank, folder: &Path, force: bool) -> Result<()> {
        // Left out, a tensor that was frozen since the last checkpoint would stay there with its earlier rows.
        let is_saved = |key: &Key, tensor: &Tensor| !tensor.is_frozen() || self.origin.has_held_mutable(key);
        let keys = self.entries.iter().filter(|(key, entry)| is_saved(key, &entry.tensor)).map(|(key, _)| key);
        let mut origin = self.origin.clone();
        self.last_restore.give_up_outdated(&mut origin);
        let facts = self.on_first_rank(rank, "a checkpoint", || {
            if !force {
                self.last_restore.check_keeps_state(&self.entries, folder)?;
            }
            let save = Save::begin(folder, SaveKind::Checkpoint, &origin, force)?;
            save.finish(None, &self.entries, keys, &Progress::default())
        })?;
        self.origin.learn(&facts);
        Ok(())
    }

    /// A collective that overwrites every mutable tensor of the first rank's store with the one of its
    /// key in a checkpoint. A tensor that has more rows than were saved keeps the further ones.
    ///
    /// It restores everything or nothing, and mends rows that a process tore by dying within a push. To that end it
    /// first reads and verifies the checkpoint, which takes that much memory again.
    ///
    /// An [`Embedding`](crate::Embedding) that is built in this store afterwards starts from the checkpoint too, if
    /// that has its key. It reads the folder again, which must not have changed.
    pub fn restore(&self, rank: &Rank, folder: impl AsRef<Path>) -> Result<()> {
        let folder = folder.as_ref();
        let (facts, listing) = self.on_first_rank(rank, "a restore", || {
            let mutable = HashMap::<_, _>::from_iter(self.mutable_tensors());
            let (loaded, listing) = folder::read(folder, |saved| {
                let keep = |info: &TensorInfo| {
                    mutable.get(&info.key).map_or(Keep::Nowhere, |tensor| keep_to_restore(tensor.placement().is_some()))
                };
                Ok((saved.load(false, keep, &Progress::default())?, saved.listing()))
            })?;
            self.overwrite_from(rank, folder, &loaded.entries, self.mutable_tensors().map(|(key, _)| key))?;
            Ok((loaded.facts, listing))
        })?;
        self.origin.learn(&facts);
        self.last_restore.set(listing);
        Ok(())
    }

    /// Overwrites all of the tensors `keys`, or none, with those that were `loaded` from `folder`.
    pub(super) fn overwrite_from<'k>(
        &self,
        rank: &Rank,
        folder: &Path,
        loaded: &Entries,
        keys: impl IntoIterator<Item = &'k Key>,
    ) -> Result<()> {
        let mut pairs = Vec::new();
        for key in keys {
            let lacking = |_| Error::bad_file(folder, format!("it has no {}", key.label()));
            let (saved, tensor) = (loaded.tensor(key).map_err(lacking)?, self.tensor(key)?);
            check_fit(saved, tensor).map_err(|reason| Error::bad_file(folder, reason))?;
            match tensor.placement() {
                Some(_) => pairs.push((own_rows_of(saved, tensor)?, tensor.rows_here())),
                None => pairs.push((saved.clone(), tensor)),
            }
        }
        let pairs = Vec::from_iter(pairs.iter().map(|(saved, tensor)| (saved, *tensor)));
        Tensor::overwrite_all(&pairs, |remote| {
            // Rows that other ranks have taken cannot be taken back. A failed group lets nobody read them.
            let copied = remote.iter().try_for_each(|(saved, tensor)| copy_rows(saved, &tensor.plain()));
            copied.map_err(|error| rank.state().fail(error))
        })
    }

    fn mutable_tensors(&self) -> impl Iterator<Item = (&Key, &Tensor)> {
        self.entries.iter().map(|(key, entry)| (key, &entry.tensor)).filter(|(_, tensor)| !tensor.is_frozen())
    }

    /// Every rank gets what the first one has learnt, since a later call may have another first rank.
    fn on_first_rank<T>(&self, rank: &Rank, call: &str, work: impl FnOnce() -> Result<T>) -> Result<T>
    where
        T: Default + Serialize + DeserializeOwned,
    {
        let made_together = self.mutable_tensors().filter(|(key, _)| self.sharing.contains_key(key));
        let labels = rank.share(call, Ok(Vec::from_iter(made_together.map(|(key, _)| key.label()))))?;
        let first = HashSet::<_>::from_iter(&labels[0]);
        if let Some(label) = labels.iter().flatten().find(|label| !first.contains(label)) {
            return Err(Error::bad_argument(format!(
                "the first rank lacks {label}, so {call} would too; call map_shared_data first"
            )));
        }
        Ok(rank.share(call, if rank.index() == 0 { work() } else { Ok(T::default()) })?.swap_remove(0))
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
