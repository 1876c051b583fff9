//! What a live group, host or servable says of itself.

use std::collections::BTreeSet;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::handshake::Hello;
use super::transport::Transport;
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::os::process;
use crate::os::socket::address::Address;
use crate::os::socket::connection::Connection;
use crate::os::sync::parallel;

/// A live group, host or servable, as `hivemem ls` shows it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// Its name, or its socket's path.
    pub name: String,
    /// What it is.
    pub kind: StatusKind,
    /// The process ID of the coordinator, the host or the server.
    pub pid: u32,
    /// The memory of that process and the ranks, with each shared page counted once.
    pub pss_bytes: u64,
    /// A group's transport, once that is settled.
    pub transport: Option<Transport>,
    /// The error that has poisoned a group, or that keeps a servable from being ready.
    pub failure: Option<String>,
    /// A group's ranks.
    pub ranks: Vec<RankStatus>,
    /// The generation that a host serves.
    pub generation: Option<u64>,
    /// A host's tensors, or those that a group's ranks have made together.
    pub tensors: Vec<TensorStatus>,
}

/// What a [`Status`] is of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum StatusKind {
    /// A group.
    Group,
    /// A host.
    Host,
    /// A servable's server. Its ranks are a group of their own.
    Servable,
    /// A process that does not answer, as when it is stopped, or that is of another release.
    Unknown,
}

/// One rank of a live group.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RankStatus {
    /// Its number.
    pub index: usize,
    /// Its process ID, once that is known.
    pub pid: Option<u32>,
    /// Its role.
    pub role: Option<String>,
    /// `absent`, `running`, `waiting`, `returned` or `gone`.
    pub state: String,
    /// What it waits at, such as `a barrier`.
    pub waiting_at: Option<String>,
}

/// One tensor of a live group or host.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TensorStatus {
    /// The group of its key.
    pub group: Option<String>,
    /// The name of its key.
    pub name: String,
    /// The type of its elements.
    pub dtype: DType,
    /// The length of each axis.
    pub shape: Vec<usize>,
    /// The size of its elements in all.
    pub bytes: usize,
    /// Whether it is frozen, and not mutable.
    pub frozen: bool,
}

impl Status {
    pub(crate) fn new(kind: StatusKind, address: &Address, tensors: Vec<TensorStatus>) -> Self {
        let (name, pid) = (address.text().into(), process::current());
        Self {
            name,
            kind,
            pid,
            pss_bytes: 0,
            transport: None,
            failure: None,
            ranks: Vec::new(),
            generation: None,
            tensors,
        }
    }

    /// The groups and hosts of this user that go by a name, and not by a path, in order of name.
    #[doc(hidden)]
    pub fn all() -> Result<Vec<Self>> {
        // Those that do not answer are waited for side by side.
        Ok(parallel::map(16, Address::listening()?, |address| Ok::<_, Error>(Self::ask(&address).ok().flatten()))?
            .into_iter()
            .flatten()
            .collect())
    }

    /// The group or host that has this name or path.
    #[doc(hidden)]
    pub fn of(name: &str) -> Result<Self> {
        let address = Address::parse(name)?;
        Self::ask(&address)?.ok_or_else(|| Error::not_found(format!("group or host {address}"), [""; 0]))
    }

    fn ask(address: &Address) -> Result<Option<Self>> {
        let Some(connection) = Connection::connect(address, address.user())? else { return Ok(None) };
        let mut status = match connection.ask::<Self>(&Hello::Status, &[], Duration::from_secs(2)) {
            Ok(answer) => answer?.0,
            Err(Error::Gone { .. }) => return Ok(None),
            Err(error) => {
                Self { failure: Some(error.to_string()), ..Self::new(StatusKind::Unknown, address, Vec::new()) }
            }
        };
        status.pid = connection.pid()?;
        let ranks = status.ranks.iter().filter(|rank| rank.state != "gone").filter_map(|rank| rank.pid);
        let pids = BTreeSet::from_iter(ranks.chain([status.pid]));
        status.pss_bytes = pids.into_iter().filter_map(|pid| process::pss_bytes(pid).ok()).sum();
        Ok(Some(status))
    }
}
