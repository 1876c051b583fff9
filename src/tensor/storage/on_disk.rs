//! A tensor that stays in its file. Its rows are verified each time that they are read.

use std::io::{self, ErrorKind};
use std::sync::{Arc, OnceLock};

use crc32fast::Hasher;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::os::memory::row_file::{RowFile, Table};
use crate::os::memory::segment::Frozen;
use crate::tensor::layout::Layout;

pub(in crate::tensor) struct FileRows {
    pub file: Arc<RowFile>,
    /// Where the data starts.
    pub offset: usize,
    pub facts: FileFacts,
    /// There are none if the caller has opted out.
    pub block_sums: Option<BlockSums>,
}

/// The CRC-32 of each block of a file's data, frozen in memory.
pub(in crate::tensor) struct BlockSums {
    pub segment: Arc<Frozen>,
    /// It is aligned.
    pub offset: usize,
    pub count: usize,
}

impl BlockSums {
    fn as_slice(&self) -> &[u32] {
        bytemuck::cast_slice(&self.segment.bytes()[self.offset..][..self.count * size_of::<u32>()])
    }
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

impl FileFacts {
    pub(in crate::tensor) fn damaged(&self, reason: &str) -> Error {
        Error::BadFile { path: self.path.clone(), reason: format!("it is damaged: {reason}") }
    }
}

impl FileRows {
    /// Copies the rows `ids`, which are in range and ascend, and gives the number of bytes that were read for them.
    pub fn read(&self, layout: &Layout, ids: &[i64], out: &mut [u8]) -> Result<usize> {
        let sums = self.block_sums.as_ref().map(BlockSums::as_slice);
        let block_bytes = if sums.is_some() { self.facts.block_bytes } else { 1 };
        let table = Table { start: self.offset, bytes: layout.bytes(), row_bytes: layout.row_bytes(), block_bytes };
        let damaged_at = OnceLock::new();
        let verify = |at: usize, bytes: &[u8]| {
            let Some(sums) = sums else { return Ok(()) };
            for (number, block) in (at / block_bytes..).zip(bytes.chunks(block_bytes)) {
                if crc32fast::hash(block) != sums[number] {
                    damaged_at.get_or_init(|| number * block_bytes);
                    return Err(io::Error::from(ErrorKind::InvalidData));
                }
            }
            Ok(())
        };
        match (self.file.read(&table, ids, out, &verify), damaged_at.into_inner()) {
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
