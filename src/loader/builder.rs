//! A loader's options, and their checks.

use std::sync::{Arc, Mutex};

use super::NeighborLoader;
use super::plan::Plan;
use super::pool::Pool;
use super::schedule::Schedule;
use super::seeds::{SeedList, Seeds};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::group::Rank;
use crate::os::parallel;
use crate::os::poison::Poison;
use crate::sample::Fanout;
use crate::schema::Domain;
use crate::store::Key;

/// Each worker needs a batch's memory, so a large machine gets more than this only on request.
const MOST_DEFAULT_WORKERS: usize = 8;
const MOST_WORKERS: usize = 1024;

/// The options of a [`NeighborLoader`]. Only the fanout has no default.
#[derive(Clone, Debug)]
#[must_use]
pub struct NeighborLoaderBuilder<'a> {
    data: &'a Dataset,
    fanout: Option<Vec<i64>>,
    seeds: Option<Seeds>,
    tensors: Option<Vec<Key>>,
    batch_size: usize,
    shuffle: bool,
    drop_last: bool,
    random_seed: u64,
    rank: usize,
    ranks: usize,
    group: Option<Arc<Poison>>,
    workers: Option<usize>,
    prefetch: Option<usize>,
}

impl<'a> NeighborLoaderBuilder<'a> {
    pub(super) fn new(data: &'a Dataset) -> Self {
        Self {
            data,
            fanout: None,
            seeds: None,
            tensors: None,
            batch_size: 1024,
            shuffle: false,
            drop_last: false,
            random_seed: 0,
            rank: 0,
            ranks: 1,
            group: None,
            workers: None,
            prefetch: None,
        }
    }

    /// The most edges to sample into each node, for each hop from the seeds outwards. -1 takes all.
    pub fn fanout(self, fanout: impl IntoIterator<Item = i64>) -> Self {
        Self { fanout: Some(fanout.into_iter().collect()), ..self }
    }

    /// The nodes to start from. The default is all of them.
    pub fn seeds(self, seeds: impl Into<Seeds>) -> Self {
        Self { seeds: Some(seeds.into()), ..self }
    }

    /// The node and edge tensors to gather into each batch. The default is all of them.
    pub fn tensors(self, keys: impl IntoIterator<Item: Into<Key>>) -> Self {
        Self { tensors: Some(keys.into_iter().map(Into::into).collect()), ..self }
    }

    /// Gathers no tensors, so that a batch is its subgraph alone.
    pub fn no_tensors(self) -> Self {
        Self { tensors: Some(Vec::new()), ..self }
    }

    /// The most seeds in one batch of one rank. The default is 1,024.
    pub fn batch_size(self, batch_size: usize) -> Self {
        Self { batch_size, ..self }
    }

    /// Whether each epoch takes the seeds in a new random order. The default is their given order.
    pub fn shuffle(self, shuffle: bool) -> Self {
        Self { shuffle, ..self }
    }

    /// Whether to leave out the seeds that do not fill a batch on every rank. The default keeps them.
    pub fn drop_last(self, drop_last: bool) -> Self {
        Self { drop_last, ..self }
    }

    /// What all shuffling and sampling follows from. The default is 0.
    pub fn random_seed(self, random_seed: u64) -> Self {
        Self { random_seed, ..self }
    }

    /// Takes this rank's share of the seeds, and ends an epoch with the group's error if it fails.
    ///
    /// Ranks that build with the same options get every seed once between them, and the same number
    /// of batches each. To that end the last one or two may be short, and with fewer seeds than
    /// batches some are empty.
    pub fn shard(self, rank: &Rank) -> Self {
        Self { group: Some(rank.poison()), ..self.shard_of(rank.index(), rank.size()) }
    }

    /// Like [`shard`](Self::shard), for share `index` of `count`, with no group.
    pub fn shard_of(self, index: usize, count: usize) -> Self {
        Self { rank: index, ranks: count, group: None, ..self }
    }

    /// The threads that prepare batches. With 0, the thread that asks for a batch makes it. The
    /// default is this shard's part of the cores, and at most 8.
    pub fn workers(self, workers: usize) -> Self {
        Self { workers: Some(workers), ..self }
    }

    /// The most batches that are being prepared or waiting. The default is one more than the workers.
    pub fn prefetch(self, batches: usize) -> Self {
        Self { prefetch: Some(batches), ..self }
    }

    /// Checks the options. No thread starts until an epoch does.
    pub fn build(self) -> Result<NeighborLoader> {
        let Self { data, rank, ranks, .. } = self;
        let schema = data.graph().schema();
        if !schema.is_homogeneous() {
            let (nodes, edges) = (schema.node_types().len(), schema.edge_types().len());
            let reason =
                format!("the loader needs a homogeneous graph, and this has {nodes} node and {edges} edge types");
            return Err(Error::invalid(reason));
        }
        if rank >= ranks {
            return Err(Error::invalid(format!("there is no shard {rank} of {ranks}, since they count from 0")));
        }
        let workers = self.workers.unwrap_or_else(|| parallel::cores().div_ceil(ranks).min(MOST_DEFAULT_WORKERS));
        if workers > MOST_WORKERS {
            return Err(Error::invalid(format!("a loader may have up to {MOST_WORKERS} workers, not {workers}")));
        }
        let prefetch = self.prefetch.unwrap_or(workers + 1);
        if let Some((name, _)) = [("batch size", self.batch_size), ("prefetch", prefetch)].iter().find(|(_, n)| *n == 0)
        {
            return Err(Error::invalid(format!("the {name} must be at least 1")));
        }
        let fanout = check_fanout(self.fanout)?;
        let seeds = SeedList::new(self.seeds, data)?;

        let all = || data.store().tensors().filter(|info| info.domain != Domain::Other).map(|info| info.key).collect();
        let (mut tensors, mut layouts) = (Vec::new(), Vec::new());
        for key in self.tensors.unwrap_or_else(all) {
            let (domain, tensor) = data.store().entry(&key)?;
            if *domain == Domain::Other {
                return Err(Error::invalid(format!(
                    "{} cannot be gathered, as it is no node or edge tensor",
                    key.label()
                )));
            }
            if layouts.iter().all(|(other, _)| *other != key) {
                layouts.push((key, tensor.layout().clone()));
                tensors.push((*domain, tensor.clone()));
            }
        }

        Ok(NeighborLoader(Arc::new(Plan {
            graph: data.graph().clone(),
            tensors,
            schedule: Schedule::new(seeds.len(), ranks, self.batch_size, self.drop_last),
            seeds,
            rank,
            group: self.group,
            fanout,
            shuffle: self.shuffle,
            random_seed: self.random_seed,
            workers,
            prefetch,
            // Besides those ahead, a user often holds the current batch and the one before.
            pool: Arc::new(Pool::new(layouts, prefetch.saturating_add(2))),
            idle_samplers: Mutex::default(),
        })))
    }
}

fn check_fanout(fanout: Option<Vec<i64>>) -> Result<Fanout> {
    let fanout = fanout.ok_or_else(|| Error::invalid("a loader needs a fanout, such as [15, 10]"))?;
    let check = |most: i64| match most {
        -1 => Ok(usize::MAX),
        0.. => Ok(most as usize),
        _ => Err(Error::invalid(format!("a fanout is a number of neighbours, or -1 for all, and not {most}"))),
    };
    fanout.into_iter().map(check).collect()
}
