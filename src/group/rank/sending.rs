//! Sending a message to another rank's inbox, for which the sender first takes credit.

use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use serde::Serialize;

use super::state::RankState;
use crate::error::{Context, Result};
use crate::group::shared::control::{InboxCounts, Phase};
use crate::group::shared::message::{self, CREDIT, InboxKind, Message, Payload, Topic};
use crate::group::shared::protocol::Endpoint;
use crate::group::shared::wait::Sleeper;
use crate::ipc::encode;

impl RankState {
    /// Sends a message, and waits only while the inbox is full.
    pub fn send(&self, to: usize, kind: InboxKind, topic: Topic, value: &impl Serialize) -> Result<()> {
        self.send_encoded(to, kind, topic, encode(value, "the message")?)
    }

    /// Like [`send`](Self::send), for a value that is encoded already.
    pub fn send_encoded(&self, to: usize, kind: InboxKind, topic: Topic, bytes: Vec<u8>) -> Result<()> {
        self.check()?;
        let body = Payload::new(bytes, "the message")?;
        let cost = body.cost();
        let InboxCounts { used_credit, delivered, bytes_under_way } = self.control.slot(to).inbox(kind);
        let stops_reading = if kind == InboxKind::General { Phase::Returned } else { Phase::Gone };
        let gone = || (self.phase_of(to) >= stops_reading).then_some(to);
        let wait = |look: &dyn Fn() -> bool| {
            let sleeper = if kind == InboxKind::Replies { Sleeper::Service } else { Sleeper::Caller };
            let found = self.wait(sleeper, self.timeout, gone, || Ok(look().then_some(())))?;
            found.ok_or_else(|| self.time_out(format!("rank {to} to take its messages")))
        };
        let open = || self.with_coordinator(|client| client.endpoint(Endpoint::To(to, kind)))?.sender();
        let sender = self.mailboxes.sender(to, kind, open)?;
        let take_credit =
            || used_credit.fetch_update(Acquire, Relaxed, |used| (used + cost <= CREDIT).then_some(used + cost));
        wait(&|| gone().is_none() && take_credit().is_ok())?;

        if let Err(error) = message::send(&sender, Message { from: self.index, topic, body }, bytes_under_way) {
            used_credit.fetch_sub(cost, Release);
            // A closed inbox means an end, which the coordinator is about to name.
            let closed = matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset);
            return if closed { wait(&|| false) } else { Err(error).cannot(format_args!("send to rank {to}")) };
        }
        delivered.fetch_add(1, Release);
        let reader = if kind == InboxKind::Requests { Sleeper::Service } else { Sleeper::Caller };
        self.control.futex().wake(reader.bit(to));
        Ok(())
    }
}
