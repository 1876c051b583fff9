//! HGT's batches: in each hop, a set number of nodes of each type, drawn by how close they are to those in the batch.

mod budget;
mod options;
mod sampler;

pub use options::Hgt;
pub(super) use sampler::HgtSampler;
