//! Making graphs and their CSC arrays from edge lists.

mod arrays;
mod builder;
mod pairs;
mod sort;
mod union;

pub(super) use arrays::{CscSize, build_cscs};
pub use builder::GraphBuilder;
pub(crate) use builder::check_edges;
pub(crate) use pairs::{repeated_edges, unpaired_edges};
