//! Starting ranks by fork, and supervising them until all are gone.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::all_reduce::Staging;
use super::control::Control;
use super::{GroupBuilder, Rank, result};
use crate::error::{Failure, Result, panic_message};
use crate::os::futex::Stopwatch;
use crate::os::poison;
use crate::os::process::{Child, Forked, Forker};

struct Running {
    index: usize,
    child: Child,
    result: result::Receiver,
}

pub(super) fn run<T: Serialize + DeserializeOwned>(
    options: &GroupBuilder,
    mut body: impl FnMut(Rank) -> Result<T>,
) -> Result<Vec<T>> {
    let control = Arc::new(Control::new(options.size, options.timeout)?);
    let staging = Staging::new(options.size)?;
    let supervisor = std::process::id();
    let forker = Forker::new()?;
    let mut running: Vec<Running> = Vec::new();
    for index in 0..options.size {
        let (sender, result) = result::channel()?;
        match forker.fork()? {
            Forked::Parent(child) => running.push(Running { index, child, result }),
            Forked::Child(child) => child.run(|| {
                drop(result);
                running.into_iter().for_each(|sibling| sibling.child.disown());
                let rank = Rank::new(index, supervisor, control.clone(), staging);
                // By reference: what the closure owns is dropped once, by the supervisor.
                run_rank(&control, rank, sender, &mut body);
            }),
        }
    }
    supervise(&control, running, options.grace)
}

fn run_rank<T: Serialize>(control: &Control, rank: Rank, sender: result::Sender, body: impl FnOnce(Rank) -> Result<T>) {
    let index = rank.index();
    poison::set_current(rank.poison());
    control.announce_start(index);
    let cause = match panic::catch_unwind(AssertUnwindSafe(|| sender.send(&body(rank)?))) {
        Ok(Ok(())) => return control.announce_return(index),
        Ok(Err(error)) => Failure::Error(Box::new(error)),
        Err(payload) => Failure::Panic(panic_message(&*payload)),
    };
    control.fail_rank(index, index, std::process::id(), cause);
}

fn supervise<T: DeserializeOwned>(control: &Control, mut running: Vec<Running>, grace: Duration) -> Result<Vec<T>> {
    let mut results = Vec::new();
    let mut since_failure: Option<Stopwatch> = None;
    while !running.is_empty() {
        // The timeout also lets this notice poison from ranks that then fail to end.
        let mut timeout = Stopwatch::LONGEST_SLEEP;
        if control.poison.check().is_err() {
            match grace.checked_sub(since_failure.get_or_insert_with(Stopwatch::start).read()) {
                Some(left) => timeout = left.clamp(Duration::from_millis(1), timeout),
                None => break,
            }
        }
        let Some(ended) = Child::wait_any(running.iter().map(|rank| &rank.child), timeout)? else { continue };
        let Running { index, child, result } = running.swap_remove(ended);
        let (pid, end) = (child.pid(), child.reap());
        let cause = match result.receive() {
            Some(Ok(value)) => {
                // The rank has said so itself, unless it was killed just after sending.
                control.announce_return(index);
                results.push((index, value));
                continue;
            }
            Some(Err(error)) => Failure::Error(Box::new(error)),
            None => end,
        };
        control.fail_rank(control.supervisor(), index, pid, cause);
    }
    // Stragglers die side by side, and are then reaped one by one.
    running.iter().for_each(|rank| rank.child.kill());
    drop(running);
    control.poison.check()?;
    results.sort_unstable_by_key(|&(index, _)| index);
    Ok(results.into_iter().map(|(_, value)| value).collect())
}
