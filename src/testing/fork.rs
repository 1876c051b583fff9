//! A test's ranks in a process that has one thread, as those of C and C++ have.

use super::options::Ranks;
use super::output::Outputs;
use super::verdict::{Verdict, report_on};
use crate::error::{Error, Result};
use crate::group::Rank;
use crate::os::descriptors;
use crate::os::process::stack_trace;

/// How a test whose ranks were forked has ended.
pub struct ForkedTest {
    /// The ranks' results. Failed assertions come ahead of any other error, and [`Error::Skipped`] last.
    pub results: Result<Vec<Vec<u8>>>,
    /// What the ranks printed, and how to repeat their delays.
    pub output: String,
}

/// Forks the ranks of a test.
pub fn fork_test(ranks: &Ranks, mut body: impl FnMut(Rank) -> Result<Vec<u8>>) -> Result<ForkedTest> {
    let group = ranks.group()?;
    let outputs = Outputs::new(group.checked_size()?)?;
    let outcome = group.fork_for_outcome(&mut |rank: Rank| {
        descriptors::redirect_output(&outputs.of(rank.index())?)?;
        stack_trace::install();
        report_on(rank, |rank| ranks.disturb(&rank).and_then(|()| body(rank)))
    })?;
    let Verdict { results, error, assertions, skipped } = Verdict::of(outcome, ranks)?;
    let mut output = outputs.text(|_| true)? + &ranks.how_to_repeat();
    if let (Some(_), Some(error)) = (&assertions, &error) {
        output += &format!("The group's first error: {}\n", error.to_string().lines().next().unwrap_or_default());
    }
    // UBSan goes on after a fault, and only prints it.
    let undefined = output.lines().find(|line| line.contains(": runtime error: "));
    let error = error.or(undefined.map(|line| Error::Assertion { message: line.into() }));
    let error = assertions.or(error).or(skipped.map(|reason| Error::Skipped { reason })).or(ranks.missed_kill());
    Ok(ForkedTest { results: error.map_or(Ok(results.into_iter().flatten().collect()), Err), output })
}
