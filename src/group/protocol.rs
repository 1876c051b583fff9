//! What callers say to a coordinator, a host or a servable. Every answer is a `Result`.
//!
//! A change here, or to the layout of a shared segment, needs a new version in `os::socket::connection`.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Transport;
use super::post::Lane;
use super::status::TensorStatus;

/// A caller's first frame.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Hello {
    /// For a `Status`.
    Status,
    /// With the caller's pidfd, for an `Option<Welcome>`. `None` means that the group is ending, and
    /// that the caller should try for its successor.
    Join(Join),
    /// For a host's dataset. Its segments are then asked for by number.
    Attach,
    /// For the number of the generation that a host then has.
    Reload,
    /// For a servable's pidfd. Its own protocol follows.
    Serve,
    /// Like `Attach`, for one of a lender's loans.
    Borrow { loan: u64, in_transit: bool },
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Join {
    pub(super) index: usize,
    pub(super) size: usize,
    pub(super) transport: Option<Transport>,
    /// What the caller's launcher calls the job, so that two jobs with one name do not mix.
    pub(super) job: String,
}

/// It comes with the coordinator's pidfd, the group's segment and, on the channel transport, the
/// exchange segment.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Welcome {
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
pub(super) enum Request {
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
pub(super) enum Endpoint {
    /// The receiving end of one of the asker's inboxes.
    Inbox(Lane),
    /// A sending end of a rank's inbox.
    To(usize, Lane),
    /// A sending end of the supervisor's inbox for results.
    Results,
}
