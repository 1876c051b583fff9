//! The server's socket, at which its callers and its ranks come.

use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::arrays::Arrays;
use super::blocks::{Inbox, Outbox, tell};
use super::front::{Event, Front};
use super::protocol::{self, Frame, Greeting, Placed, Question};
use super::servable::LONGEST_WAIT;
use crate::error::{Error, Result};
use crate::group::{Hello, MOST_RANKS, Status, StatusKind, answer};
use crate::os::ready::Stop;
use crate::os::socket::address::own_user;
use crate::os::socket::connection::{Connection, Listener, PATIENCE};

/// Further ones are refused, and not kept waiting, so that ranks can always get in.
pub(super) const MOST_CALLERS: usize = 512;

pub(super) fn listen(front: &Front, listener: Listener, stop: &Stop) {
    let admit = |link: &Connection| match link.user()? {
        user if user == own_user() => Ok(()),
        user => Err(Error::refused(format!(
            "servable {} belongs to user {}, and not to user {user}; call it over HTTP",
            front.address,
            own_user()
        ))),
    };
    let callers = AtomicUsize::new(0);
    let talk = |link: Connection| match greet(front, &link, stop, &callers) {
        Ok(Some((start, index))) => front.post(Event::Rank { start, index, link }),
        Ok(None) => {}
        Err(error) => link.refuse(error),
    };
    listener.answer_calls(stop, MOST_CALLERS + MOST_RANKS, admit, talk);
}

/// Of a rank it gives the start and the index. Any other is served to the end.
fn greet(front: &Front, link: &Connection, stop: &Stop, callers: &AtomicUsize) -> Result<Option<(u64, usize)>> {
    match link.question(stop, PATIENCE)? {
        None => return Ok(None),
        Some((Hello::Serve, _)) => protocol::invite(link)?,
        Some((Hello::Status, _)) => {
            let failure = front.readiness().err().map(|error| error.to_string());
            let status = Status { failure, ..Status::new(StatusKind::Servable, &front.address, Vec::new()) };
            return answer(link, status, &[]).map(|()| None);
        }
        Some(_) => return Err(Error::refused(format!("{} is a servable, and no group or host", front.address))),
    }
    match link.question(stop, PATIENCE)? {
        None => Ok(None),
        Some((Greeting::Rank { start, index, signature }, _)) => {
            front.servable.signature.check_agrees(index, &signature)?;
            answer(link, &front.servable.host, &[]).map(|()| Some((start, index)))
        }
        Some((Greeting::Caller, _)) => {
            let served = match callers.fetch_add(1, Relaxed) {
                ..MOST_CALLERS => serve(front, link, stop),
                _ => Err(Error::unavailable(format!("servable {} has {MOST_CALLERS} callers", front.address))),
            };
            callers.fetch_sub(1, Relaxed);
            served.map(|()| None)
        }
    }
}

fn serve(front: &Front, link: &Connection, stop: &Stop) -> Result<()> {
    answer(link, front.servable.timeout, &[])?;
    let (caller, mut inbox, mut outbox) = (slice::from_ref(link), Inbox::default(), Outbox::new(1));
    while let Some((frame, descriptors)) = link.question::<Result<_>>(stop, Duration::MAX)? {
        match frame? {
            Frame::Block(slot) => inbox.map(slot, descriptors)?,
            Frame::Message(Question::IsReady) => tell(caller, front.readiness().is_ok())?,
            Frame::Message(Question::Call(placed, timeout)) => {
                let start = Instant::now();
                let outputs = call(front, inbox.take(placed)?, timeout.min(LONGEST_WAIT));
                let put = outputs.and_then(|outputs| outbox.put_all(&outputs));
                front.metrics.count(put.as_ref().err(), start);
                outbox.send(caller, |placed| -> Result<Vec<Placed>> { put.map(|()| placed) })?;
            }
        }
    }
    Ok(())
}

fn call(front: &Front, inputs: Arrays, timeout: Duration) -> Result<Arrays> {
    let (reply, answer) = mpsc::sync_channel(1);
    let _ticket = front.submit(&inputs, Box::new(move |outputs| drop(reply.send(outputs))))?;
    answer.recv_timeout(timeout).unwrap_or_else(|_| Err(front.late(timeout)))
}
