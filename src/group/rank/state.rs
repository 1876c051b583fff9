//! One process's place in a group: what all of its ranks, tensors and threads share.

use std::any::Any;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use super::client::CoordinatorClient;
use super::faults::{Faults, Injector};
use super::mailboxes::{Inbox, Mailboxes};
use crate::error::{Error, Failure, Result};
use crate::group::cores;
use crate::group::shared::call::Call;
use crate::group::shared::control::{ControlSegment, Phase, Waiting};
use crate::group::shared::message::{CREDIT, InboxKind, LARGE_COST, Message};
use crate::group::shared::protocol::{Endpoint, Request, Welcome};
use crate::group::shared::wait::{self, Sleeper, Waiter};
use crate::ipc::Transport;
use crate::os::memory::segment::Shared;
use crate::os::poison;
use crate::os::process;
use crate::os::sync::group_futex::GroupFutex;
use crate::os::sync::parallel::{self, lock};

/// About as long as it takes to sleep and be woken.
const SPINS: u32 = 2000;

#[derive(Debug)]
pub(crate) struct RankState {
    /// What tells the group from any other.
    pub group: u64,
    pub index: usize,
    pub transport: Transport,
    pub timeout: Duration,
    pub exchange: Option<Shared>,
    /// What the store keeps for this process until it leaves.
    pub service: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
    pub(in crate::group) control: Arc<ControlSegment>,
    pub(super) mailboxes: Mailboxes,
    pub(in crate::group) supervisor: Option<u32>,
    /// Zero where ranks outnumber cores, since a spinner would then keep a late rank from running.
    spins: AtomicU32,
    client: Mutex<CoordinatorClient>,
    process: u32,
    /// Rank 0 has left and ended, so nobody watches the others.
    orphaned: AtomicBool,
    faults: OnceLock<Injector>,
}

/// A launcher may bind each rank to a core of its own, so it takes all ranks to count the cores.
fn spins(control: &ControlSegment) -> u32 {
    let bound = parallel::affinity(0);
    let of_all_ranks = control.add_cores(&bound);
    let has_tighter_quota = parallel::cores() != bound.len();
    let cores = if has_tighter_quota { parallel::cores() } else { of_all_ranks };
    if control.size <= cores { SPINS } else { 0 }
}

fn orphaned_error() -> Error {
    Error::Gone { what: "rank 0, which coordinates the group and should leave it last,".into() }
}

impl RankState {
    pub(in crate::group) fn new(
        index: usize,
        control: Arc<ControlSegment>,
        client: CoordinatorClient,
        welcome: &Welcome,
        exchange: Option<Shared>,
    ) -> Self {
        // The coordinator's number for this process is the one that its users know.
        if control.slot(index).pid() == 0 {
            control.slot(index).set_pid(process::current());
        }
        control.advance(index, Phase::Running);
        poison::set_current(&control.poison);
        cores::share_with(&control);
        Self {
            group: welcome.group,
            index,
            transport: welcome.transport,
            timeout: welcome.timeout,
            exchange,
            service: Mutex::default(),
            mailboxes: Mailboxes::default(),
            supervisor: welcome.supervisor,
            spins: spins(&control).into(),
            control,
            client: Mutex::new(client),
            process: process::current(),
            orphaned: AtomicBool::new(false),
            faults: OnceLock::new(),
        }
    }

    /// Decides again whether to spin, once all ranks have come and added their cores.
    pub(in crate::group) fn recount_cores(&self) {
        self.spins.store(spins(&self.control), Relaxed);
    }

    /// Has a test's faults strike from now on.
    pub fn inject(&self, faults: Faults) {
        self.faults.get_or_init(|| Injector::new(faults, self.index, self.control.size)).delay();
    }

    /// A point at which a test may delay the rank.
    #[inline]
    pub(super) fn allow_delay(&self) {
        if let Some(faults) = self.faults.get() {
            faults.delay();
        }
    }

    /// Runs what a test counts as one collective.
    #[inline]
    pub(super) fn collective<T>(&self, run: impl FnOnce() -> T) -> T {
        match self.faults.get() {
            None => run(),
            Some(faults) => faults.around_collective(run),
        }
    }

    pub fn is_own_process(&self) -> bool {
        self.process == process::current()
    }

    /// Fails unless this process may act as the rank. It comes ahead of any lock, which a forked child
    /// could find held for good.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.control.poison.check()?;
        self.check_process()?;
        if self.phase_of(self.index) == Phase::Gone {
            return Err(self.has_left());
        }
        Ok(())
    }

    #[inline]
    pub fn check_process(&self) -> Result<()> {
        if self.is_own_process() {
            return Ok(());
        }
        Err(Error::bad_argument(format!("only the process of rank {} can act as it, and not its children", self.index)))
    }

    fn has_left(&self) -> Error {
        Error::bad_argument(format!("rank {} has left its group", self.index))
    }

    #[inline]
    pub fn phase_of(&self, rank: usize) -> Phase {
        self.control.slot(rank).phase()
    }

    /// Shows the others, and `hivemem ls`, what this rank waits at.
    #[inline]
    pub fn show(&self, call: Call) -> Waiting<'_> {
        self.control.slot(self.index).show(call)
    }

    /// Poisons the group with an error of this rank's, and gives the group's first error. The error of a rank's
    /// child is that child's alone.
    pub fn fail(&self, error: Error) -> Error {
        if !self.is_own_process() {
            return error;
        }
        self.end_in(Failure::Error(Box::new(error)))
    }

    /// Poisons the group with the way in which this rank's function has ended.
    pub fn end_in(&self, failure: Failure) -> Error {
        self.control.fail_rank(self.index, self.index, failure)
    }

    /// Poisons the group with a timeout.
    pub fn time_out(&self, what: String) -> Error {
        self.control.fail(self.index, Error::Timeout { what, after: self.timeout })
    }

    /// Waits until `look` finds something, or gives `None` after `timeout`. `gone` names a rank that
    /// has left and without which it never will.
    pub fn wait<T>(
        &self,
        sleeper: Sleeper,
        timeout: Duration,
        gone: impl Fn() -> Option<usize>,
        look: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        wait::until(self, sleeper, timeout, gone, look)
    }

    /// Wakes every rank's service thread, to look around.
    pub fn wake_services(&self) {
        self.control.futex().wake(u32::MAX << 16);
    }

    pub(in crate::group) fn orphan(&self) {
        self.orphaned.store(true, Release);
        self.control.futex().wake(Sleeper::Caller.bit(self.index) | Sleeper::Service.bit(self.index));
    }

    /// Says that this rank has returned, and waits until all others have reached `state`.
    pub(super) fn wait_for_others(&self, phase: Phase) -> Result<()> {
        self.control.advance(self.index, Phase::Returned);
        let look = || Ok(self.control.before(phase).all(|rank| rank == self.index).then_some(()));
        // The others may have long to work. If they are stuck, their own waits time out.
        self.wait(Sleeper::Caller, Duration::MAX, || None, look).map(drop)
    }

    /// Gives up the rank and all that it holds of the group, and waits for no other.
    pub(in crate::group) fn leave(&self) {
        self.control.advance(self.index, Phase::Gone);
        poison::clear_current(&self.control.poison);
        let service = lock(&self.service).take();
        drop(service);
        self.mailboxes.close();
        let mut client = lock(&self.client);
        if self.index == 0 && self.supervisor.is_none() {
            // A thread of this very process answers.
            let _ = client.ask::<()>(&Request::Close, None);
        }
        client.close(self.has_left());
    }

    /// Where the coordinator cannot be reached because the group has failed, that is the error.
    pub(super) fn with_coordinator<T>(&self, talk: impl FnOnce(&mut CoordinatorClient) -> Result<T>) -> Result<T> {
        self.check_process()?;
        let result = talk(&mut lock(&self.client));
        if matches!(result, Err(Error::Gone { .. })) {
            if self.supervisor.is_none() && self.phase_of(0) < Phase::Gone {
                self.control.fail_rank(self.index, 0, Failure::Vanished);
            }
            self.control.poison.check()?;
            if self.supervisor.is_none() {
                return Err(orphaned_error());
            }
        }
        result
    }

    /// Takes the first message that has come and for which `wanted` is true.
    pub fn take(&self, kind: InboxKind, wanted: impl FnMut(&Message) -> Result<bool>) -> Result<Option<Message>> {
        let mut inbox = self.mailboxes.inbox(kind);
        self.read_all(kind, &mut inbox)?;
        inbox.take(wanted)
    }

    fn read_all(&self, kind: InboxKind, inbox: &mut Inbox) -> Result<()> {
        let counts = self.control.slot(self.index).inbox(kind);
        let delivered = counts.delivered.load(Acquire);
        if delivered == inbox.seen {
            return Ok(());
        }
        if inbox.receiver.is_none() {
            inbox.receiver = Some(self.with_coordinator(|client| client.endpoint(Endpoint::Inbox(kind)))?.receiver()?);
        }
        // A lost message would leave its sender's protocol hanging, so it fails the group.
        inbox.empty_socket(counts, self.control.futex()).map_err(|error| self.fail(error))?;
        inbox.seen = delivered;
        Ok(())
    }
}

impl Waiter for RankState {
    fn index(&self) -> usize {
        self.index
    }

    #[inline]
    fn futex(&self) -> GroupFutex<'_> {
        self.control.futex()
    }

    #[inline]
    fn spins(&self) -> u32 {
        self.spins.load(Relaxed)
    }

    fn check(&self) -> Result<()> {
        RankState::check(self)
    }

    fn check_coordinator(&self) -> Result<()> {
        if self.orphaned.load(Acquire) { Err(orphaned_error()) } else { Ok(()) }
    }

    fn fail(&self, error: Error) -> Error {
        RankState::fail(self, error)
    }

    fn blame_returned(&self, rank: usize) -> Error {
        self.control.fail_rank(self.index, rank, Failure::Returned)
    }

    fn make_room(&self) -> Result<()> {
        for kind in [InboxKind::General, InboxKind::Replies] {
            if self.control.slot(self.index).inbox(kind).used_credit.load(Relaxed) + LARGE_COST > CREDIT {
                self.read_all(kind, &mut self.mailboxes.inbox(kind))?;
            }
        }
        Ok(())
    }
}
