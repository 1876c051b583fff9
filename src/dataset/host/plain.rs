//! The plain handshake, by which a runtime that does not link hivemem gets one tensor's descriptor.
//!
//! `docs/hosting.md` specifies it. Unlike the other frames it is the same in every release, so a change needs a new
//! version, and the earlier ones stay.

use super::generation::Generation;
use super::live::Live;
use crate::error::{Error, Result};
use crate::os::socket::connection::Connection;
use crate::schema::Key;
use crate::tensor::Tensor;

pub(super) const MAGIC: &[u8; 7] = b"hivemap";
const VERSION: u8 = 1;

const FROZEN: u8 = b'F';
const READ_ONLY: u8 = b'R';
const WRITABLE: u8 = b'W';
const ERROR: u8 = b'E';
/// An answer has at most 4,096 bytes, and a character at most four.
const LONGEST_ERROR: usize = 1000;

/// Takes the request that is waiting, and answers it.
pub(super) fn answer(link: &Connection, generation: &Generation) -> Result<()> {
    let request = link.receive_bytes()?;
    send_tensor(link, generation, &request[MAGIC.len()..]).or_else(|error| {
        let message = String::from_iter(error.to_string().chars().take(LONGEST_ERROR));
        link.send_bytes(&[head(ERROR, ""), message.into_bytes()].concat(), &[])
    })
}

fn send_tensor(link: &Connection, generation: &Generation, request: &[u8]) -> Result<()> {
    let key = match request.split_first() {
        Some((&VERSION, [])) => generation.only_key()?,
        Some((&VERSION, key)) => parse_key(key)?,
        _ => return Err(Error::refused(format!("this host speaks version {VERSION} of the plain handshake"))),
    };
    if let Some(live) = generation.live(&key) {
        let kind = if live.access() == Live::Writable { WRITABLE } else { READ_ONLY };
        return link.send_bytes(&description(kind, &live.tensor, 0), &[live.descriptor()]);
    }
    let tensor = generation.frozen(&key)?;
    let (segment, offset) = tensor
        .frozen_place()
        .ok_or_else(|| Error::refused(format!("{} is on disk, so it cannot be mapped", key.label())))?;
    link.send_bytes(&description(FROZEN, &tensor, offset), &[segment.descriptor()])
}

fn parse_key(bytes: &[u8]) -> Result<Key> {
    let text = str::from_utf8(bytes).map_err(|_| Error::bad_argument("the tensor's name is not UTF-8"))?;
    Ok(text.split_once('\0').map_or_else(|| Key::from(text), Key::from))
}

/// The first 16 bytes of every answer.
fn head(kind: u8, dtype: &str) -> Vec<u8> {
    let mut head = [&MAGIC[..], &[VERSION, kind, 0, 0, 0], dtype.as_bytes()].concat();
    head.resize(16, 0);
    head
}

fn description(kind: u8, tensor: &Tensor, offset: usize) -> Vec<u8> {
    let numbers = [&[offset, tensor.bytes()], tensor.shape()].concat();
    let mut bytes = head(kind, &tensor.dtype().to_string());
    bytes.extend(numbers.into_iter().flat_map(usize::to_le_bytes));
    bytes
}
