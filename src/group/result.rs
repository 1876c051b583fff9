//! How a rank's result reaches its supervisor.
//!
//! Each rank has a channel of its own and sends one message of one fragment. Such a send never
//! blocks and never arrives in part, whoever is killed when.

use ipc_channel::ipc::{self, IpcReceiver, IpcSender, IpcSharedMemory};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::os::budget;

/// `ipc-channel` may split a message of over 2,000 bytes.
const MOST_INLINE: usize = 1900;

#[derive(Serialize, Deserialize)]
enum Message {
    Inline(Vec<u8>),
    Shared(IpcSharedMemory),
}

pub(super) struct Sender(IpcSender<Message>);
pub(super) struct Receiver(IpcReceiver<Message>);

pub(super) fn channel() -> Result<(Sender, Receiver)> {
    let (sender, receiver) = ipc::channel().cannot("open a channel to a rank")?;
    Ok((Sender(sender), Receiver(receiver)))
}

impl Sender {
    pub fn send(self, value: &impl Serialize) -> Result<()> {
        let bytes =
            postcard::to_stdvec(value).map_err(|error| Error::invalid(format!("cannot encode the result: {error}")))?;
        let message = if bytes.len() <= MOST_INLINE {
            Message::Inline(bytes)
        } else {
            budget::require(bytes.len(), "the result")?;
            budget::require_file(bytes.len()).cannot("send the result")?;
            Message::Shared(IpcSharedMemory::from_bytes(&bytes))
        };
        self.0.send(message).map_err(std::io::Error::other).cannot("send the result")
    }
}

impl Receiver {
    /// The result of a rank that has ended, if it sent one.
    pub fn receive<T: DeserializeOwned>(self) -> Option<Result<T>> {
        let decoded = match self.0.try_recv().ok()? {
            Message::Inline(bytes) => postcard::from_bytes(&bytes),
            Message::Shared(bytes) => match budget::require(2 * bytes.len(), "the result") {
                Ok(()) => postcard::from_bytes(&bytes),
                Err(error) => return Some(Err(error)),
            },
        };
        Some(decoded.map_err(|error| Error::invalid(format!("cannot decode the result: {error}"))))
    }
}
