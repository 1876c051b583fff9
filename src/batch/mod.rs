//! A batch is a list of fields and a column for each.
//!
//! - [`Fields`] names the arrays that a loader's batches have.
//! - [`Columns`] holds one batch's arrays, in private memory or in a sampler process's.
//! - [`Batch`] is what a user gets: those columns, with accessors by PyG's names.
//! - [`Block`] is the part of its edges that one layer of a model reads.
//! - [`Pool`] keeps the columns of dropped batches for reuse.

mod accessors;
mod blocks;
mod columns;
mod fields;
mod pool;
mod sampled;

pub use accessors::Batch;
pub(crate) use accessors::BatchSchema;
pub use blocks::{Block, BlockPointers, BlockSize, pointers};
pub(crate) use columns::{ColumnLocation, Columns};
pub use fields::Owner;
pub(crate) use fields::{Field, Fields, SampledArray, name};
pub(crate) use pool::Pool;
pub use sampled::{SampledEdges, SampledNodes};
