//! The coordinator's `ipc-channel` endpoints, which it makes and hands out when a rank first asks.
//!
//! An endpoint cannot be made from a descriptor, so it cannot cross the coordinator's socket. Each
//! rank has a channel for them, its *grants*.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use ipc_channel::ipc::{self, IpcOneShotServer, IpcReceiver, IpcSender};
use serde::{Deserialize, Serialize};

use super::channels::{into_io, opening};
use super::post::{self, Lane, Letter, Parcel, Receiver, Sender};
use super::protocol::Endpoint;
use super::world::World;
use crate::error::{Context, Error, Result};

const ACTION: &str = "open a channel to a rank";

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Grant {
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

fn out_of_turn() -> Error {
    Error::refused("a channel was asked for out of turn")
}

/// A channel, whose receiving end is here until its rank takes it.
type Channel = (Sender, Option<Receiver>);

fn channel() -> Result<Channel> {
    opening(2, ipc::channel).map(|(sender, receiver)| (sender, Some(receiver))).cannot(ACTION)
}

#[derive(Default)]
pub(super) struct Endpoints {
    /// Each has a temporary folder, for the moment that its rank takes to connect.
    servers: HashMap<usize, IpcOneShotServer<IpcSender<Grant>>>,
    grants: HashMap<usize, IpcSender<Grant>>,
    inboxes: HashMap<(usize, Lane), Channel>,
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
            Endpoint::Inbox(lane) => Grant::Receiver(self.inbox(rank, lane)?.1.take().ok_or_else(out_of_turn)?),
            Endpoint::To(other, lane) => Grant::Sender(self.inbox(other, lane)?.0.clone()),
            Endpoint::Results => {
                let results = self.results.take().map_or_else(channel, Ok)?;
                Grant::Sender(self.results.insert(results).0.clone())
            }
        };
        self.grants.get(&rank).ok_or_else(out_of_turn)?.send(grant).map_err(into_io).cannot(ACTION)
    }

    fn inbox(&mut self, rank: usize, lane: Lane) -> Result<&mut Channel> {
        Ok(match self.inboxes.entry((rank, lane)) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(channel()?),
        })
    }

    /// The next result that a rank has sent.
    pub fn result(&self, world: &World) -> Result<Option<Letter<Parcel>>> {
        let receiver = self.results.as_ref().and_then(|results| results.1.as_ref());
        receiver.map_or(Ok(None), |receiver| post::next(receiver, world.results_under_way()))
    }

    pub fn forget(&mut self, rank: usize) {
        self.servers.remove(&rank);
        self.grants.remove(&rank);
    }
}
