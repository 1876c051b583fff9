//! Blocks of shared memory that one process fills and others then read where they lie.
//!
//! A block's first word says whose turn it is, and every slice of the rest comes with that turn. So
//! a reader gives a block back with one subtraction, and needs no message and no living writer.

use std::os::fd::OwnedFd;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::cpu::CACHE_LINE;
use super::mapping::Mapping;
use super::process;
use super::segment::Shared;
use crate::error::{Error, Result};

const FREE: u32 = 0;
const WRITING: u32 = u32::MAX;
/// Otherwise the word's upper half counts the readers that are yet to come, and its lower half those
/// that are reading.
const AWAITED: u32 = 1 << 16;

/// It keeps no descriptor, so that any number may be held.
pub(crate) struct Block(Mapping);

impl Block {
    /// A free block of at least `bytes`, and the descriptor by which the reader maps it.
    pub fn new(bytes: usize, what: &str) -> Result<(Self, OwnedFd)> {
        let (mapping, descriptor) = Shared::zeroed(bytes.saturating_add(CACHE_LINE), what)?.into_parts();
        Ok((Self(mapping), descriptor))
    }

    pub fn map(descriptor: OwnedFd) -> Result<Self> {
        let (mapping, _) = Shared::map(descriptor)?.into_parts();
        if mapping.len() < CACHE_LINE {
            Err(Error::refused("a segment that was sent is no block"))
        } else {
            Ok(Self(mapping))
        }
    }

    pub fn len(&self) -> usize {
        self.0.len() - CACHE_LINE
    }

    fn turn(&self) -> &AtomicU32 {
        // SAFETY: the mapping starts on a page and has a cache line, which no slice covers.
        unsafe { AtomicU32::from_ptr(self.0.start().cast()) }
    }

    fn start(&self) -> *mut u8 {
        self.0.start().wrapping_add(CACHE_LINE)
    }

    fn take_turn(&self, next: impl Fn(u32) -> Option<u32>) -> Result<()> {
        let taken = self.turn().fetch_update(Acquire, Relaxed, next);
        taken.map(drop).map_err(|_| Error::refused("a batch's shared memory was used out of turn"))
    }

    pub fn is_free(&self) -> bool {
        self.turn().load(Relaxed) == FREE
    }

    /// Has `write` fill a free block for this many readers. If that fails, the block is free again.
    pub fn fill(&self, readers: u16, write: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        self.take_turn(|word| (word == FREE).then_some(WRITING))?;
        // SAFETY: the range is mapped and its size is sealed. Until the store, the turn is ours alone.
        let written = write(unsafe { slice::from_raw_parts_mut(self.start(), self.len()) });
        self.turn().store(if written.is_ok() { u32::from(readers) * AWAITED } else { FREE }, Release);
        written
    }

    /// Waits for no more readers.
    pub fn withdraw(&self) {
        let _ = self.take_turn(|word| (word != WRITING).then_some(word % AWAITED));
    }
}

/// A reader's turn at a block, which ends when the process that took it drops it.
pub(crate) struct Lease {
    block: Arc<Block>,
    process: u32,
}

impl Lease {
    pub fn take(block: Arc<Block>) -> Result<Self> {
        block.take_turn(|word| (AWAITED..WRITING).contains(&word).then(|| word - AWAITED + 1))?;
        Ok(Self { block, process: process::current() })
    }

    /// They start on a cache line.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is mapped and its size is sealed, and nobody writes until the drop.
        unsafe { slice::from_raw_parts(self.block.start(), self.block.len()) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.process == process::current() {
            self.block.turn().fetch_sub(1, Release);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_block_is_written_and_read_only_in_turns() {
        let (writer, descriptor) = Block::new(100, "a test").unwrap();
        let reader = Arc::new(Block::map(descriptor).unwrap());
        assert!(writer.fill(1, |_| Err(Error::other("no"))).is_err() && Lease::take(reader.clone()).is_err());
        let sevens = |bytes: &mut [u8]| {
            bytes.fill(7);
            Ok(())
        };
        writer.fill(1, sevens).unwrap();
        let lease = Lease::take(reader.clone()).unwrap();
        assert!(writer.fill(1, sevens).is_err() && Lease::take(reader).is_err() && !writer.is_free());
        assert_eq!(lease.bytes(), [7; 100]);
        drop(lease);
        assert!(writer.is_free());
    }

    #[test]
    fn a_block_is_free_once_all_its_readers_have_come_and_gone() {
        let block = Arc::new(Block::new(100, "a test").unwrap().0);
        block.fill(3, |_| Ok(())).unwrap();
        drop(Lease::take(block.clone()).unwrap());
        let second = Lease::take(block.clone()).unwrap();
        block.withdraw();
        assert!(!block.is_free() && Lease::take(block.clone()).is_err());
        drop(second);
        assert!(block.is_free());
    }
}
