//! Making one batch from its seeds, on any thread.

use std::collections::HashSet;
use std::sync::Arc;

use super::gather::{Fetched, RowSource, Wanted};
use crate::batch::{Batch, BatchSchema, ColumnLocation, Columns, Field, Fields, Pool};
use crate::error::Result;
use crate::os::memory::lease::Lease;
use crate::os::sync::parallel;
use crate::sample::{Scratch, SeedBatch, SeedSampler, Stop, TensorTable};
use crate::schema::Schema;
use crate::tensor::{RowCounts, Tensor};

/// A loader's sampler and the tensors that it gathers, with the memory that its batches reuse.
pub(super) struct BatchMaker {
    pub sampler: SeedSampler,
    pub tensors: TensorTable,
    pub sources: Vec<RowSource>,
    pub fields: Arc<Fields>,
    pub schema: Arc<BatchSchema>,
    /// What the gathers from tensors on disk and from sharded ones have cost.
    pub counts: Arc<RowCounts>,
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
        let counts = Arc::default();
        let sources = sources.iter().map(|source| source.over(&source.tensor.for_a_loader(&counts))).collect();
        Self { sampler, tensors, sources, fields, schema, counts, pools }
    }

    /// The distinct tensors that it gathers which are on disk or sharded.
    pub fn partial_tensors(&self) -> impl Iterator<Item = &Tensor> {
        let mut seen = HashSet::new();
        let tensors = self.sources.iter().map(|source| &source.tensor);
        tensors.filter(move |tensor| tensor.kept().is_some_and(|kept| seen.insert(Arc::as_ptr(kept))))
    }

    /// Takes up the pools of `other`, if what is in them suits these batches.
    pub fn share_pools(&mut self, other: &Self) {
        let is_alike = |(one, other): (&RowSource, &RowSource)| one.has_rows_like(other);
        if self.fields.list() == other.fields.list() && self.sources.iter().zip(&other.sources).all(is_alike) {
            self.pools = other.pools.clone();
        }
    }

    /// The size of the buffers that wait to be reused.
    pub fn idle_bytes(&self) -> usize {
        let spares = self.sources.iter().map(|source| source.tensor.spare_bytes());
        self.pools.columns.each(Columns::peak_bytes).into_iter().chain(spares).sum()
    }

    pub fn empty_columns(&self) -> Result<Columns> {
        Columns::new(self.fields.clone())
    }

    fn empty_batch(&self, step: usize) -> Result<Batch> {
        let columns = self.pools.columns.take().map_or_else(|| self.empty_columns(), Ok)?;
        Ok(Batch::new(step, self.schema.clone(), columns, &self.pools.columns))
    }

    /// Writes a batch's subgraph, and no rows.
    pub fn sample(&self, seeds: SeedBatch, stop: &Stop, columns: &mut Columns) -> Result<()> {
        let mut scratch = self.pools.scratch.take().unwrap_or_default();
        self.sampler.sample(seeds, &self.tensors, &mut scratch, stop, columns)?;
        self.pools.scratch.give_back(scratch);
        Ok(())
    }

    /// The size of the batch that has this subgraph, with its rows.
    pub fn bytes_of(&self, sampled: &Columns) -> usize {
        let layouts = self.sources.iter().filter_map(|source| source.layout_in(sampled).ok());
        sampled.peak_bytes() + layouts.map(|layout| layout.bytes()).sum::<usize>()
    }

    /// Samples a batch, and gathers the tensors that cannot change. `read` has the rows that were read ahead for it.
    pub fn prepare(&self, step: usize, seeds: SeedBatch, read: Option<&Fetched>, stop: &Stop) -> Result<Batch> {
        let mut batch = self.empty_batch(step)?;
        self.sample(seeds, stop, batch.columns_mut())?;
        self.gather(batch.columns_mut(), |source| source.tensor.is_constant(), read, stop)?;
        Ok(batch)
    }

    /// The batch that a sampler process has prepared in shared memory.
    pub fn leased(&self, step: usize, lease: Lease, columns: Vec<Option<ColumnLocation>>) -> Result<Batch> {
        let mut batch = self.empty_batch(step)?;
        batch.columns_mut().lease(lease, columns)?;
        for source in self.sources.iter().filter(|source| batch.columns().view(source.column).is_some()) {
            source.tensor.count_hits(source.read_ids(batch.columns())?.len());
        }
        Ok(batch)
    }

    /// Gathers what the workers left. Mutable tensors wait until the batch is asked for, so that prefetching never
    /// gives stale rows, and a sampler process has only the rows that are in shared memory.
    pub fn hand_over(&self, mut batch: Batch, read: Option<&Fetched>) -> Result<Batch> {
        self.gather(batch.columns_mut(), |_| true, read, &Stop::default())?;
        Ok(batch)
    }

    /// Fills the columns that are absent and `is_due`.
    fn gather(
        &self,
        batch: &mut Columns,
        is_due: fn(&RowSource) -> bool,
        read: Option<&Fetched>,
        stop: &Stop,
    ) -> Result<()> {
        let is_left = |source: &RowSource, batch: &Columns| is_due(source) && batch.view(source.column).is_none();
        let mut received = Fetched::default();
        if self.sources.iter().any(|source| source.asks_machines() && is_left(source, batch)) {
            let mut wanted = Wanted::new(&self.sources, RowSource::asks_machines);
            wanted.add(batch, usize::MAX)?;
            received = wanted.fetch(&|| stop.check())?;
        }
        for (position, source) in self.sources.iter().enumerate() {
            if is_left(source, batch) {
                match received.get(position).or(read.and_then(|read| read.get(position))) {
                    Some(with_rows) => source.over(with_rows).gather(batch, stop)?,
                    None => source.gather(batch, stop)?,
                }
            }
        }
        Ok(())
    }
}
