//! What a server's threads share: the queue, the state and the metrics.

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

pub(super) struct Front {
    pub servable: Servable,
    pub interface: Interface,
    pub address: Address,
    pub metrics: Metrics,
    pub queue: Mutex<Queue>,
    pub events: Mutex<Vec<Event>>,
    /// Raised for the engine, when the queue or the events have news.
    pub bell: Stop,
    state: Mutex<State>,
    changed: Condvar,
}

pub(super) enum Event {
    Rank {
        start: u64,
        index: usize,
        link: Connection,
    },
    /// The followed host has another generation.
    Reloaded,
}

#[derive(Clone)]
pub(super) enum State {
    Starting,
    Ready,
    /// With why, as far as that is known.
    Restarting(Error),
    Ended(Result<()>),
}

impl Front {
    pub fn new(servable: &Servable, address: Address) -> Result<Self> {
        Ok(Self {
            interface: Interface::new(&servable.signature, servable.max_batch_size),
            metrics: Metrics::new(&servable.signature)?,
            servable: servable.clone(),
            address,
            queue: Mutex::default(),
            events: Mutex::default(),
            bell: Stop::new()?,
            state: Mutex::new(State::Starting),
            changed: Condvar::new(),
        })
    }

    /// Queues a request, which is answered at most once, and not if the ticket is dropped first.
    pub fn submit(&self, inputs: &Arrays, reply: Reply) -> Result<Ticket> {
        let (inputs, rows) = self.interface.admit(inputs)?;
        let (request, ticket) = Request::new(inputs, rows, reply);
        lock(&self.queue).push(request, self.servable.max_queue, self.servable.max_queue_bytes)?;
        self.bell.raise();
        Ok(ticket)
    }

    pub fn post(&self, event: Event) {
        lock(&self.events).push(event);
        self.bell.raise();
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
        match &*lock(&self.state) {
            State::Ready => Ok(()),
            State::Starting => Err(Error::unavailable("its ranks are starting")),
            State::Restarting(cause) => Err(Error::unavailable(format!("its ranks are restarting, since {cause}"))),
            State::Ended(_) => Err(self.closing()),
        }
    }

    pub fn set_state(&self, state: State) {
        *lock(&self.state) = state;
        self.changed.notify_all();
    }

    /// The state, once it is no longer `pending` or after `timeout`.
    pub fn state_after(&self, timeout: Duration, pending: impl Fn(&State) -> bool) -> State {
        let waited = self.changed.wait_timeout_while(lock(&self.state), timeout, |state| pending(state));
        waited.unwrap_or_else(PoisonError::into_inner).0.clone()
    }
}
