//! One rank's requests to other machines, and its answers to theirs.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use super::message::{self, Kind, Request};
use crate::error::{Error, Result};
use crate::os::process;
use crate::os::sync::futex::Stopwatch;
use crate::os::sync::interrupt::Interrupts;
use crate::os::sync::parallel::lock;
use crate::schema::Machines;
use crate::tensor::{KeptRows, StopCheck};

/// How soon a wait for a reply notices a signal.
const TICK: Duration = Duration::from_millis(50);

type Reply = Result<Vec<i64>>;

/// For each other machine, the carrier has a thread that takes the [next request](Self::next_request), sends it, and
/// [delivers](Self::deliver) the reply or else [closes](Self::close) that line. Other threads of it have this rank
/// [answer](Self::answer) what comes in.
pub struct Exchange {
    machines: Machines,
    /// To each machine.
    lines: Vec<Line>,
    /// By the number of each tensor.
    served: Mutex<HashMap<u64, ServedRows>>,
    timeout: Duration,
    /// The carrier's threads are in no other.
    process: u32,
}

#[derive(Default)]
struct Line {
    state: Mutex<LineState>,
    has_news: Condvar,
}

#[derive(Default)]
struct LineState {
    unsent: VecDeque<Vec<i64>>,
    /// For every request that has no reply yet, in order.
    askers: VecDeque<Sender<Reply>>,
    closed: Option<Error>,
}

/// Rows stay for as long as any client has a handle to their tensor, even if this rank has none.
struct ServedRows {
    kept: Arc<KeptRows>,
    clients: usize,
}

pub(super) struct AwaitedReply {
    reply: Receiver<Reply>,
    machine: usize,
    patience: Duration,
}

impl Exchange {
    /// The exchange of the rank whose place `machines` has. The carrier waits for up to `timeout` for a reply.
    pub fn new(machines: Machines, timeout: Duration) -> Self {
        let lines = (0..machines.count()).map(|_| Line::default()).collect();
        Self { machines, lines, served: Mutex::default(), timeout, process: process::current() }
    }

    /// The machines, and this rank's place among them.
    pub fn machines(&self) -> &Machines {
        &self.machines
    }

    /// Waits for the next request to a machine. There is none once that line is closed.
    pub fn next_request(&self, machine: usize) -> Option<Vec<i64>> {
        let line = &self.lines[machine];
        let is_idle = |state: &mut LineState| state.unsent.is_empty() && state.closed.is_none();
        line.has_news.wait_while(lock(&line.state), is_idle).unwrap_or_else(PoisonError::into_inner).unsent.pop_front()
    }

    /// Takes a machine's reply to the request that was sent last.
    pub fn deliver(&self, machine: usize, reply: Vec<i64>) {
        if let Some(asker) = lock(&self.lines[machine].state).askers.pop_front() {
            // The asker may have been interrupted.
            let _ = asker.send(Ok(reply));
        }
    }

    /// Ends every request to a machine with `error`, and all later ones.
    pub fn close(&self, machine: usize, error: Error) {
        let line = &self.lines[machine];
        let state = &mut *lock(&line.state);
        let error = state.closed.get_or_insert(error);
        state.askers.drain(..).for_each(|asker| drop(asker.send(Err(error.clone()))));
        state.unsent.clear();
        line.has_news.notify_all();
    }

    /// The reply to another machine's request.
    pub fn answer(&self, request: &[i64]) -> Vec<i64> {
        Request::read(request)
            .and_then(|request| self.carry_out(request))
            .unwrap_or_else(|error| message::refusal(&error))
    }

    fn carry_out(&self, Request { kind, tensor, ids, rows }: Request) -> Reply {
        let mut served = lock(&self.served);
        let unknown = "another machine lacks this sharded tensor; make sharded tensors on all ranks, in the same order";
        let entry = served.get_mut(&tensor).ok_or_else(|| Error::bad_argument(unknown))?;
        let kept = entry.kept.clone();
        entry.clients -= usize::from(kind == Kind::Release);
        if entry.clients == 0 {
            served.remove(&tensor);
        }
        drop(served);

        let (own_rows, positions) = kept.find(ids, "the tensor")?;
        let bytes = ids.len() * own_rows.layout().row_bytes();
        match kind {
            Kind::Pull => message::reply(bytes, |out| own_rows.gather(&positions, out)),
            Kind::Push(update) => {
                let values = rows.get(..bytes).ok_or_else(message::malformed)?;
                message::reply(0, |_| own_rows.scatter(&positions, values, update))
            }
            Kind::Release => message::reply(0, |_| Ok(())),
        }
    }

    pub(super) fn serve(&self, tensor: u64, kept: Arc<KeptRows>) {
        if let clients @ 1.. = self.machines.clients().len() {
            lock(&self.served).insert(tensor, ServedRows { kept, clients });
        }
    }

    /// Has a request sent. Errors call its tensor `label`.
    pub(super) fn ask(&self, machine: usize, request: Vec<i64>, label: &str) -> Result<AwaitedReply> {
        if self.process != process::current() {
            return Err(Error::bad_argument(format!(
                "{label} is sharded, and a forked child cannot reach the other machines; use it in the rank itself, \
                 as a loader's default workers do"
            )));
        }
        let (line, (asker, reply)) = (&self.lines[machine], mpsc::channel());
        let mut state = lock(&line.state);
        if let Some(error) = &state.closed {
            return Err(error.clone());
        }
        state.unsent.push_back(request);
        state.askers.push_back(asker);
        line.has_news.notify_one();
        // The carrier's own error tells more, so this wait is the longer.
        Ok(AwaitedReply { reply, machine, patience: self.timeout.saturating_mul(2) })
    }
}

impl AwaitedReply {
    pub fn wait(self, stop: StopCheck) -> Reply {
        let (mut waited, mut interrupts) = (Stopwatch::start(), Interrupts::default());
        loop {
            match self.reply.recv_timeout(TICK) {
                Ok(reply) => return reply,
                Err(RecvTimeoutError::Timeout) if waited.read() < self.patience => {
                    stop().and_then(|()| interrupts.check(waited.read()))?
                }
                Err(RecvTimeoutError::Timeout) => {
                    return Err(Error::Timeout {
                        what: format!("rows from machine {}", self.machine),
                        after: self.patience,
                    });
                }
                Err(RecvTimeoutError::Disconnected) => return Err(Error::internal("a request was dropped")),
            }
        }
    }
}
