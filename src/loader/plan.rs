//! Making one batch, as any thread would make it.

use std::sync::{Arc, Mutex};

use super::batch::Batch;
use super::pool::Pool;
use super::schedule::Schedule;
use super::seeds::SeedList;
use super::shuffle::Shuffle;
use crate::error::Result;
use crate::graph::Graph;
use crate::os::parallel::lock_cache;
use crate::os::poison::Poison;
use crate::random;
use crate::sample::{Fanout, Sampler};
use crate::schema::Domain;
use crate::tensor::Tensor;

/// Everything that a loader's epochs and workers share.
pub(super) struct Plan {
    pub graph: Graph,
    /// In the order of each batch's gathered tensors.
    pub tensors: Vec<(Domain, Tensor)>,
    pub seeds: SeedList,
    pub schedule: Schedule,
    pub rank: usize,
    pub group: Option<Arc<Poison>>,
    pub fanout: Fanout,
    pub shuffle: bool,
    pub random_seed: u64,
    pub workers: usize,
    pub prefetch: usize,
    pub pool: Arc<Pool>,
    pub idle_samplers: Mutex<Vec<Sampler>>,
}

impl Plan {
    /// Samples a batch and gathers its frozen tensors.
    pub fn prepare(&self, epoch: u64, step: usize) -> Result<Batch> {
        let epoch_key = random::key([self.random_seed, epoch]);
        let shuffle = Shuffle::new(epoch_key, self.seeds.len());
        let positions = self.schedule.batch(step, self.rank).map(|at| if self.shuffle { shuffle.get(at) } else { at });
        let (seeds, input_id): (Vec<i64>, Vec<i64>) = positions.map(|at| self.seeds.get(at)).unzip();
        let key = random::key([epoch_key].into_iter().chain(seeds.iter().map(|&seed| seed as u64)));

        let mut batch = Batch::new(&self.pool);
        batch.arrays.input_id = input_id;
        let idle = lock_cache(&self.idle_samplers).and_then(|mut idle| idle.pop());
        let mut sampler = idle.unwrap_or_else(|| Sampler::new(self.graph.num_nodes()));
        sampler.sample(&self.graph.csc(None)?, &seeds, &self.fanout, key, &mut batch.arrays.subgraph)?;
        if let Some(mut idle) = lock_cache(&self.idle_samplers) {
            idle.push(sampler);
        }
        self.gather(&mut batch, Tensor::is_frozen)?;
        Ok(batch)
    }

    /// Gathers the mutable tensors. This waits until the batch is asked for, so that prefetching
    /// never gives stale rows.
    pub fn finish(&self, mut batch: Batch) -> Result<Batch> {
        self.gather(&mut batch, |tensor| !tensor.is_frozen())?;
        Ok(batch)
    }

    fn gather(&self, batch: &mut Batch, chosen: impl Fn(&Tensor) -> bool) -> Result<()> {
        let subgraph = &batch.arrays.subgraph;
        for ((domain, tensor), rows) in self.tensors.iter().zip(&mut batch.arrays.gathered) {
            if chosen(tensor) {
                let ids = if *domain == Domain::Node { &subgraph.n_id } else { &subgraph.e_id };
                rows.layout.set_rows(ids.len())?;
                rows.bytes.truncate(0);
                rows.bytes.resize(rows.layout.bytes())?;
                tensor.gather(ids, &mut rows.bytes)?;
            }
        }
        Ok(())
    }

    /// Fails if the loader is sharded over a group that has failed.
    pub fn check_group(&self) -> Result<()> {
        self.group.as_deref().map_or(Ok(()), Poison::check)
    }
}
