//! Typed messages between ranks.

use std::any;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Rank;
use crate::error::{Error, Result};
use crate::group::shared::call::Call;
use crate::group::shared::control::Phase;
use crate::group::shared::message::{InboxKind, Message, Topic};
use crate::group::shared::wait::Sleeper;
use crate::ipc::value::{decode, encode};

/// The start of a type's name, with no paths, since ranks may be different programs.
fn type_name<T>() -> String {
    let words = any::type_name::<T>().split_inclusive(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
    let name: String = words.filter_map(|word| word.rsplit("::").next()).collect();
    name.char_indices().take_while(|&(at, _)| at < 200).map(|(_, c)| c).collect()
}

impl Rank {
    /// Sends a value of any size to rank `to`, which receives it as the same type. Messages from one
    /// rank to another keep their order, and those of a role or subgroup stay within it.
    ///
    /// The value arrives as it was sent, whichever of `serde`'s attributes its type has. It is read back here
    /// first, and one that its own `Deserialize` would change or refuse is an error.
    ///
    /// It waits only while `to` is busy elsewhere with 64 small messages, or 4 large ones, unread.
    pub fn send<T: Serialize + DeserializeOwned>(&self, to: usize, value: &T) -> Result<()> {
        let (state, to) = (self.state(), self.number_in_group(to)?);
        state.check()?;
        let _waiting = state.show(Call::Send(to));
        let topic = Topic::Value { communicator: self.communicator.id, type_name: type_name::<T>() };
        state.send_encoded(to, InboxKind::General, topic, encode(value, "the message")?)
    }

    /// Waits for the next message from rank `from`. One of another type is an error, and stays.
    pub fn receive<T: Serialize + DeserializeOwned>(&self, from: usize) -> Result<T> {
        self.receive_or_time_out(Some(self.number_in_group(from)?)).map(|(_, value)| value)
    }

    /// Waits for the next message from any rank, and gives that rank's index too.
    pub fn receive_any<T: Serialize + DeserializeOwned>(&self) -> Result<(usize, T)> {
        self.receive_or_time_out(None)
    }

    /// Like [`receive_any`](Self::receive_any), but gives `None` if nothing comes within `timeout`.
    pub fn try_receive<T: Serialize + DeserializeOwned>(&self, timeout: Duration) -> Result<Option<(usize, T)>> {
        self.next_message(None, timeout, &[])
    }

    fn receive_or_time_out<T: Serialize + DeserializeOwned>(&self, from: Option<usize>) -> Result<(usize, T)> {
        let state = self.state();
        let may_send = |rank: &usize| *rank != state.index && from.is_none_or(|from| from == *rank);
        let senders = Vec::from_iter(self.members().iter().copied().filter(may_send));
        // Only this very thread could have sent it, and it is here.
        let timeout = if senders.is_empty() { Duration::ZERO } else { state.timeout };
        self.next_message(from, timeout, &senders)?.ok_or_else(|| {
            let what = from.map_or("a message".into(), |from| format!("a message; {}", state.control.describe(from)));
            Error::Timeout { what, after: timeout }
        })
    }

    /// It is an error if all of `senders` have returned.
    fn next_message<T: Serialize + DeserializeOwned>(
        &self,
        from: Option<usize>,
        timeout: Duration,
        senders: &[usize],
    ) -> Result<Option<(usize, T)>> {
        let (state, expected) = (self.state(), type_name::<T>());
        let wanted = |message: &Message| match &message.topic {
            Topic::Value { communicator, type_name }
                if *communicator == self.communicator.id && from.is_none_or(|from| from == message.from) =>
            {
                let what = format!("the message from rank {}", message.from);
                if *type_name == expected { Ok(true) } else { Err(Error::wrong_dtype(what, &expected, type_name)) }
            }
            _ => Ok(false),
        };
        state.check()?;
        let _waiting = state.show(Call::Receive(from));
        let gone = || {
            let have_all_returned = senders.iter().all(|&rank| state.phase_of(rank) >= Phase::Returned);
            if have_all_returned { senders.first().copied() } else { None }
        };
        let Some(message) = state.wait(Sleeper::Caller, timeout, gone, || state.take(InboxKind::General, wanted))?
        else {
            return Ok(None);
        };
        let index = self.members().iter().take_while(|&&rank| rank != message.from).count();
        Ok(Some((index, decode(&message.body, "the message")?)))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_type_is_named_without_its_paths() {
        assert_eq!(super::type_name::<(Vec<String>, Option<crate::DType>)>(), "(Vec<String>, Option<DType>)");
    }
}
