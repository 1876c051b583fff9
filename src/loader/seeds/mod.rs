//! Choosing the seeds of each batch.
//!
//! A [`SeedSource`] holds a loader's seeds with their times and labels. It gives the seeds of any step of any epoch,
//! and checks those that a caller gives in a [`SampleRequest`].

mod labels;
mod list;
mod options;
mod pairs;
mod per_seed;
mod repeats;
mod request;
mod schedule;
mod seed_type;
mod shuffle;
mod source;
mod steps;

pub use list::Seeds;
pub(super) use options::{SeedArrays, SeedOptions};
pub(crate) use pairs::Pairs;
pub use request::SampleRequest;
pub(super) use seed_type::SeedType;
pub(super) use source::{SeedSource, SourceInputs};
