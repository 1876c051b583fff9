//! A tensor that stays in its file. Its rows are verified each time that they are read.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};

use super::{Layout, Memory, Tensor};
use crate::error::{Context, Error, Result};
use crate::kernel::DType;
use crate::os::memory::row_file::{RowFile, Table};

pub(super) struct OnDisk {
    pub file: Arc<RowFile>,
    /// Where the data starts.
    pub offset: usize,
    pub facts: FileFacts,
    /// The CRC-32 of each block of the data, frozen in memory, unless the caller has opted out.
    pub block_sums: Option<Tensor>,
}

/// What it takes to verify a tensor's file.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FileFacts {
    /// What errors call the file.
    pub path: String,
    /// Of the bytes before the data.
    pub header_crc32: u32,
    /// Of the whole file.
    pub crc32: u32,
    pub block_bytes: usize,
}

impl Tensor {
    pub(crate) fn on_disk(
        layout: Layout,
        file: Arc<RowFile>,
        offset: usize,
        facts: FileFacts,
        block_sums: Option<Tensor>,
    ) -> Result<Self> {
        let fits = |sums: &Tensor| {
            let is_aligned = facts.block_bytes > 0 && facts.block_bytes.is_multiple_of(DType::F64.size());
            is_aligned
                && sums.as_slice::<i32>().is_ok_and(|sums| sums.len() == layout.bytes().div_ceil(facts.block_bytes))
        };
        if !block_sums.as_ref().is_none_or(fits) {
            return Err(facts.damaged("it does not have one checksum for each block"));
        }
        Ok(Self::new(layout, Memory::File(Arc::new(OnDisk { file, offset, facts, block_sums }))))
    }
}

impl FileFacts {
    fn damaged(&self, reason: &str) -> Error {
        Error::BadFile { path: self.path.clone(), reason: format!("it is damaged: {reason}") }
    }
}

impl OnDisk {
    /// Shows `take` each position in `ids`, which are in range, with its row.
    pub fn read(&self, layout: &Layout, ids: &[i64], take: impl FnMut(usize, &[u8])) -> Result<()> {
        let sums = self.block_sums.as_ref().map(Tensor::as_slice::<i32>).transpose()?;
        let block_bytes = if sums.is_some() { self.facts.block_bytes } else { 1 };
        let table = Table { start: self.offset, bytes: layout.bytes(), row_bytes: layout.row_bytes(), block_bytes };
        let mut damaged_at = None;
        let verify = |at: usize, bytes: &[u8]| {
            let Some(sums) = sums else { return Ok(()) };
            for (number, block) in (at / block_bytes..).zip(bytes.chunks(block_bytes)) {
                if crc32fast::hash(block) != sums[number] as u32 {
                    damaged_at = Some(number * block_bytes);
                    return Err(io::Error::from(ErrorKind::InvalidData));
                }
            }
            Ok(())
        };
        match (self.file.read(&table, ids, verify, take), damaged_at) {
            (_, Some(at)) => {
                let (first, last) = (at / table.row_bytes, (table.bytes.min(at + block_bytes) - 1) / table.row_bytes);
                Err(self.facts.damaged(&format!("the checksum of rows {first} to {last} of {} is wrong", layout.label)))
            }
            (Err(error), _) if error.kind() == ErrorKind::UnexpectedEof => {
                Err(self.facts.damaged("it has been truncated since it was opened"))
            }
            (read, _) => read.cannot(format_args!("read {}", self.facts.path)),
        }
    }

    /// Runs `copy`, which shows its argument all the data in order, and fails afterwards if that was damaged.
    pub fn verifying_whole(&self, copy: impl FnOnce(&mut dyn FnMut(&[u8])) -> Result<()>) -> Result<()> {
        let mut hasher = Hasher::new_with_initial(self.facts.header_crc32);
        copy(&mut |bytes| hasher.update(bytes))?;
        if hasher.finalize() != self.facts.crc32 {
            return Err(self.facts.damaged("its checksum is not the one in the manifest"));
        }
        Ok(())
    }
}
