//! An embedded multi-process engine for graph learning on one machine.
//!
//! A graph and its tensors live once in shared memory. Forked ranks pull, push, sample mini-batches
//! and train from that one copy, and when one of them dies the rest get an error and not a hang.
//!
//! ```standalone_crate
//! use hivemem::{Communities, Group, NeighborLoader};
//!
//! let data = Communities::new().generate()?; // or Dataset::open("cora")?
//! let seeds = Group::fork(4, |rank| {
//!     let loader = NeighborLoader::builder(&data).fanout([15, 10]).seeds("train_idx").shard(&rank).build()?;
//!     let mut seeds = 0;
//!     for batch in loader.epoch(0) {
//!         seeds += batch?.batch_size();
//!         rank.barrier()?;
//!     }
//!     Ok(seeds)
//! })?;
//! assert_eq!(seeds, [500; 4]);
//! # Ok::<(), hivemem::Error>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Make a dataset | [`Import`], [`Dataset`], [`Graph`], [`Communities`] |
//! | Get results out under your own IDs | [`Names`], [`Export`] |
//! | Split nodes or links, or take a subgraph | [`Splitter`], [`Dataset::subgraph`] |
//! | Share, pull and push rows | [`Tensor`], [`Store`], [`Embedding`] |
//! | Run ranks | [`Group`], [`Rank`], [`testing`] |
//! | Share a dataset or a live tensor with other programs | [`Host`], [`Client`], [`Live`] |
//! | Divide a graph into parts | [`Partitioner`], [`PartitionBook`] |
//! | Sample mini-batches | [`NeighborLoader`], [`LinkNeighborLoader`], [`LoaderBuilder`], [`Batch`] |
//! | Serve a model | [`serve`] |

// The lower folders have some items that only the importer uses. A build with `formats` finds what is really unused.
#![cfg_attr(not(feature = "formats"), allow(dead_code, unused_imports))]

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("hivemem runs on 64-bit little-endian Linux");

// Each module imports only from those above it, and `tests/layers` says from which.
mod error;

mod progress;
mod random;

mod os;

mod files;

mod kernel;

mod schema;

mod tensor;

mod ipc;

mod shard;

mod batch;

mod group;

mod store;

mod embedding;

mod graph;

mod dataset;

#[cfg(feature = "formats")]
mod import;

#[cfg(feature = "formats")]
mod export;

mod partition;

mod sample;

mod loader;

mod split;

pub mod serve;

pub mod testing;

#[doc(hidden)]
pub mod binding;

pub use batch::{Batch, Block, SampledEdges, SampledNodes};
pub use dataset::{Client, Communities, Dataset, Host, HostBuilder, Live, Name, Names, OpenOptions};
pub use embedding::{Duplicates, Embedding, EmbeddingBuilder, Optimizer};
pub use error::{Error, Failure, Result};
#[cfg(feature = "formats")]
pub use export::Export;
pub use graph::{Aggregate, Graph, GraphBuilder};
pub use group::{Entry, Group, GroupBuilder, Rank, Reduce};
pub use half::{bf16, f16};
#[cfg(feature = "formats")]
pub use import::{
    ColumnReport, ColumnRole, ColumnSpec, ColumnType, DecimalMark, EdgeDirection, FileReport, Format, IdRule, Import,
    ImportReport, ImportSpec, TableOptions, TableSpec,
};
pub use ipc::{RankStatus, Status, StatusKind, TensorStatus, Transport};
pub use kernel::{DType, Element};
pub use loader::{
    Epoch, FromLinks, FromNodes, LinkNeighborLoader, LinkNeighborLoaderBuilder, Loader, LoaderBuilder,
    LoaderStatistics, Negatives, NeighborLoader, NeighborLoaderBuilder, SampleRequest, SamplerProgram, Seeds, Values,
};
pub use partition::{Balance, Method, Partition, Partitioner};
pub use progress::Progress;
pub use sample::{
    Clusters, Direction, Exclude, GraphSaint, Hgt, LastHop, MetaPath2Vec, Node2Vec, SamplingMethod, Shadow,
    SubgraphType, TemporalStrategy, Walks,
};
pub use schema::{Domain, EdgeType, Key, NodeType, PartitionBook, Policy, Schema};
pub use split::{Split, Splitter};
pub use store::{Init, NewTensor, Store, TensorInfo};
pub use tensor::{Tensor, Update, View};
