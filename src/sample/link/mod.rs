//! Seeds that are links: drawing negatives, and keeping the links out of their batch. Any sampler takes it from there.

mod candidates;
mod exclusion;
mod negatives;
mod options;
mod sampler;

pub use options::Exclude;
pub(super) use options::Links;
pub(crate) use options::{LinkOptions, NegativeMode, NegativeOptions};
pub(super) use sampler::LinkSampler;
