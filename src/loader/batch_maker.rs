//! Making one batch from its seeds, on any thread.

use std::sync::Arc;

use super::gather::RowSource;
use crate::batch::{Batch, BatchSchema, ColumnLocation, Columns, Field, Fields, Pool};
use crate::error::Result;
use crate::os::memory::lease::Lease;
use crate::os::sync::parallel;
use crate::sample::{Scratch, SeedBatch, SeedSampler, Stop, TensorTable};
use crate::schema::Schema;

/// A loader's sampler and the tensors that it gathers, with the memory that its batches reuse.
pub(super) struct BatchMaker {
    pub sampler: SeedSampler,
    pub tensors: TensorTable,
    pub sources: Vec<RowSource>,
    pub fields: Arc<Fields>,
    pub schema: Arc<BatchSchema>,
    pools: Pools,
}

#[derive(Clone)]
pub(super) struct Pools {
    columns: Arc<Pool<Columns>>,
    scratch: Arc<Pool<Scratch>>,
}

impl Pools {
    /// They keep the memory of so many batches and of so many workers, or of a thread on each core that asks for
    /// batches itself.
    pub fn new(batches: usize, workers: usize) -> Self {
        Self { columns: Arc::new(Pool::new(batches)), scratch: Arc::new(Pool::new(workers.max(parallel::cores()))) }
    }
}

impl BatchMaker {
    /// `gathered` has the fields of the `sources`, which come first in a batch.
    pub fn new(
        schema: &Schema,
        sampler: SeedSampler,
        tensors: TensorTable,
        gathered: Vec<Field>,
        sources: Vec<RowSource>,
        pools: Pools,
    ) -> Self {
        let sampled = sampler.arrays().into_iter().map(|(owner, name)| Field::named(schema, owner, name));
        let fields = Arc::new(Fields::new(gathered.into_iter().chain(sampled).collect()));
        let schema = Arc::new(BatchSchema::new(schema, sampler.node_type(), sampler.follows_out_edges()));
        Self { sampler, tensors, sources, fields, schema, pools }
    }

    /// Takes up the pools of `other`, if what is in them suits these batches.
    pub fn share_pools(&mut self, other: &Self) {
        let is_alike = |(one, other): (&RowSource, &RowSource)| one.has_rows_like(other);
        if self.fields.list() == other.fields.list() && self.sources.iter().zip(&other.sources).all(is_alike) {
            self.pools = other.pools.clone();
        }
    }

    /// The size of the columns that wait to be reused.
    pub fn idle_bytes(&self) -> usize {
        self.pools.columns.each(Columns::peak_bytes).into_iter().sum()
    }

    fn empty_batch(&self, step: usize) -> Result<Batch> {
        let columns = self.pools.columns.take().map_or_else(|| Columns::new(self.fields.clone()), Ok)?;
        Ok(Batch::new(step, self.schema.clone(), columns, &self.pools.columns))
    }

    /// Samples a batch, and gathers the tensors that cannot change.
    pub fn prepare(&self, step: usize, seeds: SeedBatch, stop: &Stop) -> Result<Batch> {
        let mut batch = self.empty_batch(step)?;
        let mut scratch = self.pools.scratch.take().unwrap_or_default();
        self.sampler.sample(seeds, &self.tensors, &mut scratch, stop, batch.columns_mut())?;
        self.pools.scratch.give_back(scratch);
        for source in self.sources.iter().filter(|source| source.tensor.is_constant()) {
            source.gather(batch.columns_mut(), stop)?;
        }
        Ok(batch)
    }

    /// The batch that a sampler process has prepared in shared memory.
    pub fn leased(&self, step: usize, lease: Lease, columns: Vec<Option<ColumnLocation>>) -> Result<Batch> {
        let mut batch = self.empty_batch(step)?;
        batch.columns_mut().lease(lease, columns)?;
        Ok(batch)
    }

    /// Gathers what the workers left. Mutable tensors wait until the batch is asked for, so that
    /// prefetching never gives stale rows, and a sampler process cannot ask other ranks for theirs.
    pub fn hand_over(&self, mut batch: Batch) -> Result<Batch> {
        for source in &self.sources {
            if batch.columns().view(source.column).is_none() {
                source.gather(batch.columns_mut(), &Stop::default())?;
            }
        }
        Ok(batch)
    }
}
