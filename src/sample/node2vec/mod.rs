//! Node2Vec's batches: random walks along out-edges, which may favour or shun going back and going further away.

mod bias;
mod sampler;

pub use sampler::Node2Vec;
pub(super) use sampler::Node2VecSampler;
