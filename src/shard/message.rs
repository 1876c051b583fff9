//! Requests and replies, as lists of 64-bit words.
//!
//! A request is its kind, a tensor's number, a count of IDs, those IDs, and for a push their rows. A reply is a count
//! of bytes, which is negative for an error, and then the rows or the encoded error.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::error::{Error, Result};
use crate::ipc::{decode, encode};
use crate::os::memory::budget;
use crate::tensor::Update;

const WORD: usize = size_of::<i64>();
const KINDS: [Kind; 6] = [
    Kind::Pull,
    Kind::Release,
    Kind::Push(Update::Assign),
    Kind::Push(Update::Add),
    Kind::Push(Update::Min),
    Kind::Push(Update::Max),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Pull,
    Push(Update),
    /// The sender has dropped its last handle to the tensor.
    Release,
}

pub(super) struct Request<'a> {
    pub kind: Kind,
    pub tensor: u64,
    pub ids: &'a [i64],
    /// They may be followed by padding.
    pub rows: &'a [u8],
}

impl<'a> Request<'a> {
    pub fn to_words(&self) -> Vec<i64> {
        let kind = KINDS.iter().take_while(|&&kind| kind != self.kind).count();
        let mut words = [&[kind as i64, self.tensor as i64, self.ids.len() as i64], self.ids].concat();
        let start = words.len();
        words.resize(start + self.rows.len().div_ceil(WORD), 0);
        cast_slice_mut(&mut words[start..])[..self.rows.len()].copy_from_slice(self.rows);
        words
    }

    pub fn read(words: &'a [i64]) -> Result<Self> {
        let read = || {
            let (&[kind, tensor, count], rest) = words.split_first_chunk()?;
            let (ids, rows) = rest.split_at_checked(count as usize)?;
            Some(Self { kind: *KINDS.get(kind as usize)?, tensor: tensor as u64, ids, rows: cast_slice(rows) })
        };
        read().ok_or_else(malformed)
    }
}

pub(super) fn malformed() -> Error {
    Error::refused("a message about sharded rows is malformed; run the same release on every machine")
}

/// A reply of so many bytes, which `fill` writes.
pub(super) fn reply(bytes: usize, fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<Vec<i64>> {
    budget::require(bytes, "the rows that another machine asks for")?;
    let mut words = vec![0; 1 + bytes.div_ceil(WORD)];
    words[0] = bytes as i64;
    fill(&mut cast_slice_mut(&mut words[1..])[..bytes]).map(|()| words)
}

pub(super) fn refusal(error: &Error) -> Vec<i64> {
    let encoded = encode(error, "an error").unwrap_or_default();
    let mut words = vec![0; 1 + encoded.len().div_ceil(WORD)];
    words[0] = !(encoded.len() as i64);
    cast_slice_mut(&mut words[1..])[..encoded.len()].copy_from_slice(&encoded);
    words
}

/// The bytes of a reply, or its error.
pub(super) fn contents(reply: &[i64]) -> Result<&[u8]> {
    let (&count, rest) = reply.split_first().ok_or_else(malformed)?;
    let bytes = cast_slice(rest).get(..count.max(!count) as usize).ok_or_else(malformed)?;
    if count < 0 { Err(decode(bytes, "an error")?) } else { Ok(bytes) }
}
