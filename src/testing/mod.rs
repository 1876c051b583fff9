//! Multi-process tests from an ordinary `#[test]`, under `cargo test` and nextest alike.
//!
//! ```standalone_crate
//! let sizes = hivemem::testing::run(3, |rank| {
//!     rank.barrier()?;
//!     Ok(rank.size())
//! });
//! assert_eq!(sizes, [3, 3, 3]);
//! ```
//!
//! Each rank is the test binary, run again for this one test. It runs the test from its top, and
//! becomes a rank on reaching the call. Earlier calls give it the results that they gave the test. So
//! what comes before a call must take the same path in every process, and is done by each of them.
//! The mutable tensors that the test has made on its own thread are shared with its ranks, as under
//! [`Group::fork`](crate::Group::fork). Ranks share no other memory, and no files but those in [`folder`].

pub(crate) mod fork;
mod options;
mod output;
mod rerun;
mod tensors;
mod verdict;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;

pub use options::Ranks;
use serde::Serialize;
use serde::de::DeserializeOwned;

use self::verdict::Verdict;
use crate::error::{Error, Failure, Result};
use crate::group::Rank;
use crate::ipc::value::{decode, encode};
use crate::os::process;

/// Runs `body` on `size` ranks, and gives their results in order, or none if one [skips](skip) the test.
///
/// # Panics
/// If a rank fails, with its number and its message, or if the ranks take over a minute, with where
/// each of them waits.
#[track_caller]
pub fn run<T: Serialize + DeserializeOwned>(size: usize, body: impl FnOnce(Rank) -> Result<T>) -> Vec<T> {
    Ranks::new(size).run(body)
}

/// Runs `body` in a process of its own, in which [`Group::fork`](crate::Group::fork) works though the test harness has
/// threads. The groups that it forks have the test's timeout and random delays.
///
/// # Panics
/// If `body` fails or [skips](skip). For that, and for options, it is `Ranks::new(1).run(|_| body())`.
#[track_caller]
pub fn isolated<T: Serialize + DeserializeOwned>(body: impl FnOnce() -> Result<T>) -> T {
    run(1, |_| body()).pop().expect("the test was skipped, so there is no result")
}

/// The error that a rank returns to skip its test. Rust's harness knows no skips, so the test passes and says why.
pub fn skip(reason: impl Display) -> Error {
    Error::Skipped { reason: reason.to_string() }
}

/// A folder that is the same in the test and in all of its ranks, and that goes when the test ends.
///
/// # Panics
/// If it cannot be made.
#[track_caller]
pub fn folder() -> PathBuf {
    expect(rerun::folder())
}

/// Whether this process is one of a test's ranks, on its way to its call. A test can leave out there
/// what it alone should do, such as starting a server.
pub fn is_rank() -> bool {
    rerun::is_rank()
}

/// Kills this process with SIGKILL, as a crash at this very point would.
pub fn die() -> ! {
    process::kill_current()
}

#[track_caller]
fn expect<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}

/// How a test's ranks ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The group's error, if it failed, or if a rank that was to be killed has finished.
    pub error: Option<Error>,
    /// The result of each rank that gave one. A rank may give one after the group has failed.
    pub results: Vec<Option<T>>,
    /// A rank's reason to [skip] the test.
    pub skipped: Option<String>,
}

impl Ranks {
    /// Like [`run`], with these options.
    #[track_caller]
    pub fn run<T: Serialize + DeserializeOwned>(&self, body: impl FnOnce(Rank) -> Result<T>) -> Vec<T> {
        match self.try_run(body) {
            Outcome { error: Some(error), .. } => self.fail_test(&error),
            Outcome { skipped: Some(reason), .. } => {
                // The harness would hide what `eprintln` prints in a test that passes.
                let _ = writeln!(io::stderr(), "skipped: {reason}");
                Vec::new()
            }
            Outcome { results, .. } => results.into_iter().flatten().collect(),
        }
    }

    /// Like [`run`](Self::run), for a group that is meant to fail.
    ///
    /// # Panics
    /// If the ranks cannot be started, or if the group fails in another way than by a panic and an assertion then fails
    /// in a rank that is left. Also if a survivor of a kill or a skip crashes or hangs.
    #[track_caller]
    pub fn try_run<T: Serialize + DeserializeOwned>(&self, body: impl FnOnce(Rank) -> Result<T>) -> Outcome<T> {
        let disturbed = |rank: Rank| encode(&self.disturb(&rank).and_then(|()| body(rank))?, "the result");
        let outcome = self.group().and_then(|group| rerun::call(&group, disturbed));
        let Verdict { results, error, assertions, skipped } =
            expect(outcome.and_then(|outcome| Verdict::of(outcome, self)));
        if let Some(assertions) = assertions
            && !matches!(error, Some(Error::RankFailed { cause: Failure::Panic(_), .. }))
        {
            let first = error.map(|error| format!("\nThe group's first error: {error}")).unwrap_or_default();
            self.fail_test(&format!("{assertions}{first}"));
        }
        let results = results.iter().map(|bytes| bytes.as_ref().map(|bytes| decode(bytes, "the result")).transpose());
        let error = error.or_else(|| self.missed_kill().filter(|_| skipped.is_none()));
        Outcome { results: expect(results.collect()), error, skipped }
    }

    #[track_caller]
    fn fail_test(&self, error: &dyn Display) -> ! {
        panic!("{}", format!("{error}\n{}", self.how_to_repeat()).trim_end())
    }
}
