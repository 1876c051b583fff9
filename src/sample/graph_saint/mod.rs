//! GraphSAINT's batches: the subgraph among some random nodes, with the norms that make up for their chances.

mod draws;
mod norms;
mod options;
mod sampler;

pub use options::GraphSaint;
pub(super) use sampler::SaintSampler;
