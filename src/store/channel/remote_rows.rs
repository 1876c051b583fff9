//! Pulling and pushing rows that other ranks may own.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;
use std::time::Duration;

use super::Request;
use super::exchange::Exchange;
use super::shard::Shard;
use crate::error::{Error, Ranks, Result, panic_message};
use crate::group::{Call, EXCHANGE, InboxKind, Phase, Sleeper, Topic};
use crate::ipc::decode;
use crate::os::memory::budget;
use crate::os::memory::buffer::Buffer;
use crate::os::sync::interrupt;
use crate::os::sync::parallel::lock;
use crate::tensor::{Remote, Tensor, Update};

/// A shorter wait is not shown, since it may be a loader's thread that hides what the rank waits at.
const SHOW_AFTER: Duration = Duration::from_millis(100);

thread_local! {
    /// Whether this thread runs a handler. One that waited for another rank could be waiting for itself.
    static IN_HANDLER: Cell<bool> = const { Cell::new(false) };
}

/// All the rows of a tensor, as one rank reaches them.
pub(super) struct RemoteRows {
    pub exchange: Arc<Exchange>,
    pub shard: Arc<Shard>,
    /// Whether it is among the shard's holders.
    pub counted: bool,
}

/// Room for the rows of a pull, or the rows of a push.
pub(super) enum Rows<'a> {
    Pulled(&'a mut [u8]),
    Pushed(&'a [u8], Update),
}

impl Remote for RemoteRows {
    fn gather(&self, ids: &[i64], out: &mut [u8], handled: bool) -> Result<()> {
        let (count, bytes) = self.piece();
        ids.chunks(count)
            .zip(out.chunks_mut(bytes))
            .try_for_each(|(ids, out)| self.reach(ids, Rows::Pulled(out), handled))
    }

    fn scatter(&self, ids: &[i64], values: &[u8], update: Update, handled: bool) -> Result<()> {
        let (count, bytes) = self.piece();
        ids.chunks(count)
            .zip(values.chunks(bytes))
            .try_for_each(|(ids, values)| self.reach(ids, Rows::Pushed(values, update), handled))
    }

    fn own_rows(&self, ids: &[i64]) -> Result<(Tensor, Vec<i64>)> {
        self.exchange.rank_state.check()?;
        Ok((self.shard.own(), self.shard.places(self.exchange.rank_state.index, ids)?))
    }
}

impl RemoteRows {
    pub fn into_tensor(self) -> Tensor {
        let (layout, frozen) = (self.shard.layout.clone(), self.shard.own().is_frozen());
        Tensor::remote(layout, Arc::new(self), frozen)
    }

    /// How many rows fit in a share of the exchange segment with their IDs, and their size.
    fn piece(&self) -> (usize, usize) {
        let count = EXCHANGE / (size_of::<i64>() + self.shard.layout.row_bytes());
        (count, (count * self.shard.layout.row_bytes()).max(1))
    }

    /// Pulls or pushes rows that this rank owns.
    pub fn reach_own(&self, ids: &[i64], rows: Rows, handled: bool) -> Result<()> {
        let (shard, rank) = (&self.shard, self.exchange.rank_state.index);
        match rows {
            Rows::Pulled(out) if handled => {
                let handler = lock(&shard.handlers).pull.clone();
                self.run_handler("pull", handler, |handler, tensor| handler(tensor, ids, out))
            }
            Rows::Pushed(values, _) if handled => {
                let handler = lock(&shard.handlers).push.clone();
                self.run_handler("push", handler, |handler, tensor| handler(tensor, ids, values))
            }
            Rows::Pulled(out) => shard.own().gather(&shard.places(rank, ids)?, out),
            Rows::Pushed(values, update) => shard.own().scatter(&shard.places(rank, ids)?, values, update),
        }
    }

    fn run_handler<H>(&self, kind: &str, handler: Option<H>, run: impl FnOnce(H, &Tensor) -> Result<()>) -> Result<()> {
        let (rank, label) = (self.exchange.rank_state.index, &self.shard.layout.label);
        let handler = handler.ok_or_else(|| {
            Error::bad_argument(format!("rank {rank} owns rows of {label} and has no {kind} handler for it"))
        })?;
        let tensor = Self { exchange: self.exchange.clone(), shard: self.shard.clone(), counted: false }.into_tensor();
        let outer = IN_HANDLER.replace(true);
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| run(handler, &tensor)));
        IN_HANDLER.set(outer);
        outcome.unwrap_or_else(|payload| {
            Err(Error::other(format!(
                "the {kind} handler of {label} panicked in rank {rank}: {}",
                panic_message(&*payload)
            )))
        })
    }

    fn reach(&self, ids: &[i64], mut rows: Rows, handled: bool) -> Result<()> {
        let (rank_state, row_bytes) = (&*self.exchange.rank_state, self.shard.layout.row_bytes());
        rank_state.check()?;
        budget::require_for_heap(5 * size_of_val(ids), "sorting IDs by their owners")?;
        // Each owner and position. The sort keeps repeated IDs in order.
        let mut order = Vec::from_iter(ids.iter().enumerate().map(|(at, &id)| (self.shard.owner(id), at)));
        if order.iter().all(|&(owner, _)| owner == rank_state.index) {
            return self.reach_own(ids, rows, handled);
        }
        if IN_HANDLER.get() {
            let reason =
                format!("a handler can reach only the rows of {} that its own rank owns", self.shard.layout.label);
            return Err(Error::bad_argument(reason));
        }
        if interrupt::in_hook() {
            return Err(Error::bad_argument("a signal handler that interrupts a wait cannot reach other ranks' rows"));
        }
        order.sort_by_key(|&(owner, _)| (owner == rank_state.index, owner));
        let sorted = Vec::from_iter(order.iter().map(|&(_, at)| ids[at]));
        let (far, near) = order.split_at(order.partition_point(|&(owner, _)| owner != rank_state.index));
        let row = |at: usize| at * row_bytes..(at + 1) * row_bytes;

        let (_asking, exchange) = (lock(&self.exchange.asking), self.exchange.segment()?);
        // The thread before this one may have given up on replies, whose owners may still be writing.
        rank_state.check()?;
        let ids_at = rank_state.index * EXCHANGE;
        let rows_at = ids_at + size_of_val(ids);
        exchange.write(ids_at, bytemuck::cast_slice(&sorted));
        let (mut asked, mut first) = (Vec::new(), 0);
        for share in far.chunk_by(|a, b| a.0 == b.0) {
            let (ids_at, rows_at, mut update) = (ids_at + first * size_of::<i64>(), rows_at + first * row_bytes, None);
            if let Rows::Pushed(values, how) = rows {
                share
                    .iter()
                    .enumerate()
                    .for_each(|(i, &(_, at))| exchange.write(rows_at + i * row_bytes, &values[row(at)]));
                update = Some(how);
            }
            let request = Request { shard: self.shard.id, update, handled, count: share.len(), ids_at, rows_at };
            // Replies that nobody takes would be taken for the next request's.
            rank_state
                .send(share[0].0, InboxKind::Requests, Topic::Plain, &request)
                .map_err(|error| rank_state.fail(error))?;
            asked.push(share[0].0);
            first += share.len();
        }

        let mut own_share = || {
            let (ids, mut own) =
                (&sorted[far.len()..], Buffer::<u8>::zeroed(near.len() * row_bytes, "a copy of rows")?);
            match &mut rows {
                Rows::Pulled(out) => {
                    self.reach_own(ids, Rows::Pulled(&mut own), handled)?;
                    near.iter().enumerate().for_each(|(i, &(_, at))| out[row(at)].copy_from_slice(&own[row(i)]));
                    Ok(())
                }
                Rows::Pushed(values, update) => {
                    near.iter().enumerate().for_each(|(i, &(_, at))| own[row(i)].copy_from_slice(&values[row(at)]));
                    self.reach_own(ids, Rows::Pushed(&own, *update), handled)
                }
            }
        };
        let own = if near.is_empty() { Ok(()) } else { own_share() };
        self.hear_replies(asked).map_err(|error| rank_state.fail(error))?.and(own)?;
        if let Rows::Pulled(out) = rows {
            far.iter().enumerate().for_each(|(i, &(_, at))| exchange.read(rows_at + i * row_bytes, &mut out[row(at)]));
        }
        Ok(())
    }

    /// The inner error is an owner's.
    fn hear_replies(&self, mut asked: Vec<usize>) -> Result<Result<()>> {
        let (rank_state, mut outcome) = (&*self.exchange.rank_state, Ok(()));
        while !asked.is_empty() {
            let gone = || asked.iter().copied().find(|&owner| rank_state.phase_of(owner) == Phase::Gone);
            let wait = |timeout| {
                rank_state.wait(Sleeper::Caller, timeout, gone, || rank_state.take(InboxKind::Replies, |_| Ok(true)))
            };
            let message = match wait(SHOW_AFTER.min(rank_state.timeout))? {
                Some(message) => message,
                None => {
                    let what = format!("{} to serve rows of {}", Ranks(&asked), self.shard.layout.label);
                    let _waiting = rank_state.show(Call::Other(&format!("a request for {what}")));
                    wait(rank_state.timeout.saturating_sub(SHOW_AFTER))?.ok_or_else(|| rank_state.time_out(what))?
                }
            };
            asked.retain(|&owner| owner != message.from);
            outcome = outcome.and(decode(&message.body, "a reply")?);
        }
        Ok(outcome)
    }
}

impl Drop for RemoteRows {
    fn drop(&mut self) {
        if self.counted && self.exchange.rank_state.is_own_process() {
            self.shard.holders.let_go(&self.exchange.rank_state);
        }
    }
}
