//! A coordinator whose ranks are its children.

use std::os::fd::AsFd;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Coordinator;
use crate::error::{Error, Failure, Result};
use crate::group::shared::control::Phase;
use crate::group::shared::message::Message;
use crate::ipc::Transport;
use crate::os::process::child::Child;
use crate::os::process::stack_trace::SHOW_STACK;
use crate::os::socket::connection::Connection;
use crate::os::sync::futex::Stopwatch;

/// Dropping it kills and reaps the ranks that are left.
pub(in crate::group) struct Supervisor {
    children: Vec<Option<Child>>,
    pub coordinator: Coordinator,
    /// How ranks ended, in the order in which they did. Those killed after the grace are not here.
    pub ends: Vec<RankEnd>,
    start: Start,
    results: Vec<Option<Vec<u8>>>,
    limits: Limits,
    since_failure: Option<Stopwatch>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::group) struct Limits {
    pub grace: Duration,
    pub deadline: Option<Duration>,
    /// A test's ranks that are busy at the deadline or after the grace are asked for their stacks.
    pub is_test: bool,
}

const TIME_TO_PRINT_A_STACK: Duration = Duration::from_secs(3);

pub(in crate::group) struct RankEnd {
    pub rank: usize,
    /// An exit with status 0 is among these.
    pub how: Failure,
}

/// How the ranks were started, which says what it takes for one to end well.
pub(in crate::group) enum Start {
    /// A result.
    Fork,
    /// A result. Where a rank exits before it has joined, this is the likely reason.
    Spawn(String),
    /// A status of 0.
    Launch,
}

/// The results of the ranks that gave one, and the group's error.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Outcome {
    pub results: Vec<Option<Vec<u8>>>,
    pub error: Option<Error>,
    /// How each rank's process ended, unless it was killed after the grace.
    pub ends: Vec<Option<Failure>>,
}

impl Outcome {
    pub(in crate::group) fn all<T>(self, decode: fn(&[u8], &str) -> Result<T>) -> Result<Vec<T>> {
        self.error.map_or(Ok(()), Err)?;
        self.results.into_iter().flatten().map(|bytes| decode(&bytes, "the result")).collect()
    }
}

impl Supervisor {
    pub fn new(coordinator: Coordinator, start: Start, limits: Limits) -> Self {
        let results = vec![None; coordinator.control.size];
        Self { children: Vec::new(), coordinator, ends: Vec::new(), start, results, limits, since_failure: None }
    }

    /// Takes on the next rank.
    pub fn adopt(&mut self, child: Child, connection: Option<Connection>) {
        self.coordinator.expect(self.children.len(), child.pid(), connection);
        self.children.push(Some(child));
    }

    pub fn signal(&self, signal: i32) {
        self.children.iter().flatten().for_each(|child| child.signal(signal));
    }

    /// Supervises for at most `timeout`, and says whether all ranks have ended.
    pub fn step(&mut self, mut timeout: Duration) -> Result<bool> {
        if self.coordinator.control.poison.check().is_err() {
            match self.limits.grace.checked_sub(self.since_failure.get_or_insert_with(Stopwatch::start).read()) {
                Some(left) => timeout = timeout.min(left.max(Duration::from_millis(1))),
                None if self.limits.is_test => self.ask_for_stacks(0..self.children.len()),
                None => {
                    // Stragglers die side by side, and are then reaped one by one.
                    self.signal(nix::libc::SIGKILL);
                    self.children.clear();
                }
            }
        }
        let (mut ended, mut watched, mut endings) = (Vec::new(), Vec::new(), Vec::new());
        for (rank, child) in self.children.iter().enumerate() {
            match child.as_ref().map(Child::ending) {
                Some(Some(watch)) => {
                    watched.push(rank);
                    endings.push(watch.as_fd());
                }
                Some(None) => ended.push(rank),
                None => {}
            }
        }
        if ended.is_empty() && !watched.is_empty() {
            ended.extend(self.coordinator.turn(timeout, &endings)?.into_iter().map(|at| watched[at]));
        }
        // Ends are read first, so that the result of a rank that has ended is among those read.
        while let Some(Message { from, body, .. }) = self.coordinator.endpoints.result(&self.coordinator.control)? {
            self.results[from] = Some(body.into_bytes("the result")?);
        }
        ended.into_iter().for_each(|rank| self.reap(rank));
        Ok(self.children.iter().all(Option::is_none))
    }

    fn reap(&mut self, rank: usize) {
        let Some(end) = self.children[rank].take().map(|mut child| child.end()) else { return };
        let failure = match (&self.start, &end) {
            (Start::Launch, Failure::Exit(0)) => None,
            // valgrind and the sanitizers report what they have found by the status.
            (_, Failure::Exit(1..)) if self.results[rank].is_some() => Some(end.clone()),
            _ if self.results[rank].is_some() && !self.is_still_needed(rank, &end) => None,
            (Start::Spawn(reason), Failure::Exit(_)) if !self.coordinator.has_joined(rank) => {
                Some(Failure::Error(Box::new(Error::bad_argument(format!("it {end} {reason}")))))
            }
            _ => Some(end.clone()),
        };
        self.coordinator.ended(rank, failure);
        self.ends.push(RankEnd { rank, how: end });
    }

    /// Whether a rank was killed after its result, while it was serving its rows to others.
    fn is_still_needed(&self, rank: usize, end: &Failure) -> bool {
        let control = &self.coordinator.control;
        let serving =
            self.coordinator.transport() == Some(Transport::Channel) && control.slot(rank).phase() < Phase::Gone;
        serving && *end != Failure::Exit(0) && control.before(Phase::Returned).any(|other| other != rank)
    }

    /// Supervises until all ranks have ended. After the deadline, the group fails.
    pub fn finish(mut self) -> Result<Outcome> {
        let (control, mut stopwatch) = (self.coordinator.control.clone(), Stopwatch::start());
        let deadline = self.limits.deadline.unwrap_or(Duration::MAX);
        loop {
            let left = control.poison.check().map_or(Duration::MAX, |()| deadline.saturating_sub(stopwatch.read()));
            if left.is_zero() {
                self.expire(deadline);
            } else if self.step(left)? {
                let end_of = |rank| self.ends.iter().find(|end| end.rank == rank).map(|end| end.how.clone());
                let ends = (0..control.size).map(end_of).collect();
                return Ok(Outcome { results: self.results, error: control.poison.check().err(), ends });
            }
        }
    }

    fn expire(&mut self, deadline: Duration) {
        let (_, busy) = self.coordinator.expire(deadline);
        if self.limits.is_test {
            self.ask_for_stacks(busy);
        }
    }

    /// They then have a last grace, in which to print them.
    fn ask_for_stacks(&mut self, ranks: impl IntoIterator<Item = usize>) {
        let children = ranks.into_iter().filter_map(|rank| self.children[rank].as_ref());
        children.for_each(|child| child.signal(SHOW_STACK as i32));
        (self.limits.grace, self.limits.is_test, self.since_failure) = (TIME_TO_PRINT_A_STACK, false, None);
    }
}
