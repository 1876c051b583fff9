//! The server's socket, at which its callers and its ranks come.

use std::slice;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use super::arrays::Arrays;
use super::blocks::{Inbox, Outbox, tell};
use super::protocol::{self, Frame, Greeting, Placed, Question};
use super::servable::LONGEST_WAIT;
use super::state::{Event, ServerState};
use crate::error::{Error, Result};
use crate::group::MOST_RANKS;
use crate::ipc::{Hello, Status, StatusKind, answer};
use crate::os::ready::Stop;
use crate::os::socket::address::own_user;
use crate::os::socket::connection::{Connection, Listener, PATIENCE};

/// Further ones are refused, and not kept waiting, so that ranks can always get in.
pub(super) const MOST_CALLERS: usize = 512;

pub(super) fn listen(state: &ServerState, listener: Listener, stop: &Stop) {
    let admit = |connection: &Connection| match connection.user()? {
        user if user == own_user() => Ok(()),
        user => Err(Error::refused(format!(
            "servable {} belongs to user {}, and not to user {user}; call it over HTTP",
            state.address,
            own_user()
        ))),
    };
    let callers = AtomicUsize::new(0);
    let talk = |connection: Connection| match greet(state, &connection, stop, &callers) {
        Ok(Some(CallingRank { start, index })) => state.notify_engine(Event::Rank { start, index, connection }),
        Ok(None) => {}
        Err(error) => connection.refuse(error),
    };
    listener.answer_calls(stop, MOST_CALLERS + MOST_RANKS, admit, talk);
}

/// A rank whose connection is to go to the engine.
struct CallingRank {
    start: u64,
    index: usize,
}

/// Any process but a rank is served to the end.
fn greet(
    state: &ServerState,
    connection: &Connection,
    stop: &Stop,
    callers: &AtomicUsize,
) -> Result<Option<CallingRank>> {
    match connection.question(stop, PATIENCE)? {
        None => return Ok(None),
        Some((Hello::Serve, _)) => protocol::invite(connection)?,
        Some((Hello::Status, _)) => {
            let failure = state.readiness().err().map(|error| error.to_string());
            let status = Status { failure, ..Status::new(StatusKind::Servable, &state.address, Vec::new()) };
            return answer(connection, status, &[]).map(|()| None);
        }
        Some(_) => return Err(Error::refused(format!("{} is a servable, and no group or host", state.address))),
    }
    match connection.question(stop, PATIENCE)? {
        None => Ok(None),
        Some((Greeting::Rank { start, index, signature }, _)) => {
            state.servable.signature.check_agrees(index, &signature)?;
            answer(connection, &state.servable.host, &[]).map(|()| Some(CallingRank { start, index }))
        }
        Some((Greeting::Caller, _)) => {
            let served = match callers.fetch_add(1, Relaxed) {
                ..MOST_CALLERS => serve(state, connection, stop),
                _ => Err(Error::unavailable(format!("servable {} has {MOST_CALLERS} callers", state.address))),
            };
            callers.fetch_sub(1, Relaxed);
            served.map(|()| None)
        }
    }
}

fn serve(state: &ServerState, connection: &Connection, stop: &Stop) -> Result<()> {
    answer(connection, state.servable.timeout, &[])?;
    let (caller, mut inbox, mut outbox) = (slice::from_ref(connection), Inbox::default(), Outbox::new(1));
    while let Some((frame, descriptors)) = connection.question::<Result<_>>(stop, Duration::MAX)? {
        match frame? {
            Frame::Block(slot) => inbox.map(slot, descriptors)?,
            Frame::Message(Question::IsReady) => tell(caller, state.readiness().is_ok())?,
            Frame::Message(Question::Call(placed, timeout)) => {
                let start = Instant::now();
                let outputs = call(state, inbox.take(placed)?, timeout.min(LONGEST_WAIT));
                let put = outputs.and_then(|outputs| outbox.put_all(&outputs));
                state.metrics.count(put.as_ref().err(), start);
                outbox.send(caller, |placed| -> Result<Vec<Placed>> { put.map(|()| placed) })?;
            }
        }
    }
    Ok(())
}

fn call(state: &ServerState, inputs: Arrays, timeout: Duration) -> Result<Arrays> {
    let (reply, answer) = mpsc::sync_channel(1);
    let _ticket = state.submit(&inputs, Box::new(move |outputs| drop(reply.send(outputs))))?;
    answer.recv_timeout(timeout).unwrap_or_else(|_| Err(state.late(timeout)))
}
