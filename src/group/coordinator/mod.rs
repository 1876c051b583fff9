//! The one owner of a group's membership and catalogue.
//!
//! It runs on one thread and never waits for a rank: it polls every socket and pidfd, and answers
//! what is ready.

mod catalogue;
mod endpoints;
pub(super) mod supervisor;

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use self::catalogue::Catalogue;
use self::endpoints::Endpoints;
use crate::error::{Error, Failure, Result};
use crate::group::shared::control::{ControlSegment, Phase};
use crate::group::shared::protocol::{EXCHANGE, Request, Welcome};
use crate::ipc::{Hello, JoinRequest, Status, StatusKind, Transport, answer};
use crate::os::memory::budget;
use crate::os::memory::segment::Shared;
use crate::os::process::{self, Watch};
use crate::os::ready;
use crate::os::socket::address::{Address, own_user};
use crate::os::socket::connection::{Connection, Listener, PATIENCE, Received};
use crate::os::sync::futex::Stopwatch;
use crate::random;

pub(in crate::group) struct CoordinatorOptions {
    pub size: usize,
    pub transport: Option<Transport>,
    pub timeout: Option<Duration>,
}

pub(in crate::group) struct Coordinator {
    pub control: Arc<ControlSegment>,
    pub address: Address,
    pub endpoints: Endpoints,
    /// What a spawned rank is to be given.
    pub arguments: Vec<u8>,
    /// `None` in a supervisor, whose ranks are its own children.
    job: Option<String>,
    /// Where a launcher has not chosen, the first rank to join does.
    transport: Option<Transport>,
    timeout: Duration,
    id: u64,
    exchange: Option<Shared>,
    listener: Option<Listener>,
    callers: Vec<Caller>,
    ranks: Vec<RankEntry>,
    catalogue: Catalogue,
}

/// A process that has yet to say what it wants.
struct Caller {
    connection: Connection,
    waited: Stopwatch,
}

/// What the coordinator holds for one rank.
#[derive(Default)]
struct RankEntry {
    taken: bool,
    connection: Option<Connection>,
    /// The process ID of the supervisor's child, which the supervisor watches itself.
    child: Option<u32>,
    /// The process that joined, if that is another.
    watch: Option<Watch>,
}

#[derive(Clone, Copy)]
enum Source {
    Rank(usize),
    Ending(usize),
    Caller(usize),
    Listener,
    Other(usize),
}

impl Coordinator {
    pub fn new(options: CoordinatorOptions, address: Address, job: Option<String>) -> Result<Self> {
        let control = Arc::new(ControlSegment::new(options.size)?);
        allow_descriptors(control.size);
        Ok(Self {
            listener: Some(Listener::bind(&address)?),
            ranks: (0..control.size).map(|_| RankEntry::default()).collect(),
            control,
            address,
            endpoints: Endpoints::default(),
            arguments: Vec::new(),
            job,
            transport: options.transport,
            timeout: options.timeout.unwrap_or(Duration::from_secs(30 * 60)),
            id: random::fresh(),
            exchange: None,
            callers: Vec::new(),
            catalogue: Catalogue::default(),
        })
    }

    /// Settles the transport, and gives what every rank is told, and the exchange segment.
    pub fn welcome(&mut self, transport: Option<Transport>) -> Result<(Welcome, Option<BorrowedFd<'_>>)> {
        let chosen = *self.transport.get_or_insert(transport.unwrap_or_default());
        if let Some(asked) = transport.filter(|&asked| asked != chosen) {
            return Err(Error::refused(format!("group {} uses the {chosen} transport, and not {asked}", self.address)));
        }
        if chosen == Transport::Channel && self.exchange.is_none() {
            self.exchange = Some(Shared::zeroed(self.control.size * EXCHANGE, "the channel transport")?);
        }
        let supervisor = self.job.is_none().then(process::current);
        let welcome = Welcome {
            group: self.id,
            transport: chosen,
            supervisor,
            timeout: self.timeout,
            arguments: self.arguments.clone(),
        };
        Ok((welcome, self.exchange.as_ref().map(Shared::descriptor)))
    }

    /// Notes the supervisor's child for a rank. A forked one has its connection already.
    pub fn expect(&mut self, rank: usize, pid: u32, connection: Option<Connection>) {
        self.control.slot(rank).set_pid(pid);
        self.ranks[rank] = RankEntry { taken: connection.is_some(), connection, child: Some(pid), watch: None };
    }

    pub fn transport(&self) -> Option<Transport> {
        self.transport
    }

    pub fn has_joined(&self, rank: usize) -> bool {
        self.ranks[rank].taken
    }

    /// Notes that a rank has ended. A failure comes first, so that those who wait for it hear the cause.
    pub fn ended(&mut self, rank: usize, failure: Option<Failure>) {
        if let Some(cause) = failure {
            self.control.fail_rank(self.control.coordinator(), rank, cause);
        }
        self.control.advance(rank, Phase::Gone);
        self.ranks[rank] = RankEntry { taken: true, ..RankEntry::default() };
        self.endpoints.forget(rank);
    }

    /// Fails the group for passing its deadline, and gives its first error and the ranks that were waiting for nothing.
    pub fn expire(&self, deadline: Duration) -> (Error, Vec<usize>) {
        let control = &self.control;
        let is_busy =
            |&rank: &usize| control.slot(rank).phase() == Phase::Running && control.slot(rank).wait().is_none();
        let busy = Vec::from_iter((0..control.size).filter(is_busy));
        let ranks = Vec::from_iter((0..control.size).map(|rank| control.describe(rank))).join(", ");
        let error = Error::Timeout { what: format!("the ranks to finish: {ranks}"), after: deadline };
        (control.fail(control.coordinator(), error), busy)
    }

    /// Whether a group that rank 0 coordinates has any more need of that.
    pub fn is_over(&self) -> bool {
        self.listener.is_none()
            && (self.control.poison.check().is_err() || self.control.before(Phase::Gone).next().is_none())
    }

    /// Waits for at most `timeout`, and answers what has come. It also watches `others`, and gives the
    /// positions of those that are readable.
    pub fn turn(&mut self, timeout: Duration, others: &[BorrowedFd<'_>]) -> Result<Vec<usize>> {
        let mut sources = Vec::new();
        for (rank, entry) in self.ranks.iter().enumerate() {
            sources.extend(entry.connection.iter().map(|connection| (Source::Rank(rank), connection.as_fd())));
            sources.extend(entry.watch.iter().map(|watch| (Source::Ending(rank), watch.as_fd())));
        }
        // From the back, so that taking one out moves none that is still to come.
        sources.extend(
            self.callers.iter().enumerate().rev().map(|(at, caller)| (Source::Caller(at), caller.connection.as_fd())),
        );
        sources.extend(self.listener.iter().map(|listener| (Source::Listener, listener.as_fd())));
        sources.extend(others.iter().enumerate().map(|(at, &other)| (Source::Other(at), other)));
        let (sources, descriptors): (Vec<Source>, Vec<_>) = sources.into_iter().unzip();

        let mut readable = Vec::new();
        for at in ready::wait(&descriptors, timeout.min(Stopwatch::LONGEST_SLEEP))? {
            match sources[at] {
                Source::Rank(rank) => self.hear_rank(rank),
                Source::Ending(rank) => {
                    self.ended(rank, (self.control.slot(rank).phase() < Phase::Gone).then_some(Failure::Vanished));
                }
                Source::Caller(at) => self.hear_caller(at),
                Source::Listener => self.accept()?,
                Source::Other(at) => readable.push(at),
            }
        }
        self.callers.retain_mut(|caller| caller.waited.read() < PATIENCE);
        Ok(readable)
    }

    fn accept(&mut self) -> Result<()> {
        let Some(connection) = self.listener.as_ref().map(Listener::accept).transpose()?.flatten() else {
            return Ok(());
        };
        match connection.user()? {
            user if user == own_user() => self.callers.push(Caller { connection, waited: Stopwatch::start() }),
            user => connection.refuse(Error::refused(format!(
                "group {} belongs to user {}, and not to user {user}",
                self.address,
                own_user()
            ))),
        }
        Ok(())
    }

    fn hear_caller(&mut self, at: usize) {
        let received = self.callers[at].connection.receive();
        if matches!(received, Ok(Received::Nothing)) {
            return;
        }
        let connection = self.callers.swap_remove(at).connection;
        match received {
            Ok(Received::Value(Hello::Join(join), descriptors)) => match self.admit(&connection, &join, descriptors) {
                Ok(true) => self.ranks[join.index].connection = Some(connection),
                Ok(false) => _ = answer(&connection, None::<Welcome>, &[]),
                Err(error) => connection.refuse(error),
            },
            Ok(Received::Value(Hello::Status, _)) => _ = answer(&connection, self.status(), &[]),
            Ok(Received::Value(Hello::Expire(deadline), _)) => _ = answer(&connection, self.expire(deadline), &[]),
            Ok(Received::Value(Hello::Serve, _)) => {
                connection.refuse(Error::refused(format!("{} is a group, and no servable", self.address)));
            }
            Ok(Received::Value(..)) => {
                connection.refuse(Error::refused(format!("{} is a group, and no host", self.address)))
            }
            Ok(_) => {}
            Err(error) => connection.refuse(error),
        }
    }

    /// Gives `false` if the caller should wait for a later group of this name.
    fn admit(&mut self, connection: &Connection, join: &JoinRequest, mut descriptors: Vec<OwnedFd>) -> Result<bool> {
        let (rank, size, address) = (join.index, self.control.size, self.address.clone());
        let taken = self.ranks.get(rank).is_some_and(|entry| entry.taken);
        let refusal = match &self.job {
            Some(job) if *job != join.job => Some("belongs to another job; give each its own name".into()),
            Some(_) if taken && self.control.slot(rank).phase() == Phase::Gone => return Ok(false),
            None if taken && self.control.slot(rank).phase() == Phase::Gone => {
                Some(format!("has had its rank {rank}; a launched rank joins only once"))
            }
            _ if join.size != size || rank >= size => {
                Some(format!("has {size} ranks, and this is rank {rank} of {}", join.size))
            }
            _ => taken.then(|| format!("already has a rank {rank}, which its children cannot be too")),
        };
        if let Some(refusal) = refusal {
            return Err(Error::refused(format!("group {address} {refusal}")));
        }
        let watch = Watch(descriptors.pop().ok_or_else(|| Error::refused("a pidfd did not come"))?);
        let (pid, myself, control) = (connection.pid()?, Watch::current()?, self.control.clone());
        let (welcome, exchange) = self.welcome(join.transport)?;
        let descriptors = Vec::from_iter([myself.as_fd(), control.segment.descriptor()].into_iter().chain(exchange));
        control.slot(rank).set_pid(pid);
        answer(connection, Some(welcome), &descriptors)?;

        let entry = &mut self.ranks[rank];
        entry.taken = true;
        entry.watch = if entry.child == Some(pid) { None } else { Some(watch) };
        Ok(true)
    }

    /// A closed connection says nothing of its rank, whose pidfd does.
    fn hear_rank(&mut self, rank: usize) {
        let Some(connection) = self.ranks[rank].connection.take() else { return };
        let answered = match connection.receive() {
            Ok(Received::Value(request, mut descriptors)) => self.serve(rank, &connection, request, descriptors.pop()),
            Ok(Received::Nothing) => Ok(()),
            Ok(Received::Closed) => return,
            Err(error) => Err(error),
        };
        answered.unwrap_or_else(|error| connection.refuse(error));
        self.ranks[rank].connection = Some(connection);
    }

    fn serve(
        &mut self,
        rank: usize,
        connection: &Connection,
        request: Request,
        segment: Option<OwnedFd>,
    ) -> Result<()> {
        match request {
            Request::Publish { key, item, replace } => self.catalogue.publish(key, item, segment, replace)?,
            Request::Retract(key) => self.catalogue.retract(&key),
            Request::List(prefix) => return answer(connection, self.catalogue.list(&prefix), &[]),
            Request::Fetch(key) => {
                return self
                    .catalogue
                    .fetch(&key)
                    .and_then(|(item, segment)| answer(connection, item, segment.as_slice()));
            }
            Request::OpenGrants => return answer(connection, self.endpoints.open_grants(rank)?, &[]),
            Request::AcceptGrants => self.endpoints.accept_grants(rank)?,
            Request::Grant(which) => self.endpoints.grant(rank, which)?,
            Request::Close => self.listener = None,
        }
        answer(connection, (), &[])
    }

    fn status(&self) -> Status {
        Status {
            transport: self.transport,
            failure: self.control.poison.check().err().map(|error| error.to_string()),
            ranks: (0..self.control.size).map(|rank| self.control.rank_status(rank)).collect(),
            ..Status::new(StatusKind::Group, &self.address, self.catalogue.tensors())
        }
    }
}

/// Raises this process's soft limit on descriptors to what it takes to launch and coordinate `size` ranks.
pub(crate) fn allow_descriptors(size: usize) {
    // A socket, a pidfd, the grants and three inboxes for each rank, and a launcher's pipes and lifeline.
    budget::allow_descriptors(512 + 13 * size as u64);
}
