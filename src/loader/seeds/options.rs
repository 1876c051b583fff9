//! The options that say which seeds there are, and how they are dealt into batches.

use serde::{Deserialize, Serialize};

use super::list::Seeds;
use super::pairs::Pairs;
use crate::loader::values::Values;
use crate::schema::Key;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SeedOptions {
    pub seed_type: Option<String>,
    pub batch_size: usize,
    pub shuffle: bool,
    pub drop_last: bool,
    pub random_seed: u64,
    /// The index of this loader's share of the seeds, and the number of shares.
    pub shard: [usize; 2],
    /// The default is to keep to the machine's own seeds where a tensor of theirs is sharded.
    pub local_seeds: Option<bool>,
}

impl Default for SeedOptions {
    fn default() -> Self {
        Self {
            seed_type: None,
            batch_size: 1024,
            shuffle: false,
            drop_last: false,
            random_seed: 0,
            shard: [0, 1],
            local_seeds: None,
        }
    }
}

/// The seeds, and the arrays that have a row for each.
#[derive(Clone, Debug, Default)]
pub(crate) struct SeedArrays {
    pub seeds: Option<Seeds>,
    /// In a link loader, in place of `seeds`.
    pub pairs: Option<Pairs>,
    pub times: Option<Values>,
    pub labels: Option<Values>,
}

impl SeedArrays {
    /// The key of the tensor that holds the seeds, if they are given so.
    pub fn key(&self) -> Option<&Key> {
        match (&self.seeds, &self.pairs) {
            (Some(seeds), _) => seeds.key(),
            (None, Some(Pairs::Tensor(values))) => values.key(),
            _ => None,
        }
    }
}
