//! The batches in flight among one group of ranks.
//!
//! The server alone tells a stage what to run, so all of a stage's ranks take the same batches in the
//! same order. The arrays themselves go straight from stage to stage.

use std::os::fd::OwnedFd;
use std::time::Duration;

use super::blocks::{self, Inbox, Outbox, tell};
use super::protocol::{Frame, Order, Placed, Report};
use super::queue::{Next, Request};
use super::state::ServerState;
use crate::error::{Error, Result};
use crate::os::socket::connection::{Connection, Received};
use crate::os::sync::futex::Stopwatch;
use crate::os::sync::parallel::lock;

pub(super) struct Pipeline<'a> {
    state: &'a ServerState,
    /// By rank.
    pub connections: Vec<Connection>,
    /// By stage.
    in_flight: Vec<Option<BatchInFlight>>,
    inputs: Outbox,
    outputs: Inbox,
    /// How many have been started.
    pub batches: u64,
}

struct BatchInFlight {
    number: u64,
    requests: Vec<Request>,
    stopwatch: Stopwatch,
    /// What its stage has put, while the next is busy.
    outputs: Option<Vec<Placed>>,
    /// One rank's error, while the others of its stage are yet to finish.
    failing: Option<Error>,
}

impl<'a> Pipeline<'a> {
    pub fn new(state: &'a ServerState, connections: Vec<Connection>) -> Self {
        let signature = &state.servable.signature;
        let in_flight = (0..signature.stage_size).map(|_| None).collect();
        let inputs = Outbox::new(signature.ranks_per_stage());
        Self { state, connections, in_flight, inputs, outputs: Inbox::default(), batches: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.in_flight.iter().all(Option::is_none)
    }

    fn stage_of(&self, rank: usize) -> usize {
        rank / self.state.servable.signature.ranks_per_stage()
    }

    /// There are none beyond the last stage.
    fn connections_of(&self, stage: usize) -> &[Connection] {
        self.connections.chunks(self.state.servable.signature.ranks_per_stage()).nth(stage).unwrap_or_default()
    }

    /// Hands a rank's new block to its readers.
    pub fn pass_on(&mut self, rank: usize, slot: usize, descriptors: Vec<OwnedFd>) -> Result<()> {
        match self.connections_of(self.stage_of(rank) + 1) {
            [] => self.outputs.map(slot, descriptors),
            readers => blocks::announce(readers, slot, &blocks::only(descriptors)?),
        }
    }

    pub fn note_failing(&mut self, number: u64, error: Error) {
        if let Some(batch) = self.in_flight.iter_mut().flatten().find(|batch| batch.number == number) {
            batch.failing = Some(error);
        }
    }

    /// Takes the outcome of the batch at a rank's stage.
    pub fn finish(&mut self, rank: usize, outcome: Result<Vec<Placed>>) {
        let (stage, last) = (self.stage_of(rank), self.in_flight.len() - 1);
        let Some(batch) = self.in_flight[stage].take() else { return };
        if stage < last && outcome.is_ok() {
            self.in_flight[stage] = Some(BatchInFlight { outputs: outcome.ok(), ..batch });
            return;
        }
        let rows = Vec::from_iter(batch.requests.iter().map(|request| request.rows));
        match outcome.and_then(|placed| self.state.interface.split(&self.outputs.take(placed)?, &rows)) {
            Ok(answers) => {
                batch.requests.into_iter().zip(answers).for_each(|(request, answer)| (request.reply)(Ok(answer)));
            }
            Err(error) => lock(&self.state.queue).blame(batch.requests, error),
        }
    }

    /// Moves each batch on that can, and fails if a stage has taken too long.
    pub fn advance(&mut self) -> Result<()> {
        let limit = self.state.servable.batch_timeout;
        for stage in (0..self.in_flight.len()).rev() {
            let is_next_free = self.in_flight.get(stage + 1).is_some_and(Option::is_none);
            let Some(batch) = &mut self.in_flight[stage] else { continue };
            if is_next_free && let Some(placed) = batch.outputs.take() {
                let order = Order::Run(batch.number, placed);
                batch.stopwatch = Stopwatch::start();
                self.in_flight.swap(stage, stage + 1);
                tell(self.connections_of(stage + 1), order)?;
            } else if batch.outputs.is_none() && batch.stopwatch.read() > limit {
                return Err(Error::Timeout { what: format!("stage {stage} to finish a batch"), after: limit });
            }
        }
        Ok(())
    }

    /// Starts a batch if it can, and gives the time after which it may.
    pub fn feed(&mut self) -> Result<Duration> {
        let ServerState { queue, interface, servable, metrics, .. } = self.state;
        while self.in_flight[0].is_none() {
            let next = lock(queue).next(interface, servable.max_wait);
            let requests = match next {
                Next::Batch(requests) => requests,
                Next::Wait(due) => return Ok(due),
            };
            let rows = requests.iter().map(|request| request.rows).sum();
            if let Err(error) = self.join(&requests, rows) {
                self.inputs.withdraw();
                lock(queue).blame(requests, error);
                continue;
            }
            metrics.batch_rows.observe(rows as f64);
            self.batches += 1;
            let (number, stopwatch) = (self.batches, Stopwatch::start());
            self.in_flight[0] = Some(BatchInFlight { number, requests, stopwatch, outputs: None, failing: None });
            let readers = &self.connections[..servable.signature.ranks_per_stage()];
            self.inputs.send(readers, |placed| Order::Run(number, placed))?;
        }
        Ok(Duration::MAX)
    }

    fn join(&mut self, requests: &[Request], rows: usize) -> Result<()> {
        for (at, first) in requests[0].inputs.0.iter().enumerate() {
            let (mut shape, mut parts) = (first.shape().to_vec(), vec![first.bytes()]);
            if self.state.interface.batched[at] {
                shape[0] = rows;
                parts.extend(requests[1..].iter().map(|request| request.inputs.0[at].bytes()));
            }
            self.inputs.put(&first.name, first.kind(), &shape, &parts)?;
        }
        Ok(())
    }

    /// Fails the requests in flight, once the ranks have ended.
    pub fn fail(mut self, cause: &Error) {
        // One rank's end may have been heard before another's error that led to it.
        for connection in std::mem::take(&mut self.connections) {
            while let Ok(Received::Value(frame, _)) = connection.receive::<Result<Frame<Report>>>() {
                if let Ok(Frame::Message(Report::Failing(number, error))) = frame {
                    self.note_failing(number, error);
                }
            }
        }
        for BatchInFlight { requests, failing, .. } in self.in_flight.into_iter().flatten() {
            let error = match (failing, cause) {
                (None, Error::RankFailed { .. }) => cause.clone(),
                (None, _) => Error::unavailable(format!("the servable's ranks have failed: {cause}")),
                (Some(first), _) => Error::unavailable(format!("{cause}, after a rank had failed with: {first}")),
            };
            requests.into_iter().for_each(|request| (request.reply)(Err(error.clone())));
        }
    }
}
