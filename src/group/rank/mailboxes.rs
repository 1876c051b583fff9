//! A rank's ends of its message channels: the senders to other ranks' inboxes, and its own inboxes.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::Ordering::AcqRel;
use std::sync::{Mutex, MutexGuard};

use crate::error::Result;
use crate::group::shared::control::InboxCounts;
use crate::group::shared::message::{self, CREDIT, InboxKind, LARGE_COST, Message, Receiver, Sender};
use crate::group::shared::wait::EVERYONE;
use crate::os::sync::group_futex::GroupFutex;
use crate::os::sync::parallel::lock;

#[derive(Debug, Default)]
pub(super) struct Mailboxes {
    senders: Mutex<HashMap<(usize, InboxKind), Sender>>,
    inboxes: [Mutex<Inbox>; 3],
}

#[derive(Debug, Default)]
pub(super) struct Inbox {
    /// It is asked for when the first message has come.
    pub receiver: Option<Receiver>,
    /// The count of deliveries when the socket was last emptied.
    pub seen: u32,
    /// Messages that are off the socket, and that nobody has asked for yet.
    kept: VecDeque<Message>,
}

impl Mailboxes {
    /// The sender to an inbox of rank `to`, which `open` gives the first time.
    pub fn sender(&self, to: usize, kind: InboxKind, open: impl FnOnce() -> Result<Sender>) -> Result<Sender> {
        let mut senders = lock(&self.senders);
        if let Some(sender) = senders.get(&(to, kind)) {
            return Ok(sender.clone());
        }
        Ok(senders.entry((to, kind)).or_insert(open()?).clone())
    }

    pub fn inbox(&self, kind: InboxKind) -> MutexGuard<'_, Inbox> {
        lock(&self.inboxes[kind as usize])
    }

    /// Closes every channel.
    pub fn close(&self) {
        lock(&self.senders).clear();
        self.inboxes.iter().for_each(|inbox| lock(inbox).receiver = None);
    }
}

impl Inbox {
    /// Takes the messages off the socket and gives their credit back, which wakes senders that may be short of it.
    pub fn empty_socket(&mut self, counts: InboxCounts, futex: GroupFutex) -> Result<()> {
        let Some(receiver) = &self.receiver else { return Ok(()) };
        // Messages that are not counted yet may stand ahead of those that are, but no more than fit.
        for _ in 0..CREDIT {
            let Some(Message { from, topic, body }) = message::next(receiver, counts.bytes_under_way)? else { break };
            if counts.used_credit.fetch_sub(body.cost(), AcqRel) + LARGE_COST > CREDIT {
                futex.wake(EVERYONE);
            }
            self.kept.push_back(Message { from, topic, body: body.into_bytes("a message")? });
        }
        Ok(())
    }

    /// Takes the first message that is off the socket and for which `wanted` is true.
    pub fn take(&mut self, mut wanted: impl FnMut(&Message) -> Result<bool>) -> Result<Option<Message>> {
        for position in 0..self.kept.len() {
            if wanted(&self.kept[position])? {
                return Ok(self.kept.remove(position));
            }
        }
        Ok(None)
    }
}
