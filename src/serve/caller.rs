//! Calling a servable on this machine, through shared memory.

use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{fmt, slice};

use super::arrays::Arrays;
use super::blocks::{Inbox, Outbox, tell};
use super::protocol::{self, Greeting, Question};
use super::servable::LONGEST_WAIT;
use crate::error::Result;
use crate::os::cache_lock::lock_cache;
use crate::os::process;
use crate::os::socket::address::Address;
use crate::os::socket::connection::{Connection, PATIENCE, Received};

/// The way to a servable that this user runs on this machine.
///
/// Threads may share it, and their calls then go on side by side. It works after a fork, and with a
/// server that has been started again.
#[derive(Clone)]
pub struct Caller {
    address: Address,
    timeout: Option<Duration>,
    idle: Arc<Mutex<Vec<ServerConnection>>>,
}

/// A connection to the server, with the blocks of the calls that go over it.
struct ServerConnection {
    connection: Connection,
    outbox: Outbox,
    inbox: Inbox,
    /// The server's default.
    timeout: Duration,
    process: u32,
}

impl Caller {
    pub(super) fn new(address: Address) -> Self {
        Self { address, timeout: None, idle: Arc::default() }
    }

    /// Connects to the servable of this name, or [address](super::Servable::address).
    pub fn connect(name: &str) -> Result<Self> {
        let caller = Self::new(Address::parse(name)?);
        caller.talk(|_| Ok(()))?;
        Ok(caller)
    }

    /// How long each call may take, in the place of the [servable's timeout](super::Servable::timeout).
    #[must_use]
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout.min(LONGEST_WAIT)), ..self }
    }

    /// Gives the outputs for these inputs. Both have the batch dimension, if the servable has one.
    pub fn call(&self, inputs: &Arrays) -> Result<Arrays> {
        self.talk(|ServerConnection { connection, outbox, inbox, timeout, .. }| {
            let timeout = self.timeout.unwrap_or(*timeout);
            outbox.put_all(inputs)?;
            outbox.send(slice::from_ref(connection), |placed| Question::Call(placed, timeout))?;
            match inbox.hear(connection, timeout + PATIENCE)? {
                Ok(placed) => inbox.take(placed)?.to_private().map(Ok),
                Err(error) => Ok(Err(error)),
            }
        })?
    }

    /// Whether all ranks serve, and the server is not draining.
    pub fn is_ready(&self) -> Result<bool> {
        self.talk(|ServerConnection { connection, inbox, .. }| {
            tell(slice::from_ref(connection), Question::IsReady)?;
            inbox.hear(connection, PATIENCE)
        })
    }

    /// After an error the connection is dropped, since a late answer could be taken for the next call's.
    fn talk<T>(&self, talk: impl FnOnce(&mut ServerConnection) -> Result<T>) -> Result<T> {
        let is_sound = |idle: &ServerConnection| {
            idle.process == process::current() && matches!(idle.connection.receive::<()>(), Ok(Received::Nothing))
        };
        let idle = std::iter::from_fn(|| lock_cache(&self.idle)?.pop()).find(is_sound);
        let mut server = idle.map_or_else(|| self.open(), Ok)?;
        let answer = talk(&mut server)?;
        if let Some(mut idle) = lock_cache(&self.idle) {
            idle.push(server);
        }
        Ok(answer)
    }

    fn open(&self) -> Result<ServerConnection> {
        let (connection, timeout) = protocol::greet(&self.address, &Greeting::Caller)?;
        Ok(ServerConnection {
            connection,
            outbox: Outbox::new(1),
            inbox: Inbox::default(),
            timeout,
            process: process::current(),
        })
    }
}

impl fmt::Debug for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Caller").field(&self.address.text()).finish()
    }
}
