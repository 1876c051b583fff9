//! Reading one array's safetensors file, and verifying it.

use std::fs::{self, File};
use std::io::ErrorKind;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crc32fast::Hasher;
use safetensors::tensor::Metadata;

use super::manifest::FileRecord;
use super::{CHUNK, LARGEST_HEADER, PIECE, SUMMED_BLOCK};
use crate::error::{Context, Error, Result};
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::os::memory::row_file::RowFile;
use crate::os::sync::parallel;
use crate::progress::Step;
use crate::tensor::{FileFacts, Layout, Tensor};

/// What becomes of one piece of a file once it has been summed.
enum PieceOutput<'a> {
    Nothing,
    Data(&'a mut [u8]),
    BlockSums(&'a mut [[u8; 4]]),
}

/// A file whose length and header agree with the manifest. It holds no descriptor, since a dataset
/// may have more files than a process may open.
pub(super) struct CheckedFile {
    pub layout: Layout,
    path: PathBuf,
    header: Hasher,
    data_at: u64,
    crc32: u32,
}

impl CheckedFile {
    pub fn new(folder: &Path, record: &FileRecord, name: &str, label: &str) -> Result<Self> {
        let path = folder.join(&record.file);
        let bad = |reason: String| Error::bad_file(&path, reason);
        let layout = Layout::new(label, record.dtype, &record.shape).map_err(|error| bad(error.to_string()))?;
        let (len, expected) = match fs::metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                return Err(bad("the manifest lists it, and it is missing".into()));
            }
            metadata => (metadata.cannot_at("read", &path)?.len(), record.file_bytes),
        };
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

    /// The layout of the checksums of its blocks.
    pub fn block_sums_layout(&self) -> Result<Layout> {
        let blocks = self.layout.bytes().div_ceil(SUMMED_BLOCK);
        Layout::new(format!("the checksums of {}", self.layout.label), DType::I32, &[blocks])
    }

    /// Copies the data to `out`, and verifies the checksum.
    pub fn read(&self, out: &mut [u8], step: &Step) -> Result<()> {
        self.sum(out.chunks_mut(PIECE).map(PieceOutput::Data), step)
    }

    /// Writes the checksum of each block to `out`, and verifies that of the whole.
    pub fn sum_blocks(&self, out: &mut [u8], step: &Step) -> Result<()> {
        self.sum(out.as_chunks_mut().0.chunks_mut(PIECE / SUMMED_BLOCK).map(PieceOutput::BlockSums), step)
    }

    /// Verifies the checksum, and keeps nothing.
    pub fn verify(&self, step: &Step) -> Result<()> {
        self.sum((0..self.layout.bytes().div_ceil(PIECE)).map(|_| PieceOutput::Nothing), step)
    }

    /// The data where it lies. The tensor holds the file, which a later save may remove from the folder.
    pub fn on_disk(&self, block_sums: Option<Tensor>) -> Result<Tensor> {
        let file = File::open(&self.path).cannot_at("read", &self.path)?;
        let facts = FileFacts {
            path: self.path.display().to_string(),
            header_crc32: self.header.clone().finalize(),
            crc32: self.crc32,
            block_bytes: SUMMED_BLOCK,
        };
        Tensor::on_disk(self.layout.clone(), RowFile::new(file).into(), self.data_at as usize, facts, block_sums)
    }

    fn sum<'a>(&self, pieces: impl Iterator<Item = PieceOutput<'a>>, step: &Step) -> Result<()> {
        let file = File::open(&self.path).cannot_at("read", &self.path)?;
        let scratch = || Buffer::<u8>::new("a read buffer");
        let sums =
            parallel::map_with(parallel::ALL_CORES, pieces.enumerate(), scratch, |scratch, (piece, mut out)| {
                let (mut hasher, len) = (Hasher::new(), PIECE.min(self.layout.bytes() - piece * PIECE));
                for start in (0..len).step_by(CHUNK) {
                    let chunk_len = CHUNK.min(len - start);
                    let chunk = match &mut out {
                        PieceOutput::Data(out) => &mut out[start..][..chunk_len],
                        _ => scratch.resize(chunk_len).map(|()| &mut scratch[..])?,
                    };
                    file.read_exact_at(chunk, self.data_at + (piece * PIECE + start) as u64)
                        .cannot_at("read", &self.path)?;
                    hasher.update(chunk);
                    if let PieceOutput::BlockSums(sums) = &mut out {
                        for (sum, block) in sums[start / SUMMED_BLOCK..].iter_mut().zip(scratch.chunks(SUMMED_BLOCK)) {
                            *sum = crc32fast::hash(block).to_le_bytes();
                        }
                    }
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
