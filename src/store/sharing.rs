//! What a store knows of a tensor that ranks made together, and its record in the group's catalogue.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::channel::{self, Holders, Ownership, Shard};
use crate::error::Result;
use crate::group::{Item, Rank};
use crate::ipc::TensorStatus;
use crate::ipc::encode;
use crate::schema::{Key, Policy, PolicyRecord};
use crate::tensor::{Handlers, Layout, Tensor};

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
    pub shard: Option<Arc<Shard>>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SharingRecord {
    pub id: u64,
    pub policy: PolicyRecord,
    pub owners: Vec<usize>,
    pub graph_data: bool,
    pub has_pull_handler: bool,
    pub has_push_handler: bool,
}

impl Sharing {
    pub fn publish(&self, rank: &Rank, key: &Key, tensor: &Tensor, replace: bool) -> Result<()> {
        let Self { id, graph_data, .. } = *self;
        let (policy, owners, Handlers { pull, push }) =
            (self.policy.to_record(), self.owners.clone(), tensor.handlers());
        let record = SharingRecord {
            id,
            policy,
            owners,
            graph_data,
            has_pull_handler: pull.is_some(),
            has_push_handler: push.is_some(),
        };
        let item = Item { id: self.version, record: encode(&record, "a policy")?, tensor: Some(status(key, tensor)) };
        let segment = self.shard.as_ref().and_then(|shard| shard.holders.descriptor()).or(tensor.descriptor());
        rank.state().publish(&key.label(), item, segment, replace)
    }

    pub fn open_shard(&mut self, rank: &Rank, layout: Layout, holders: Holders) -> Result<Tensor> {
        let ownership = Ownership { id: self.id, policy: &self.policy, owners: &self.owners };
        let (tensor, shard) = channel::open(rank.state(), layout, ownership, holders)?;
        self.shard = Some(shard);
        Ok(tensor)
    }

    /// Calls `visit` with the IDs that `rank` owns, a block at a time.
    pub fn for_own_rows(&self, rank: &Rank, tensor: &Tensor, visit: impl FnMut(&[i64]) -> Result<()>) -> Result<()> {
        let parts = (rank.index()..self.policy.parts()).step_by(rank.size());
        for_blocks_of(parts.flat_map(|part| self.policy.ids_of(part)), rank, tensor, visit)
    }
}

/// Calls `visit` with these IDs of a tensor, a block at a time, unless the group fails.
pub(super) fn for_blocks_of(
    mut ids: impl Iterator<Item = i64>,
    rank: &Rank,
    tensor: &Tensor,
    mut visit: impl FnMut(&[i64]) -> Result<()>,
) -> Result<()> {
    loop {
        let block = Vec::from_iter(ids.by_ref().take(1 + BLOCK / (size_of::<i64>() + tensor.layout().row_bytes())));
        if block.is_empty() {
            return Ok(());
        }
        rank.check().and_then(|()| visit(&block))?;
    }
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
