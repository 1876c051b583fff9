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
    grace: Duration,
    since_failure: Option<Stopwatch>,
}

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
}

impl Outcome {
    pub(in crate::group) fn all<T>(self, decode: fn(&[u8], &str) -> Result<T>) -> Result<Vec<T>> {
        self.error.map_or(Ok(()), Err)?;
        self.results.into_iter().flatten().map(|bytes| decode(&bytes, "the result")).collect()
    }
}

impl Supervisor {
    pub fn new(coordinator: Coordinator, start: Start, grace: Duration) -> Self {
        let results = vec![None; coordinator.control.size];
        Self { children: Vec::new(), coordinator, ends: Vec::new(), start, results, grace, since_failure: None }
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
            match self.grace.checked_sub(self.since_failure.get_or_insert_with(Stopwatch::start).read()) {
                Some(left) => timeout = timeout.min(left.max(Duration::from_millis(1))),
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

    /// Supervises until all ranks have ended. After `limit`, the group fails.
    pub fn finish(mut self, limit: Duration) -> Result<Outcome> {
        let (control, mut stopwatch) = (self.coordinator.control.clone(), Stopwatch::start());
        while !self.step(Duration::MAX)? {
            if stopwatch.read() > limit && control.poison.check().is_ok() {
                let ranks = Vec::from_iter((0..control.size).map(|rank| control.describe(rank))).join(", ");
                control.fail(
                    control.coordinator(),
                    Error::Timeout { what: format!("the ranks to finish: {ranks}"), after: limit },
                );
            }
        }
        Ok(Outcome { results: self.results, error: control.poison.check().err() })
    }
}
