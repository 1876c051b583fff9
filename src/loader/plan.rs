//! What a loader's epochs and workers share, and making one batch from it.

use std::sync::Arc;

use super::batch::{Batch, Contents};
use super::gather::{self, Source, gather};
use super::options::{Delivery, Options};
use super::pool::{Arrays, IdArrays, Pool};
use super::recipe::Recipe;
use super::table::Table;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::os::poison::Poison;
use crate::sample::{Sampler, Stop};

pub(super) struct Plan {
    pub recipe: Recipe,
    pub table: Table,
    pub sources: Vec<Source>,
    pub delivery: Delivery<usize>,
    contents: Arc<Contents>,
    buffers: Arc<Pool<Arrays>>,
    samplers: Pool<Sampler>,
}

impl Plan {
    pub fn new(data: &Dataset, options: Options) -> Result<Self> {
        let mut table = Table::default();
        let recipe = Recipe::new(data, &options, &mut table)?;
        let sources = gather::sources(data, options.tensors, &recipe, &table)?;
        let delivery = options.delivery.resolve(options.dealing.ranks)?;
        Ok(Self {
            contents: Arc::new(Contents::new(data.graph().schema(), &recipe, &sources)),
            // Besides those ahead, a user often holds the current batch and the one before.
            buffers: Arc::new(Pool::new(delivery.prefetch.saturating_add(2))),
            samplers: Pool::new(delivery.workers.max(1)),
            recipe,
            table,
            sources,
            delivery,
        })
    }

    pub fn steps(&self) -> usize {
        self.recipe.order.steps()
    }

    pub fn idle_bytes(&self) -> usize {
        self.buffers.idle_bytes()
    }

    /// A batch that has yet to be filled.
    pub fn blank(&self, step: usize) -> Batch {
        let arrays =
            self.buffers.take().unwrap_or_else(|| Arrays::new(IdArrays::for_recipe(&self.recipe), &self.sources));
        Batch::new(step, self.contents.clone(), arrays, &self.buffers)
    }

    /// Samples a batch and gathers its frozen tensors.
    pub fn prepare(&self, epoch: u64, step: usize, stop: &Stop) -> Result<Batch> {
        let mut batch = self.blank(step);
        let mut sampler = self.samplers.take().unwrap_or_else(|| self.recipe.sampler());
        self.recipe.sample(&self.table, (epoch, step), &mut sampler, stop, &mut batch.arrays.ids)?;
        self.samplers.give_back(sampler);
        self.gather(&mut batch, stop, |source| source.tensor.is_frozen())?;
        Ok(batch)
    }

    /// Gathers the mutable tensors. This waits until the batch is asked for, so that prefetching
    /// never gives stale rows.
    pub fn finish(&self, mut batch: Batch) -> Result<Batch> {
        self.gather(&mut batch, &Stop::default(), |source| !source.tensor.is_frozen())?;
        Ok(batch)
    }

    fn gather(&self, batch: &mut Batch, stop: &Stop, chosen: impl Fn(&Source) -> bool) -> Result<()> {
        for (source, rows) in self.sources.iter().zip(&mut batch.arrays.gathered).filter(|(source, _)| chosen(source)) {
            let ids = batch.arrays.ids.rows(source.rows_of);
            rows.layout.set_rows(ids.len())?;
            rows.bytes.truncate(0);
            rows.bytes.resize(rows.layout.bytes())?;
            gather(&source.tensor, source.rows_of, ids, &mut rows.bytes, stop)?;
        }
        Ok(())
    }

    /// Fails if the loader is sharded over a group that has failed.
    pub fn check_group(&self) -> Result<()> {
        self.delivery.group.as_deref().map_or(Ok(()), Poison::check)
    }
}
