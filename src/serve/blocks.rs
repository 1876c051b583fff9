//! Arrays on their way from one process to others, each in a block of shared memory that is used again.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, OwnedFd};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::arrays::{self, Array, Arrays, Kind, Memory};
use super::protocol::{Frame, Placed};
use crate::error::{Error, Result};
use crate::ipc::answer;
use crate::ipc::{BlockPool, FreeSlot, MappedBlocks};
use crate::os::process;
use crate::os::socket::connection::Connection;

/// The arrays of a writer's next message.
pub(super) struct Outbox {
    readers: u16,
    blocks: BlockPool,
    /// The blocks that the readers have yet to map.
    fresh: BTreeMap<usize, OwnedFd>,
    placed: Vec<Placed>,
    process: u32,
}

impl Outbox {
    pub fn new(readers: usize) -> Self {
        Self {
            readers: readers as u16,
            blocks: BlockPool::new("a servable's array"),
            fresh: BTreeMap::new(),
            placed: Vec::new(),
            process: process::current(),
        }
    }

    /// Adds an array to the next message, as the `parts` of its bytes in turn.
    pub fn put(&mut self, name: &str, kind: Kind, shape: &[usize], parts: &[&[u8]]) -> Result<()> {
        if self.process != process::current() {
            return Err(Error::bad_argument("only a stage's own process can put its outputs, and not its children"));
        }
        arrays::check_place(self.placed.iter().map(|placed| &*placed.name), name, shape)?;
        if let [whole] = parts {
            arrays::check_bytes(name, kind, shape, whole)?;
        }
        let bytes = parts.iter().map(|part| part.len()).sum();
        let FreeSlot { slot, descriptor } = self.blocks.free_slot(bytes)?;
        self.fresh.extend(descriptor.map(|descriptor| (slot, descriptor)));
        self.blocks.block(slot).fill(self.readers, |mut room| {
            for part in parts {
                let (to, rest) = room.split_at_mut(part.len());
                to.copy_from_slice(part);
                room = rest;
            }
            Ok(())
        })?;
        self.placed.push(Placed { name: name.into(), kind, shape: shape.into(), bytes, slot });
        Ok(())
    }

    /// Makes `arrays` the next message's, or after an error nothing.
    pub fn put_all(&mut self, arrays: &Arrays) -> Result<()> {
        let put =
            arrays.0.iter().try_for_each(|array| self.put(&array.name, array.kind(), array.shape(), &[array.bytes()]));
        put.inspect_err(|_| self.withdraw())
    }

    /// Takes back all that was put since the last message.
    pub fn withdraw(&mut self) {
        self.placed.drain(..).for_each(|placed| self.blocks.block(placed.slot).withdraw());
    }

    /// Sends a message about the arrays that were put.
    pub fn send<T: Serialize>(
        &mut self,
        connections: &[Connection],
        message: impl FnOnce(Vec<Placed>) -> T,
    ) -> Result<()> {
        for (slot, descriptor) in std::mem::take(&mut self.fresh) {
            announce(connections, slot, &descriptor)?;
        }
        tell(connections, message(std::mem::take(&mut self.placed)))
    }
}

pub(super) fn announce(connections: &[Connection], slot: usize, block: &OwnedFd) -> Result<()> {
    connections.iter().try_for_each(|connection| answer(connection, Frame::<()>::Block(slot), &[block.as_fd()]))
}

pub(super) fn tell<T: Serialize>(connections: &[Connection], message: T) -> Result<()> {
    connections.iter().try_for_each(|connection| answer(connection, Frame::Message(&message), &[]))
}

pub(super) fn only(mut descriptors: Vec<OwnedFd>) -> Result<OwnedFd> {
    descriptors.pop().ok_or_else(|| Error::refused("a descriptor did not come"))
}

/// A reader's mappings of one writer's blocks.
#[derive(Default)]
pub(super) struct Inbox(MappedBlocks);

impl Inbox {
    pub fn map(&mut self, slot: usize, descriptors: Vec<OwnedFd>) -> Result<()> {
        self.0.map(slot, only(descriptors)?)
    }

    /// Waits for the next message, and maps the blocks that come ahead of it.
    pub fn hear<T: DeserializeOwned>(&mut self, connection: &Connection, timeout: Duration) -> Result<T> {
        loop {
            match connection.hear(timeout)?? {
                (Frame::Block(slot), descriptors) => self.map(slot, descriptors)?,
                (Frame::Message(message), _) => return Ok(message),
            }
        }
    }

    /// The arrays where they lie. Their blocks are not used again while they are held.
    pub fn take(&self, placed: Vec<Placed>) -> Result<Arrays> {
        let take = |Placed { name, kind, shape, bytes, slot }| {
            let layout = arrays::layout(&name, kind, &shape, bytes)?;
            let memory = Memory::Leased(self.0.lease(slot, layout.bytes())?);
            Ok(Array::new(name, kind, &shape, layout, memory))
        };
        placed.into_iter().map(take).collect::<Result<_>>().map(Arrays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kernel::DType;
    use crate::os::memory::lease::tests::{alone, fork};
    use crate::os::socket::connection::PATIENCE;

    #[test]
    fn a_block_is_used_again_once_let_go_and_never_while_held() {
        alone(|| {
            let ([near, far], mut outbox, mut inbox) = (Connection::pair().unwrap(), Outbox::new(1), Inbox::default());
            let mut pass = |len: usize| {
                outbox.put("x", Kind::Numbers(DType::U8), &[len], &[&vec![len as u8; len]]).unwrap();
                outbox.send(std::slice::from_ref(&near), |placed| placed).unwrap();
                let placed = inbox.hear(&far, PATIENCE).unwrap();
                inbox.take(placed).unwrap()
            };
            let held = pass(9);
            for len in (0..100).map(|step| step * 1001) {
                assert_eq!(pass(len).get("x").unwrap().as_bytes(), vec![len as u8; len]);
            }
            assert_eq!(held.get("x").unwrap().as_bytes(), [9; 9]);
            // A block that a fork has retired gives up its slot.
            for _ in 0..5 {
                let _also_held = pass(8);
                fork();
            }
            assert_eq!(held.get("x").unwrap().as_bytes(), [9; 9]);
            assert_eq!(outbox.blocks.len(), 2);
        });
    }
}
