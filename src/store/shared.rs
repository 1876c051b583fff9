//! Tensors that ranks make together, and their entries in the group's catalogue.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Store;
use super::channel::{Holders, Table};
use crate::error::{Error, Ranks, Result};
use crate::group::{Item, Rank};
use crate::ipc::{TensorStatus, Transport, decode, encode};
use crate::os::memory::segment::Unmapped;
use crate::schema::{Domain, Key, Policy, PolicyRecord};
use crate::tensor::{Handlers, Layout, Tensor};

/// What every catalogue key of a tensor starts with.
const PREFIX: &str = "tensor ";
/// Owners work through their rows in blocks of about this many bytes.
const BLOCK: usize = 1 << 20;

/// What a store knows of a tensor that ranks made together.
#[derive(Clone)]
pub(super) struct Sharing {
    pub group: u64,
    pub id: u64,
    /// It starts as the ID, and rises when the tensor is frozen or gets a handler.
    pub version: u64,
    pub policy: Policy,
    /// The ranks that made it, to whom its parts are dealt.
    pub owners: Vec<usize>,
    pub graph_data: bool,
    /// On the channel transport.
    pub table: Option<Arc<Table>>,
}

#[derive(Serialize, Deserialize)]
struct Record {
    id: u64,
    policy: PolicyRecord,
    owners: Vec<usize>,
    graph_data: bool,
    has_pull_handler: bool,
    has_push_handler: bool,
}

impl Sharing {
    pub fn publish(&self, rank: &Rank, key: &Key, tensor: &Tensor, replace: bool) -> Result<()> {
        let Self { id, graph_data, .. } = *self;
        let (policy, owners, Handlers { pull, push }) =
            (self.policy.to_record(), self.owners.clone(), tensor.handlers());
        let record = Record {
            id,
            policy,
            owners,
            graph_data,
            has_pull_handler: pull.is_some(),
            has_push_handler: push.is_some(),
        };
        let item = Item { id: self.version, record: encode(&record, "a policy")?, tensor: Some(status(key, tensor)) };
        let segment = self.table.as_ref().and_then(|table| table.holders.descriptor()).or(tensor.descriptor());
        rank.state().publish(&key.label(), item, segment, replace)
    }

    pub fn open_table(&mut self, rank: &Rank, layout: Layout, holders: Holders) -> Result<Tensor> {
        let (tensor, table) = Table::open(rank.state(), layout, self, holders)?;
        self.table = Some(table);
        Ok(tensor)
    }

    /// Calls `visit` with the IDs that `rank` owns, a block at a time.
    pub fn for_own_rows(
        &self,
        rank: &Rank,
        tensor: &Tensor,
        mut visit: impl FnMut(&[i64]) -> Result<()>,
    ) -> Result<()> {
        let parts = (rank.index()..self.policy.parts()).step_by(rank.size());
        let mut ids = parts.flat_map(|part| self.policy.ids_of(part));
        loop {
            let block = Vec::from_iter(ids.by_ref().take(1 + BLOCK / (size_of::<i64>() + tensor.layout().row_bytes())));
            if block.is_empty() {
                return Ok(());
            }
            rank.check().and_then(|()| visit(&block))?;
        }
    }
}

fn check_current(rank: &Rank, key: &Key, sharing: &Sharing) -> Result<()> {
    if rank.state().list(&key.label())?.contains(&(key.label(), sharing.version)) {
        return Ok(());
    }
    Err(Error::bad_argument(format!(
        "{} was changed or deleted through another store; call map_shared_data",
        key.label()
    )))
}

pub(crate) fn status(key: &Key, tensor: &Tensor) -> TensorStatus {
    let (group, name, shape) = (key.group.clone(), key.name.clone(), tensor.shape().into());
    TensorStatus { group, name, dtype: tensor.dtype(), shape, bytes: tensor.bytes(), frozen: tensor.is_frozen() }
}

impl fmt::Debug for Sharing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sharing").field("policy", &self.policy).field("owners", &self.owners).finish_non_exhaustive()
    }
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
        let Record { id, policy, owners, graph_data, has_pull_handler, has_push_handler } =
            decode(&item.record, "a policy")?;
        let key = Key { group: status.group, name: status.name };
        let (layout, policy) = (Layout::new(key.label(), status.dtype, &status.shape)?, Policy::from_record(policy)?);
        let mut sharing =
            Sharing { group: rank.state().group, id, version: item.id, policy, owners, graph_data, table: None };
        let mut tensor = match rank.transport() {
            Transport::Shared => Tensor::map(layout, Unmapped::new(segment)?)?,
            Transport::Channel => sharing.open_table(rank, layout, Holders::map(segment)?)?,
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
        if is_first_owner { sharing.publish(rank, key, &self.entries[key].1, true) } else { Ok(()) }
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
        self.keys().filter(|key| self.sharing.get(key).is_none_or(|sharing| sharing.graph_data))
    }
}
