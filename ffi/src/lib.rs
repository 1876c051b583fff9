//! The C library. Its doc comments become those of `include/hivemem.h`, whose opening states the rules that
//! callers keep, and so what every `unsafe fn` here requires.
//!
//! Each function has one shape: inside [`status::guard`], it checks all its arguments with the macros of
//! [`arguments`], then does its work, and writes its outputs last.
#![allow(non_camel_case_types, clippy::missing_safety_doc, clippy::too_many_arguments)]

#[macro_use]
mod arguments;

mod version;

mod status;

mod guarded;

mod array;

#[macro_use]
mod keys;

mod tensor;

mod rows;

mod group;

mod rank;

mod policy;

mod store;

mod shared;

mod embedding;

mod schema;

mod graph;

mod dataset;

mod names;

mod host;

mod partition;

mod loader_options;

mod loader;

mod batch;

mod import;

mod servable;

mod caller;

mod stage;

mod server;

mod testing;

/// The header lets handles of these be used by any threads at once, and of the others by one at a time.
const _: () = {
    const fn shared<T: Send + Sync>() {}
    const fn exclusive<T: Send>() {}
    use hivemem::*;
    shared::<(binding::Array, Tensor, Store, Policy, Embedding, Dataset, Names, Host, Client, PartitionBook)>();
    shared::<(NeighborLoader, LinkNeighborLoader, Batch, serve::Arrays, serve::Caller, serve::Server)>();
    exclusive::<(Rank, Epoch)>();
};
