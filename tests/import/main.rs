//! Importing arrays, tables, matrices and folders. The tests of exporting share this binary.

#[path = "../common/mod.rs"]
mod common;
#[path = "../export/mod.rs"]
mod export;

mod arrays;
mod dgl_partitions;
mod edge_lists;
mod folders;
mod graphml;
mod ids;
mod matrices;
mod node_tables;
mod other_formats;
#[cfg(feature = "parquet")]
mod parquet_files;
mod real;
mod safety;
