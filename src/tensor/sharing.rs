//! Tensors whose memory comes from, or goes to, another process.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use super::storage::{AskOwner, MutableRows, made_here};
use super::{Layout, Memory, Remote, Tensor};
use crate::error::{Error, Result};
use crate::os::memory::segment::{Frozen, Shared, Unmapped};

impl Tensor {
    pub(crate) fn remote(layout: Layout, rows: Arc<dyn Remote>, frozen: bool) -> Self {
        Self::new(layout, Memory::Remote { rows, frozen })
    }

    /// Maps what was made as a mutable tensor. It is frozen if its segment has been sealed since.
    pub(crate) fn map(layout: Layout, segment: Unmapped) -> Result<Self> {
        Self::map_live(layout, segment, None)
    }

    /// Like [`map`](Self::map), for a tensor that its owner may have shared as read-only.
    pub(crate) fn map_live(layout: Layout, segment: Unmapped, ask_owner: Option<AskOwner>) -> Result<Self> {
        if segment.is_sealed_against_writes() {
            return Self::within(layout, Arc::new(segment.map_frozen()?), 0);
        }
        let mut rows = MutableRows::over(&layout, segment.map_as_opened()?)?;
        rows.ask_owner = ask_owner;
        Ok(Self::new(layout, Memory::Mutable(Arc::new(rows))))
    }

    pub(crate) fn within(layout: Layout, segment: Arc<Frozen>, offset: usize) -> Result<Self> {
        let room = segment.bytes().len().checked_sub(offset);
        if room.is_none_or(|room| room < layout.bytes()) || !offset.is_multiple_of(layout.dtype().size()) {
            return Err(Error::refused(format!("{} does not lie within its segment", layout.label)));
        }
        Ok(Self::new(layout, Memory::Frozen { segment, offset }))
    }

    /// The mutable tensors that this thread has made and that still have a handle, oldest first.
    pub(crate) fn made_on_this_thread() -> Vec<Self> {
        made_here::all().into_iter().map(|(layout, rows)| Self::new(layout, Memory::Mutable(rows))).collect()
    }

    /// Has every handle to this mutable tensor use the segment of another, of the same dtype and shape.
    pub(crate) fn switch_to(&self, segment: OwnedFd) -> Result<()> {
        match &self.memory {
            Memory::Mutable(rows) => rows.segment.switch_to(Shared::map(segment)?),
            _ => Err(Error::internal("only a mutable tensor can change its segment")),
        }
    }

    /// The segment and the offset of a frozen tensor that is all here.
    pub(crate) fn frozen_place(&self) -> Option<(&Arc<Frozen>, usize)> {
        if let Memory::Frozen { segment, offset } = &self.memory { Some((segment, *offset)) } else { None }
    }

    pub(crate) fn descriptor(&self) -> Option<BorrowedFd<'_>> {
        match &self.memory {
            Memory::Frozen { segment, .. } => Some(segment.descriptor()),
            Memory::Mutable(rows) => Some(rows.segment.descriptor()),
            Memory::Partial(_) | Memory::Remote { .. } => None,
        }
    }

    /// The first element of a tensor that is all here.
    pub(crate) fn address(&self) -> Result<*const u8> {
        match &self.memory {
            Memory::Mutable(rows) => Ok(rows.segment.start()),
            _ => Ok(self.view()?.as_bytes().as_ptr()),
        }
    }

    /// Whether this process has another handle to the same memory.
    pub(crate) fn has_other_handles(&self) -> bool {
        1 < match &self.memory {
            Memory::Frozen { segment, .. } => Arc::strong_count(segment),
            Memory::Partial(partial) => Arc::strong_count(&partial.kept),
            Memory::Mutable(rows) => Arc::strong_count(rows),
            Memory::Remote { rows, .. } => Arc::strong_count(rows),
        }
    }

    /// Gives up the mapping of a mutable tensor that has no other handle.
    pub(crate) fn unmap(self) -> Option<Unmapped> {
        let Memory::Mutable(rows) = self.memory else { return None };
        Arc::into_inner(rows).map(|rows| rows.segment.unmap())
    }

    /// Notes that the owners of a remote tensor have frozen their rows.
    pub(crate) fn note_frozen(&mut self) {
        if let Memory::Remote { frozen, .. } = &mut self.memory {
            *frozen = true;
        }
    }
}
