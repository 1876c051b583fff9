//! The stored format: a folder with one safetensors file for each tensor, and a manifest.
//!
//! Files are never changed. A save writes new ones under new names, and commits by renaming a new
//! manifest into place. `docs/format.md` specifies it.

mod amend;
mod load;
mod manifest;
mod save;
mod tensor_file;

pub(crate) use amend::Amendment;
pub(crate) use load::{Loaded, Saved, read};
pub(crate) use save::{Replace, Save};
pub(crate) use tensor_file::Writer;

use crate::tensor::Tensor;

/// The arrays of one edge type, named as in [`CSC_NAMES`].
pub(crate) type CscTensors = [Tensor; 3];

pub(crate) const CSC_NAMES: [&str; 3] = ["indptr", "indices", "edge_ids"];
