//! Joining a group by its name.

use std::os::fd::AsFd;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use super::builder::GroupBuilder;
use crate::error::{Error, Failure, Result};
use crate::group::coordinator::{Coordinator, CoordinatorOptions};
use crate::group::environment::{IF_ALONE, Placement};
use crate::group::rank::{CoordinatorClient, LeaveGuard, Rank, RankState};
use crate::group::shared::control::{ControlSegment, Phase};
use crate::group::shared::protocol::Welcome;
use crate::ipc::{Hello, JoinRequest, Transport};
use crate::os::cache_lock::lock_cache;
use crate::os::memory::segment::Shared;
use crate::os::process::{self, Watch};
use crate::os::ready;
use crate::os::socket::address::{Address, own_user};
use crate::os::socket::background::Background;
use crate::os::socket::connection::{Connection, PATIENCE};
use crate::os::sync::futex::Stopwatch;
use crate::os::sync::interrupt::Interrupts;
use crate::os::sync::threads;

impl GroupBuilder {
    /// Like [`Group::join`](crate::Group::join), with these options.
    pub fn join(&self, name: &str) -> Result<Rank> {
        let place = self.place()?;
        self.join_at(place, name).map_err(|error| match (error, place.launcher) {
            (Error::Timeout { what, after }, Some(launcher)) => {
                let (name, size) = (launcher.name, self.size);
                let what = format!("{what}; by {name} this machine has {size} ranks, and all must join; {IF_ALONE}");
                Error::Timeout { what, after }
            }
            (error, _) => error,
        })
    }

    fn join_at(&self, place: &Placement, name: &str) -> Result<Rank> {
        let size = self.checked_size()?;
        if self.limits.deadline.is_some() {
            return Err(Error::bad_argument("a deadline is for ranks that are forked or spawned, and not for a join"));
        }
        if place.index >= size {
            return Err(Error::bad_argument(format!(
                "there is no rank {} of {size}, since they count from 0",
                place.index
            )));
        }
        let address = Address::parse(place.group.as_deref().unwrap_or(name))?;
        let request = JoinRequest { index: place.index, size, transport: self.transport, job: place.job.clone() };
        let mut patience = self.join_timeout;
        if place.group.is_some() {
            // The launcher was listening before it started this process.
            patience = Duration::ZERO;
        } else if place.index == 0 {
            let transport = Some(self.transport.unwrap_or_default());
            let options = CoordinatorOptions { transport, ..self.coordinator_options()? };
            coordinate(Coordinator::new(options, address.clone(), Some(place.job.clone()))?)?;
        }
        let leave_guard = connect(&address, request, self.timeout, patience)?.leave_guard;
        leave_at_exit(&leave_guard.state);
        Rank::joined(leave_guard, place.global, self.join_timeout)
    }
}

/// Has a call of `exit`, which drops nothing, count as leaving and not as a death.
fn leave_at_exit(state: &Arc<RankState>) {
    static JOINED: Mutex<Vec<Weak<RankState>>> = Mutex::new(Vec::new());
    extern "C" fn leave_all() {
        for state in lock_cache(&JOINED).iter().flat_map(|joined| joined.iter().filter_map(Weak::upgrade)) {
            if state.is_own_process() {
                state.control.advance(state.index, Phase::Gone);
            }
        }
    }
    if let Some(mut joined) = lock_cache(&JOINED) {
        if joined.is_empty() {
            process::at_exit(leave_all);
        }
        joined.retain(|state| state.strong_count() > 0);
        joined.push(Arc::downgrade(state));
    }
}

/// Coordinates on a thread, which ends with the group.
fn coordinate(mut coordinator: Coordinator) -> Result<()> {
    let run = move || {
        let mut stopwatch = Stopwatch::start();
        // Rank 0 joins at once, unless that has failed.
        while !coordinator.is_over()
            && (coordinator.control.slot(0).phase() > Phase::Absent || stopwatch.read() < PATIENCE)
        {
            if let Err(error) = coordinator.turn(Duration::MAX, &[]) {
                return drop(coordinator.control.fail(coordinator.control.coordinator(), error));
            }
        }
    };
    threads::start("hivemem-coordinator", run).map(drop)
}

/// Has the coordinator of a group that this process has started, and is no rank of, [fail it](Coordinator::expire).
pub(crate) fn expire(name: &str, deadline: Duration) -> Result<(Error, Vec<usize>)> {
    let address = Address::parse(name)?;
    let connection = Connection::connect(&address, own_user())?;
    let connection = connection.ok_or_else(|| Error::not_found(format!("group {address}"), [""; 0]))?;
    Ok(connection.ask(&Hello::Expire(deadline), &[], Duration::from_secs(2))??.0)
}

/// What a process has once a coordinator has let it in.
pub(crate) struct Admission {
    pub leave_guard: Arc<LeaveGuard>,
    /// The encoded arguments of a spawned rank.
    pub arguments: Vec<u8>,
}

/// Calls until a coordinator answers.
pub(super) fn connect(
    address: &Address,
    request: JoinRequest,
    timeout: Option<Duration>,
    patience: Duration,
) -> Result<Admission> {
    let (index, size, myself) = (request.index, request.size, Watch::current()?);
    let (hello, mut stopwatch, mut interrupts) = (Hello::Join(request), Stopwatch::start(), Interrupts::default());
    let (mut connection, mut welcome, descriptors) = loop {
        if let Some(connection) = Connection::connect(address, own_user())? {
            match connection.ask::<Option<Welcome>>(&hello, &[myself.as_fd()], patience.max(PATIENCE)) {
                Ok(Ok((Some(welcome), descriptors))) => break (connection, welcome, descriptors),
                // An earlier group of this name is ending.
                Ok(Ok((None, _))) | Err(Error::Gone { .. }) => {}
                Ok(Err(error)) | Err(error) => return Err(error),
            }
        }
        let waited = stopwatch.read();
        interrupts.check(waited)?;
        if waited >= patience {
            return Err(Error::Timeout {
                what: format!("the coordinator of group {address} to start"),
                after: patience,
            });
        }
        thread::sleep((waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)));
    };

    let mut descriptors = descriptors.into_iter();
    let mut next = || descriptors.next().ok_or_else(|| Error::refused("the group's segments did not come"));
    let (coordinator, control) = (Arc::new(Watch(next()?)), Arc::new(ControlSegment::map(next()?, size)?));
    // From here on the others count on this rank, so they must hear if it gives up.
    let give_up = |error: Error| control.fail_rank(index, index, Failure::Error(Box::new(error)));
    let exchange =
        (welcome.transport == Transport::Channel).then(|| Shared::map(next()?)).transpose().map_err(give_up)?;
    welcome.timeout = timeout.unwrap_or(welcome.timeout);
    connection.process = Some(coordinator.clone());
    let client = CoordinatorClient::new(connection, None, welcome.timeout);
    let state = Arc::new(RankState::new(index, control.clone(), client, &welcome, exchange));
    let watcher = watch(state.clone(), coordinator).map_err(give_up).inspect_err(|_| state.leave())?;
    Ok(Admission { leave_guard: Arc::new(LeaveGuard::new(state, watcher)), arguments: welcome.arguments })
}

/// Watches for the end of the coordinator's process.
fn watch(state: Arc<RankState>, coordinator: Arc<Watch>) -> Result<Background> {
    Background::start("hivemem-watcher", move |stop| {
        loop {
            match ready::wait(&[stop.as_fd(), coordinator.as_fd()], Duration::MAX).as_deref() {
                Ok([]) => {}
                Ok([0, ..]) => return,
                Ok(_) if state.supervisor.is_some() => process::kill_current(),
                Ok(_) if state.phase_of(0) == Phase::Gone => return state.orphan(),
                Ok(_) => return drop(state.control.fail_rank(state.index, 0, Failure::Vanished)),
                Err(error) => return drop(state.fail(error.clone())),
            }
        }
    })
}
