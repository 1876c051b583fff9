//! Partitioners, policies and partition books.

#[path = "../common/mod.rs"]
mod common;

mod book;
#[cfg(feature = "metis")]
mod methods;
