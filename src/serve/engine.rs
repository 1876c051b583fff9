//! The one thread that drives a server: it has ranks started, feeds them, and has them started again.

use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;
use std::{mem, panic};

use super::blocks::tell;
use super::pipeline::Pipeline;
use super::protocol::{Control, Frame, Order, Report};
use super::state::{Event, Phase, ServerState};
use super::supervisor::Supervisor;
use crate::error::{Error, Ranks, Result, panic_message};
use crate::os::ready::{self, Stop};
use crate::os::socket::connection::{Connection, PATIENCE, Received};
use crate::os::sync::futex::Stopwatch;
use crate::os::sync::parallel::lock;

const FIRST_BACKOFF: Duration = Duration::from_millis(50);
/// Ranks that have been ready for this long are no part of a row of failures.
const STEADY: Duration = Duration::from_secs(60);
/// How long a rank that has hung up gets to end, so that its status can be the cause.
const EXIT_GRACE: Duration = Duration::from_secs(2);
/// How long ranks that were told to stop get to clean up.
const STOP_GRACE: Duration = Duration::from_secs(10);

/// Serves until `stop` is raised and the queue is drained, or until the ranks have failed too often.
pub(super) fn run(state: &ServerState, supervisor: Supervisor, stop: &Stop) {
    let mut engine = Engine {
        state,
        supervisor,
        stop: Some(stop),
        start: 0,
        ended: None,
        is_stale: false,
        served: None,
        had_work: false,
    };
    let outcome = panic::catch_unwind(panic::AssertUnwindSafe(|| engine.keep_serving()));
    let outcome = outcome.unwrap_or_else(|payload| Err(Error::internal(panic_message(&*payload))));
    drop(engine);
    let refusal = outcome.as_ref().map_or_else(Error::unavailable, |()| state.closing());
    lock(&state.queue).fail(refusal);
    state.set_phase(Phase::Ended(outcome));
}

struct Engine<'a> {
    state: &'a ServerState,
    supervisor: Supervisor,
    /// `None` once it has been raised.
    stop: Option<&'a Stop>,
    start: u64,
    /// What the supervisor has said of this start's end.
    ended: Option<Result<()>>,
    /// Whether the followed host has moved on.
    is_stale: bool,
    /// How long this start's ranks have served.
    served: Option<Stopwatch>,
    /// Whether this start's ranks were given a batch.
    had_work: bool,
}

/// Why a group serves no longer.
enum End {
    Drained,
    /// With the cause, unless the supervisor has a better one within this time.
    Failed(Error, Duration),
}

impl From<Error> for End {
    fn from(error: Error) -> Self {
        Self::Failed(error, Duration::ZERO)
    }
}

impl<'a> Engine<'a> {
    fn keep_serving(&mut self) -> Result<()> {
        let (servable, mut restarts) = (&self.state.servable, 0);
        loop {
            let Err(cause) = self.run_group() else { return Ok(()) };
            let served = self.served.take().map(|mut stopwatch| stopwatch.read());
            if self.start == 1 && served.is_none() {
                return Err(cause);
            }
            self.supervisor.news()?;
            // Ranks that got a batch had started well, and a request may be what killed them.
            if self.had_work || served.is_some_and(|served| served >= STEADY) {
                restarts = 0;
            }
            if restarts >= servable.max_restarts {
                let name = &servable.signature.name;
                return Err(Error::unavailable(format!(
                    "servable {name:?} gave up after {restarts} restarts: {cause}"
                )));
            }
            tracing::warn!(%cause, "a servable's ranks are restarted");
            let pause = servable.max_backoff.min(FIRST_BACKOFF * (1 << restarts.min(20)));
            let mut stopwatch = Stopwatch::start();
            while let (Some(left), false) = (pause.checked_sub(stopwatch.read()), self.is_drained()) {
                self.wait(&[], left)?;
            }
            if self.is_drained() {
                return Ok(());
            }
            restarts += 1;
            self.state.metrics.restarts.inc();
        }
    }

    /// One group, from its start until its last process has ended.
    fn run_group(&mut self) -> Result<()> {
        (self.start, self.ended) = (self.start + 1, None);
        self.supervisor.connection.send(&Control::Start(self.start), &[])?;
        let (mut connections, mut pipeline) = (Vec::new(), None);
        let Err(end) = self
            .gather(&mut connections)
            .and_then(|connections| self.serve(pipeline.insert(Pipeline::new(self.state, connections))));
        self.had_work = pipeline.as_ref().is_some_and(|pipeline| pipeline.batches > 0);
        let outcome = match end {
            End::Drained => {
                let told = pipeline.as_ref().filter(|pipeline| tell(&pipeline.connections, Order::Stop).is_ok());
                self.reap(if told.is_some() && self.served.is_some() { STOP_GRACE } else { Duration::ZERO });
                Ok(())
            }
            End::Failed(cause, patience) => {
                let announce = |engine: &Self, cause: &Error| {
                    if engine.start > 1 || engine.served.is_some() {
                        engine.state.set_phase(Phase::Restarting(cause.clone()));
                    }
                };
                // Readiness turns off at once, and has the true cause before any caller does.
                announce(self, &cause);
                let cause = self.reap(patience).unwrap_or(cause);
                announce(self, &cause);
                Err(cause)
            }
        };
        if let (Some(pipeline), Err(cause)) = (pipeline, &outcome) {
            pipeline.fail(cause);
        }
        outcome
    }

    /// Waits for every rank to call. Those that have stay in `connections` after a failure, so that it is not
    /// taken for their own.
    fn gather(&mut self, connections: &mut Vec<Option<Connection>>) -> Result<Vec<Connection>, End> {
        connections.resize_with(self.state.servable.signature.rank_size, || None);
        let mut stopwatch = Stopwatch::start();
        while connections.iter().any(Option::is_none) {
            self.check_start(&mut stopwatch, connections.iter().map(Option::is_some), "join the servable")?;
            self.wait_on_ranks(&[], Duration::MAX)?;
            for (index, connection) in self.take_events() {
                if let Some(place) = connections.get_mut(index) {
                    *place = Some(connection);
                }
            }
        }
        Ok(connections.drain(..).flatten().collect())
    }

    fn check_start(&self, stopwatch: &mut Stopwatch, done: impl Iterator<Item = bool>, task: &str) -> Result<(), End> {
        let after = self.state.servable.start_timeout;
        if stopwatch.read() > after {
            let late = Vec::from_iter(done.enumerate().filter(|(_, done)| !done).map(|(rank, _)| rank));
            return Err(Error::Timeout { what: format!("{} to {task}", Ranks(&late)), after }.into());
        }
        if self.is_drained() { Err(End::Drained) } else { Ok(()) }
    }

    fn serve(&mut self, pipeline: &mut Pipeline<'_>) -> Result<std::convert::Infallible, End> {
        self.await_readiness(pipeline, "load the model")?;
        self.served = Some(Stopwatch::start());
        self.state.set_phase(Phase::Ready);
        loop {
            if let Some(stopwatch) = &mut self.served {
                stopwatch.read();
            }
            self.take_events();
            pipeline.advance()?;
            // No batch is in flight during a refresh, so none sees two generations.
            if pipeline.is_empty() && mem::take(&mut self.is_stale) {
                tell(&pipeline.connections, Order::Refresh)?;
                self.await_readiness(pipeline, "follow a reload")?;
            }
            let due = if self.is_stale { Duration::MAX } else { pipeline.feed()? };
            if pipeline.is_empty() && self.is_drained() {
                return Err(End::Drained);
            }
            self.hear(pipeline, due)?;
        }
    }

    fn await_readiness(&mut self, pipeline: &mut Pipeline<'_>, task: &str) -> Result<(), End> {
        let (mut ready, mut stopwatch) = (vec![false; pipeline.connections.len()], Stopwatch::start());
        while ready.contains(&false) {
            self.check_start(&mut stopwatch, ready.iter().copied(), task)?;
            self.hear(pipeline, Duration::MAX)?.into_iter().for_each(|rank| ready[rank] = true);
        }
        Ok(())
    }

    /// Waits, and passes the ranks' reports to the pipeline. It gives the ranks that have become ready.
    fn hear(&mut self, pipeline: &mut Pipeline<'_>, timeout: Duration) -> Result<Vec<usize>, End> {
        let mut ready = Vec::new();
        for rank in self.wait_on_ranks(&pipeline.connections, timeout)? {
            match pipeline.connections[rank].receive::<Result<Frame<Report>>>()? {
                Received::Value(frame, descriptors) => match frame? {
                    Frame::Block(slot) => pipeline.pass_on(rank, slot, descriptors)?,
                    Frame::Message(Report::Ready) => ready.push(rank),
                    Frame::Message(Report::Failing(number, error)) => pipeline.note_failing(number, error),
                    Frame::Message(Report::Done(outcome)) => pipeline.finish(rank, outcome),
                },
                Received::Nothing => {}
                Received::Closed => {
                    return Err(End::Failed(Error::Gone { what: format!("rank {rank}") }, EXIT_GRACE));
                }
            }
        }
        Ok(ready)
    }

    /// Like [`wait`](Self::wait), but the group's end is a failure, once all that its ranks said is heard.
    fn wait_on_ranks(&mut self, connections: &[Connection], timeout: Duration) -> Result<Vec<usize>, End> {
        let readable = self.wait(connections, if self.ended.is_some() { Duration::ZERO } else { timeout })?;
        if readable.is_empty() && self.ended.is_some() {
            return Err(Error::bad_argument("the ranks ended without serving").into());
        }
        Ok(readable)
    }

    /// Waits for news of any kind, and gives the positions of the connections that have some.
    fn wait(&mut self, connections: &[Connection], timeout: Duration) -> Result<Vec<usize>> {
        let own = [self.state.engine_wakeup.as_fd(), self.supervisor.connection.as_fd()]
            .into_iter()
            .chain(self.stop.map(Stop::as_fd));
        let watched: Vec<BorrowedFd<'_>> = connections.iter().map(Connection::as_fd).chain(own).collect();
        let mut readable = ready::wait(&watched, timeout.min(Stopwatch::LONGEST_SLEEP))?;
        let has_news = |own: usize| readable.contains(&(connections.len() + own));
        if has_news(0) {
            self.state.engine_wakeup.lower();
        }
        if has_news(1) || readable.is_empty() {
            self.ended = self.supervisor.news()?.or(self.ended.take());
        }
        if has_news(2) {
            self.stop = None;
            lock(&self.state.queue).closed = Some(self.state.closing());
        }
        readable.retain(|&at| at < connections.len());
        Ok(readable)
    }

    /// Gives the ranks of this start that have called.
    fn take_events(&mut self) -> Vec<(usize, Connection)> {
        let mut ranks = Vec::new();
        for event in mem::take(&mut *lock(&self.state.events)) {
            match event {
                Event::Rank { start, index, connection } if start == self.start => ranks.push((index, connection)),
                Event::Rank { .. } => {}
                Event::Reloaded => self.is_stale = true,
            }
        }
        ranks
    }

    fn is_drained(&self) -> bool {
        self.stop.is_none() && lock(&self.state.queue).without_the_abandoned().len() == 0
    }

    /// Has the ranks killed unless they end within `patience`, and gives their group's error.
    fn reap(&mut self, patience: Duration) -> Option<Error> {
        let (mut stopwatch, mut has_killed) = (Stopwatch::start(), false);
        while self.ended.is_none() {
            let waited = stopwatch.read();
            let mut step = Ok(());
            if waited >= patience && !mem::replace(&mut has_killed, true) {
                step = self.supervisor.connection.send(&Control::Kill, &[]);
            } else if waited > patience + PATIENCE {
                step = Err(Error::Timeout { what: "the servable's ranks to end".into(), after: PATIENCE });
            }
            if let Err(error) = step.and_then(|()| self.wait(&[], Duration::MAX)) {
                return Some(error);
            }
        }
        self.ended.clone()?.err()
    }
}
