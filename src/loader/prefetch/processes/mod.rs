//! Sampler processes, which prepare a loader's batches in shared memory.
//!
//! They map the loader's frozen tensors and get its sampler. The thread that asks for a batch deals out the seeds and
//! waits on their connections and pidfds, so the loader needs no thread of its own.

mod parent;
mod program;
mod protocol;
mod worker;

pub(super) use parent::WorkerProcesses;
pub use program::SamplerProgram;
