//! Blocks of shared memory that one process fills again and again, and that others read where they lie.
//!
//! The writer's [`BlockPool`] numbers its blocks by slots. It sends a block's descriptor once, and from then on only
//! the slot, which a reader looks up in its [`MappedBlocks`].

use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::os::memory::lease::{Block, Lease};

const LEAST_BYTES: usize = 4000;

/// It has as many blocks as are ever in use at once.
pub(crate) struct BlockPool {
    blocks: BTreeMap<usize, Block>,
    /// What errors call a block.
    what: &'static str,
}

/// A block to fill.
pub(crate) struct FreeSlot {
    pub slot: usize,
    /// Of a new block, which the readers must map in the place of any earlier one in this slot.
    pub descriptor: Option<OwnedFd>,
}

impl BlockPool {
    pub fn new(what: &'static str) -> Self {
        Self { blocks: BTreeMap::new(), what }
    }

    pub fn block(&self, slot: usize) -> &Block {
        &self.blocks[&slot]
    }

    #[cfg(test)]
    pub fn len(&self) -> usize {
        self.blocks.len()
    }

    /// The smallest free block that is large enough, or else a new one in the place of a retired or a free one.
    pub fn free_slot(&mut self, bytes: usize) -> Result<FreeSlot> {
        let free = self.free_by_size();
        if let Some(&slot) = free.iter().find(|&&slot| self.block(slot).len() >= bytes) {
            return Ok(FreeSlot { slot, descriptor: None });
        }
        let unused = self.blocks.last_key_value().map_or(0, |(last, _)| last + 1);
        let slot = self.retired().next().or(free.last().copied()).unwrap_or(unused);
        // With room to spare, sizes that creep upwards need few new blocks. Large batches vary by a few percent.
        let spare = (bytes / 4).min(1 << 20).max(bytes / 16);
        let (block, descriptor) = Block::new(bytes.saturating_add(spare).max(LEAST_BYTES), self.what)?;
        self.blocks.insert(slot, block);
        Ok(FreeSlot { slot, descriptor: Some(descriptor) })
    }

    /// Drops the retired blocks, and all free ones but the `most_idle` largest. Gives their slots.
    pub fn trim(&mut self, most_idle: usize) -> Vec<usize> {
        let mut dropped = self.free_by_size();
        dropped.truncate(dropped.len().saturating_sub(most_idle));
        dropped.extend(self.retired());
        dropped.iter().for_each(|slot| drop(self.blocks.remove(slot)));
        dropped
    }

    fn free_by_size(&self) -> Vec<usize> {
        let mut free = Vec::from_iter(self.blocks.iter().filter(|(_, block)| block.is_free()).map(|(&slot, _)| slot));
        free.sort_by_key(|&slot| self.block(slot).len());
        free
    }

    fn retired(&self) -> impl Iterator<Item = usize> {
        self.blocks.iter().filter(|(_, block)| block.is_retired()).map(|(&slot, _)| slot)
    }
}

/// A reader's mappings of one writer's blocks.
#[derive(Default)]
pub(crate) struct MappedBlocks(BTreeMap<usize, Arc<Block>>);

impl MappedBlocks {
    pub fn map(&mut self, slot: usize, descriptor: OwnedFd) -> Result<()> {
        self.0.insert(slot, Arc::new(Block::map(descriptor)?));
        Ok(())
    }

    pub fn forget(&mut self, slot: usize) {
        self.0.remove(&slot);
    }

    /// Begins to read a block that has been filled, and has at least so many bytes. It is not filled again meanwhile.
    pub fn lease(&self, slot: usize, bytes: usize) -> Result<Lease> {
        let block = self.0.get(&slot).filter(|block| block.len() >= bytes);
        Lease::take(block.ok_or_else(|| Error::refused("a block of shared memory did not come"))?.clone())
    }

    pub fn bytes(&self) -> usize {
        self.0.values().map(|block| block.len()).sum()
    }
}
