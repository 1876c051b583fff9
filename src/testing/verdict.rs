//! What a test's ranks report, and what that means for the test.

use std::panic::{self, AssertUnwindSafe};

use nix::libc::SIGKILL;
use serde::{Deserialize, Serialize};

use super::options::Ranks;
use crate::error::{Error, Failure, Result, panic_message};
use crate::group::{Outcome, Rank};
use crate::ipc::{decode, encode, value};

/// How one rank's function ended. A group keeps only its first failure, so each rank also reports its own.
#[derive(Serialize, Deserialize)]
enum Report {
    Value(Vec<u8>),
    Skipped(String),
    Failed(Failure),
}

/// How a test's ranks ended.
pub struct Verdict {
    /// The encoded result of each rank that gave one.
    pub results: Vec<Option<Vec<u8>>>,
    /// The group's first error, unless that only follows from a skip.
    pub error: Option<Error>,
    /// The failed assertions of all ranks, and what befell the survivors of a kill or a skip. No test that expects an
    /// error expects these.
    pub assertions: Option<Error>,
    /// A rank's reason to skip the test.
    pub skipped: Option<String>,
}

/// Runs a rank's function, and gives its encoded report.
pub(super) fn report_on(rank: Rank, body: impl FnOnce(Rank) -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let state = rank.state().clone();
    let report = match panic::catch_unwind(AssertUnwindSafe(|| body(rank))) {
        Ok(Ok(value)) => Report::Value(value),
        Ok(Err(Error::Skipped { reason })) => Report::Skipped(reason),
        Ok(Err(error)) => Report::Failed(Failure::Error(Box::new(error))),
        Err(payload) => Report::Failed(Failure::Panic(panic_message(&*payload))),
    };
    if let Report::Failed(failure) = &report {
        state.end_in(failure.clone());
    }
    encode(&report, "the result")
}

impl Verdict {
    pub(super) fn of(Outcome { results, error, ends }: Outcome, ranks: &Ranks) -> Result<Self> {
        let report = |bytes: Vec<u8>| decode::<Report>(&value::decode::<Vec<u8>>(&bytes, "the result")?, "the result");
        let reports = results.into_iter().map(|bytes| bytes.map(report).transpose()).collect::<Result<Vec<_>>>()?;
        let (follows_a_skip, follows_a_kill) = match &error {
            Some(Error::RankFailed { rank, cause: Failure::Returned, .. }) => {
                (matches!(reports[*rank], Some(Report::Skipped(_))), false)
            }
            Some(Error::RankFailed { rank, cause: Failure::Signal(SIGKILL), .. }) => (false, ranks.is_to_kill(*rank)),
            _ => (false, false),
        };
        let (mut results, mut assertions, mut skipped) = (Vec::new(), Vec::new(), None);
        for (rank, (report, end)) in reports.into_iter().zip(ends).enumerate() {
            let mut findings = Vec::new();
            if (follows_a_skip || follows_a_kill) && !ranks.is_to_kill(rank) {
                findings.extend(bad_end(end, report.is_some()));
            }
            results.push(None);
            match report {
                Some(Report::Value(value)) => results[rank] = Some(value),
                Some(Report::Skipped(reason)) => _ = skipped.get_or_insert(reason),
                Some(Report::Failed(failure)) => {
                    if follows_a_kill {
                        findings.extend(survivors_error(&failure, error.as_ref()));
                    }
                    findings.extend(own_failure(failure, error.as_ref(), follows_a_skip));
                }
                None => {}
            }
            assertions.extend(findings.into_iter().map(|text| format!("rank {rank}: {text}")));
        }
        // A test that expects the error of a kill would take another rank's failure for it.
        if let Some(other @ Error::RankFailed { .. }) = &error
            && ranks.kills_at_a_collective()
            && !(follows_a_kill || follows_a_skip)
            && assertions.is_empty()
        {
            assertions.push(format!("the group failed before the kill, so the fault went untested: {other}"));
        }
        let assertions = (!assertions.is_empty()).then(|| Error::Assertion { message: assertions.join("\n") });
        Ok(Self { results, error: error.filter(|_| !follows_a_skip), assertions, skipped })
    }
}

/// What went wrong with the process of a rank that should have outlived the group's failure.
fn bad_end(end: Option<Failure>, has_reported: bool) -> Option<String> {
    match end {
        Some(Failure::Exit(0) | Failure::Vanished) if has_reported => None,
        Some(end) => Some(format!("it {end} after the group had failed")),
        None => Some("it was still running long after the group had failed".into()),
    }
}

/// The text of an error of the program's own, such as an exception in C++, unless it only passes the group's error on.
fn survivors_error(failure: &Failure, error: Option<&Error>) -> Option<String> {
    let Failure::Error(own) = failure else { return None };
    let Error::Other { message } = &**own else { return None };
    let is_passed_on = error.is_some_and(|error| message.contains(&error.to_string()));
    (!is_passed_on).then(|| format!("it failed after the kill: {message}"))
}

/// The text of a failed assertion or of a panic, unless the rank only stumbled over the group's error.
fn own_failure(failure: Failure, error: Option<&Error>, follows_a_skip: bool) -> Option<String> {
    let text = match failure {
        Failure::Panic(text) => text,
        Failure::Error(own) if follows_a_skip || matches!(*own, Error::Assertion { .. }) => own.to_string(),
        _ => return None,
    };
    let has_stumbled = |error: &Error| match follows_a_skip {
        true => text.contains(&error.to_string()) || text.contains(&format!("{error:?}")),
        // This is how `unwrap` and `expect` end their messages.
        false => !text.starts_with("assertion") && text.ends_with(&format!(": {error:?}")),
    };
    (!error.is_some_and(has_stumbled)).then_some(text)
}
