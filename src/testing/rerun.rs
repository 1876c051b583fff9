//! Running the current test again in each rank, up to one of its calls.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::{env, thread};

use serde::{Deserialize, Serialize};
use tempfile::{NamedTempFile, TempDir, TempPath};

use super::output::Outputs;
use super::tensors::{MadeTensors, TensorFiles};
use super::verdict::report_on;
use crate::error::{Context, Error, Result};
use crate::group::{Assignment, GroupBuilder, LeaveGuard, Outcome, Rank, run_and_exit};
use crate::ipc::{decode, encode};
use crate::os::process::{child, stack_trace};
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
    earlier: VecDeque<EarlierCall>,
    files: Vec<TempPath>,
}

#[derive(Clone, Serialize, Deserialize)]
struct EarlierCall {
    outcome: Outcome,
    /// What its ranks left in the test's tensors.
    changed: TensorFiles,
}

#[derive(Serialize, Deserialize)]
struct Arguments {
    /// The calls that the rank has yet to pass.
    earlier: VecDeque<EarlierCall>,
    /// Those of the test's tensors.
    segments: TensorFiles,
}

/// What a process that is one of a test's ranks keeps on its way to its call.
struct TestRank {
    leave_guard: Arc<LeaveGuard>,
    arguments: Arguments,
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
pub(super) fn call(group: &GroupBuilder, body: impl FnOnce(Rank) -> Result<Vec<u8>>) -> Result<Outcome> {
    if let Some(assignment) = assignment() {
        stack_trace::install();
        let admission = assignment.join();
        child::note_idle_threads(idle_threads());
        let arguments = decode(&admission.arguments, "the earlier outcomes")?;
        *lock(&RANK) = Some(TestRank { leave_guard: admission.leave_guard, arguments });
    }
    let mut rank = lock(&RANK);
    let Some(TestRank { leave_guard, arguments }) = &mut *rank else {
        drop(rank);
        return start(group);
    };
    let (leave_guard, mut prepared) = (leave_guard.clone(), Ok(()));
    if let Some(EarlierCall { outcome, changed }) = arguments.earlier.pop_front() {
        prepared = MadeTensors::now().fill_from(&changed);
        if prepared.is_ok() {
            return Ok(outcome);
        }
    }
    let prepared = prepared.and_then(|()| MadeTensors::now().switch_to(&arguments.segments));
    let unpaired = MadeTensors::now().unpaired(&arguments.segments);
    drop(rank);
    run_and_exit(&leave_guard, |rank| {
        prepared.and_then(|()| report_on(rank, |rank| unpaired.left_alone_by(|| body(rank))))
    })
}

/// A rank has the thread that watches its supervisor, and the harness's main thread, which waits for the test.
fn idle_threads() -> usize {
    if thread::current().name() == Some("main") { 1 } else { 2 }
}

fn start(group: &GroupBuilder) -> Result<Outcome> {
    // Ranks exit with no destructors, so their temporary files go where the test can remove them.
    let (shared, scratch) = (folder()?, tempfile::tempdir().cannot("make a temporary folder")?);
    let outputs = Outputs::new(group.checked_size()?)?;
    let prepare = |command: &mut Command, rank| {
        match thread::current().name() {
            // A program with no harness, such as a doctest.
            Some("main") => command.args(env::args_os().skip(1)),
            Some(test) => command.args(["--exact", test, "--include-ignored", "--nocapture", "--quiet"]),
            None => return Err(Error::bad_argument("ranks must be started from the test's own thread")),
        };
        command.env(FOLDER, &shared).env("TMPDIR", scratch.path());
        command.stdin(Stdio::null()).stdout(outputs.of(rank)?).stderr(outputs.of(rank)?);
        Ok(())
    };
    let reason = "before it came to this call; start ranks from the test's own thread, by the same path in every run";
    let tensors = MadeTensors::now();
    let (hashes, segments) = (tensors.hashes(), tensors.segments()?);
    let arguments = Arguments { earlier: TEST.with_borrow(|test| test.earlier.clone()), segments };
    let outcome = group.spawn_with(ENTRY, reason.into(), encode(&arguments, "the earlier outcomes")?, prepare)?;

    // The harness shows this with the test's own output.
    print!("{}", outputs.text(|line| !matches!(line, "" | "running 1 test"))?);
    let changed = tensors.save_changed(hashes, new_file)?;
    TEST.with_borrow_mut(|test| test.earlier.push_back(EarlierCall { outcome: outcome.clone(), changed }));
    Ok(outcome)
}

/// An empty file that goes with the test.
fn new_file() -> Result<PathBuf> {
    let file = NamedTempFile::new().cannot("make a temporary file")?.into_temp_path();
    let path = file.to_path_buf();
    TEST.with_borrow_mut(|test| test.files.push(file));
    Ok(path)
}
