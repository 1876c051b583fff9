//! Copying the rows of a batch's nodes and edges out of the dataset's tensors.

mod options;
mod source;

pub(super) use options::GatherOptions;
pub(super) use source::RowSource;
