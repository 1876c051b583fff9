//! One process's place in a group: what all of its ranks, tensors and threads share.

use std::any::Any;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::call::Call;
use super::line::Line;
use super::post::Post;
use super::protocol::{Item, Request, Welcome};
use super::world::{State, Waiting, World};
use super::{Transport, cores};
use crate::error::{Error, Failure, Result};
use crate::os::memory::segment::Shared;
use crate::os::poison;
use crate::os::process;
use crate::os::sync::futex::Stopwatch;
use crate::os::sync::interrupt::Interrupts;
use crate::os::sync::parallel::{self, lock};

/// Each rank's share of the exchange segment, through which the channel transport's rows go.
pub(crate) const EXCHANGE: usize = 2 << 20;
/// About as long as it takes to sleep and be woken.
const SPINS: u32 = 2000;

#[derive(Debug)]
pub(crate) struct Member {
    /// What tells the group from any other.
    pub group: u64,
    pub index: usize,
    pub transport: Transport,
    pub timeout: Duration,
    pub exchange: Option<Shared>,
    /// What the store keeps for this process until it leaves.
    pub service: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
    pub(super) world: Arc<World>,
    pub(super) post: Post,
    pub(super) supervisor: Option<u32>,
    /// Zero where ranks outnumber cores, since a spinner would then keep a late rank from running.
    pub(super) spins: AtomicU32,
    line: Mutex<Line>,
    process: u32,
    /// Rank 0 has left and ended, so nobody watches the others.
    orphaned: AtomicBool,
}

/// The kinds of thread that sleep on the bell.
#[derive(Clone, Copy)]
pub(crate) enum Sleeper {
    Caller,
    Service,
}

impl Sleeper {
    pub(super) fn bit(self, rank: usize) -> u32 {
        1 << (16 * self as usize + rank % 16)
    }
}

/// A launcher may bind each rank to a core of its own, so it takes all ranks to count the cores.
pub(super) fn spins(world: &World) -> u32 {
    let bound = parallel::affinity(0);
    let of_all_ranks = world.add_cores(&bound);
    let has_tighter_quota = parallel::cores() != bound.len();
    let cores = if has_tighter_quota { parallel::cores() } else { of_all_ranks };
    if world.size <= cores { SPINS } else { 0 }
}

fn orphaned_error() -> Error {
    Error::Gone { what: "rank 0, which coordinates the group and should leave it last,".into() }
}

impl Member {
    pub(super) fn new(
        index: usize,
        world: Arc<World>,
        line: Line,
        welcome: &Welcome,
        exchange: Option<Shared>,
    ) -> Self {
        // The coordinator's number for this process is the one that its users know.
        if world.seat(index).pid() == 0 {
            world.seat(index).set_pid(process::current());
        }
        world.advance(index, State::Running);
        poison::set_current(&world.poison);
        cores::share_with(&world);
        Self {
            group: welcome.group,
            index,
            transport: welcome.transport,
            timeout: welcome.timeout,
            exchange,
            service: Mutex::default(),
            post: Post::default(),
            supervisor: welcome.supervisor,
            spins: spins(&world).into(),
            world,
            line: Mutex::new(line),
            process: process::current(),
            orphaned: AtomicBool::new(false),
        }
    }

    pub fn is_own_process(&self) -> bool {
        self.process == process::current()
    }

    /// Fails unless this process may act as the rank. It comes ahead of any lock, which a forked child
    /// could find held for good.
    #[inline]
    pub fn check(&self) -> Result<()> {
        self.world.poison.check()?;
        self.check_process()?;
        if self.state_of(self.index) == State::Gone {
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
    pub fn state_of(&self, rank: usize) -> State {
        self.world.seat(rank).state()
    }

    /// Shows the others, and `hivemem ls`, what this rank waits at.
    #[inline]
    pub fn show(&self, call: Call) -> Waiting<'_> {
        self.world.seat(self.index).show(call)
    }

    /// Poisons the group with an error of this rank's, and gives the group's first error. The error of a rank's
    /// child is that child's alone.
    pub fn fail(&self, error: Error) -> Error {
        if !self.is_own_process() {
            return error;
        }
        self.world.fail_rank(self.index, self.index, Failure::Error(Box::new(error)))
    }

    /// Poisons the group with a timeout.
    pub fn time_out(&self, what: String) -> Error {
        self.world.fail(self.index, Error::Timeout { what, after: self.timeout })
    }

    /// Waits until `look` finds something, or gives `None` after `timeout`. `gone` names a rank that
    /// has left and without which it never will.
    pub fn wait<T>(
        &self,
        sleeper: Sleeper,
        timeout: Duration,
        gone: impl Fn() -> Option<usize>,
        mut look: impl FnMut() -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        let (mut stopwatch, mut interrupts) = (Stopwatch::start(), Interrupts::default());
        loop {
            let waited = stopwatch.read();
            interrupts.check(waited).map_err(|error| self.fail(error))?;
            let left = timeout.saturating_sub(waited);
            let mut round = || {
                // Ends are read first and reported last: a rank may do its part and end straight after.
                let (gone, orphaned, health) = (gone(), self.orphaned.load(Acquire), self.check());
                if let Some(found) = look()? {
                    return Ok(Some(Some(found)));
                }
                health?;
                if let Some(rank) = gone {
                    return Err(self.world.fail_rank(self.index, rank, Failure::Returned));
                }
                if orphaned {
                    return Err(orphaned_error());
                }
                self.make_room().map(|()| left.is_zero().then_some(None))
            };
            let sleep = left.min(Stopwatch::LONGEST_SLEEP);
            if let Some(outcome) =
                self.world.bell().look_or_sleep(sleeper.bit(self.index), sleep, || round().transpose())
            {
                return outcome;
            }
        }
    }

    /// Wakes every rank's service thread, to look around.
    pub fn ring_services(&self) {
        self.world.bell().ring(u32::MAX << 16);
    }

    pub(super) fn orphan(&self) {
        self.orphaned.store(true, Release);
        self.world.bell().ring(Sleeper::Caller.bit(self.index) | Sleeper::Service.bit(self.index));
    }

    /// Says that this rank has returned, and waits until all others have reached `state`.
    pub(super) fn outstay(&self, state: State) -> Result<()> {
        self.world.advance(self.index, State::Returned);
        let look = || Ok(self.world.before(state).all(|rank| rank == self.index).then_some(()));
        // The others may have long to work. If they are stuck, their own waits time out.
        self.wait(Sleeper::Caller, Duration::MAX, || None, look).map(drop)
    }

    /// Gives up the rank and all that it holds of the group, and waits for no other.
    pub(super) fn leave(&self) {
        self.world.advance(self.index, State::Gone);
        poison::clear_current(&self.world.poison);
        let service = lock(&self.service).take();
        drop(service);
        self.post.close();
        let mut line = lock(&self.line);
        if self.index == 0 && self.supervisor.is_none() {
            // A thread of this very process answers.
            let _ = line.ask::<()>(&Request::Close, None);
        }
        line.close(self.has_left());
    }

    /// Where the coordinator cannot be reached because the group has failed, that is the error.
    pub(super) fn on_line<T>(&self, talk: impl FnOnce(&mut Line) -> Result<T>) -> Result<T> {
        self.check_process()?;
        let result = talk(&mut lock(&self.line));
        if matches!(result, Err(Error::Gone { .. })) {
            if self.supervisor.is_none() && self.state_of(0) < State::Gone {
                self.world.fail_rank(self.index, 0, Failure::Vanished);
            }
            self.world.poison.check()?;
            if self.supervisor.is_none() {
                return Err(orphaned_error());
            }
        }
        result
    }

    pub fn publish(&self, key: &str, item: Item, segment: Option<BorrowedFd<'_>>, replace: bool) -> Result<()> {
        self.on_line(|line| line.ask::<()>(&Request::Publish { key: key.into(), item, replace }, segment)).map(drop)
    }

    pub fn retract(&self, key: &str) -> Result<()> {
        self.on_line(|line| line.ask::<()>(&Request::Retract(key.into()), None)).map(drop)
    }

    pub fn list(&self, prefix: &str) -> Result<Vec<(String, u64)>> {
        Ok(self.on_line(|line| line.ask(&Request::List(prefix.into()), None))?.0)
    }

    pub fn fetch(&self, key: &str) -> Result<(Item, Option<OwnedFd>)> {
        let (item, mut segments) = self.on_line(|line| line.ask(&Request::Fetch(key.into()), None))?;
        Ok((item, segments.pop()))
    }
}
