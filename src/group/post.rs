//! Letters between ranks, over `ipc-channel`.
//!
//! Its sends and receives can block past a death, so neither is called unless it cannot block. A
//! letter is one fragment, its sender first takes credit that keeps the socket from filling, and its
//! receiver only polls, when a count in shared memory has changed. All waiting is on the bell.

use std::collections::{HashMap, VecDeque};
use std::io;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use ipc_channel::ipc::{IpcReceiver, IpcSender, IpcSharedMemory};
use ipc_channel::{IpcError, TryRecvError};
use serde::{Deserialize, Serialize};

use super::channels::{guarded, into_io, opening};
use super::member::{Member, Sleeper};
use super::protocol::Endpoint;
use super::world::{EVERYONE, State};
use crate::error::{Context, Result};
use crate::ipc::encode;
use crate::os::descriptors;
use crate::os::limits::address_space;
use crate::os::memory::budget;
use crate::os::sync::parallel::lock;

/// With its heading, a letter then takes 2,304 bytes of a socket's 212,992.
const MOST_INLINE: usize = 1300;
/// What an inbox holds.
const CREDIT: u32 = 64;
/// A large letter carries a descriptor, and those in flight count against the user's limit.
const LARGE_COST: u32 = 16;

/// A rank's inboxes, one for each kind of thread that reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) enum Lane {
    Mail,
    Requests,
    Replies,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Letter<Body = Vec<u8>> {
    pub from: usize,
    pub topic: Topic,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) enum Topic {
    /// An arrival at a team's barrier, or the release from it.
    Meeting { team: u64 },
    /// A user's message.
    Value { team: u64, type_name: String },
    /// Whatever the inbox is for.
    Plain,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Parcel {
    Inline(Vec<u8>),
    Shared(IpcSharedMemory),
}

/// Sends a letter. `under_way` counts the bytes that the inbox's reader will have to map.
pub(super) fn send(sender: &Sender, letter: Letter<Parcel>, under_way: &AtomicU64) -> io::Result<()> {
    let bytes = letter.body.mapped_bytes();
    let send = || sender.send(letter).map_err(into_io);
    if bytes == 0 {
        return send();
    }
    under_way.fetch_add(bytes, Release);
    opening(1, send).inspect_err(|_| _ = under_way.fetch_sub(bytes, Relaxed))
}

/// The next letter, if one has come.
pub(super) fn next(receiver: &Receiver, under_way: &AtomicU64) -> Result<Option<Letter<Parcel>>> {
    if let bytes @ 1.. = under_way.load(Acquire) {
        address_space::require(bytes as usize, "a message")?;
        descriptors::reserve_standard().cannot("receive a message")?;
    }
    let letter = guarded(|| match receiver.try_recv() {
        Err(TryRecvError::Empty | TryRecvError::IpcError(IpcError::Disconnected)) => Ok(None),
        letter => letter.map(Some).map_err(into_io),
    });
    let letter = letter.cannot("receive a message")?;
    Ok(letter.inspect(|letter| _ = under_way.fetch_sub(letter.body.mapped_bytes(), Relaxed)))
}

impl Parcel {
    pub fn new(bytes: Vec<u8>, what: &str) -> Result<Self> {
        if bytes.len() <= MOST_INLINE {
            return Ok(Self::Inline(bytes));
        }
        // `ipc-channel` maps the bytes twice while it sends them.
        budget::require(2 * bytes.len(), what)?;
        budget::require_file(bytes.len()).cannot(format_args!("send {what}"))?;
        address_space::require(2 * bytes.len(), what)?;
        opening(2, || Ok(Self::Shared(IpcSharedMemory::from_bytes(&bytes)))).cannot(format_args!("send {what}"))
    }

    pub fn into_bytes(self, what: &str) -> Result<Vec<u8>> {
        match self {
            Self::Inline(bytes) => Ok(bytes),
            // The decoded value will need as much again.
            Self::Shared(bytes) => budget::require(2 * bytes.len(), what).map(|()| bytes.to_vec()),
        }
    }

    fn mapped_bytes(&self) -> u64 {
        if let Self::Shared(bytes) = self { bytes.len() as u64 } else { 0 }
    }

    fn cost(&self) -> u32 {
        if matches!(self, Self::Inline(_)) { 1 } else { LARGE_COST }
    }
}

pub(super) type Sender = IpcSender<Letter<Parcel>>;
pub(super) type Receiver = IpcReceiver<Letter<Parcel>>;

#[derive(Debug, Default)]
pub(super) struct Post {
    senders: Mutex<HashMap<(usize, Lane), Sender>>,
    inboxes: [Mutex<Inbox>; 3],
}

#[derive(Debug, Default)]
struct Inbox {
    receiver: Option<Receiver>,
    /// The count of deliveries when the socket was last emptied.
    seen: u32,
    /// Letters that are off the socket, and that nobody has asked for yet.
    kept: VecDeque<Letter>,
}

impl Post {
    /// Closes every channel.
    pub fn close(&self) {
        lock(&self.senders).clear();
        self.inboxes.iter().for_each(|inbox| lock(inbox).receiver = None);
    }
}

impl Member {
    /// Sends a letter, and waits only while the inbox is full.
    pub fn post(&self, to: usize, lane: Lane, topic: Topic, value: &impl Serialize) -> Result<()> {
        self.post_encoded(to, lane, topic, encode(value, "the message")?)
    }

    /// Like [`post`](Self::post), for a value that is encoded already.
    pub fn post_encoded(&self, to: usize, lane: Lane, topic: Topic, bytes: Vec<u8>) -> Result<()> {
        self.check()?;
        let body = Parcel::new(bytes, "the message")?;
        let [used, delivered] = self.world.seat(to).lane(lane as usize);
        let (cost, deaf) = (body.cost(), if lane == Lane::Mail { State::Returned } else { State::Gone });
        let gone = || (self.world.seat(to).state() >= deaf).then_some(to);
        let wait = |look: &dyn Fn() -> bool| {
            let sleeper = if lane == Lane::Replies { Sleeper::Service } else { Sleeper::Caller };
            let found = self.wait(sleeper, self.timeout, gone, || Ok(look().then_some(())))?;
            found.ok_or_else(|| self.time_out(format!("rank {to} to take its messages")))
        };
        let sender = self.sender(to, lane)?;
        let take_credit = || used.fetch_update(Acquire, Relaxed, |used| (used + cost <= CREDIT).then_some(used + cost));
        wait(&|| gone().is_none() && take_credit().is_ok())?;

        let under_way = self.world.seat(to).bytes_under_way(lane as usize);
        if let Err(error) = send(&sender, Letter { from: self.index, topic, body }, under_way) {
            used.fetch_sub(cost, Release);
            // A closed inbox means an end, which the coordinator is about to name.
            let closed = matches!(error.kind(), io::ErrorKind::BrokenPipe | io::ErrorKind::ConnectionReset);
            return if closed { wait(&|| false) } else { Err(error).cannot(format_args!("send to rank {to}")) };
        }
        delivered.fetch_add(1, Release);
        self.world.bell().ring(if lane == Lane::Requests { Sleeper::Service } else { Sleeper::Caller }.bit(to));
        Ok(())
    }

    fn sender(&self, to: usize, lane: Lane) -> Result<Sender> {
        let mut senders = lock(&self.post.senders);
        if let Some(sender) = senders.get(&(to, lane)) {
            return Ok(sender.clone());
        }
        let sender = self.on_line(|line| line.endpoint(Endpoint::To(to, lane)))?.sender()?;
        Ok(senders.entry((to, lane)).or_insert(sender).clone())
    }

    /// Takes the first letter that has come and for which `wanted` is true.
    pub fn take(&self, lane: Lane, mut wanted: impl FnMut(&Letter) -> Result<bool>) -> Result<Option<Letter>> {
        let mut inbox = lock(&self.post.inboxes[lane as usize]);
        self.read_all(lane, &mut inbox)?;
        for position in 0..inbox.kept.len() {
            if wanted(&inbox.kept[position])? {
                return Ok(inbox.kept.remove(position));
            }
        }
        Ok(None)
    }

    /// Empties the inboxes that may be keeping a sender waiting. Every wait does this, so ranks that
    /// all send first, or that send ahead of a barrier, do not block each other.
    pub(super) fn make_room(&self) -> Result<()> {
        for lane in [Lane::Mail, Lane::Replies] {
            if self.world.seat(self.index).lane(lane as usize)[0].load(Relaxed) + LARGE_COST > CREDIT {
                self.read_all(lane, &mut lock(&self.post.inboxes[lane as usize]))?;
            }
        }
        Ok(())
    }

    fn read_all(&self, lane: Lane, inbox: &mut Inbox) -> Result<()> {
        let [used, delivered] = self.world.seat(self.index).lane(lane as usize);
        let delivered = delivered.load(Acquire);
        if delivered == inbox.seen {
            return Ok(());
        }
        let receiver = match &mut inbox.receiver {
            Some(receiver) => receiver,
            none => none.insert(self.on_line(|line| line.endpoint(Endpoint::Inbox(lane)))?.receiver()?),
        };
        // A lost letter would leave its sender's protocol hanging, so it fails the group.
        let lost = |error| self.fail(error);
        let under_way = self.world.seat(self.index).bytes_under_way(lane as usize);
        // Letters that are not counted yet may stand ahead of those that are, but no more than fit.
        for _ in 0..CREDIT {
            let Some(Letter { from, topic, body }) = next(receiver, under_way).map_err(lost)? else { break };
            if used.fetch_sub(body.cost(), AcqRel) + LARGE_COST > CREDIT {
                self.world.bell().ring(EVERYONE);
            }
            inbox.kept.push_back(Letter { from, topic, body: body.into_bytes("a message").map_err(lost)? });
        }
        inbox.seen = delivered;
        Ok(())
    }
}
