//! The coordinator's `ipc-channel` endpoints, which it makes and hands out when a rank first asks.
//!
//! An endpoint cannot be made from a descriptor, so it cannot cross the coordinator's socket. Each
//! rank has a channel for them, its *grants*.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ipc_channel::ipc::{self, IpcOneShotServer, IpcReceiver, IpcSender};

use crate::error::{Context, Error, Result};
use crate::group::shared::channels::{into_io, opening};
use crate::group::shared::control::ControlSegment;
use crate::group::shared::message::{self, InboxKind, Message, Payload, Receiver, Sender};
use crate::group::shared::protocol::{Endpoint, Grant, out_of_turn};
use crate::os::valgrind::without_reports;

const ACTION: &str = "open a channel to a rank";

struct Channel {
    sender: Sender,
    /// It is here until its rank takes it.
    receiver: Option<Receiver>,
}

fn channel() -> Result<Channel> {
    opening(2, ipc::channel).map(|(sender, receiver)| Channel { sender, receiver: Some(receiver) }).cannot(ACTION)
}

#[derive(Default)]
pub(in crate::group) struct Endpoints {
    /// Each has a temporary folder, for the moment that its rank takes to connect.
    servers: HashMap<usize, IpcOneShotServer<IpcSender<Grant>>>,
    grants: HashMap<usize, IpcSender<Grant>>,
    inboxes: HashMap<(usize, InboxKind), Channel>,
    results: Option<Channel>,
}

impl Endpoints {
    /// The grants of a rank that is about to be forked.
    pub fn inherited_grants(&mut self, rank: usize) -> Result<IpcReceiver<Grant>> {
        let (sender, receiver) = opening(2, ipc::channel).cannot(ACTION)?;
        self.grants.insert(rank, sender);
        Ok(receiver)
    }

    pub fn open_grants(&mut self, rank: usize) -> Result<String> {
        // `ipc-channel` panics on a path that is not text, and cuts a long one short.
        let folder = std::env::temp_dir();
        if folder.to_str().is_none_or(|path| path.len() > 88) {
            return Err(Error::bad_file(
                &folder,
                "its path is too long for a socket, or is not text; set TMPDIR to another",
            ));
        }
        // It also panics where it cannot make its folder.
        tempfile::tempdir().cannot_at("make a folder in", &folder)?;
        let (server, name) = opening(1, IpcOneShotServer::new).cannot_at("make a socket in", &folder)?;
        self.servers.insert(rank, server);
        Ok(name)
    }

    /// The rank has connected and sent, so this does not wait.
    pub fn accept_grants(&mut self, rank: usize) -> Result<()> {
        let server = self.servers.remove(&rank).ok_or_else(out_of_turn)?;
        let (_, grants) = opening(2, || server.accept().map_err(into_io)).cannot(ACTION)?;
        self.grants.insert(rank, grants);
        Ok(())
    }

    pub fn grant(&mut self, rank: usize, which: Endpoint) -> Result<()> {
        let grant = match which {
            Endpoint::Inbox(kind) => Grant::Receiver(self.inbox(rank, kind)?.receiver.take().ok_or_else(out_of_turn)?),
            Endpoint::To(other, kind) => Grant::Sender(self.inbox(other, kind)?.sender.clone()),
            Endpoint::Results => {
                let results = self.results.take().map_or_else(channel, Ok)?;
                Grant::Sender(self.results.insert(results).sender.clone())
            }
        };
        let grants = self.grants.get(&rank).ok_or_else(out_of_turn)?;
        without_reports(|| grants.send(grant)).map_err(into_io).cannot(ACTION)
    }

    fn inbox(&mut self, rank: usize, kind: InboxKind) -> Result<&mut Channel> {
        Ok(match self.inboxes.entry((rank, kind)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(channel()?),
        })
    }

    /// The next result that a rank has sent.
    pub fn result(&self, control: &ControlSegment) -> Result<Option<Message<Payload>>> {
        let receiver = self.results.as_ref().and_then(|results| results.receiver.as_ref());
        receiver.map_or(Ok(None), |receiver| message::next(receiver, control.results_under_way()))
    }

    pub fn forget(&mut self, rank: usize) {
        self.servers.remove(&rank);
        self.grants.remove(&rank);
    }
}
