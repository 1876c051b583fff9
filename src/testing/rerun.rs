//! Running the current test again in each rank, up to one of its calls.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, thread};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use crate::error::{Context, Error, Result};
use crate::group::{Assignment, GroupBuilder, LeaveGuard, Outcome, Rank, run_and_exit};
use crate::ipc::{decode, encode};
use crate::os::sync::parallel::lock;

const ENTRY: &str = "a test";
const FOLDER: &str = "HIVEMEM_TEST_FOLDER";

thread_local! {
    /// The harness gives each test a thread, so this ends with the test.
    static TEST: RefCell<Test> = RefCell::default();
}

#[derive(Default)]
struct Test {
    folder: Option<TempDir>,
    outcomes: Vec<Outcome>,
}

/// What a process that is one of a test's ranks keeps on its way to its call.
struct TestRank {
    leave_guard: Arc<LeaveGuard>,
    /// The outcomes of the calls that it has yet to pass.
    earlier: VecDeque<Outcome>,
}

static RANK: Mutex<Option<TestRank>> = Mutex::new(None);

fn assignment() -> Option<Assignment> {
    Assignment::current().filter(|assignment| assignment.entry == ENTRY)
}

pub(super) fn is_rank() -> bool {
    assignment().is_some() || lock(&RANK).is_some()
}

pub(super) fn folder() -> Result<PathBuf> {
    if let Some(folder) = env::var_os(FOLDER)
        && is_rank()
    {
        return Ok(folder.into());
    }
    TEST.with_borrow_mut(|test| {
        let folder = test.folder.take().map_or_else(tempfile::tempdir, Ok).cannot("make a temporary folder")?;
        Ok(test.folder.insert(folder).path().into())
    })
}

/// In the test, starts the ranks. In a rank, passes an earlier call, or runs `body` and exits.
pub(super) fn call<T: Serialize + DeserializeOwned>(
    group: &GroupBuilder,
    limit: Duration,
    body: impl FnOnce(Rank) -> Result<T>,
) -> Result<Outcome> {
    if let Some(assignment) = assignment() {
        let admission = assignment.join();
        let earlier = decode(&admission.arguments, "the earlier outcomes")?;
        *lock(&RANK) = Some(TestRank { leave_guard: admission.leave_guard, earlier });
    }
    let mut rank = lock(&RANK);
    let Some(TestRank { leave_guard, earlier }) = &mut *rank else {
        drop(rank);
        return start(group, limit);
    };
    if let Some(outcome) = earlier.pop_front() {
        return Ok(outcome);
    }
    let leave_guard = leave_guard.clone();
    drop(rank);
    run_and_exit(&leave_guard, body)
}

fn start(group: &GroupBuilder, limit: Duration) -> Result<Outcome> {
    // Ranks exit with no destructors, so their temporary files go where the test can remove them.
    let (shared, scratch) = (folder()?, tempfile::tempdir().cannot("make a temporary folder")?);
    let log = |rank: usize| scratch.path().join(format!("output-{rank}"));
    let prepare = |command: &mut Command, rank| {
        match thread::current().name() {
            // A program with no harness, such as a doctest.
            Some("main") => command.args(env::args_os().skip(1)),
            Some(test) => command.args(["--exact", test, "--include-ignored", "--nocapture", "--quiet"]),
            None => return Err(Error::bad_argument("ranks must be started from the test's own thread")),
        };
        let output =
            File::create(log(rank)).and_then(|file| Ok((file.try_clone()?, file))).cannot_at("create", &log(rank))?;
        command
            .env(FOLDER, &shared)
            .env("TMPDIR", scratch.path())
            .stdin(Stdio::null())
            .stdout(output.0)
            .stderr(output.1);
        Ok(())
    };
    let reason = "before it came to this call; start ranks from the test's own thread, by the same path in every run";
    let earlier = TEST.with_borrow(|test| encode(&test.outcomes, "the earlier outcomes"))?;
    let outcome = group.spawn_with(ENTRY, reason.into(), earlier, limit, prepare)?;

    // The harness shows this with the test's own output.
    for rank in 0..outcome.results.len() {
        let output = fs::read(log(rank)).cannot_at("read", &log(rank))?;
        let output = String::from_utf8_lossy(&output);
        output
            .lines()
            .filter(|line| !matches!(*line, "" | "running 1 test"))
            .for_each(|line| println!("[{rank}] {line}"));
    }
    TEST.with_borrow_mut(|test| test.outcomes.push(outcome.clone()));
    Ok(outcome)
}
