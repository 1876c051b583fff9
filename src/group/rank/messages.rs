//! Typed messages between ranks.

use std::any;
use std::cell::Cell;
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

/// What the bytes of a message were in Python. To the other languages, all but a pickle are a `Vec<u8>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ByteKind {
    /// Plain bytes, as every language sends them.
    Bytes,
    /// A `bytearray`.
    ByteArray,
    /// The pickle of any other value.
    Pickle,
}

impl ByteKind {
    const ALL: [Self; 3] = [Self::Bytes, Self::ByteArray, Self::Pickle];

    fn type_name(self) -> String {
        match self {
            Self::Bytes => type_name::<Vec<u8>>(),
            Self::ByteArray => "Python bytearray".into(),
            Self::Pickle => "pickled Python".into(),
        }
    }
}

/// The names of the types whose messages are received as a `T`.
fn names_of<T>() -> Vec<String> {
    let mut names = vec![type_name::<T>()];
    if any::type_name::<T>() == any::type_name::<Vec<u8>>() {
        names.push(ByteKind::ByteArray.type_name());
    }
    names
}

struct Received<T> {
    /// The sender's index.
    from: usize,
    /// Which of the names that were asked for its type has.
    name: usize,
    value: T,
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
        self.send_as(to, type_name::<T>(), value)
    }

    fn send_as<T: Serialize + DeserializeOwned>(&self, to: usize, type_name: String, value: &T) -> Result<()> {
        let (state, to) = (self.state(), self.number_in_group(to)?);
        state.allow_delay();
        state.check()?;
        let _waiting = state.show(Call::Send(to));
        let topic = Topic::Value { communicator: self.communicator.id, type_name };
        state.send_encoded(to, InboxKind::General, topic, encode(value, "the message")?)
    }

    /// Waits for the next message from rank `from`. One of another type is an error, and stays.
    pub fn receive<T: Serialize + DeserializeOwned>(&self, from: usize) -> Result<T> {
        self.receive_or_time_out(Some(self.number_in_group(from)?), &names_of::<T>()).map(|received| received.value)
    }

    /// Waits for the next message from any rank, and gives that rank's index too.
    pub fn receive_any<T: Serialize + DeserializeOwned>(&self) -> Result<(usize, T)> {
        self.receive_or_time_out(None, &names_of::<T>()).map(|received| (received.from, received.value))
    }

    /// Like [`receive_any`](Self::receive_any), but gives `None` if nothing comes within `timeout`.
    pub fn try_receive<T: Serialize + DeserializeOwned>(&self, timeout: Duration) -> Result<Option<(usize, T)>> {
        Ok(self.next_message(None, timeout, &[], &names_of::<T>())?.map(|received| (received.from, received.value)))
    }

    pub(crate) fn send_bytes(&self, to: usize, kind: ByteKind, bytes: Vec<u8>) -> Result<()> {
        self.send_as(to, kind.type_name(), &bytes)
    }

    /// The next message of any [`ByteKind`], with its sender. Only with a `timeout` can there be none.
    pub(crate) fn receive_bytes(
        &self,
        from: Option<usize>,
        timeout: Option<Duration>,
    ) -> Result<Option<(usize, ByteKind, Vec<u8>)>> {
        let (from, names) =
            (from.map(|from| self.number_in_group(from)).transpose()?, ByteKind::ALL.map(ByteKind::type_name));
        let received = match timeout {
            Some(timeout) => self.next_message(from, timeout, &[], &names)?,
            None => Some(self.receive_or_time_out(from, &names)?),
        };
        Ok(received.map(|received| (received.from, ByteKind::ALL[received.name], received.value)))
    }

    fn receive_or_time_out<T: Serialize + DeserializeOwned>(
        &self,
        from: Option<usize>,
        names: &[String],
    ) -> Result<Received<T>> {
        let state = self.state();
        let may_send = |rank: &usize| *rank != state.index && from.is_none_or(|from| from == *rank);
        let senders = Vec::from_iter(self.members().iter().copied().filter(may_send));
        // Only this very thread could have sent it, and it is here.
        let timeout = if senders.is_empty() { Duration::ZERO } else { state.timeout };
        self.next_message(from, timeout, &senders, names)?.ok_or_else(|| {
            let what = from.map_or("a message".into(), |from| format!("a message; {}", state.control.describe(from)));
            Error::Timeout { what, after: timeout }
        })
    }

    /// It is an error if all of `senders` have returned, or if the message's type has none of these `names`.
    fn next_message<T: Serialize + DeserializeOwned>(
        &self,
        from: Option<usize>,
        timeout: Duration,
        senders: &[usize],
        names: &[String],
    ) -> Result<Option<Received<T>>> {
        let (state, name) = (self.state(), Cell::new(0));
        let wanted = |message: &Message| match &message.topic {
            Topic::Value { communicator, type_name }
                if *communicator == self.communicator.id && from.is_none_or(|from| from == message.from) =>
            {
                let what = format!("the message from rank {}", message.from);
                let found = names.iter().position(|name| name == type_name);
                name.set(found.ok_or_else(|| Error::wrong_dtype(what, &names[0], type_name))?);
                Ok(true)
            }
            _ => Ok(false),
        };
        state.check()?;
        let waiting = state.show(Call::Receive(from));
        let gone = || {
            let have_all_returned = senders.iter().all(|&rank| state.phase_of(rank) >= Phase::Returned);
            if have_all_returned { senders.first().copied() } else { None }
        };
        let Some(message) = state.wait(Sleeper::Caller, timeout, gone, || state.take(InboxKind::General, wanted))?
        else {
            return Ok(None);
        };
        let index = self.members().iter().take_while(|&&rank| rank != message.from).count();
        drop(waiting);
        state.allow_delay();
        Ok(Some(Received { from: index, name: name.get(), value: decode(&message.body, "the message")? }))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_type_is_named_without_its_paths() {
        assert_eq!(super::type_name::<(Vec<String>, Option<crate::DType>)>(), "(Vec<String>, Option<DType>)");
    }
}
