//! Samplers, which turn seeds into the columns of a batch. They know nothing of epochs, stores or processes.
//!
//! - A [`SeedBatch`] has the seeds of one batch, which are nodes or links.
//! - The [`SeedSampler`] writes the arrays that are about the seeds, and finds the nodes to start from.
//! - A [`Sampler`](sampler::Sampler) writes the subgraph around those nodes. Each method has a folder, and a variant in
//!   `method.rs`.
//!
//! All of them are plain data over a [`TensorTable`], so that another process can be sent them.

mod adjacency;
mod guides;
mod link;
mod method;
mod neighbor;
mod reverses;
mod sampler;
mod seed_batch;
mod seed_sampler;
mod stop;
mod tensor_table;

pub(crate) use adjacency::incoming;
pub(crate) use guides::{Guides, Times};
pub use link::Exclude;
pub(crate) use link::{LinkOptions, NegativeMode, NegativeOptions};
pub(crate) use method::{MethodOptions, SamplerOptions};
pub(crate) use neighbor::NeighborOptions;
pub use neighbor::{Direction, LastHop, SubgraphType, TemporalStrategy};
pub(crate) use reverses::Reverses;
pub(crate) use sampler::{GatherNeeds, Scratch};
pub(crate) use seed_batch::{SeedBatch, SeedIds, SeedRows};
pub(crate) use seed_sampler::{SeedKind, SeedSampler};
pub(crate) use stop::Stop;
pub(crate) use tensor_table::TensorTable;
