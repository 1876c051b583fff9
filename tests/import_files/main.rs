//! Importing tables, matrices and folders, and exporting again. They are one binary, to link once.

#[path = "../common/mod.rs"]
mod common;

mod edge_lists;
mod export;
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
