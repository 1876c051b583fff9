//! Blocks of shared memory that one process fills and others then read where they lie.
//!
//! A block's first word says whose turn it is, and every slice of the rest comes with that turn. So
//! a reader gives a block back with one subtraction, and needs no message and no living writer.
//!
//! After a fork two processes have the slice, and neither knows when the other is done. So a fork *retires* each block
//! that is being read: it is never filled again, and its mapping becomes copy-on-write, like the rest of the memory.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, OwnedFd};
use std::slice;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, MutexGuard};

use nix::errno::Errno;
use nix::libc;
use nix::sys::mman::MapFlags;

use crate::error::{Context, Error, Result};
use crate::os::cpu::CACHE_LINE;
use crate::os::memory::mapping::{Mapping, READ_WRITE};
use crate::os::memory::segment::Shared;
use crate::os::memory::turn::Turn;
use crate::os::sync::parallel::lock;

fn out_of_turn() -> Error {
    Error::refused("a batch's shared memory was used out of turn")
}

/// It keeps no descriptor, so that any number may be held.
pub(crate) struct Block {
    mapping: Mapping,
    /// A reader's second mapping, which is untouched until it takes the place of the first. With no descriptor it
    /// could not be made later.
    copy_on_write: Mutex<Option<Mapping>>,
}

impl Block {
    /// A free block of at least `bytes`, and the descriptor by which the reader maps it.
    pub fn new(bytes: usize, what: &str) -> Result<(Self, OwnedFd)> {
        let (mapping, descriptor) = Shared::zeroed(bytes.saturating_add(CACHE_LINE), what)?.into_parts();
        Ok((Self { mapping, copy_on_write: Mutex::new(None) }, descriptor))
    }

    pub fn map(descriptor: OwnedFd) -> Result<Self> {
        let (mapping, descriptor) = Shared::map(descriptor)?.into_parts();
        if mapping.len() < CACHE_LINE {
            return Err(Error::refused("a segment that was sent is no block"));
        }
        watch_forks()?;
        let flags = MapFlags::MAP_PRIVATE | MapFlags::MAP_NORESERVE;
        let copy = Mapping::file(descriptor.as_fd(), mapping.len(), READ_WRITE, flags).cannot("map shared memory")?;
        Ok(Self { mapping, copy_on_write: Mutex::new(Some(copy)) })
    }

    pub fn len(&self) -> usize {
        self.mapping.len() - CACHE_LINE
    }

    fn turn(&self) -> Turn<'_> {
        // SAFETY: the mapping starts on a page and has a cache line, which no slice covers.
        Turn(unsafe { AtomicU32::from_ptr(self.mapping.start().cast()) })
    }

    fn start(&self) -> *mut u8 {
        self.mapping.start().wrapping_add(CACHE_LINE)
    }

    pub fn is_free(&self) -> bool {
        self.turn().is_free()
    }

    /// Whether it will never be free, and no reader is still to come. Its writer then drops it.
    pub fn is_retired(&self) -> bool {
        self.turn().is_retired()
    }

    /// Has `write` fill a free block for this many readers. If that fails, the block is free again.
    pub fn fill(&self, readers: u16, write: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        if !self.turn().start_writing() {
            return Err(out_of_turn());
        }
        // SAFETY: the range is mapped and its size is sealed. Until it is finished, the turn is ours alone.
        let written = write(unsafe { slice::from_raw_parts_mut(self.start(), self.len()) });
        self.turn().finish_writing(if written.is_ok() { readers } else { 0 });
        written
    }

    /// Waits for no more readers.
    pub fn withdraw(&self) {
        self.turn().withdraw();
    }

    /// Ends a reader's turn, and leaves the bytes to this process for good.
    fn retire(&self) {
        self.turn().retire();
        if let Some(copy) = lock(&self.copy_on_write).take() {
            // The kernel refuses only at its limit on mappings, and the block then still is not filled again.
            // SAFETY: both map all of one file, and no other process writes to its bytes from now on.
            let _ = unsafe { copy.replace(&self.mapping) };
        }
    }
}

/// The leases that this process has taken since it last forked.
struct Leases {
    blocks: BTreeMap<u64, Arc<Block>>,
    taken: u64,
}

static LEASES: Mutex<Leases> = Mutex::new(Leases { blocks: BTreeMap::new(), taken: 0 });

thread_local! {
    /// The thread that forks holds the lock throughout, so that the child does not find it taken. With no destructor,
    /// this is still there while the thread ends.
    static FORKING: Cell<Option<ManuallyDrop<MutexGuard<'static, Leases>>>> = const { Cell::new(None) };
}

fn watch_forks() -> Result<()> {
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn before() {
        let mut leases = FORKING.take().unwrap_or_else(|| ManuallyDrop::new(lock(&LEASES)));
        std::mem::take(&mut leases.blocks).into_values().for_each(|block| block.retire());
        FORKING.set(Some(leases));
    }
    extern "C" fn after() {
        drop(FORKING.take().map(ManuallyDrop::into_inner));
    }
    if !IS_WATCHING.load(Acquire) {
        // SAFETY: the handlers are safe functions, and do no harm if threads register them twice.
        match unsafe { libc::pthread_atfork(Some(before), Some(after), Some(after)) } {
            0 => IS_WATCHING.store(true, Release),
            errno => return Err(Errno::from_raw(errno)).cannot("prepare shared memory for a fork"),
        }
    }
    Ok(())
}

/// A reader's turn at a block, which ends when it is dropped or the process forks.
pub(crate) struct Lease {
    block: Arc<Block>,
    number: u64,
}

impl Lease {
    pub fn take(block: Arc<Block>) -> Result<Self> {
        let mut leases = lock(&LEASES);
        if !block.turn().start_reading() {
            return Err(out_of_turn());
        }
        let number = leases.taken;
        leases.taken += 1;
        leases.blocks.insert(number, block.clone());
        Ok(Self { block, number })
    }

    /// They start on a cache line.
    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the range is mapped and its size is sealed. The block is not filled until the drop, or ever again.
        unsafe { slice::from_raw_parts(self.block.start(), self.block.len()) }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if lock(&LEASES).blocks.remove(&self.number).is_some() {
            self.block.turn().finish_reading();
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use super::*;

    /// Runs a test in a process of its own, where no other test's fork retires its blocks.
    pub fn alone(test: impl FnOnce()) {
        crate::testing::run(1, |_| {
            test();
            Ok(())
        });
    }

    /// Starting a child forks.
    pub fn fork() {
        drop(crate::os::process::child::Child::spawn(std::process::Command::new("true"), false).unwrap());
    }

    #[test]
    fn a_fork_retires_a_block_once_its_other_readers_have_come_and_gone() {
        alone(|| {
            let (writer, descriptor) = Block::new(100, "a test").unwrap();
            let reader = || Arc::new(Block::map(descriptor.try_clone().unwrap()).unwrap());
            let sevens = |bytes: &mut [u8]| {
                bytes.fill(7);
                Ok(())
            };
            writer.fill(2, sevens).unwrap();
            let lease = Lease::take(reader()).unwrap();
            fork();
            assert!(!writer.is_retired());
            drop(Lease::take(reader()).unwrap());
            assert_eq!(lease.bytes(), [7; 100]);
            drop(lease);
            assert!(writer.is_retired() && writer.fill(1, sevens).is_err());
        });
    }

    #[test]
    fn a_block_is_written_and_read_only_in_turns() {
        alone(|| {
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
        });
    }

    #[test]
    fn a_block_is_free_once_all_its_readers_have_come_and_gone() {
        alone(|| {
            let block = Arc::new(Block::new(100, "a test").unwrap().0);
            block.fill(3, |_| Ok(())).unwrap();
            drop(Lease::take(block.clone()).unwrap());
            let second = Lease::take(block.clone()).unwrap();
            block.withdraw();
            assert!(!block.is_free() && Lease::take(block.clone()).is_err());
            drop(second);
            assert!(block.is_free());
        });
    }
}
