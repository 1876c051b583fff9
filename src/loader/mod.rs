//! Loaders: epochs of mini-batches, and single batches on request.
//!
//! Every batch takes one path:
//!
//! 1. A seed source gives its seeds, on the caller's thread. See `seeds`.
//! 2. The [`BatchMaker`](batch_maker::BatchMaker) samples its subgraph and gathers the rows that cannot change. The
//!    workers of a [`Prefetcher`] do that ahead of time.
//! 3. At the handover, the caller's thread gathers the other rows.

mod batch_maker;
mod builder;
mod epoch;
mod gather;
pub(crate) mod guides;
mod loaders;
mod methods;
mod negatives;
mod options;
mod prefetch;
mod seeds;
mod spec;
mod statistics;
#[cfg(test)]
mod tests;
mod values;

pub use builder::{LinkNeighborLoaderBuilder, LoaderBuilder, NeighborLoaderBuilder};
pub use epoch::Epoch;
pub use loaders::{FromLinks, FromNodes, LinkNeighborLoader, Loader, NeighborLoader};
pub use negatives::Negatives;
pub use options::BadOption;
pub(crate) use prefetch::Prefetcher;
pub use prefetch::SamplerProgram;
pub(crate) use seeds::Pairs;
pub use seeds::{SampleRequest, Seeds};
pub(crate) use spec::LoaderSpec;
pub use statistics::LoaderStatistics;
pub use values::Values;
