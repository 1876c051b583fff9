//! An embedded multi-process engine for graph learning on one machine.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64", target_endian = "little")))]
compile_error!("hivemem runs on 64-bit little-endian Linux");

// Each module imports only from those above it.
mod error;

mod progress;
mod random;

mod os;

mod schema;

mod tensor;

mod group;

mod store;

mod graph;

mod dataset;

mod sample;

mod loader;

pub use dataset::{Communities, Dataset, OpenOptions, Summary};
pub use error::{Error, Failure, Result};
pub use graph::{Degrees, Graph, GraphBuilder};
pub use group::{Group, GroupBuilder, Rank, Reduce};
pub use half::{bf16, f16};
pub use loader::{Batch, Epoch, NeighborLoader, NeighborLoaderBuilder, Seeds};
pub use progress::Progress;
pub use schema::{Domain, EdgeType, NodeType, Schema};
pub use store::{Key, Store, TensorInfo};
pub use tensor::{DType, Element, Tensor, Update, View};
