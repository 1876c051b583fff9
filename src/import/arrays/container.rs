//! Finding the named arrays in a file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::array::Array;
use super::dense::Dense;
use super::location::{ArrayLocation, check_len};
use super::npy::{Header, MAGIC, invalid};
use super::sparse::Sparse;
use crate::error::{Context, Error, Result};
use crate::import::files;
use crate::kernel::DType;

pub(crate) const ZIP: &[u8] = b"PK\x03\x04";
/// The safetensors library has this limit too.
const LONGEST_HEADER: u64 = 100_000_000;

pub(crate) fn is_ending(ending: &str) -> bool {
    matches!(ending, "npy" | "npz" | "safetensors")
}

/// Whether a file begins with a length and then a JSON object.
pub(crate) fn is_safetensors(head: &[u8]) -> bool {
    matches!(head, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
}

/// The arrays in a file. A lone one takes the file's name, as it is usually stored under `arr_0`.
pub(crate) fn open(path: &Path) -> Result<Vec<Array>> {
    let mut arrays = members(path)?;
    if let [only] = &mut arrays[..]
        && !only.holds_edges()
    {
        only.name = files::split_name(&files::name(path)).0.into();
    }
    Ok(arrays)
}

/// The arrays of numbers in a file, under their keys.
pub(crate) fn members(path: &Path) -> Result<Vec<Array>> {
    let arrays = members_of_any_kind(path)?;
    arrays.iter().try_for_each(Array::require_numbers)?;
    Ok(arrays)
}

/// Like `members`, with the arrays of text and of pickled objects too.
pub(crate) fn members_of_any_kind(path: &Path) -> Result<Vec<Array>> {
    let files::OpenFile { file, len } = files::open(path)?;
    let (head, location) = (files::head(&file).cannot_at("read", path)?, ArrayLocation::file(path));
    let npy = |location| Dense::npy(location).map(Array::dense);
    match files::split_name(&files::name(path)).1.as_str() {
        _ if head.starts_with(files::GZIP) => {
            Err(Error::bad_file(path, "it is gzipped; unpack it, or save it as .npz"))
        }
        _ if head.starts_with(MAGIC) => Ok(vec![npy(location)?]),
        ending if ending == "npz" || head.starts_with(ZIP) => {
            let locations = location.members()?;
            if Sparse::is_saved_in(&locations) {
                return Ok(vec![Array::sparse(Sparse::open(location, &locations)?)]);
            }
            locations.into_iter().map(npy).collect()
        }
        ending if ending == "safetensors" || is_safetensors(&head) => {
            safetensors(&location, &file, len).map_err(|error| location.fault(error))
        }
        _ => Ok(vec![npy(location)?]),
    }
}

/// The keys of the arrays in an `.npz` file. Any other file has none.
pub(crate) fn keys(path: &Path) -> Result<Vec<String>> {
    if !files::head(&files::open(path)?.file).cannot_at("read", path)?.starts_with(ZIP) {
        return Ok(Vec::new());
    }
    Ok(ArrayLocation::file(path).members()?.into_iter().filter_map(|location| location.key).collect())
}

fn safetensors(whole: &ArrayLocation, file: &File, len: u64) -> io::Result<Vec<Array>> {
    let mut word = [0; 8];
    file.read_exact_at(&mut word, 0)?;
    let header_len = u64::from_le_bytes(word);
    if header_len > LONGEST_HEADER {
        return Err(invalid(format!("it is not a safetensors file: it claims a header of {header_len} bytes")));
    }
    let mut json = vec![0; header_len.min(len) as usize];
    file.read_exact_at(&mut json, 8)?;
    let metadata: Metadata =
        serde_json::from_slice(&json).map_err(|error| invalid(format!("its header is damaged: {error}")))?;
    let start = 8 + header_len;
    check_len(len, start.saturating_add(metadata.data_len() as u64), "its tensors take")?;

    let mut tensors = Vec::from_iter(metadata.tensors());
    tensors.sort_by(|a, b| a.0.cmp(&b.0));
    let array = |(key, info): (String, &safetensors::tensor::TensorInfo)| {
        let own = DType::ALL.into_iter().find(|&dtype| dtype.in_safetensors() == info.dtype);
        let dtype = match (own, info.dtype) {
            (Some(dtype), _) => dtype,
            (_, Dtype::U16) => DType::I32,
            (_, Dtype::U32 | Dtype::U64) => DType::I64,
            (_, other) => return Err(invalid(format!("{key:?} has dtype {other}, which no tensor holds"))),
        };
        crate::tensor::Layout::new(format!("{key:?}"), dtype, &info.shape)
            .map_err(|error| invalid(error.to_string()))?;
        let header = Header::plain(dtype, info.dtype.bitsize() / 8, own.is_some(), info.shape.clone());
        let range = start + info.data_offsets.0 as u64..start + info.data_offsets.1 as u64;
        Ok(Array::dense(Dense::new(header, ArrayLocation::bytes(&whole.path, key, range))))
    };
    tensors.into_iter().map(array).collect()
}
