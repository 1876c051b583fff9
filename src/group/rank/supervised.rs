//! What a forked or spawned rank runs: the user's function, and the sending of its result.

use std::panic::{self, AssertUnwindSafe};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Rank;
use super::state::RankState;
use crate::error::{Context, Failure, Result, panic_message};
use crate::group::shared::control::Phase;
use crate::group::shared::message::{self, Message, Payload, Topic};
use crate::group::shared::protocol::Endpoint;
use crate::ipc::{Transport, value};

/// Runs a supervised rank from start to end. How that went, the supervisor hears from the group.
pub(in crate::group) fn run_rank<T: Serialize + DeserializeOwned>(
    state: &Arc<RankState>,
    body: impl FnOnce(Rank) -> Result<T>,
) {
    let run = || {
        // No work is done whose result could not be sent.
        let results = state.with_coordinator(|client| client.endpoint(Endpoint::Results))?.sender()?;
        let result = body(Rank::whole(state.clone(), None))?;
        let body = Payload::new(value::encode(&result, "the result")?, "the result")?;
        drop(result);
        // The supervisor empties this channel in every turn, and its death is this rank's too.
        let message = Message { from: state.index, topic: Topic::Plain, body };
        message::send(&results, message, state.control.results_under_way()).cannot("send the result")
    };
    match panic::catch_unwind(AssertUnwindSafe(run)) {
        Ok(Ok(())) if state.transport == Transport::Channel => _ = state.wait_for_others(Phase::Returned),
        Ok(Ok(())) => {}
        Ok(Err(error)) => _ = state.fail(error),
        Err(payload) => _ = state.end_in(Failure::Panic(panic_message(&*payload))),
    }
    state.control.advance(state.index, Phase::Gone);
}
