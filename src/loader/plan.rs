//! What a loader's epochs and workers share, and making one batch from it.

use std::sync::Arc;

use super::batch::{Batch, Contents, Leased};
use super::gather::{self, RowsOf, Source};
use super::options::{Delivery, Options};
use super::pool::{Arrays, IdArrays, Pool};
use super::processes::{Crew, Extents};
use super::recipe::Recipe;
use super::table::Table;
use crate::dataset::Dataset;
use crate::error::Result;
use crate::os::memory::lease::Lease;
use crate::os::poison::Poison;
use crate::sample::{Sampler, Stop, SubgraphType};
use crate::tensor::Tensor;

pub(super) struct Plan {
    pub recipe: Recipe,
    pub table: Table,
    pub sources: Vec<Source>,
    pub delivery: Delivery<usize>,
    pub crews: Pool<Crew>,
    contents: Arc<Contents>,
    buffers: Arc<Pool<Arrays>>,
    samplers: Arc<Pool<Sampler>>,
}

impl Plan {
    pub fn new(data: &Dataset, options: Options) -> Result<Self> {
        let mut table = Table::default();
        let mut recipe = Recipe::new(data, &options, &mut table)?;
        let sources = gather::sources(data, &options, &recipe, &table)?;
        recipe.topology.mode.no_edge_ids = options.no_edge_ids
            && recipe.topology.mode.subgraph_type == SubgraphType::Directional
            && !sources.iter().any(|source| matches!(source.rows_of, RowsOf::Edges(_)));
        let delivery = options.delivery.resolve(options.dealing.ranks)?;
        Ok(Self {
            contents: Arc::new(Contents::new(data.graph().schema(), &recipe, &sources)),
            buffers: Arc::new(Pool::new(delivery.most_idle())),
            crews: Pool::new(1),
            samplers: Arc::new(Pool::new(delivery.workers.max(1))),
            recipe,
            table,
            sources,
            delivery,
        })
    }

    /// Takes up the pools of `other`, if what is in them suits this plan's batches.
    pub fn share_buffers(&mut self, other: &Self) {
        let (ours, theirs) = (&self.recipe.topology, &other.recipe.topology);
        let alike = |(one, other): (&Source, &Source)| {
            (&one.key, one.rows_of, one.layout.dtype(), one.tensor.shape().get(1..))
                == (&other.key, other.rows_of, other.layout.dtype(), other.tensor.shape().get(1..))
        };
        if (&ours.nodes, ours.edge_types(), ours.mode.disjoint, self.sources.len())
            == (&theirs.nodes, theirs.edge_types(), theirs.mode.disjoint, other.sources.len())
            && self.sources.iter().zip(&other.sources).all(alike)
        {
            (self.buffers, self.samplers) = (other.buffers.clone(), other.samplers.clone());
        }
    }

    pub fn steps(&self) -> usize {
        self.recipe.order.steps()
    }

    pub fn idle_bytes(&self) -> usize {
        self.buffers.each(Arrays::peak_bytes).into_iter().chain(self.crews.each(Crew::block_bytes)).sum()
    }

    /// A batch that has yet to be filled.
    fn blank(&self, step: usize) -> Batch {
        let arrays =
            self.buffers.take().unwrap_or_else(|| Arrays::new(IdArrays::for_recipe(&self.recipe), &self.sources));
        Batch::new(step, self.contents.clone(), arrays, &self.buffers)
    }

    /// Samples a batch and gathers the tensors that cannot change.
    pub fn prepare(&self, epoch: u64, step: usize, stop: &Stop) -> Result<Batch> {
        let mut batch = self.blank(step);
        let mut sampler = self.samplers.take().unwrap_or_else(|| self.recipe.sampler());
        self.recipe.sample(&self.table, (epoch, step), &mut sampler, stop, &mut batch.arrays.ids)?;
        self.samplers.give_back(sampler);
        self.gather(&mut batch, stop, Tensor::is_constant)?;
        Ok(batch)
    }

    /// The batch that a sampler process has left in shared memory.
    pub fn leased(&self, step: usize, lease: Lease, extents: Extents) -> Result<Batch> {
        let (mut batch, leased) = (self.blank(step), Leased { lease, extents });
        for (source, rows) in self.sources.iter().zip(&mut batch.arrays.gathered) {
            rows.layout.set_rows(leased.ids(leased.extents.ids.rows(source.rows_of)).len())?;
        }
        batch.leased = Some(leased);
        Ok(batch)
    }

    /// Gathers what the workers left. Mutable tensors wait until the batch is asked for, so that
    /// prefetching never gives stale rows, and a sampler process cannot ask other ranks for theirs.
    pub fn finish(&self, mut batch: Batch) -> Result<Batch> {
        let is_leased = batch.leased.is_some();
        self.gather(&mut batch, &Stop::default(), |tensor| is_leased || !tensor.is_constant())?;
        Ok(batch)
    }

    /// Gathers the `chosen` tensors, but for those that a sampler process has.
    fn gather(&self, batch: &mut Batch, stop: &Stop, chosen: impl Fn(&Tensor) -> bool) -> Result<()> {
        for (k, (source @ Source { tensor, rows_of, .. }, rows)) in
            self.sources.iter().zip(&mut batch.arrays.gathered).enumerate()
        {
            if chosen(tensor) && batch.leased.as_ref().is_none_or(|leased| leased.rows(k).is_none()) {
                let ids = match &batch.leased {
                    Some(leased) => leased.ids(leased.extents.ids.rows(*rows_of)),
                    None => batch.arrays.ids.rows(*rows_of),
                };
                rows.layout.set_rows(ids.len())?;
                rows.bytes.truncate(0);
                rows.bytes.resize(rows.layout.bytes())?;
                source.gather(ids, &mut rows.bytes, stop)?;
            }
        }
        Ok(())
    }

    /// Fails if the loader is sharded over a group that has failed.
    pub fn check_group(&self) -> Result<()> {
        self.delivery.group.as_deref().map_or(Ok(()), Poison::check)
    }
}
