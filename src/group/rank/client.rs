//! A rank's connection to its coordinator, on which it asks one question at a time.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::time::Duration;

use ipc_channel::ipc::{self, IpcReceiver, IpcSender};
use serde::de::DeserializeOwned;

use crate::error::{Context, Error, Result};
use crate::group::shared::channels::{into_io, opening};
use crate::group::shared::protocol::{Endpoint, Grant, Request};
use crate::os::socket::connection::Connection;
use crate::os::valgrind::without_reports;

#[derive(Debug)]
pub(in crate::group) struct CoordinatorClient {
    /// After a failure, an answer could be taken for the next question's.
    connection: Result<Connection>,
    /// A forked rank inherits this. Others set it up when they first need it.
    grants: Option<IpcReceiver<Grant>>,
    timeout: Duration,
}

impl CoordinatorClient {
    pub fn new(connection: Connection, grants: Option<IpcReceiver<Grant>>, timeout: Duration) -> Self {
        Self { connection: Ok(connection), grants, timeout }
    }

    pub fn close(&mut self, why: Error) {
        (self.connection, self.grants) = (Err(why), None);
    }

    pub fn ask<T: DeserializeOwned>(
        &mut self,
        request: &Request,
        segment: Option<BorrowedFd<'_>>,
    ) -> Result<(T, Vec<OwnedFd>)> {
        let connection = self.connection.as_ref().map_err(Error::clone)?;
        connection.ask(request, segment.as_slice(), self.timeout).inspect_err(|error| self.close(error.clone()))?
    }

    pub fn endpoint(&mut self, which: Endpoint) -> Result<Grant> {
        const OPEN: &str = "open a channel to a rank";
        const ACTION: &str = "set up a channel, for which all ranks must see one temporary folder";
        // An endpoint that has been granted cannot be asked for again.
        opening(4, || Ok(())).cannot(OPEN)?;
        let grants = match self.grants.take() {
            Some(grants) => grants,
            None => {
                let (sender, grants) = opening(2, ipc::channel::<Grant>).cannot(OPEN)?;
                let (server, _) = self.ask(&Request::OpenGrants, None)?;
                IpcSender::connect(server)
                    .and_then(|server| without_reports(|| server.send(sender)).map_err(into_io))
                    .cannot(ACTION)?;
                self.ask::<()>(&Request::AcceptGrants, None)?;
                grants
            }
        };
        let asked = self.ask::<()>(&Request::Grant(which), None);
        let grants = self.grants.insert(grants);
        asked?;
        // A grant that stayed unread would be taken for the next one.
        let granted = opening(1, || grants.try_recv().map_err(into_io)).cannot(OPEN);
        granted.inspect_err(|error| self.close(error.clone()))
    }
}
