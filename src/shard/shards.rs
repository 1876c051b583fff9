//! Making sharded tensors.

use std::fmt;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use super::exchange::Exchange;
use super::remote_rows::RemoteRows;
use crate::error::Result;
use crate::kernel::DType;
use crate::schema::{Placement, Policy};
use crate::tensor::{ChosenRows, KeptRows, Layout, Tensor};

/// How the rows of some tensors are spread over machines. Every rank makes the same tensors with it, in the same order,
/// and meets all others before it uses a new one.
pub struct Shards {
    exchange: Arc<Exchange>,
    placement: Placement,
    /// What all ranks will call the next tensor.
    next_number: AtomicU64,
    /// The set of this machine's rows.
    own_set: OnceLock<Result<Tensor>>,
}

impl Shards {
    /// With no `policy`, the machines own even ranges.
    pub fn new(exchange: Arc<Exchange>, rows: usize, policy: Option<Policy>) -> Result<Self> {
        let placement = Placement::new(rows, policy, exchange.machines())?;
        Ok(Self { exchange, placement, next_number: AtomicU64::new(0), own_set: OnceLock::new() })
    }

    /// Comes before tensors are made. All ranks give the same `token`, which is a fresh random number.
    pub fn number_from(&self, token: u64) {
        self.next_number.store(token, Relaxed);
    }

    /// What the ranks must agree on.
    pub fn checksum(&self) -> u32 {
        self.placement.checksum()
    }

    /// The machine that owns each of `ids`.
    pub fn machines_of(&self, ids: &[i64]) -> Result<Vec<i64>> {
        Layout::new("the sharded tensor", DType::U8, &[self.placement.rows()])?.check_ids(ids)?;
        Ok(ids.iter().map(|&id| self.placement.machine_of(id as usize) as i64).collect())
    }

    /// The number of rows that this machine owns.
    pub(crate) fn own_rows(&self) -> usize {
        (0..self.placement.rows()).filter(|&id| self.placement.is_own(id)).count()
    }

    /// The sharded tensor of which this machine's `own_rows` are these, in the order of their IDs.
    pub fn join(&self, own_rows: Tensor) -> Result<Tensor> {
        let (rows, mut layout) = (self.placement.rows(), own_rows.layout().clone());
        layout.set_rows(rows)?;
        let set = self.own_set.get_or_init(|| ChosenRows::new(rows, |id| self.placement.is_own(id))?.to_tensor());
        Ok(self.connect(layout, Arc::new(KeptRows::new(set.clone()?, own_rows, 0)?)))
    }

    /// The `kept` rows are this machine's own and, if they are frozen, may be more.
    pub(crate) fn connect(&self, layout: Layout, kept: Arc<KeptRows>) -> Tensor {
        let number = self.next_number.fetch_add(1, Relaxed);
        self.exchange.serve(number, kept.clone());
        let others = RemoteRows { exchange: self.exchange.clone(), placement: self.placement.clone(), number };
        Tensor::sharded(layout, kept, Arc::new(others))
    }
}

impl fmt::Debug for Shards {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Shards").field(&self.placement).finish()
    }
}
