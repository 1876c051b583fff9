//! Finding and naming the files of an OGB folder, and reading its small ones.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::import::arrays::{self, Array, EDGE_INDEX};
use crate::import::table::numeric::commas;
use crate::import::text::blocks::{Block, Blocks};
use crate::import::text::split::Splitter;

/// The file `name` in `folder`: as it is, or as CSV that is gzipped or not.
pub(super) fn find(folder: &Path, name: &str) -> Option<PathBuf> {
    ["", ".csv.gz", ".csv"].iter().map(|ending| folder.join(format!("{name}{ending}"))).find(|path| path.is_file())
}

pub(super) fn require(folder: &Path, name: &str) -> Result<PathBuf> {
    find(folder, name).ok_or_else(|| Error::bad_file(folder, format!("it lacks OGB's file {name}")))
}

pub(super) enum TensorName<'a> {
    OfNodes(&'a str),
    OfEdges(&'a str),
}

/// The tensor that a file or an array becomes.
pub(super) fn tensor_name(name: &str) -> Option<TensorName<'_>> {
    match name.strip_suffix("_dict").unwrap_or(name) {
        "node-feat" | "node_feat" => Some(TensorName::OfNodes("x")),
        "node-label" | "node_label" => Some(TensorName::OfNodes("y")),
        "edge-feat" | "edge_feat" => Some(TensorName::OfEdges("edge_attr")),
        name if name == "species" || name.starts_with("node_") => Some(TensorName::OfNodes(name)),
        name if name != EDGE_INDEX && name.starts_with("edge_") => Some(TensorName::OfEdges(name)),
        _ => None,
    }
}

pub(super) struct WordRow {
    pub line: u64,
    pub cells: Vec<String>,
}

/// The rows of a small CSV file of words.
pub(super) fn first_rows(path: &Path) -> Result<Vec<WordRow>> {
    const MOST: usize = 1 << 20;
    let (dialect, mut block, mut all) = (commas(), Block::default(), Vec::new());
    let mut blocks = Blocks::open(path, Some(&dialect))?;
    while blocks.read(&mut block)? {
        let mut rows = Splitter::new(block.text(), &dialect, block.first_line);
        while rows.advance().map_err(|fault| fault.in_file(path))? {
            if all.len() == MOST {
                return Err(Error::bad_file(path, format!("it has over {MOST} rows")));
            }
            if !rows.is_blank() {
                let cells = rows.cells().map(|cell| String::from_utf8_lossy(cell).into()).collect();
                all.push(WordRow { line: rows.line, cells });
            }
        }
    }
    Ok(all)
}

pub(super) fn by_key(path: &Path) -> Result<BTreeMap<String, Array>> {
    Ok(arrays::members(path)?.into_iter().map(|array| (array.name.clone(), array)).collect())
}

pub(super) fn take(arrays: &mut BTreeMap<String, Array>, key: &str, path: &Path) -> Result<Array> {
    arrays.remove(key).ok_or_else(|| Error::bad_file(path, format!("it has no array {key:?}")))
}
