//! The loaders of nodes and of links.

#[path = "../common/mod.rs"]
mod common;

mod batches;
mod blocks;
mod bytes;
mod chance;
mod command;
mod leaks;
mod machines;
mod method_chances;
mod methods;
mod on_disk;
mod options;
mod pinned;
mod real;
mod repeats;
mod requests;
mod workers;
