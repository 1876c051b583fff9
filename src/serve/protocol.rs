//! What a server's callers, ranks and supervisor say to it, and it to them.
//!
//! A change here needs a new version in `os::socket::stamp`.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::arrays::Kind;
use super::signature::Signature;
use crate::error::{Error, Result};
use crate::ipc::{Hello, answer};
use crate::os::process::Watch;
use crate::os::socket::address::Address;
use crate::os::socket::connection::{Connection, PATIENCE};

/// All that follows a [`Greeting`], as the value of a `Result`.
#[derive(Serialize, Deserialize)]
pub(super) enum Frame<T> {
    /// With the descriptor of the block that has this slot from now on.
    Block(usize),
    Message(T),
}

/// An array, and the slot of its block.
#[derive(Serialize, Deserialize)]
pub(super) struct Placed {
    pub name: String,
    pub kind: Kind,
    pub shape: Vec<usize>,
    pub bytes: usize,
    pub slot: usize,
}

/// It follows `Hello::Serve`.
#[derive(Serialize, Deserialize)]
pub(super) enum Greeting {
    /// For the server's timeout.
    Caller,
    /// For the name of the host to follow, if any. `start` tells this group from earlier ones.
    Rank { start: u64, index: usize, signature: Signature },
}

/// From a caller.
#[derive(Serialize, Deserialize)]
pub(super) enum Question {
    /// For a `bool`.
    IsReady,
    /// For a `Result<Vec<Placed>>`.
    Call(Vec<Placed>, Duration),
}

/// To a rank.
#[derive(Serialize, Deserialize)]
pub(super) enum Order {
    /// A batch, and its number.
    Run(u64, Vec<Placed>),
    /// Move to the host's current generation.
    Refresh,
    Stop,
}

/// From a rank.
#[derive(Serialize, Deserialize)]
pub(super) enum Report {
    /// It serves, or has refreshed.
    Ready,
    /// It has failed at this batch. If others of its stage are in a collective, the group fails next.
    Failing(u64, Error),
    /// From a stage's last rank, once all of the stage's have finished.
    Done(Result<Vec<Placed>>),
}

/// To the supervisor, which answers a start with a `Result<()>` once those ranks have ended.
#[derive(Serialize, Deserialize)]
pub(super) enum Control {
    Start(u64),
    Kill,
}

/// Opens a connection to a server, and gives its answer to the greeting.
pub(super) fn greet<T: serde::de::DeserializeOwned>(address: &Address, greeting: &Greeting) -> Result<(Connection, T)> {
    let connection = Connection::connect(address, address.user())?;
    let mut connection = connection.ok_or_else(|| Error::not_found(format!("servable {address}"), [""; 0]))?;
    let ((), mut descriptors) = connection.ask(&Hello::Serve, &[], PATIENCE)??;
    connection.process = descriptors.pop().map(|descriptor| Arc::new(Watch(descriptor)));
    let answer = connection.ask(greeting, &[], PATIENCE)??.0;
    Ok((connection, answer))
}

/// The server's side of [`greet`], up to the greeting.
pub(super) fn invite(connection: &Connection) -> Result<()> {
    answer(connection, (), &[Watch::current()?.as_fd()])
}
