//! The stored format: a folder with one safetensors file for each tensor, and a manifest.
//!
//! Files are never changed. A save writes new ones under new names, and commits by renaming a new
//! manifest into place. `docs/format.md` specifies it.

mod checked_file;
mod commit;
mod file_name;
mod load;
mod manifest;
mod origin;
mod rules;
mod save;
mod writer;

pub(crate) use load::{Keep, LoadedFolder, SavedFolder, read};
pub(crate) use origin::{FolderListing, Origin, OriginFacts};
pub(crate) use rules::SaveKind;
pub(crate) use save::Save;
pub(crate) use writer::Writer;

/// The name of the array that holds the checksums of a tensor's blocks.
const BLOCK_SUMS_NAME: &str = "_block_crc32";
/// The size of those blocks. A row on disk is read together with the blocks that it touches, so they are small.
const SUMMED_BLOCK: usize = 1024;
/// Bytes are summed this many at a time, while they are still in the cache from being copied.
const CHUNK: usize = 512 << 10;
/// One thread's share of a file at a time.
const PIECE: usize = 32 * CHUNK;
const LARGEST_HEADER: u64 = 1 << 20;
