//! What a loader's batches have cost, where their rows are not all in memory.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::batch_maker::BatchMaker;

/// Totals since a loader was built, over those of its tensors that are on disk or sharded.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoaderStatistics {
    /// The rows that batches have needed.
    pub rows: u64,
    /// Those of them that are kept in this machine's memory.
    pub hits: u64,
    /// What has been read from files for the others, with the gaps between rows that are read together.
    pub bytes_read: u64,
    /// The requests to other machines.
    pub requests: u64,
    /// The size of those requests.
    pub bytes_sent: u64,
    /// The size of their replies.
    pub bytes_received: u64,
    /// The memory that the tensors' kept rows take.
    pub resident_bytes: u64,
    /// The [budget](crate::OpenOptions::memory_budget) of the tensors on disk.
    pub memory_budget: u64,
}

impl LoaderStatistics {
    pub(super) fn of(maker: &BatchMaker) -> Self {
        let counts = &maker.counts;
        Self {
            // A gather counts its hits last, so they are read first.
            hits: counts.hits.get(),
            rows: counts.rows.get(),
            bytes_read: counts.bytes_read.get(),
            requests: counts.requests.get(),
            bytes_sent: counts.bytes_sent.get(),
            bytes_received: counts.bytes_received.get(),
            resident_bytes: maker.partial_tensors().map(|tensor| tensor.resident_bytes() as u64).sum(),
            memory_budget: maker.partial_tensors().map(|tensor| tensor.memory_budget().unwrap_or(0) as u64).sum(),
        }
    }

    /// The fields and the hit rate, by their names.
    pub fn to_json(&self) -> Value {
        let mut fields = json!(self);
        fields["hit_rate"] = self.hit_rate().into();
        fields
    }

    /// The share of the rows that were hits. It is 1 if there were no rows.
    pub fn hit_rate(&self) -> f64 {
        if self.rows == 0 { 1.0 } else { self.hits as f64 / self.rows as f64 }
    }
}
