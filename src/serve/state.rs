//! What a server's threads share: the queue, the phase and the metrics.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::arrays::Arrays;
use super::metrics::Metrics;
use super::queue::{Queue, Reply, Request, Ticket};
use super::servable::Servable;
use super::signature::Interface;
use crate::error::{Error, Result};
use crate::os::ready::Stop;
use crate::os::socket::address::Address;
use crate::os::socket::connection::Connection;
use crate::os::sync::parallel::lock;

pub(super) struct ServerState {
    pub servable: Servable,
    pub interface: Interface,
    pub address: Address,
    pub metrics: Metrics,
    pub queue: Mutex<Queue>,
    pub events: Mutex<Vec<Event>>,
    /// Raised for the engine, when the queue or the events have news.
    pub engine_wakeup: Stop,
    phase: Mutex<Phase>,
    changed: Condvar,
}

pub(super) enum Event {
    Rank {
        start: u64,
        index: usize,
        connection: Connection,
    },
    /// The followed host has another generation.
    Reloaded,
}

#[derive(Clone)]
pub(super) enum Phase {
    Starting,
    Ready,
    /// With why, as far as that is known.
    Restarting(Error),
    Ended(Result<()>),
}

impl ServerState {
    pub fn new(servable: &Servable, address: Address) -> Result<Self> {
        Ok(Self {
            interface: Interface::new(&servable.signature, servable.max_batch_size),
            metrics: Metrics::new(&servable.signature)?,
            servable: servable.clone(),
            address,
            queue: Mutex::default(),
            events: Mutex::default(),
            engine_wakeup: Stop::new()?,
            phase: Mutex::new(Phase::Starting),
            changed: Condvar::new(),
        })
    }

    /// Queues a request, which is answered at most once, and not if the ticket is dropped first.
    pub fn submit(&self, inputs: &Arrays, reply: Reply) -> Result<Ticket> {
        let (inputs, rows) = self.interface.admit(inputs)?;
        let (request, ticket) = Request::new(inputs, rows, reply);
        lock(&self.queue).push(request, self.servable.max_queue, self.servable.max_queue_bytes)?;
        self.engine_wakeup.raise();
        Ok(ticket)
    }

    pub fn notify_engine(&self, event: Event) {
        lock(&self.events).push(event);
        self.engine_wakeup.raise();
    }

    /// The error of a request that has met its deadline.
    pub fn late(&self, after: Duration) -> Error {
        let why = self.readiness().err().map(|error| format!(", as {error}")).unwrap_or_default();
        Error::Timeout { what: format!("servable {:?} to answer{why}", self.servable.signature.name), after }
    }

    /// The error of a request that comes too late.
    pub fn closing(&self) -> Error {
        Error::unavailable(format!("servable {:?} is shutting down", self.servable.signature.name))
    }

    /// Fails with why the servable is not ready.
    pub fn readiness(&self) -> Result<()> {
        lock(&self.queue).closed.clone().map_or(Ok(()), Err)?;
        match &*lock(&self.phase) {
            Phase::Ready => Ok(()),
            Phase::Starting => Err(Error::unavailable("its ranks are starting")),
            Phase::Restarting(cause) => Err(Error::unavailable(format!("its ranks are restarting, since {cause}"))),
            Phase::Ended(_) => Err(self.closing()),
        }
    }

    pub fn set_phase(&self, phase: Phase) {
        *lock(&self.phase) = phase;
        self.changed.notify_all();
    }

    /// The phase, once it is no longer `pending` or after `timeout`.
    pub fn phase_after(&self, timeout: Duration, pending: impl Fn(&Phase) -> bool) -> Phase {
        let waited = self.changed.wait_timeout_while(lock(&self.phase), timeout, |phase| pending(phase));
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }
}
