//! The ways to start a group or to join one.

mod builder;
mod fork;
mod job;
mod join;
mod launch;
mod spawn;
mod within_test;

pub use builder::GroupBuilder;
pub use job::{Job, launched_job, place_among_machines};
pub(crate) use join::expire;
pub use launch::Launched;
pub use spawn::Entry;
pub(crate) use spawn::{Assignment, enter, run_and_exit};
pub(crate) use within_test::EnclosingTest;
