//! A store's mutable tensors whose rows are spread over machines.

use super::Store;
use super::folder::Keep;
use super::init::Fill;
use super::sharing::for_blocks_of;
use crate::error::Result;
use crate::group::Rank;
use crate::kernel::DType;
use crate::os::memory::segment::Unmapped;
use crate::random;
use crate::schema::Key;
use crate::shard::Shards;
use crate::tensor::{Layout, Tensor};

impl Store {
    /// A collective of one machine's ranks, which makes that machine's rows and shares their filling out.
    pub(super) fn init_shard(
        &mut self,
        rank: &Rank,
        call: &str,
        (key, dtype, shape): (Key, DType, &[usize]),
        shards: &Shards,
        fill: Option<Box<Fill>>,
    ) -> Result<()> {
        let own_layout = self.entries.check_free(&key).and_then(|()| {
            let mut layout = Layout::new(key.label(), dtype, shape)?;
            layout.set_rows(shards.own_rows()).map(|()| layout)
        });
        let layout = rank.agree(call, own_layout)?;
        let id = rank.share(call, Ok(random::fresh()))?[0];
        let made = (rank.index() == 0).then(|| Tensor::mutable_from(layout.clone(), |_| Ok(())));
        let map = |segment| Tensor::map(layout, Unmapped::new(segment)?);
        let own_rows = rank.hand_round(call, id, made, Tensor::descriptor, map)?;
        let filled = shards.join(own_rows).and_then(|tensor| {
            if let Some(mut fill) = fill {
                let ids = tensor.kept_ids().skip(rank.index()).step_by(rank.size());
                fill(&tensor, &[]).and_then(|()| for_blocks_of(ids, rank, &tensor, |ids| fill(&tensor, ids)))?;
            }
            Ok(tensor)
        });
        self.insert(key, rank.agree(call, filled)?)
    }
}

/// How a restore loads a saved tensor. A machine may have no room for all of a sharded one.
pub(super) fn keep_to_restore(is_sharded: bool) -> Keep {
    if is_sharded { Keep::OnDisk { verified: true } } else { Keep::Frozen }
}

/// A frozen copy of those rows of `saved` that this machine owns of the sharded `tensor`.
pub(super) fn own_rows_of(saved: &Tensor, tensor: &Tensor) -> Result<Tensor> {
    const PIECE: usize = 32 << 20;
    let saved_ids = || tensor.kept_ids().take_while(|&id| (id as usize) < saved.rows());
    let (mut layout, mut ids) = (saved.layout().clone(), saved_ids());
    layout.set_rows(saved_ids().count())?;
    let row_bytes = layout.row_bytes().max(1);
    Tensor::frozen_from(layout, |out| {
        let mut pieces = out.chunks_mut(PIECE.div_ceil(row_bytes + size_of::<i64>()) * row_bytes);
        pieces.try_for_each(|out| saved.gather(&Vec::from_iter(ids.by_ref().take(out.len() / row_bytes)), out))
    })
}
