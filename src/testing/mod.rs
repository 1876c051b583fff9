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
//! Ranks share no memory but the group's, and no files but those in [`folder`].

mod rerun;

use std::path::PathBuf;
use std::thread;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};
use crate::group::{Call, Group, Rank};
use crate::ipc::Transport;
use crate::ipc::value::decode;
use crate::os::process;

/// Long enough for the survivors of a failure to give their results on a busy machine.
const GRACE: Duration = Duration::from_secs(10);

/// Runs `body` on `size` ranks, and gives their results in order.
///
/// # Panics
/// If a rank fails, with its number and its message, or if the ranks take over a minute, with where
/// each of them waits.
#[track_caller]
pub fn run<T: Serialize + DeserializeOwned>(size: usize, body: impl FnOnce(Rank) -> Result<T>) -> Vec<T> {
    Ranks::new(size).run(body)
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

/// A test's ranks, with options.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ranks {
    size: usize,
    transport: Transport,
    timeout: Duration,
    kills: Vec<(usize, Duration)>,
    delays: Vec<(usize, Duration)>,
}

/// How a test's ranks ended.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Outcome<T> {
    /// The group's error, if it failed.
    pub error: Option<Error>,
    /// The result of each rank that gave one. A rank may give one after the group has failed.
    pub results: Vec<Option<T>>,
}

impl Ranks {
    /// `size` ranks on the shared transport, which have a minute.
    pub fn new(size: usize) -> Self {
        Self {
            size,
            transport: Transport::Shared,
            timeout: Duration::from_secs(60),
            kills: Vec::new(),
            delays: Vec::new(),
        }
    }

    /// The transport.
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// How long the ranks may take in all.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Kills a rank with SIGKILL, this long after all have started.
    pub fn kill(mut self, rank: usize, after: Duration) -> Self {
        self.kills.push((rank, after));
        self
    }

    /// Has a rank start its work this long after the others.
    pub fn delay(mut self, rank: usize, by: Duration) -> Self {
        self.delays.push((rank, by));
        self
    }

    /// Like [`run`], with these options.
    #[track_caller]
    pub fn run<T: Serialize + DeserializeOwned>(&self, body: impl FnOnce(Rank) -> Result<T>) -> Vec<T> {
        let Outcome { error, results } = self.try_run(body);
        expect(error.map_or(Ok(results.into_iter().flatten().collect()), Err))
    }

    /// Like [`run`](Self::run), for a group that is meant to fail.
    ///
    /// # Panics
    /// If the ranks cannot be started.
    #[track_caller]
    pub fn try_run<T: Serialize + DeserializeOwned>(&self, body: impl FnOnce(Rank) -> Result<T>) -> Outcome<T> {
        if let Some((rank, _)) = self.kills.iter().chain(&self.delays).find(|(rank, _)| *rank >= self.size) {
            panic!("there is no rank {rank} of {} to kill or delay", self.size);
        }
        let group = Group::builder(self.size).transport(self.transport).grace(GRACE);
        let outcome = expect(rerun::call(&group, self.timeout, |rank| self.disturb(&rank).and_then(|()| body(rank))));
        let results =
            outcome.results.iter().map(|bytes| bytes.as_ref().map(|bytes| decode(bytes, "the result")).transpose());
        Outcome { results: expect(results.collect()), error: outcome.error }
    }

    fn disturb(&self, rank: &Rank) -> Result<()> {
        // Unlike a barrier of messages, this lets every rank through, however soon one of them dies.
        rank.meet_in_memory(Call::Other("the test's start"))?;
        let own = |times: &[(usize, Duration)]| {
            times.iter().filter(|(index, _)| *index == rank.index()).map(|&(_, time)| time).min()
        };
        if let Some(after) = own(&self.kills) {
            crate::os::sync::threads::start("hivemem-kill", move || {
                thread::sleep(after);
                die()
            })?;
        }
        thread::sleep(own(&self.delays).unwrap_or_default());
        Ok(())
    }
}
