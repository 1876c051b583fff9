//! Arrays on their way from one process to others, each in a block of shared memory that is used again.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::arrays::{self, Array, Arrays, Memory};
use super::protocol::{Frame, Placed};
use crate::error::{Error, Result};
use crate::ipc::answer;
use crate::kernel::DType;
use crate::os::memory::lease::{Block, Lease};
use crate::os::process;
use crate::os::socket::connection::Connection;
use crate::tensor::Layout;

/// The writer's blocks, by slot. It has as many as are ever in use at once.
pub(super) struct Outbox {
    readers: u16,
    blocks: Vec<Block>,
    /// The blocks that the readers have yet to map.
    fresh: BTreeMap<usize, OwnedFd>,
    placed: Vec<Placed>,
    process: u32,
}

impl Outbox {
    pub fn new(readers: usize) -> Self {
        Self {
            readers: readers as u16,
            blocks: Vec::new(),
            fresh: BTreeMap::new(),
            placed: Vec::new(),
            process: process::current(),
        }
    }

    /// Adds an array to the next message, as the `parts` of its bytes in turn.
    pub fn put(&mut self, name: &str, dtype: DType, shape: &[usize], parts: &[&[u8]]) -> Result<()> {
        if self.process != process::current() {
            return Err(Error::bad_argument("only a stage's own process can put its outputs, and not its children"));
        }
        let layout = arrays::layout_after(self.placed.iter().map(|placed| &*placed.name), name, dtype, shape)?;
        if let [whole] = parts {
            arrays::check_bytes(&layout, whole)?;
        }
        let slot = self.free_slot(layout.bytes())?;
        self.blocks[slot].fill(self.readers, |mut room| {
            for part in parts {
                let (to, rest) = room.split_at_mut(part.len());
                to.copy_from_slice(part);
                room = rest;
            }
            Ok(())
        })?;
        self.placed.push(Placed { name: name.into(), dtype, shape: shape.into(), slot });
        Ok(())
    }

    /// Makes `arrays` the next message's, or after an error nothing.
    pub fn put_all(&mut self, arrays: &Arrays) -> Result<()> {
        let put =
            arrays.iter().try_for_each(|(name, view)| self.put(name, view.dtype(), view.shape(), &[view.as_bytes()]));
        put.inspect_err(|_| self.withdraw())
    }

    /// The smallest free block that is large enough, or else a new one in the place of a retired or a free one.
    fn free_slot(&mut self, bytes: usize) -> Result<usize> {
        let free = Vec::from_iter((0..self.blocks.len()).filter(|&slot| self.blocks[slot].is_free()));
        let len = |slot: &usize| self.blocks[*slot].len();
        if let Some(slot) = free.iter().copied().filter(|slot| len(slot) >= bytes).min_by_key(len) {
            return Ok(slot);
        }
        let retired = self.blocks.iter().position(Block::is_retired);
        let slot = retired.or(free.iter().copied().max_by_key(len)).unwrap_or(self.blocks.len());
        // With room to spare, shapes that creep upwards need few new blocks.
        let (block, descriptor) = Block::new(bytes.saturating_add(bytes / 4).max(4000), "a servable's array")?;
        match self.blocks.get_mut(slot) {
            Some(old) => *old = block,
            None => self.blocks.push(block),
        }
        self.fresh.insert(slot, descriptor);
        Ok(slot)
    }

    /// Takes back all that was put since the last message.
    pub fn withdraw(&mut self) {
        self.placed.drain(..).for_each(|placed| self.blocks[placed.slot].withdraw());
    }

    /// Sends a message about the arrays that were put.
    pub fn send<T: Serialize>(&mut self, links: &[Connection], message: impl FnOnce(Vec<Placed>) -> T) -> Result<()> {
        for (slot, descriptor) in std::mem::take(&mut self.fresh) {
            announce(links, slot, &descriptor)?;
        }
        tell(links, message(std::mem::take(&mut self.placed)))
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
pub(super) struct Inbox(BTreeMap<usize, Arc<Block>>);

impl Inbox {
    pub fn map(&mut self, slot: usize, descriptors: Vec<OwnedFd>) -> Result<()> {
        self.0.insert(slot, Arc::new(Block::map(only(descriptors)?)?));
        Ok(())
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
        let take = |Placed { name, dtype, shape, slot }| {
            let layout = Layout::new(format_args!("array {name:?}"), dtype, &shape)?;
            let block = self.0.get(&slot).filter(|block| block.len() >= layout.bytes());
            let block = block.ok_or_else(|| Error::refused("an array's shared memory did not come"))?;
            Ok(Array { name, layout, memory: Arc::new(Memory::Leased(Lease::take(block.clone())?)) })
        };
        placed.into_iter().map(take).collect::<Result<_>>().map(Arrays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::os::memory::lease::tests::{alone, fork};
    use crate::os::socket::connection::PATIENCE;

    #[test]
    fn a_block_is_used_again_once_let_go_and_never_while_held() {
        alone(|| {
            let ([near, far], mut outbox, mut inbox) = (Connection::pair().unwrap(), Outbox::new(1), Inbox::default());
            let mut pass = |len: usize| {
                outbox.put("x", DType::U8, &[len], &[&vec![len as u8; len]]).unwrap();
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
