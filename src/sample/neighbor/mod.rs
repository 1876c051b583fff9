//! Neighbour sampling: some edges at the roots, then some at the nodes that those lead to, and so on.
//!
//! It is bound by the latency of memory, since nearly every read misses the cache. So a hop is a series of passes, each
//! of which knows its addresses early enough to prefetch them: find the frontier's columns, pick positions in them,
//! read the edges there, and relabel their far ends.

mod bans;
mod columns;
mod expand;
mod hops;
mod last_hop;
mod latest;
mod options;
mod pick;
mod race;
mod request;
mod reshape;
mod sampler;
mod subgraph;
#[cfg(test)]
mod tests;

pub(crate) use options::NeighborOptions;
pub use options::{Direction, LastHop, SubgraphType, TemporalStrategy};
pub(super) use sampler::NeighborSampler;
