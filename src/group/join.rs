//! Entering a group by its name, and leaving it.

use std::os::fd::AsFd;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::Duration;

use super::call::Call;
use super::coordinator::Coordinator;
use super::environment::{IF_ALONE, Placement};
use super::line::Line;
use super::member::{self, Member};
use super::protocol::{Hello, Join, Welcome};
use super::team::Team;
use super::world::{State, World};
use super::{GroupBuilder, Rank, Transport};
use crate::error::{Error, Failure, Result};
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

/// A process's membership of a group that it joined. Dropping it leaves the group.
#[derive(Debug)]
pub(crate) struct Presence {
    pub(super) member: Arc<Member>,
    _watcher: Background,
}

impl Drop for Presence {
    fn drop(&mut self) {
        let member = &self.member;
        if member.is_own_process() {
            if thread::panicking() {
                member.world.fail_rank(member.index, member.index, Failure::Panic("its own output says why".into()));
            }
            member.leave();
        }
    }
}

impl GroupBuilder {
    /// Like [`Group::join`](super::Group::join), with these options.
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

    pub(super) fn place(&self) -> Result<&Placement> {
        self.placement
            .as_ref()
            .ok_or_else(|| Error::bad_argument("to join a group, give a rank or use Group::from_env"))
    }

    fn join_at(&self, place: &Placement, name: &str) -> Result<Rank> {
        let size = self.checked_size()?;
        if place.index >= size {
            return Err(Error::bad_argument(format!(
                "there is no rank {} of {size}, since they count from 0",
                place.index
            )));
        }
        let address = Address::parse(place.group.as_deref().unwrap_or(name))?;
        let hello = Join { index: place.index, size, transport: self.transport, job: place.job.clone() };
        let mut patience = self.join_timeout;
        if place.group.is_some() {
            // The launcher was listening before it started this process.
            patience = Duration::ZERO;
        } else if place.index == 0 {
            let options = Self { transport: Some(self.transport.unwrap_or_default()), ..self.clone() };
            coordinate(Coordinator::new(&options, address.clone(), Some(place.job.clone()))?)?;
        }
        let (presence, _) = connect(&address, hello, self.timeout, patience)?;
        leave_at_exit(&presence.member);
        let mut rank = Rank { team: Team::whole(presence.member.clone()), presence: Some(presence) };
        rank.team.global = place.global.unwrap_or(rank.team.global);
        rank.team.meet_by(Transport::Shared, Call::Other("the group's start"), self.join_timeout)?;
        rank.member().spins.store(member::spins(&rank.member().world), Relaxed);
        Ok(rank)
    }
}

/// Has a call of `exit`, which drops nothing, count as leaving and not as a death.
fn leave_at_exit(member: &Arc<Member>) {
    static JOINED: Mutex<Vec<Weak<Member>>> = Mutex::new(Vec::new());
    extern "C" fn leave_all() {
        for member in lock_cache(&JOINED).iter().flat_map(|joined| joined.iter().filter_map(Weak::upgrade)) {
            if member.is_own_process() {
                member.world.advance(member.index, State::Gone);
            }
        }
    }
    if let Some(mut joined) = lock_cache(&JOINED) {
        if joined.is_empty() {
            process::at_exit(leave_all);
        }
        joined.retain(|member| member.strong_count() > 0);
        joined.push(Arc::downgrade(member));
    }
}

/// Coordinates on a thread, which ends with the group.
fn coordinate(mut coordinator: Coordinator) -> Result<()> {
    let run = move || {
        let mut stopwatch = Stopwatch::start();
        // Rank 0 joins at once, unless that has failed.
        while !coordinator.is_over()
            && (coordinator.world.seat(0).state() > State::Absent || stopwatch.read() < PATIENCE)
        {
            if let Err(error) = coordinator.turn(Duration::MAX, &[]) {
                return drop(coordinator.world.fail(coordinator.world.coordinator(), error));
            }
        }
    };
    threads::start("hivemem-coordinator", run).map(drop)
}

/// Calls until a coordinator answers. It gives the arguments of a spawned rank too.
pub(super) fn connect(
    address: &Address,
    hello: Join,
    timeout: Option<Duration>,
    patience: Duration,
) -> Result<(Arc<Presence>, Vec<u8>)> {
    let (index, size, myself) = (hello.index, hello.size, Watch::current()?);
    let (hello, mut stopwatch, mut interrupts) = (Hello::Join(hello), Stopwatch::start(), Interrupts::default());
    let (mut link, mut welcome, descriptors) = loop {
        if let Some(link) = Connection::connect(address, own_user())? {
            match link.ask::<Option<Welcome>>(&hello, &[myself.as_fd()], patience.max(PATIENCE)) {
                Ok(Ok((Some(welcome), descriptors))) => break (link, welcome, descriptors),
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
    let (coordinator, world) = (Arc::new(Watch(next()?)), Arc::new(World::map(next()?, size)?));
    // From here on the others count on this rank, so they must hear if it gives up.
    let give_up = |error: Error| world.fail_rank(index, index, Failure::Error(Box::new(error)));
    let exchange =
        (welcome.transport == Transport::Channel).then(|| Shared::map(next()?)).transpose().map_err(give_up)?;
    welcome.timeout = timeout.unwrap_or(welcome.timeout);
    link.process = Some(coordinator.clone());
    let line = Line::new(link, None, welcome.timeout);
    let member = Arc::new(Member::new(index, world.clone(), line, &welcome, exchange));
    let watcher = watch(member.clone(), coordinator).map_err(give_up).inspect_err(|_| member.leave())?;
    Ok((Arc::new(Presence { member, _watcher: watcher }), welcome.arguments))
}

/// Watches for the end of the coordinator's process.
fn watch(member: Arc<Member>, coordinator: Arc<Watch>) -> Result<Background> {
    Background::start("hivemem-watcher", move |stop| {
        loop {
            match ready::wait(&[stop.as_fd(), coordinator.as_fd()], Duration::MAX).as_deref() {
                Ok([]) => {}
                Ok([0, ..]) => return,
                Ok(_) if member.supervisor.is_some() => process::kill_current(),
                Ok(_) if member.state_of(0) == State::Gone => return member.orphan(),
                Ok(_) => return drop(member.world.fail_rank(member.index, 0, Failure::Vanished)),
                Err(error) => return drop(member.fail(error.clone())),
            }
        }
    })
}

impl Rank {
    /// Leaves a group that was [joined](super::Group::join), once no other rank needs this one.
    ///
    /// Rank 0 waits for all others if it coordinates, and on the channel transport every rank serves
    /// its rows until all are done. That takes as long as their work does. Exiting, or dropping a
    /// joined rank with its roles and subgroups, leaves at once.
    ///
    /// A forked or spawned rank leaves when its function returns, and this does nothing.
    pub fn leave(self) -> Result<()> {
        let Some(Presence { member, .. }) = self.presence.as_deref() else { return Ok(()) };
        member.check()?;
        let stayed = match (member.index, member.supervisor, member.transport) {
            (0, None, _) => member.outstay(State::Gone),
            (.., Transport::Channel) => member.outstay(State::Returned),
            _ => Ok(()),
        };
        member.leave();
        stayed
    }
}
