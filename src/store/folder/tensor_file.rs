//! One tensor as a safetensors file whose data starts on a page.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crc32fast::Hasher;
use safetensors::tensor::{Metadata, TensorInfo};

use super::manifest::FileRecord;
use crate::error::{Context, Error, Result};
use crate::os::buffer::Buffer;
use crate::os::{budget, parallel};
use crate::progress::Step;
use crate::tensor::{Layout, Tensor};

const PAGE: usize = 4096;
/// Bytes are summed while they are still in the cache from being copied.
const BLOCK: usize = 512 << 10;
/// One thread's share of a file at a time.
const PIECE: usize = 32 * BLOCK;
const LARGEST_HEADER: u64 = 1 << 20;

/// Writes `tensor` under `name` to a new, empty file, and syncs it.
pub(super) fn write(mut file: File, path: &Path, name: &str, tensor: &Tensor, step: &Step) -> Result<FileRecord> {
    let info =
        TensorInfo { dtype: tensor.dtype().into(), shape: tensor.shape().into(), data_offsets: (0, tensor.bytes()) };
    let metadata = Metadata::new(None, vec![(name.into(), info)]).map_err(Error::other)?;
    let mut json = serde_json::to_vec(&metadata).map_err(Error::other)?;
    json.resize((8 + json.len()).next_multiple_of(PAGE) - 8, b' ');
    if json.len() as u64 > LARGEST_HEADER {
        return Err(Error::invalid(format!("{} has too many axes to be saved", tensor.layout().label)));
    }

    budget::require_file(8 + json.len() + tensor.bytes()).cannot_at("write", path)?;

    let mut hasher = Hasher::new();
    let mut put = |bytes: &[u8]| {
        hasher.update(bytes);
        file.write_all(bytes).cannot_at("write", path)
    };
    put(&(json.len() as u64).to_le_bytes())?;
    put(&json)?;
    tensor.for_each_block(BLOCK, |block| put(block).inspect(|()| step.advance(block.len())))?;
    file.sync_all().cannot_at("write", path)?;
    Ok(FileRecord {
        dtype: tensor.dtype(),
        shape: tensor.shape().into(),
        file: path.file_name().unwrap_or_default().to_string_lossy().into(),
        file_bytes: (8 + json.len() + tensor.bytes()) as u64,
        crc32: hasher.finalize(),
    })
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
    pub fn new(folder: &Path, record: &FileRecord, label: &str) -> Result<Self> {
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
        let tensors = Vec::from_iter(tensors.tensors().into_values());
        let agrees = matches!(tensors[..], [info] if info.dtype == record.dtype.into() && info.shape == record.shape);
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
