//! Copying the rows of a batch's nodes and edges out of the dataset's tensors.

mod fetched;
mod options;
mod ragged;
mod source;

pub(super) use fetched::{Fetched, Wanted};
pub(super) use options::GatherOptions;
pub(super) use source::RowSource;
