//! The options of a group. Each way of starting one adds its method in its own file.

use std::time::Duration;

use crate::error::{Error, Result};
use crate::group::coordinator::supervisor::{Limits, Start, Supervisor};
use crate::group::coordinator::{Coordinator, CoordinatorOptions};
use crate::group::environment::{self, Placement};
use crate::group::shared::control::MOST_RANKS;
use crate::ipc::Transport;
use crate::os::socket::address::Address;

/// The options of a [`Group`](crate::Group).
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupBuilder {
    pub(super) size: usize,
    name: Option<String>,
    pub(super) placement: Option<Placement>,
    pub(super) transport: Option<Transport>,
    pub(super) timeout: Option<Duration>,
    pub(super) join_timeout: Duration,
    pub(super) limits: Limits,
}

impl GroupBuilder {
    pub(in crate::group) fn new(size: usize) -> Self {
        Self {
            size,
            name: None,
            placement: None,
            transport: None,
            timeout: None,
            join_timeout: Duration::from_secs(5 * 60),
            limits: Limits { grace: Duration::from_secs(2), deadline: None, is_test: false },
        }
    }

    pub(in crate::group) fn from_env() -> Result<Self> {
        let (placement, size) = environment::read()?;
        Ok(Self { placement: Some(placement), ..Self::new(size) })
    }

    /// The transport. A rank that joins and names none takes the group's, which by default is `Shared`.
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport: Some(transport), ..self }
    }

    /// How long a rank waits for ranks that are alive. A rank that joins and sets none takes the
    /// coordinator's, which by default is 30 minutes.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// How long a rank that joins waits for the others to start. The default is 5 minutes.
    pub fn join_timeout(self, join_timeout: Duration) -> Self {
        Self { join_timeout, ..self }
    }

    /// How long supervised ranks may go on after the group has failed, to save their work, before they
    /// are killed. The default is 2 seconds.
    pub fn grace(self, grace: Duration) -> Self {
        Self { limits: Limits { grace, ..self.limits }, ..self }
    }

    /// How long forked or spawned ranks may take in all. The group then fails with an [`Error::Timeout`] that says what
    /// each rank was waiting for. By default there is no limit.
    pub fn deadline(self, deadline: Duration) -> Self {
        Self { limits: Limits { deadline: Some(deadline), ..self.limits }, ..self }
    }

    /// For ranks that print their stacks when they are asked.
    pub(crate) fn of_a_test(self) -> Self {
        Self { limits: Limits { is_test: true, ..self.limits }, ..self }
    }

    /// The name under which `hivemem ls` shows a group that is forked, spawned or launched. The default
    /// is generated.
    pub fn name(self, name: &str) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// The rank to join as, whatever a launcher has set.
    pub fn rank(self, index: usize) -> Self {
        Self { placement: Some(Placement { index, ..Placement::default() }), ..self }
    }

    pub(crate) fn checked_size(&self) -> Result<usize> {
        if !(1..=MOST_RANKS).contains(&self.size) {
            return Err(Error::bad_argument(format!("a group has from 1 to {MOST_RANKS} ranks, not {}", self.size)));
        }
        Ok(self.size)
    }

    pub(super) fn place(&self) -> Result<&Placement> {
        self.placement
            .as_ref()
            .ok_or_else(|| Error::bad_argument("to join a group, give a rank or use Group::from_env"))
    }

    pub(super) fn coordinator_options(&self) -> Result<CoordinatorOptions> {
        Ok(CoordinatorOptions { size: self.checked_size()?, transport: self.transport, timeout: self.timeout })
    }

    /// A supervisor that listens under the group's name, and has no ranks yet.
    pub(super) fn supervisor(&self, start: Start) -> Result<Supervisor> {
        let address = self.name.as_deref().map_or_else(|| Ok(Address::fresh("group")), Address::parse)?;
        Ok(Supervisor::new(Coordinator::new(self.coordinator_options()?, address, None)?, start, self.limits))
    }
}
