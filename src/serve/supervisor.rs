//! What starts and watches a server's ranks. For ranks that are forked it is a process of its own, which
//! keeps to one thread so that it can fork them again. For launched ones it is a thread of the server.

use std::os::fd::AsFd;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use super::protocol::Control;
use super::servable::{LONGEST_WAIT, Servable};
use super::stage::{self, Stage};
use crate::error::{Context, Error, Result};
use crate::group::{Group, GroupBuilder, Launched};
use crate::os::process::child::{Child, Forked, Forker};
use crate::os::process::{Watch, signals};
use crate::os::ready;
use crate::os::socket::address::Address;
use crate::os::socket::connection::{Connection, Received};
use crate::os::sync::threads;

/// The server's end. Dropping it ends the supervisor and any ranks.
pub(super) struct Supervisor {
    pub connection: Connection,
    _process: Option<Child>,
}

/// A rank has no work to save, and the sooner all are gone, the sooner the cause is known. The
/// engine limits how long ranks take.
fn group(servable: &Servable) -> GroupBuilder {
    let group = Group::builder(servable.signature.rank_size).transport(servable.transport);
    group.grace(Duration::ZERO).timeout(LONGEST_WAIT)
}

impl Supervisor {
    pub fn fork(
        servable: &Servable,
        address: &Address,
        mut body: impl FnMut(&Stage<'_>) -> Result<()>,
    ) -> Result<Self> {
        let [mut connection, far] = Connection::pair()?;
        match Forker::new()?.fork()? {
            Forked::Parent(child) => {
                let watch =
                    child.ending().map(|watch| watch.0.try_clone()).transpose().cannot("watch the supervisor")?;
                connection.process = watch.map(|watch| Arc::new(Watch(watch)));
                Ok(Self { connection, _process: Some(child) })
            }
            Forked::Child(child) => child.run(|| {
                drop(connection);
                signals::ignore_termination();
                let (group, signature) = (group(servable), &servable.signature);
                supervise(&far, |start| {
                    group.fork_launched(&mut |rank| stage::run(&rank, signature, address, start, &mut body))
                });
            }),
        }
    }

    pub fn launch(
        servable: &Servable,
        address: &Address,
        mut command: impl FnMut(usize) -> Result<Command> + Send + 'static,
    ) -> Result<Self> {
        let ([connection, far], group, address) = (Connection::pair()?, group(servable), address.text().to_owned());
        let launch = move |start| {
            group.launch(|index| {
                let mut command = command(index)?;
                command.env(stage::VARIABLE, format!("{start} {address}"));
                Ok(command)
            })
        };
        threads::start("hivemem-ranks", move || supervise(&far, launch))?;
        Ok(Self { connection, _process: None })
    }

    /// How the ranks ended, if they have. The outer error is the supervisor's own end.
    pub fn news(&self) -> Result<Option<Result<()>>> {
        let has_ended = self.connection.process.as_deref().is_some_and(Watch::has_ended);
        match self.connection.receive()? {
            Received::Value(outcome, _) => Ok(Some(outcome)),
            Received::Nothing if !has_ended => Ok(None),
            _ => Err(Error::Gone { what: "the supervisor of the servable's ranks".into() }),
        }
    }
}

/// Runs a group at each start that the server asks for, until that hangs up.
fn supervise(server: &Connection, mut start_ranks: impl FnMut(u64) -> Result<Launched>) {
    while ready::wait(&[server.as_fd()], Duration::MAX).is_ok() {
        let start = match server.receive() {
            Ok(Received::Value(Control::Start(start), _)) => start,
            // The ranks may have ended of themselves before a kill came.
            Ok(Received::Value(Control::Kill, _) | Received::Nothing) => continue,
            _ => return,
        };
        let outcome = start_ranks(start).and_then(|mut ranks| {
            while !ranks.wait_for(Duration::from_millis(50))?
                && matches!(server.receive::<Control>()?, Received::Nothing)
            {}
            Ok(())
        });
        if server.send(&outcome, &[]).is_err() {
            return;
        }
    }
}
