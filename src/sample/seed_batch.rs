//! The seeds of one batch, as a seed source hands them to a sampler.

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::graph::index::{Number, Numbers};
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::tensor::{Layout, Tensor};

/// It holds all that differs from one batch to the next. Its IDs are in range, and its times are numbers.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct SeedBatch {
    pub ids: SeedIds,
    /// What the batch's `input_id` says of each seed.
    pub input_id: Vec<i64>,
    /// In temporal sampling, the time at which each seed is sampled.
    pub times: Option<SeedRows>,
    /// The batch's random numbers follow from this and from the IDs.
    pub key: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum SeedIds {
    Nodes(Vec<i64>),
    Links {
        /// The sources and the destinations.
        ends: [Vec<i64>; 2],
        labels: Option<SeedRows>,
        /// When each link happened, where the seeds are edges that have times. Otherwise that is the seed's time.
        own_times: Option<SeedRows>,
    },
}

/// A row for each seed, of any dtype.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct SeedRows {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl SeedRows {
    /// A copy of these rows, which are in range, of a tensor that lends its memory.
    pub fn of(tensor: &Tensor, rows: &[i64]) -> Result<Self> {
        let mut layout = tensor.layout().clone();
        layout.set_rows(rows.len())?;
        let mut aligned = Buffer::zeroed(layout.bytes(), "the rows of a batch's seeds")?;
        tensor.gather(rows, &mut aligned)?;
        Ok(Self { dtype: layout.dtype(), shape: layout.shape().into(), bytes: aligned.to_vec() })
    }

    /// The one number in each row.
    pub(super) fn numbers(&self) -> Result<Vec<Number>> {
        let layout = Layout::new("the seeds' times", self.dtype, &self.shape)?;
        Ok(Numbers::over(&layout, &self.bytes)?.iter().collect())
    }

    /// The shape, with another number of rows.
    pub(super) fn shape_with(&self, rows: usize) -> Vec<usize> {
        [&[rows], &self.shape[1..]].concat()
    }
}
