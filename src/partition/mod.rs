//! Deciding which part owns each node, and sharing seeds out by that.
//!
//! Here the nodes of all types have one run of numbers, type after type in the schema's order.

mod balance;
mod cluster;
#[cfg(feature = "metis")]
mod components;
mod contract;
mod goals;
mod method;
#[cfg(feature = "metis")]
mod metis;
mod multilevel;
mod partitioner;
mod plain;
mod refine;
mod report;
mod tally;
#[cfg(all(test, feature = "metis"))]
mod tests;
mod undirected;
mod weights;

pub use method::Method;
pub use partitioner::Partitioner;
pub use report::{Balance, Partition};

/// What errors call the memory that partitioning takes.
const SCRATCH: &str = "partitioning";
