//! What a loader and its sampler processes say to each other.
//!
//! The loader sends a [`WorkerSetup`] with its own pidfd, and then each segment. The worker answers each with a
//! `Result<()>`. From then on it gets one batch's seeds at a time, and answers each, in order, with a
//! `Result<BatchLocation>`.

use serde::{Deserialize, Serialize};

use crate::batch::{ColumnLocation, Field, Owner};
use crate::graph::Aggregate;
use crate::kernel::DType;
use crate::tensor::Place;

/// It is set in a sampler process, whose standard input is its connection.
pub(super) const VARIABLE: &str = "HIVEMEM_SAMPLER";

#[derive(Serialize, Deserialize)]
pub(super) struct WorkerSetup {
    /// An encoded `SeedSampler`.
    pub sampler: Vec<u8>,
    /// The tensors of its table.
    pub tensors: Vec<Place>,
    pub fields: Vec<Field>,
    /// What the worker gathers. The loader does the rest itself.
    pub sources: Vec<SourceSetup>,
    pub segments: usize,
    /// The most free blocks to keep.
    pub most_idle: usize,
}

#[derive(Serialize, Deserialize)]
pub(super) struct SourceSetup {
    pub column: usize,
    pub owner: Owner,
    pub tensor: Place,
    pub dtype: DType,
    pub aggregate: Option<Aggregate>,
}

/// A batch in one of the worker's blocks. A new block's descriptor comes with it.
#[derive(Serialize, Deserialize)]
pub(super) struct BatchLocation {
    pub slot: usize,
    /// The slots whose blocks will not be used again.
    pub dropped: Vec<usize>,
    /// For each field, its column if that is there.
    pub columns: Vec<Option<ColumnLocation>>,
}
