//! Blocks of shared memory that one process fills and another then reads where they lie.
//!
//! A block's first word says whose turn it is, and every slice of the rest comes with that turn. So
//! the reader gives a block back with one store, and needs no message and no living writer.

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
const WRITING: u32 = 1;
const FULL: u32 = 2;
const READING: u32 = 3;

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

    fn take_turn(&self, from: u32, to: u32) -> Result<()> {
        let taken = self.turn().compare_exchange(from, to, Acquire, Relaxed);
        taken.map(drop).map_err(|_| Error::refused("a batch's shared memory was used out of turn"))
    }

    pub fn is_free(&self) -> bool {
        self.turn().load(Relaxed) == FREE
    }

    /// Has `write` fill a free block. If that fails, the block is free again.
    pub fn fill(&self, write: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        self.take_turn(FREE, WRITING)?;
        // SAFETY: the range is mapped and its size is sealed. Until the store, the turn is ours alone.
        let written = write(unsafe { slice::from_raw_parts_mut(self.start(), self.len()) });
        self.turn().store(if written.is_ok() { FULL } else { FREE }, Release);
        written
    }
}

/// The reader's turn at a block. Dropping it, in the process that took it, frees the block.
pub(crate) struct Lease {
    block: Arc<Block>,
    process: u32,
}

impl Lease {
    pub fn take(block: Arc<Block>) -> Result<Self> {
        block.take_turn(FULL, READING)?;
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
            self.block.turn().store(FREE, Release);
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
        assert!(writer.fill(|_| Err(Error::other("no"))).is_err() && Lease::take(reader.clone()).is_err());
        let sevens = |bytes: &mut [u8]| {
            bytes.fill(7);
            Ok(())
        };
        writer.fill(sevens).unwrap();
        let lease = Lease::take(reader.clone()).unwrap();
        assert!(writer.fill(sevens).is_err() && Lease::take(reader).is_err() && !writer.is_free());
        assert_eq!(lease.bytes(), [7; 100]);
        drop(lease);
        assert!(writer.is_free());
    }
}
