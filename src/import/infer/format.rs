//! Telling the format of a file or a folder.

use std::io::Read;
use std::path::Path;

use super::{
    dgl, foreign, foreign_content, gnn_benchmark, graphbolt, heterophilous, matrix_market, ogb, table_schema, tu,
};
use crate::error::{Context, Error, Result};
use crate::import::options::Format;
use crate::import::table::parquet_folder;
use crate::import::text::blocks::decoded;
use crate::import::{arrays, files};

/// The format of a file, by its first bytes or else by its ending.
pub(super) fn of_file(path: &Path) -> Result<Format> {
    const FOREIGN: [(&[u8], &str); 6] = [
        (b"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it, or use gzip"),
        (b"\xfd7zXZ", "is compressed with xz; unpack it, or use gzip"),
        (b"\xd0\xcf\x11\xe0", "is a spreadsheet; save it as CSV"),
        (b"\x89HDF", "is an HDF5 file; save its arrays as .npy"),
        (b"ARROW1", "is an Arrow file; save it as Parquet"),
        (b"\x80", "is a Python pickle; save its arrays as .npy"),
    ];
    if parquet_folder::is_table(path) {
        return Ok(Format::Parquet);
    }
    let head = files::head(&files::open(path)?.file).cannot_at("read", path)?;
    let ending = files::split_name(&files::name(path)).1;
    let foreign = |what: &str| Err(Error::bad_file(path, format!("it {what}")));
    match ending.as_str() {
        _ if arrays::is_ending(&ending) || head.starts_with(arrays::NPY) => return Ok(Format::Arrays),
        _ if head.starts_with(b"PAR1") => return Ok(Format::Parquet),
        "xlsx" | "ods" if head.starts_with(arrays::ZIP) => return foreign("is a spreadsheet; save it as CSV"),
        "pt" | "pth" if head.starts_with(arrays::ZIP) => {
            return foreign("is a torch pickle; save its tensors as .npy or safetensors");
        }
        "zip" | "tar" | "tgz" | "bz2" => return foreign("is an archive; unpack it"),
        _ if dgl::is_config(path) => return Ok(Format::Dgl),
        _ if table_schema::has_its_ending(path) => return Ok(Format::Tables),
        "parquet" | "pq" => return Ok(Format::Parquet),
        _ if head.starts_with(arrays::ZIP) || arrays::is_safetensors(&head) => return Ok(Format::Arrays),
        _ => {}
    }
    if let Some((_, what)) = FOREIGN.iter().find(|(magic, _)| head.starts_with(magic)) {
        return foreign(what);
    }
    let top = top(path)?;
    if matrix_market::is_banner(top.as_bytes()) {
        return Ok(Format::MatrixMarket);
    }
    if foreign_content::xml_root(&top) == Some("graphml") {
        return Ok(Format::GraphMl);
    }
    foreign::refuse(path, &top, &ending)?;
    Ok(match ending.as_str() {
        "graphml" if !foreign_content::is_plain_edge_list(&top) => Format::GraphMl,
        "mtx" => Format::MatrixMarket,
        "graph" | "metis" => Format::Metis,
        _ => Format::Text,
    })
}

/// The first lines of a text file, of which the last may be cut short.
fn top(path: &Path) -> Result<String> {
    const BYTES: u64 = 256 << 10;
    let mut text = Vec::new();
    let read = decoded(files::open(path)?.file).and_then(|file| file.take(BYTES).read_to_end(&mut text));
    read.map_err(|error| Error::bad_file(path, files::reason(&error)))?;
    Ok(String::from_utf8_lossy(&text).into())
}

/// The format of a file of arrays that is the only source, by their keys.
pub(super) fn of_arrays(path: &Path) -> Result<Format> {
    let keys = arrays::keys(path)?;
    Ok(match () {
        () if keys.iter().any(|key| key.starts_with(arrays::EDGE_INDEX)) => Format::Arrays,
        () if gnn_benchmark::has_its_keys(&keys) => Format::GnnBenchmark,
        () if heterophilous::has_its_keys(&keys) => Format::Heterophilous,
        () => Format::Arrays,
    })
}

pub(super) fn of_folder(path: &Path) -> Format {
    match () {
        () if path.join(graphbolt::METADATA).exists() => Format::GraphBolt,
        () if !table_schema::schemas_in(path).is_empty() => Format::Tables,
        () if !dgl::configs(path).is_empty() => Format::Dgl,
        () if ogb::is_layout(path) => Format::Ogb,
        () if tu::is_layout(path) => Format::Tu,
        () => Format::Arrays,
    }
}
