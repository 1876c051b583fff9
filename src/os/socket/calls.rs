//! Answering a listener's callers, each on a thread, so that one that stalls holds up no other.

use std::os::fd::{AsFd, OwnedFd};
use std::sync::mpsc;
use std::thread::{self, Scope, ScopedJoinHandle};
use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::os::ready::{self, Stop};
use crate::os::socket::connection::{Connection, Listener, Received};
use crate::os::sync::futex::Stopwatch;
use crate::os::sync::threads;

const PAUSE: Duration = Duration::from_millis(2);
/// How long callers wait for other calls to free a descriptor, before they are turned away.
const SHORTAGE: Duration = Duration::from_secs(1);

impl Listener {
    /// Talks to those that `admit` lets in, until `stop` is raised. Callers beyond `most` wait their turn.
    pub fn answer_calls(
        self,
        stop: &Stop,
        most: usize,
        admit: impl Fn(&Connection) -> Result<()>,
        talk: impl Fn(Connection) + Sync,
    ) {
        thread::scope(|scope| {
            let (mut listener, talk, mut calls) = (self, &talk, Vec::<ScopedJoinHandle<()>>::new());
            let mut since_failure = None;
            while !ready::wait(&[stop.as_fd(), listener.as_fd()], Duration::MAX).is_ok_and(|ready| ready.contains(&0)) {
                calls.retain(|call| !call.is_finished());
                let accepted = if calls.len() < most { listener.accept() } else { Ok(None) };
                since_failure = accepted.is_err().then(|| since_failure.take().unwrap_or_else(Stopwatch::start));
                let has_lasted = since_failure.as_mut().is_some_and(|stopwatch| stopwatch.read() > SHORTAGE);
                match accepted {
                    Ok(Some(connection)) => calls.extend(start_call(scope, connection, &admit, talk)),
                    Err(error) if calls.is_empty() || has_lasted => {
                        listener.turn_away(error);
                        thread::sleep(PAUSE);
                    }
                    // Calls that end will free threads and descriptors.
                    Ok(None) | Err(_) => thread::sleep(PAUSE),
                }
            }
        });
    }
}

/// A caller that is not let in, or that gets no thread, is told why.
fn start_call<'scope>(
    scope: &'scope Scope<'scope, '_>,
    connection: Connection,
    admit: impl Fn(&Connection) -> Result<()>,
    talk: &'scope (impl Fn(Connection) + Sync),
) -> Option<ScopedJoinHandle<'scope, ()>> {
    let (sender, receiver) = mpsc::sync_channel(1);
    match admit(&connection).and_then(|()| threads::start_scoped(scope, move || receiver.recv().map_or((), talk))) {
        Ok(call) => sender.send(connection).ok().map(|()| call),
        Err(error) => {
            connection.refuse(error);
            None
        }
    }
}

impl Connection {
    /// Waits until the caller says something or hangs up, and gives `false` if `patience` runs out or `stop` is raised.
    pub fn await_frame(&self, stop: &Stop, patience: Duration) -> Result<bool> {
        let mut stopwatch = Stopwatch::start();
        while stopwatch.read() < patience {
            if let Some(&first) = ready::wait(&[stop.as_fd(), self.as_fd()], Stopwatch::LONGEST_SLEEP)?.first() {
                return Ok(first == 1);
            }
        }
        Ok(false)
    }

    /// The caller's next question, unless it hangs up, `patience` runs out or `stop` is raised.
    pub fn question<T: DeserializeOwned>(&self, stop: &Stop, patience: Duration) -> Result<Option<(T, Vec<OwnedFd>)>> {
        while self.await_frame(stop, patience)? {
            match self.receive()? {
                Received::Value(question, descriptors) => return Ok(Some((question, descriptors))),
                Received::Closed => break,
                Received::Nothing => {}
            }
        }
        Ok(None)
    }
}
