//! Telling the format of each source, and handing it to its reader.

use std::fs;
use std::path::{Path, PathBuf};

use super::arrays::{self, Array};
use super::options::{Format, IdRule};
use super::parts::Parts;
use super::table::text::{Block, Blocks};
use super::{Import, files, graphbolt, matrix_market, metis, ogb};
use crate::error::{Context, Error, List, Result};

/// The names, in a folder, of an edge list and of a node table.
const EDGE_TABLES: [&str; 4] = ["edges", "edge_list", "edgelist", arrays::EDGE_INDEX];
const NODE_TABLE: &str = "nodes";

/// The sources, sorted by format.
#[derive(Default)]
pub(super) struct Sources {
    pub edge_tables: Vec<(PathBuf, Format)>,
    pub node_tables: Vec<(Option<String>, PathBuf)>,
    pub arrays: Vec<Array>,
    /// A source that is a whole graph by itself.
    whole: Option<(PathBuf, Format)>,
    notes: Vec<String>,
}

/// The format of a file, by its first bytes or else by its ending.
pub(super) fn file(path: &Path) -> Result<Format> {
    const FOREIGN: [(&[u8], &str); 6] = [
        (b"\x28\xb5\x2f\xfd", "is compressed with zstd; unpack it, or use gzip"),
        (b"\xfd7zXZ", "is compressed with xz; unpack it, or use gzip"),
        (b"\xd0\xcf\x11\xe0", "is a spreadsheet; save it as CSV"),
        (b"\x89HDF", "is an HDF5 file; save its arrays as .npy"),
        (b"ARROW1", "is an Arrow file; save it as Parquet"),
        (b"\x80", "is a Python pickle; save its arrays as .npy"),
    ];
    let head = files::head(&files::open(path)?.0).cannot_at("read", path)?;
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
        "graphml" | "gexf" | "gml" | "json" | "jsonl" | "dot" | "xml" => {
            return foreign(&format!(
                "is .{ending}, which is not read; save an edge list, or pass --format text if it is one"
            ));
        }
        "parquet" | "pq" => return Ok(Format::Parquet),
        _ if head.starts_with(arrays::ZIP) || arrays::is_safetensors(&head) => return Ok(Format::Arrays),
        _ => {}
    }
    if let Some((_, what)) = FOREIGN.iter().find(|(magic, _)| head.starts_with(magic)) {
        return foreign(what);
    }
    let mut block = Block::default();
    Blocks::open(path, None)?.read(&mut block)?;
    Ok(match ending.as_str() {
        _ if matrix_market::is_banner(block.text()) => Format::MatrixMarket,
        "mtx" => Format::MatrixMarket,
        "graph" | "metis" => Format::Metis,
        _ => Format::Text,
    })
}

fn folder(path: &Path) -> Format {
    match () {
        () if path.join(graphbolt::METADATA).exists() => Format::GraphBolt,
        () if ogb::is_layout(path) => Format::Ogb,
        () => Format::Arrays,
    }
}

impl Sources {
    /// Adds the arrays in a folder, and the tables that have the names for an edge list or for nodes.
    fn add_folder(&mut self, folder: &Path) -> Result<()> {
        let (mut others, mut tables) = (Vec::new(), Vec::new());
        for path in files::list(folder)? {
            let name = files::name(&path);
            match files::split_name(&name) {
                (_, ending) if arrays::is_ending(&ending) => self.arrays.extend(arrays::open(&path)?),
                (stem, _) if EDGE_TABLES.contains(&stem) || stem == NODE_TABLE => {
                    tables.push((stem == NODE_TABLE, path))
                }
                _ => others.push(format!("{name:?}")),
            }
        }
        let has_edges = self.arrays.iter().any(Array::holds_edges);
        for (is_nodes, path) in tables {
            match (is_nodes, has_edges || !path.is_file()) {
                (false, false) if self.edge_tables.is_empty() => self.edge_tables.push((path.clone(), file(&path)?)),
                (true, false) if self.node_tables.is_empty() && self.arrays.is_empty() => {
                    self.node_tables.push((None, path))
                }
                _ => others.push(format!("{:?}", files::name(&path))),
            }
        }
        if self.arrays.is_empty() && self.edge_tables.is_empty() {
            let holds = if others.is_empty() { "nothing".into() } else { format!("only {}", List(&others)) };
            let reason = format!(
                "it holds {holds}; name the edge lists themselves, or a folder with edge_index.npy or edges.csv"
            );
            return Err(Error::bad_file(folder, reason));
        }
        if !others.is_empty() {
            self.notes.push(format!("in {}, nothing was read from {}", folder.display(), List(&others)));
        }
        Ok(())
    }
}

impl Import {
    /// Looks at the sources, and refuses options that do not go with them.
    pub(super) fn sources(&self) -> Result<Sources> {
        let mut sources = Sources { node_tables: self.node_tables.clone(), ..Sources::default() };
        for path in &self.sources {
            let is_folder = fs::metadata(path).cannot_at("open", path)?.is_dir();
            let told = self
                .format
                .filter(|_| self.sources.len() == 1 || !arrays::is_ending(&files::split_name(&files::name(path)).1));
            match told.map_or_else(|| if is_folder { Ok(folder(path)) } else { file(path) }, Ok)? {
                Format::Arrays if is_folder => sources.add_folder(path)?,
                Format::Arrays => sources.arrays.extend(arrays::open(path)?),
                format @ (Format::Text | Format::Parquet) => sources.edge_tables.push((path.clone(), format)),
                format if self.sources.len() == 1 => sources.whole = Some((path.clone(), format)),
                _ => {
                    return Err(Error::bad_file(
                        path,
                        "it is a whole graph, and cannot be imported with other sources",
                    ));
                }
            }
        }
        let has_tables = !sources.edge_tables.is_empty();
        let has_ids = has_tables && sources.arrays.is_empty();
        let options = [
            ("--nodes", !sources.node_tables.is_empty(), has_ids),
            ("--ids-from", self.ids_from.is_some(), has_ids),
            ("--ids", !matches!(self.ids, IdRule::Auto | IdRule::Keep), has_ids),
            ("--node-types", self.node_types.is_some(), has_tables),
            ("choosing a column", !self.edge_options.columns.is_empty(), has_tables),
        ];
        if let Some((option, ..)) = options.iter().find(|(_, given, applies)| *given && !applies) {
            let reason =
                "is for edge lists in text or Parquet; arrays and the other formats number their nodes by position";
            return Err(Error::bad_argument(format!("{option} {reason}")));
        }
        if sources.node_tables.is_empty() && !self.node_options.columns.is_empty() {
            return Err(Error::bad_argument("a column of the node table was chosen, and there is none; pass --nodes"));
        }
        Ok(sources)
    }

    pub(super) fn read(&self, mut sources: Sources) -> Result<Parts> {
        let mut parts = Parts { notes: std::mem::take(&mut sources.notes), ..Parts::default() };
        match &sources.whole {
            Some((path, Format::MatrixMarket)) => matrix_market::read(path, &self.progress, &mut parts),
            Some((path, Format::Metis)) => metis::read(path, &self.progress, &mut parts),
            Some((path, Format::Ogb)) => ogb::read(path, self.undirected, &self.progress, &mut parts),
            Some((path, _)) => graphbolt::read(path, &self.progress, &mut parts),
            None if sources.edge_tables.is_empty() => {
                arrays::read(&self.sources[0], sources.arrays, &self.progress, &mut parts)
            }
            None => self.read_edge_lists(sources, &mut parts),
        }?;
        Ok(parts)
    }
}
