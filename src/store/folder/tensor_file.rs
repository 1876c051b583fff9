//! One tensor as a safetensors file whose data starts on a page.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytesize::ByteSize;
use crc32fast::Hasher;
use nix::sys::statvfs::fstatvfs;
use nix::unistd::geteuid;
use safetensors::tensor::{Metadata, TensorInfo};

use super::manifest::FileRecord;
use crate::error::{Context, Error, Result};
use crate::os::buffer::Buffer;
use crate::os::row_file::RowFile;
use crate::os::{budget, disk, parallel};
use crate::progress::Step;
use crate::tensor::{Layout, Tensor};

const PAGE: usize = 4096;
/// Bytes are summed while they are still in the cache from being copied.
const BLOCK: usize = 512 << 10;
/// One thread's share of a file at a time.
const PIECE: usize = 32 * BLOCK;
const LARGEST_HEADER: u64 = 1 << 20;

/// A new file that is being filled, in any order. What is never written is zero.
pub(crate) struct Writer {
    file: File,
    path: PathBuf,
    layout: Layout,
    data_at: usize,
    /// The sum of the file's first `summed` bytes.
    hasher: Hasher,
    summed: usize,
}

impl Writer {
    /// Writes the header of a tensor called `name` to a new, empty file.
    pub(super) fn new(file: File, path: PathBuf, name: &str, layout: &Layout) -> Result<Self> {
        let info = TensorInfo {
            dtype: layout.dtype().in_safetensors(),
            shape: layout.shape().into(),
            data_offsets: (0, layout.bytes()),
        };
        let metadata = Metadata::new(None, vec![(name.into(), info)]).map_err(Error::other)?;
        let mut json = serde_json::to_vec(&metadata).map_err(Error::other)?;
        json.resize((8 + json.len()).next_multiple_of(PAGE) - 8, b' ');
        if json.len() as u64 > LARGEST_HEADER {
            return Err(Error::invalid(format!("{} has too many axes to be saved", layout.label)));
        }
        let header = [&(json.len() as u64).to_le_bytes(), &json[..]].concat();
        budget::require_file(header.len() + layout.bytes()).cannot_at("write", &path)?;

        let disk = fstatvfs(&file).cannot_at("write", &path)?;
        let blocks = if geteuid().is_root() { disk.blocks_free() } else { disk.blocks_available() };
        let free = blocks.saturating_mul(disk.fragment_size());
        // Some file systems report no size at all.
        if disk.blocks() > 0 && layout.bytes() as u64 > free {
            let (needed, free) = (ByteSize(layout.bytes() as u64), ByteSize(free));
            return Err(Error::invalid(format!("{} needs {needed} on disk and {free} is free", layout.label)));
        }
        let mut writer = Self { file, path, layout: layout.clone(), data_at: 0, hasher: Hasher::new(), summed: 0 };
        writer.put(0, &header)?;
        Ok(Self { data_at: header.len(), ..writer })
    }

    /// Writes `bytes` at byte `offset` of the data. No byte is written twice.
    pub fn put(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        let at = self.data_at + offset;
        if at == self.summed {
            self.hasher.update(bytes);
            self.summed += bytes.len();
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
        tensor.for_each_block(BLOCK, |block| {
            self.put(self.summed - self.data_at, block).inspect(|()| step.advance(block.len()))
        })
    }

    /// Syncs the file. What came out of order is read back to be summed.
    pub(super) fn finish(mut self) -> Result<FileRecord> {
        let len = self.data_at + self.layout.bytes();
        self.file.set_len(len as u64).cannot_at("write", &self.path)?;
        let mut block = vec![0; BLOCK.min(len - self.summed)];
        for at in (self.summed..len).step_by(BLOCK) {
            let block = &mut block[..BLOCK.min(len - at)];
            self.file.read_exact_at(block, at as u64).cannot_at("read", &self.path)?;
            self.hasher.update(block);
        }
        self.file.sync_all().cannot_at("write", &self.path)?;
        Ok(FileRecord {
            dtype: self.layout.dtype(),
            shape: self.layout.shape().into(),
            file: self.path.file_name().unwrap_or_default().to_string_lossy().into(),
            file_bytes: len as u64,
            crc32: self.hasher.finalize(),
        })
    }
}

/// A file whose length and header agree with the manifest. It holds no descriptor, since a dataset
/// may have more files than a process may open.
pub(super) struct Checked {
    pub layout: Layout,
    path: PathBuf,
    header: Hasher,
    data_at: u64,
    crc32: u32,
}

impl Checked {
    pub fn new(folder: &Path, record: &FileRecord, name: &str, label: &str) -> Result<Self> {
        let path = folder.join(&record.file);
        let bad = |reason: String| Error::bad_file(&path, reason);
        let layout = Layout::new(label, record.dtype, &record.shape).map_err(|error| bad(error.to_string()))?;
        let (len, expected) = (fs::metadata(&path).cannot_at("read", &path)?.len(), record.file_bytes);
        if len != expected {
            let fault = if len < expected { "truncated" } else { "damaged" };
            return Err(bad(format!("it is {fault}: it has {len} bytes, and the manifest says {expected}")));
        }

        let mismatch =
            || bad(format!("it is damaged: its header is not that of {label}, {} {:?}", record.dtype, record.shape));
        let data_at = len.checked_sub(layout.bytes() as u64).filter(|at| (8..=8 + LARGEST_HEADER).contains(at));
        let mut header = vec![0; data_at.ok_or_else(mismatch)? as usize];
        File::open(&path).and_then(|file| file.read_exact_at(&mut header, 0)).cannot_at("read", &path)?;
        let (json_len, json) = header.split_at(8);
        let tensors = serde_json::from_slice::<Metadata>(json).map_err(|_| mismatch())?;
        let tensors = Vec::from_iter(tensors.tensors());
        let expected = (name, record.dtype.in_safetensors(), &record.shape);
        let agrees = matches!(&tensors[..], [(found, info)] if (&**found, info.dtype, &info.shape) == expected);
        if !agrees || json_len != (json.len() as u64).to_le_bytes() {
            return Err(mismatch());
        }
        let mut hasher = Hasher::new();
        hasher.update(&header);
        Ok(Self { layout, path, header: hasher, data_at: header.len() as u64, crc32: record.crc32 })
    }

    /// Copies the data to `out`, and verifies the checksum.
    pub fn read(&self, out: &mut [u8], step: &Step) -> Result<()> {
        self.sum(out.chunks_mut(PIECE).map(Some), step)
    }

    /// The data where it lies. The tensor holds the file, which a later save may remove from the folder.
    pub fn on_disk(&self) -> Result<Tensor> {
        let file = File::open(&self.path).cannot_at("read", &self.path)?;
        Ok(Tensor::in_file(self.layout.clone(), RowFile::new(file).into(), self.data_at as usize))
    }

    /// Verifies the checksum, and keeps nothing.
    pub fn verify(&self, step: &Step) -> Result<()> {
        self.sum((0..self.layout.bytes().div_ceil(PIECE)).map(|_| None), step)
    }

    fn sum<'a>(&self, pieces: impl Iterator<Item = Option<&'a mut [u8]>>, step: &Step) -> Result<()> {
        let file = File::open(&self.path).cannot_at("read", &self.path)?;
        let scratch = || Buffer::<u8>::new("a read buffer");
        let sums =
            parallel::map_with(parallel::ALL_CORES, pieces.enumerate(), scratch, |scratch, (piece, mut out)| {
                let (mut hasher, len) = (Hasher::new(), PIECE.min(self.layout.bytes() - piece * PIECE));
                for start in (0..len).step_by(BLOCK) {
                    let block_len = BLOCK.min(len - start);
                    let block = match &mut out {
                        Some(out) => &mut out[start..][..block_len],
                        None => scratch.resize(block_len).map(|()| &mut scratch[..])?,
                    };
                    file.read_exact_at(block, self.data_at + (piece * PIECE + start) as u64)
                        .cannot_at("read", &self.path)?;
                    hasher.update(block);
                }
                step.advance(len);
                Ok::<_, Error>(hasher)
            })?;
        let mut total = self.header.clone();
        sums.iter().for_each(|sum| total.combine(sum));
        if total.finalize() != self.crc32 {
            return Err(Error::bad_file(&self.path, "it is damaged: its checksum is not the one in the manifest"));
        }
        Ok(())
    }
}
