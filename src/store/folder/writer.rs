//! Writing one array as a safetensors file whose data starts on a page.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use bytesize::ByteSize;
use crc32fast::Hasher;
use nix::sys::statvfs::fstatvfs;
use nix::unistd::geteuid;
use safetensors::tensor::{Metadata, TensorInfo};

use super::manifest::FileRecord;
use super::{CHUNK, LARGEST_HEADER, PIECE, SUMMED_BLOCK};
use crate::error::{Context, Error, Result};
use crate::os::disk;
use crate::os::memory::budget;
use crate::os::memory::buffer::Buffer;
use crate::progress::Step;
use crate::tensor::{Layout, Tensor};

const PAGE: usize = 4096;

/// A new file that is being filled, in any order. What is never written is zero.
pub(crate) struct Writer {
    file: File,
    path: PathBuf,
    layout: Layout,
    data_at: usize,
    /// The sum of the file's first `summed` bytes.
    hasher: Hasher,
    summed: usize,
    block_sums: Option<BlockSums>,
}

impl Writer {
    /// Writes the header of a tensor called `name` to a new, empty file.
    pub(super) fn new(file: File, path: PathBuf, name: &str, layout: &Layout) -> Result<Self> {
        let info = TensorInfo {
            dtype: layout.dtype().in_safetensors(),
            shape: layout.shape().into(),
            data_offsets: (0, layout.bytes()),
        };
        let metadata = Metadata::new(None, vec![(name.into(), info)]).map_err(Error::internal)?;
        let mut json = serde_json::to_vec(&metadata).map_err(Error::internal)?;
        json.resize((8 + json.len()).next_multiple_of(PAGE) - 8, b' ');
        if json.len() as u64 > LARGEST_HEADER {
            return Err(Error::bad_argument(format!("{} has too many axes to be saved", layout.label)));
        }
        let header = [&(json.len() as u64).to_le_bytes(), &json[..]].concat();
        budget::require_file(header.len() + layout.bytes()).cannot_at("write", &path)?;

        let disk = fstatvfs(&file).cannot_at("write", &path)?;
        let blocks = if geteuid().is_root() { disk.blocks_free() } else { disk.blocks_available() };
        let free = blocks.saturating_mul(disk.fragment_size());
        // Some file systems report no size at all.
        if disk.blocks() > 0 && layout.bytes() as u64 > free {
            let (needed, free) = (ByteSize(layout.bytes() as u64), ByteSize(free));
            return Err(Error::bad_argument(format!("{} needs {needed} on disk and {free} is free", layout.label)));
        }
        let (layout, hasher) = (layout.clone(), Hasher::new());
        let mut writer = Self { file, path, layout, data_at: 0, hasher, summed: 0, block_sums: None };
        writer.put(0, &header)?;
        Ok(Self { data_at: header.len(), ..writer })
    }

    /// Has [`finish`](Self::finish) give the checksum of each block too. Nothing has been put yet.
    pub(super) fn sum_blocks(&mut self) -> Result<()> {
        let sums = Buffer::zeroed(self.layout.bytes().div_ceil(SUMMED_BLOCK), "the checksums of a tensor's blocks")?;
        self.block_sums = Some(BlockSums { sums, bytes: 0 });
        Ok(())
    }

    /// Adds the bytes that follow those summed so far.
    fn sum(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.summed += bytes.len();
        if let Some(block_sums) = &mut self.block_sums {
            block_sums.update(bytes);
        }
    }

    /// Writes `bytes` at byte `offset` of the data. No byte is written twice.
    pub fn put(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        let at = self.data_at + offset;
        if at == self.summed {
            self.sum(bytes);
        }
        self.file.write_all_at(bytes, at as u64).cannot_at("write", &self.path)?;
        // Out of order, pages would be sent while they are partly filled, and again later.
        if at + bytes.len() == self.summed && at / PIECE != self.summed / PIECE {
            disk::start_writing(&self.file);
        }
        Ok(())
    }

    /// A file with no name on the same disk.
    pub fn scratch_file(&self) -> Result<File> {
        let folder = self.path.parent().unwrap_or(&self.path);
        tempfile::tempfile_in(folder).cannot_at("write", folder)
    }

    /// Writes all of `tensor`, which has the file's layout.
    pub(super) fn put_all(&mut self, tensor: &Tensor, step: &Step) -> Result<()> {
        tensor.for_each_block(CHUNK, |block| {
            self.put(self.summed - self.data_at, block).inspect(|()| step.advance(block.len()))
        })
    }

    /// Syncs the file. What came out of order is read back to be summed.
    pub(super) fn finish(mut self) -> Result<(FileRecord, Option<Buffer<u32>>)> {
        let len = self.data_at + self.layout.bytes();
        self.file.set_len(len as u64).cannot_at("write", &self.path)?;
        let mut block = vec![0; CHUNK.min(len - self.summed)];
        for at in (self.summed..len).step_by(CHUNK) {
            let block = &mut block[..CHUNK.min(len - at)];
            self.file.read_exact_at(block, at as u64).cannot_at("read", &self.path)?;
            self.sum(block);
        }
        self.file.sync_all().cannot_at("write", &self.path)?;
        let record = FileRecord {
            dtype: self.layout.dtype(),
            shape: self.layout.shape().into(),
            file: self.path.file_name().unwrap_or_default().to_string_lossy().into(),
            file_bytes: len as u64,
            crc32: self.hasher.finalize(),
        };
        Ok((record, self.block_sums.map(|block_sums| block_sums.sums)))
    }
}

/// The checksum of each block of some data, which comes in order and in pieces of any length.
struct BlockSums {
    sums: Buffer<u32>,
    bytes: usize,
}

impl BlockSums {
    fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let piece;
            (piece, bytes) = bytes.split_at(bytes.len().min(SUMMED_BLOCK - self.bytes % SUMMED_BLOCK));
            let sum = &mut self.sums[self.bytes / SUMMED_BLOCK];
            let mut hasher = Hasher::new_with_initial(*sum);
            hasher.update(piece);
            *sum = hasher.finalize();
            self.bytes += piece.len();
        }
    }
}
