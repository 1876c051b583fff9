//! What a rank and its coordinator say to each other after the handshake. Every answer is a `Result`.
//!
//! A change here, or to the layout of a shared segment, needs a new version in `os::socket::stamp`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::message::{InboxKind, Receiver, Sender};
use crate::error::{Error, Result};
use crate::ipc::{TensorStatus, Transport};

/// Each rank's share of the exchange segment, through which the channel transport's rows go.
pub(crate) const EXCHANGE: usize = 2 << 20;

/// The answer to a join. It comes with the coordinator's pidfd, the control segment and, on the channel transport,
/// the exchange segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(in crate::group) struct Welcome {
    pub group: u64,
    pub transport: Transport,
    /// The coordinator's process ID, if it is a supervisor and no rank.
    pub supervisor: Option<u32>,
    pub timeout: Duration,
    /// The encoded arguments of a spawned rank.
    pub arguments: Vec<u8>,
}

/// What a rank asks later.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::group) enum Request {
    /// With the item's segment, if it has one.
    Publish {
        key: String,
        item: Item,
        replace: bool,
    },
    Retract(String),
    /// For the keys and IDs of the items whose keys start so.
    List(String),
    /// For an `Item`, with its segment.
    Fetch(String),
    /// For the name of a one-shot server, to which the rank then sends a channel for endpoints.
    OpenGrants,
    AcceptGrants,
    /// The endpoint comes on that channel, ahead of the answer.
    Grant(Endpoint),
    /// Frees the group's name.
    Close,
}

/// An entry of the catalogue, which only the store understands.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Item {
    pub id: u64,
    pub record: Vec<u8>,
    pub tensor: Option<TensorStatus>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(in crate::group) enum Endpoint {
    /// The receiving end of one of the asker's inboxes.
    Inbox(InboxKind),
    /// A sending end of a rank's inbox.
    To(usize, InboxKind),
    /// A sending end of the supervisor's inbox for results.
    Results,
}

/// An [`Endpoint`] that was asked for.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::group) enum Grant {
    Sender(Sender),
    Receiver(Receiver),
}

impl Grant {
    pub fn sender(self) -> Result<Sender> {
        if let Self::Sender(sender) = self { Ok(sender) } else { Err(out_of_turn()) }
    }

    pub fn receiver(self) -> Result<Receiver> {
        if let Self::Receiver(receiver) = self { Ok(receiver) } else { Err(out_of_turn()) }
    }
}

pub(in crate::group) fn out_of_turn() -> Error {
    Error::refused("a channel was asked for out of turn")
}
