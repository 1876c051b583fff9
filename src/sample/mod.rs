//! Samplers, which turn seeds into the columns of a batch. They know nothing of epochs, stores or processes.
//!
//! - A [`SeedBatch`] has the seeds of one batch, which are nodes or links.
//! - The [`SeedSampler`] writes the arrays that are about the seeds, and finds the nodes to start from.
//! - A [`Sampler`](sampler::Sampler) writes the subgraph around those nodes. Each method has a folder, and a variant in
//!   `method.rs`. They share `picks`, `relabel`, `induced` and `walks`.
//!
//! All of them are plain data over a [`TensorTable`], so that another process can be sent them.

mod adjacency;
mod cluster;
mod graph_saint;
mod guides;
mod hgt;
mod induced;
mod link;
mod metapath2vec;
mod method;
mod neighbor;
mod node2vec;
mod picks;
mod relabel;
mod reverses;
mod sampler;
mod seed_batch;
mod seed_sampler;
mod shadow;
mod stop;
mod tensor_table;
mod uniform;
mod walks;

pub(crate) use adjacency::incoming;
pub use cluster::Clusters;
pub use graph_saint::GraphSaint;
pub(crate) use guides::{Guides, Times};
pub use hgt::Hgt;
pub use link::Exclude;
pub(crate) use link::{LinkOptions, NegativeMode, NegativeOptions};
pub use metapath2vec::MetaPath2Vec;
pub use method::SamplingMethod;
pub(crate) use method::{MethodOptions, SamplerOptions};
pub(crate) use neighbor::NeighborOptions;
pub use neighbor::{Direction, LastHop, SubgraphType, TemporalStrategy};
pub use node2vec::Node2Vec;
pub(crate) use reverses::Reverses;
pub(crate) use sampler::{GatherNeeds, SamplerInputs, Scratch};
pub(crate) use seed_batch::{SeedBatch, SeedIds, SeedRows};
pub(crate) use seed_sampler::{SeedKind, SeedSampler};
pub use shadow::Shadow;
pub(crate) use stop::Stop;
pub(crate) use tensor_table::TensorTable;
pub use walks::Walks;
