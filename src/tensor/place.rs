//! Where a frozen tensor lies among some segments and files, so that a process that gets those can find it.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::storage::BlockSums;
use super::{FileFacts, KeptRows, Layout, Memory, Tensor};
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::os::memory::row_file::RowFile;
use crate::os::memory::segment::Frozen;

/// What holds frozen tensors. It goes to another process as its descriptor and whether it is a file.
#[derive(Clone)]
pub(crate) enum Backing {
    Segment(Arc<Frozen>),
    File(Arc<RowFile>),
}

impl Backing {
    pub fn open(is_file: bool, descriptor: Option<OwnedFd>) -> Result<Self> {
        let descriptor = descriptor.ok_or_else(|| Error::refused("a segment did not come"))?;
        match is_file {
            true => Ok(Self::File(Arc::new(RowFile::new(descriptor.into())))),
            false => Ok(Self::Segment(Frozen::map_once(descriptor)?)),
        }
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::File(_))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        match self {
            Self::Segment(segment) => segment.descriptor(),
            Self::File(file) => file.descriptor(),
        }
    }

    /// Where it is among `backings`, to which it is added unless it is there.
    fn position_in(self, backings: &mut Vec<Self>) -> usize {
        let position = backings.iter().take_while(|other| !other.is(&self)).count();
        if position == backings.len() {
            backings.push(self);
        }
        position
    }

    fn is(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Segment(one), Self::Segment(other)) => Arc::ptr_eq(one, other),
            (Self::File(one), Self::File(other)) => Arc::ptr_eq(one, other),
            _ => false,
        }
    }
}

impl Tensor {
    /// What holds a frozen tensor that is all here, and its offset there.
    pub(crate) fn backing(&self) -> Option<(Backing, usize)> {
        match &self.memory {
            Memory::Frozen { segment, offset } => Some((Backing::Segment(segment.clone()), *offset)),
            Memory::Partial(_) => self.file_rows().map(|on_disk| (Backing::File(on_disk.file.clone()), on_disk.offset)),
            Memory::Mutable(_) | Memory::Remote { .. } => None,
        }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Place {
    backing: usize,
    offset: usize,
    dtype: DType,
    shape: Vec<usize>,
    on_disk: Option<Box<OnDisk>>,
}

#[derive(Serialize, Deserialize)]
struct OnDisk {
    facts: FileFacts,
    block_sums: Option<Place>,
    /// The set of the kept rows, and those.
    kept: Option<(Place, Place)>,
    budget: usize,
}

impl Place {
    /// The place of a frozen tensor that is all here. Its backing is added unless it is there.
    pub fn of(tensor: &Tensor, backings: &mut Vec<Backing>) -> Option<Self> {
        let (own, offset) = tensor.backing()?;
        let backing = own.position_in(backings);
        let on_disk = tensor.file_rows().zip(tensor.kept()).map(|(file, kept)| {
            let mut place = |part: &Option<Tensor>| Self::of(part.as_ref()?, backings);
            let (set, rows) = (place(&kept.set), place(&kept.rows));
            let block_sums = file.block_sums.as_ref().map(|sums| Self::of_block_sums(sums, backings));
            Box::new(OnDisk { facts: file.facts.clone(), block_sums, kept: set.zip(rows), budget: kept.budget })
        });
        Some(Self { backing, offset, dtype: tensor.dtype(), shape: tensor.shape().into(), on_disk })
    }

    fn of_block_sums(sums: &BlockSums, backings: &mut Vec<Backing>) -> Self {
        let backing = Backing::Segment(sums.segment.clone()).position_in(backings);
        Self { backing, offset: sums.offset, dtype: DType::I32, shape: vec![sums.count], on_disk: None }
    }

    pub fn tensor(&self, label: &str, backings: &[Backing]) -> Result<Tensor> {
        let layout = Layout::new(label, self.dtype, &self.shape)?;
        match (backings.get(self.backing), self.on_disk.as_deref()) {
            (Some(Backing::Segment(segment)), None) => Tensor::within(layout, segment.clone(), self.offset),
            (Some(Backing::File(file)), Some(OnDisk { facts, block_sums, kept, budget })) => {
                let block_sums = block_sums.as_ref().map(|sums| sums.tensor(label, backings)).transpose()?;
                let tensor = Tensor::on_disk(layout, file.clone(), self.offset, facts.clone(), block_sums)?;
                let Some((set, rows)) = kept else { return Ok(tensor) };
                tensor.with_kept(KeptRows::new(set.tensor(label, backings)?, rows.tensor(label, backings)?, *budget)?)
            }
            _ => Err(Error::refused(format!("the segment of {label} did not come"))),
        }
    }
}
