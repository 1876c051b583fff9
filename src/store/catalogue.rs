//! Keeping a store in step with the group's catalogue of the tensors that ranks have made together.

use std::collections::{HashMap, HashSet};
use std::os::fd::OwnedFd;

use super::Store;
use super::channel::Holders;
use super::sharing::{Sharing, SharingRecord};
use crate::error::{Error, Ranks, Result};
use crate::group::{Item, Rank};
use crate::ipc::Transport;
use crate::ipc::decode;
use crate::os::memory::segment::Unmapped;
use crate::schema::{Domain, Key, Policy};
use crate::tensor::{Layout, Tensor};

/// What every catalogue key of a tensor starts with.
const PREFIX: &str = "tensor ";

fn check_current(rank: &Rank, key: &Key, sharing: &Sharing) -> Result<()> {
    if rank.state().list(&key.label())?.contains(&(key.label(), sharing.version)) {
        return Ok(());
    }
    Err(Error::bad_argument(format!(
        "{} was changed or deleted through another store; call map_shared_data",
        key.label()
    )))
}

impl Store {
    /// A collective that brings this store up to date with the tensors that the group's ranks have made
    /// together, in whatever role. It maps those that it lacks, and drops those that were deleted.
    pub fn map_shared_data(&mut self, rank: &Rank) -> Result<()> {
        const CALL: &str = "map_shared_data";
        rank.agree(CALL, Ok(()))?;
        let mapped = self.map_catalogue(rank);
        rank.agree(CALL, mapped)
    }

    fn map_catalogue(&mut self, rank: &Rank) -> Result<()> {
        let listed = HashSet::<_>::from_iter(rank.state().list(PREFIX)?);
        let (mut current, mut earlier) = (HashSet::new(), HashMap::new());
        for (key, sharing) in
            self.sharing.clone().into_iter().filter(|(_, sharing)| sharing.group == rank.state().group)
        {
            if listed.contains(&(key.label(), sharing.version)) {
                current.insert(key.label());
            } else {
                earlier.insert(sharing.id, self.remove(&key)?);
            }
        }
        for (label, _) in listed.iter().filter(|(label, _)| !current.contains(label)) {
            match rank.state().fetch(label).and_then(|(item, segment)| self.map_item(rank, item, segment, &earlier)) {
                // Ranks of another role have deleted it since.
                Err(Error::NotFound { .. }) => {}
                mapped => mapped?,
            }
        }
        Ok(())
    }

    /// `earlier` has the handles, by ID, that this store had before their tensors changed.
    fn map_item(
        &mut self,
        rank: &Rank,
        item: Item,
        segment: Option<OwnedFd>,
        earlier: &HashMap<u64, Tensor>,
    ) -> Result<()> {
        let (status, segment) =
            item.tensor.zip(segment).ok_or_else(|| Error::refused("a tensor's segment did not come"))?;
        let SharingRecord { id, policy, owners, graph_data, has_pull_handler, has_push_handler } =
            decode(&item.record, "a policy")?;
        let key = Key { group: status.group, name: status.name };
        let (layout, policy) = (Layout::new(key.label(), status.dtype, &status.shape)?, Policy::from_record(policy)?);
        let mut sharing =
            Sharing { group: rank.state().group, id, version: item.id, policy, owners, graph_data, shard: None };
        let mut tensor = match rank.transport() {
            Transport::Shared => Tensor::map(layout, Unmapped::new(segment)?)?,
            Transport::Channel => sharing.open_shard(rank, layout, Holders::map(segment)?)?,
        };
        if status.frozen {
            tensor.note_frozen();
        }
        let mut handlers = earlier.get(&id).map(Tensor::handlers).unwrap_or_default();
        handlers.stand_in(has_pull_handler, has_push_handler);
        tensor.set_handlers(handlers);
        self.insert_shared(key, tensor, sharing)
    }

    /// Notes, in the catalogue too, that these ranks have changed what a tensor is or does.
    pub(super) fn announce_change(&mut self, rank: &Rank, key: &Key) -> Result<()> {
        let is_ours =
            |sharing: &&mut Sharing| sharing.group == rank.state().group && rank.members().contains(&sharing.owners[0]);
        let Some(sharing) = self.sharing.get_mut(key).filter(is_ours) else { return Ok(()) };
        let is_first_owner = sharing.owners[0] == rank.state().index;
        if is_first_owner {
            check_current(rank, key, sharing)?;
        }
        sharing.version = sharing.version.wrapping_add(1);
        if is_first_owner { sharing.publish(rank, key, self.entries.tensor(key)?, true) } else { Ok(()) }
    }

    pub(super) fn insert_shared(&mut self, key: Key, tensor: Tensor, sharing: Sharing) -> Result<()> {
        self.insert_in(Domain::Other, key.clone(), tensor)?;
        self.sharing.insert(key, sharing);
        Ok(())
    }

    fn sharing_of(&self, key: &Key) -> Result<&Sharing> {
        self.entry(key)?;
        self.sharing
            .get(key)
            .ok_or_else(|| Error::bad_argument(format!("{} was not made by init_data or put", key.label())))
    }

    /// A tensor that these very ranks made.
    pub(super) fn owned_by(&self, rank: &Rank, key: &Key) -> Result<(&Tensor, &Sharing)> {
        let sharing = self.sharing_of(key)?;
        if sharing.group != rank.state().group {
            return Err(Error::bad_argument(format!("{} was made by another group", key.label())));
        }
        if sharing.owners != rank.members() {
            return Err(Error::bad_argument(format!(
                "{} was made by {}, and this is for them to call",
                key.label(),
                Ranks(&sharing.owners)
            )));
        }
        check_current(rank, key, sharing)?;
        Ok((self.tensor(key)?, sharing))
    }

    /// Who owns the rows of a tensor that ranks made together.
    pub fn policy(&self, key: impl Into<Key>) -> Result<&Policy> {
        self.sharing_of(&key.into()).map(|sharing| &sharing.policy)
    }

    /// The shape of one part of a tensor that ranks made together.
    pub fn part_shape(&self, key: impl Into<Key>, part: usize) -> Result<Vec<usize>> {
        let key = key.into();
        let rows = self.policy(&key)?.part_size(part)?;
        Ok([&[rows], &self.tensor(&key)?.shape()[1..]].concat())
    }

    /// The keys, in order, but for those of tensors that were made as [no graph
    /// data](super::NewTensor::graph_data).
    pub fn graph_data_keys(&self) -> impl Iterator<Item = &Key> {
        let is_graph_data = |key: &&Key| self.sharing.get(key).is_none_or(|sharing| sharing.graph_data);
        self.keys().filter(is_graph_data).filter(|key| !self.sharded_states.contains(key))
    }
}
