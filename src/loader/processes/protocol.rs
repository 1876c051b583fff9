//! What a loader and its sampler processes say to each other.
//!
//! The loader sends a [`Brief`] with its own pidfd, and then each segment. The sampler answers each
//! with a `Result<()>`. From then on it gets an epoch and a step at a time, and answers each, in
//! order, with a `Result<Made>`.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::kernel::DType;
use crate::loader::gather::RowsOf;
use crate::loader::pool::IdArrays;
use crate::tensor::Place;

/// It is set in a sampler process, whose standard input is its link.
pub(super) const VARIABLE: &str = "HIVEMEM_SAMPLER";
/// The recipe's encoding may change with any release.
pub(super) const RELEASE: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub(super) struct Brief {
    pub release: String,
    pub recipe: Vec<u8>,
    pub table: Vec<Place>,
    /// For each of the loader's sources, what to gather, unless the loader does that itself.
    pub sources: Vec<Option<(RowsOf, Place, DType)>>,
    pub segments: usize,
    pub most_idle: usize,
}

/// A batch in one of the sampler's blocks. A new block's descriptor comes with it.
#[derive(Serialize, Deserialize)]
pub(super) struct Made {
    pub block: u64,
    /// Blocks that will not be used again.
    pub retired: Vec<u64>,
    pub extents: Extents,
}

/// Where in a block each array of a batch lies.
#[derive(Serialize, Deserialize)]
pub(in crate::loader) struct Extents {
    pub ids: IdArrays<Range<usize>>,
    /// For each source, its rows if they are there.
    pub rows: Vec<Option<Range<usize>>>,
}
