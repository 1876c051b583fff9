//! Preparing batches ahead of their use, on threads or in sampler processes.

mod options;
mod pass;
mod prefetcher;
mod processes;
mod read_ahead;
mod reorder_queue;
mod threads;

pub(super) use options::PrefetchOptions;
pub(crate) use prefetcher::Prefetcher;
pub(super) use prefetcher::WorkerConfig;
pub use processes::SamplerProgram;
