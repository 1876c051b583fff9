//! A rank's line to its coordinator.

use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use ipc_channel::ipc::{self, IpcReceiver, IpcSender};
use serde::de::DeserializeOwned;

use super::endpoints::Grant;
use super::protocol::{Endpoint, Request};
use crate::error::{Context, Error, Result};
use crate::os::socket::Link;

#[derive(Debug)]
pub(super) struct Line {
    /// After a failure, an answer could be taken for the next question's.
    link: Result<Link>,
    /// A forked rank inherits this. Others set it up when they first need it.
    grants: Option<IpcReceiver<Grant>>,
    timeout: Duration,
}

impl Line {
    pub fn new(link: Link, grants: Option<IpcReceiver<Grant>>, timeout: Duration) -> Self {
        Self { link: Ok(link), grants, timeout }
    }

    pub fn close(&mut self, why: Error) {
        (self.link, self.grants) = (Err(why), None);
    }

    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        segment: Option<BorrowedFd<'_>>,
    ) -> Result<(T, Vec<OwnedFd>)> {
        let link = self.link.as_ref().map_err(Error::clone)?;
        link.ask(request, segment.as_slice(), self.timeout).inspect_err(|error| self.close(error.clone()))?
    }

    pub fn endpoint(&mut self, which: Endpoint) -> Result<Grant> {
        const ACTION: &str = "set up a channel, for which all ranks must see one temporary folder";
        // `ipc-channel` panics where it gets no descriptor, and its first use takes five.
        (0..3).map(|_| io::pipe()).collect::<io::Result<Vec<_>>>().cannot("open a channel to a rank")?;
        let grants = match self.grants.take() {
            Some(grants) => grants,
            None => {
                let (sender, grants) = ipc::channel::<Grant>().cannot(ACTION)?;
                let (server, _) = self.ask(&Request::OpenGrants, None)?;
                IpcSender::connect(server)
                    .and_then(|server| server.send(sender).map_err(io::Error::other))
                    .cannot(ACTION)?;
                self.ask::<()>(&Request::AcceptGrants, None)?;
                grants
            }
        };
        let asked = self.ask::<()>(&Request::Grant(which), None);
        let grants = self.grants.insert(grants);
        asked.and_then(|_| grants.try_recv().map_err(io::Error::other).cannot("open a channel to a rank"))
    }
}
