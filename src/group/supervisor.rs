//! A coordinator whose ranks are its children, and what such a child runs.

use std::os::fd::AsFd;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::coordinator::Coordinator;
use super::member::Member;
use super::post::{self, Letter, Parcel, Topic};
use super::protocol::Endpoint;
use super::team::Team;
use super::world::State;
use super::{GroupBuilder, Rank, Transport};
use crate::error::{Context, Error, Failure, Result, panic_message};
use crate::ipc::value;
use crate::os::process::child::Child;
use crate::os::socket::address::Address;
use crate::os::socket::connection::Connection;
use crate::os::sync::futex::Stopwatch;

/// Dropping it kills and reaps the ranks that are left.
pub(super) struct Supervisor {
    children: Vec<Option<Child>>,
    pub coordinator: Coordinator,
    /// How ranks ended, in the order in which they did. Those killed after the grace are not here.
    pub ends: Vec<(usize, Failure)>,
    start: Start,
    results: Vec<Option<Vec<u8>>>,
    grace: Duration,
    since_failure: Option<Stopwatch>,
}

/// How the ranks were started, which says what it takes for one to end well.
pub(super) enum Start {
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
    pub(super) fn all<T>(self, decode: fn(&[u8], &str) -> Result<T>) -> Result<Vec<T>> {
        self.error.map_or(Ok(()), Err)?;
        self.results.into_iter().flatten().map(|bytes| decode(&bytes, "the result")).collect()
    }
}

impl Supervisor {
    pub fn new(options: &GroupBuilder, start: Start) -> Result<Self> {
        let address = options.name.as_deref().map_or_else(|| Ok(Address::fresh("group")), Address::parse)?;
        let coordinator = Coordinator::new(options, address, None)?;
        let results = vec![None; coordinator.world.size];
        Ok(Self {
            children: Vec::new(),
            coordinator,
            ends: Vec::new(),
            start,
            results,
            grace: options.grace,
            since_failure: None,
        })
    }

    /// Takes on the next rank.
    pub fn adopt(&mut self, child: Child, link: Option<Connection>) {
        self.coordinator.expect(self.children.len(), child.pid(), link);
        self.children.push(Some(child));
    }

    pub fn signal(&self, signal: i32) {
        self.children.iter().flatten().for_each(|child| child.signal(signal));
    }

    /// Supervises for at most `timeout`, and says whether all ranks have ended.
    pub fn step(&mut self, mut timeout: Duration) -> Result<bool> {
        if self.coordinator.world.poison.check().is_err() {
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
        while let Some(Letter { from, body, .. }) = self.coordinator.endpoints.result(&self.coordinator.world)? {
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
        self.ends.push((rank, end));
    }

    /// Whether a rank was killed after its result, while it was serving its rows to others.
    fn is_still_needed(&self, rank: usize, end: &Failure) -> bool {
        let world = &self.coordinator.world;
        let serving =
            self.coordinator.transport() == Some(Transport::Channel) && world.seat(rank).state() < State::Gone;
        serving && *end != Failure::Exit(0) && world.before(State::Returned).any(|other| other != rank)
    }

    /// Supervises until all ranks have ended. After `limit`, the group fails.
    pub fn finish(mut self, limit: Duration) -> Result<Outcome> {
        let (world, mut stopwatch) = (self.coordinator.world.clone(), Stopwatch::start());
        while !self.step(Duration::MAX)? {
            if stopwatch.read() > limit && world.poison.check().is_ok() {
                let ranks = Vec::from_iter((0..world.size).map(|rank| world.describe(rank))).join(", ");
                world.fail(
                    world.coordinator(),
                    Error::Timeout { what: format!("the ranks to finish: {ranks}"), after: limit },
                );
            }
        }
        Ok(Outcome { results: self.results, error: world.poison.check().err() })
    }
}

/// Runs a supervised rank from start to end. How that went, the supervisor hears from the group.
pub(crate) fn run_rank<T: Serialize + DeserializeOwned>(member: &Arc<Member>, body: impl FnOnce(Rank) -> Result<T>) {
    let run = || {
        // No work is done whose result could not be sent.
        let results = member.on_line(|line| line.endpoint(Endpoint::Results))?.sender()?;
        let result = body(Rank { team: Team::whole(member.clone()), presence: None })?;
        let body = Parcel::new(value::encode(&result, "the result")?, "the result")?;
        drop(result);
        // The supervisor empties this channel in every turn, and its death is this rank's too.
        let letter = Letter { from: member.index, topic: Topic::Plain, body };
        post::send(&results, letter, member.world.results_under_way()).cannot("send the result")
    };
    match panic::catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(())) if member.transport == Transport::Channel => _ = member.outstay(State::Returned),
        Ok(Ok(())) => {}
        Ok(Err(error)) => _ = member.fail(error),
        Err(payload) => {
            _ = member.world.fail_rank(member.index, member.index, Failure::Panic(panic_message(&*payload)))
        }
    }
    member.world.advance(member.index, State::Gone);
}
