//! The parts of the test harness for a runtime that starts a test's ranks itself.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::group::{self, Rank};
pub use crate::os::process::coverage::{CoverageFunction, note_coverage};
use crate::testing::Ranks;
pub use crate::testing::fork::{ForkedTest, fork_test};

/// Fails for options that no test can have.
pub fn check_test(ranks: &Ranks) -> Result<()> {
    ranks.group().map(drop)
}

/// A collective that starts a rank's faults.
pub fn inject_faults(ranks: &Ranks, rank: &Rank) -> Result<()> {
    ranks.disturb(rank)
}

/// The error of a test whose group has not failed, if one of its ranks was to be killed.
pub fn missed_kill(ranks: &Ranks) -> Option<Error> {
    ranks.missed_kill()
}

/// A line that tells how to get the same random delays, or nothing.
pub fn how_to_repeat(ranks: &Ranks) -> String {
    ranks.how_to_repeat()
}

/// Fails the group `name` for having passed its `deadline`. It gives that error and the ranks that wait for nothing.
pub fn expire_group(name: &str, deadline: Duration) -> Result<(Error, Vec<usize>)> {
    group::expire(name, deadline)
}

/// [`Error::Assertion`].
pub fn assertion(message: String) -> Error {
    Error::Assertion { message }
}
