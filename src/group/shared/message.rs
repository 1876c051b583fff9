//! Messages between a group's processes, over `ipc-channel`.
//!
//! Its sends and receives can block past a death, so neither is called unless it cannot block. A message is one
//! fragment, its sender first takes credit that keeps the socket from filling, and its receiver only polls, when a
//! count in shared memory has changed. All waiting is on the group's futex.

use std::io;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use ipc_channel::ipc::{IpcReceiver, IpcSender, IpcSharedMemory};
use ipc_channel::{IpcError, TryRecvError};
use serde::{Deserialize, Serialize};

use super::channels::{guarded, into_io, opening};
use crate::error::{Context, Result};
use crate::os::descriptors;
use crate::os::memory::budget;
use crate::os::valgrind::without_reports;

/// With its heading, a message then takes 2,304 bytes of a socket's 212,992.
const MOST_INLINE: usize = 1300;
/// What an inbox holds.
pub(in crate::group) const CREDIT: u32 = 64;
/// A large message carries a descriptor, and those in flight count against the user's limit.
pub(in crate::group) const LARGE_COST: u32 = 16;

/// A rank's inboxes, one for each kind of thread that reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum InboxKind {
    /// Users' messages, and the channel transport's barriers.
    General,
    /// Requests for rows, which the service thread reads.
    Requests,
    /// The answers to this rank's requests.
    Replies,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Message<Body = Vec<u8>> {
    pub from: usize,
    pub topic: Topic,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Topic {
    /// An arrival at a communicator's barrier, or the release from it.
    Meeting { communicator: u64 },
    /// A user's message.
    Value { communicator: u64, type_name: String },
    /// Whatever the inbox is for.
    Plain,
}

/// A message's bytes on their way: in the message itself, or in shared memory beside it.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::group) enum Payload {
    Inline(Vec<u8>),
    Shared(IpcSharedMemory),
}

/// Sends a message. `under_way` counts the bytes that the inbox's reader will have to map.
pub(in crate::group) fn send(sender: &Sender, message: Message<Payload>, under_way: &AtomicU64) -> io::Result<()> {
    let bytes = message.body.mapped_bytes();
    let send = || without_reports(|| sender.send(message)).map_err(into_io);
    if bytes == 0 {
        return send();
    }
    under_way.fetch_add(bytes, Release);
    opening(1, send).inspect_err(|_| _ = under_way.fetch_sub(bytes, Relaxed))
}

/// The next message, if one has come.
pub(in crate::group) fn next(receiver: &Receiver, under_way: &AtomicU64) -> Result<Option<Message<Payload>>> {
    if let bytes @ 1.. = under_way.load(Acquire) {
        crate::os::limits::address_space::require(bytes as usize, "a message")?;
        descriptors::reserve_standard().cannot("receive a message")?;
    }
    let message = guarded(|| match receiver.try_recv() {
        Err(TryRecvError::Empty | TryRecvError::IpcError(IpcError::Disconnected)) => Ok(None),
        message => message.map(Some).map_err(into_io),
    });
    let message = message.cannot("receive a message")?;
    Ok(message.inspect(|message| _ = under_way.fetch_sub(message.body.mapped_bytes(), Relaxed)))
}

impl Payload {
    pub fn new(bytes: Vec<u8>, what: &str) -> Result<Self> {
        if bytes.len() <= MOST_INLINE {
            return Ok(Self::Inline(bytes));
        }
        // `ipc-channel` maps the bytes twice while it sends them.
        budget::require(2 * bytes.len(), what)?;
        budget::require_file(bytes.len()).cannot(format_args!("send {what}"))?;
        crate::os::limits::address_space::require(2 * bytes.len(), what)?;
        opening(2, || Ok(Self::Shared(IpcSharedMemory::from_bytes(&bytes)))).cannot(format_args!("send {what}"))
    }

    pub fn into_bytes(self, what: &str) -> Result<Vec<u8>> {
        match self {
            Self::Inline(bytes) => Ok(bytes),
            // The decoded value will need as much again.
            Self::Shared(bytes) => budget::require(2 * bytes.len(), what).map(|()| bytes.to_vec()),
        }
    }

    fn mapped_bytes(&self) -> u64 {
        if let Self::Shared(bytes) = self { bytes.len() as u64 } else { 0 }
    }

    /// The credit that it takes.
    pub fn cost(&self) -> u32 {
        if matches!(self, Self::Inline(_)) { 1 } else { LARGE_COST }
    }
}

pub(in crate::group) type Sender = IpcSender<Message<Payload>>;
pub(in crate::group) type Receiver = IpcReceiver<Message<Payload>>;
