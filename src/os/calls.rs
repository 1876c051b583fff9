//! Answering a listener's callers, each on a thread, so that one that stalls holds up no other.

use std::os::fd::{AsFd, OwnedFd};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use serde::de::DeserializeOwned;

use super::futex::Stopwatch;
use super::ready::{self, Stop};
use super::socket::{Link, Listener, Received};
use crate::error::Result;

impl Listener {
    /// Talks to those that `admit` lets in, until `stop` is raised. Callers beyond `most` wait their turn.
    pub fn answer_calls(
        self,
        stop: &Stop,
        most: usize,
        admit: impl Fn(&Link) -> Result<()>,
        talk: impl Fn(Link) + Sync,
    ) {
        thread::scope(|scope| {
            let (listener, talk, mut calls) = (self, &talk, Vec::<ScopedJoinHandle<()>>::new());
            while !ready::wait(&[stop.as_fd(), listener.as_fd()], Duration::MAX).is_ok_and(|ready| ready.contains(&0)) {
                calls.retain(|call| !call.is_finished());
                let Some(Ok(Some(link))) = (calls.len() < most).then(|| listener.accept()) else {
                    // Calls that end will free threads and descriptors.
                    thread::sleep(Duration::from_millis(2));
                    continue;
                };
                match admit(&link) {
                    Ok(()) => calls.extend(thread::Builder::new().spawn_scoped(scope, move || talk(link))),
                    Err(error) => link.refuse(error),
                }
            }
        });
    }
}

impl Link {
    /// The caller's next question, unless it hangs up, `patience` runs out or `stop` is raised.
    pub fn question<T: DeserializeOwned>(&self, stop: &Stop, patience: Duration) -> Result<Option<(T, Vec<OwnedFd>)>> {
        let mut stopwatch = Stopwatch::start();
        while stopwatch.read() < patience
            && !ready::wait(&[stop.as_fd(), self.as_fd()], Stopwatch::LONGEST_SLEEP)?.contains(&0)
        {
            match self.receive()? {
                Received::Value(question, descriptors) => return Ok(Some((question, descriptors))),
                Received::Closed => break,
                Received::Nothing => {}
            }
        }
        Ok(None)
    }
}
