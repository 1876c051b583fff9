//! `manifest.json`: what a folder holds, and in which files.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::schema::{Domain, EdgeType, NodeType};
use crate::store::Key;
use crate::tensor::DType;

pub(super) const FILE_NAME: &str = "manifest.json";
const FORMAT: &str = "hivemem";
const VERSION: u64 = 1;
/// Room for some 200,000 tensors.
const LARGEST: u64 = 64 << 20;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Manifest {
    format: String,
    version: u64,
    /// A key that is missing is damage, and must not be taken for `null`.
    #[serde(deserialize_with = "Option::deserialize")]
    pub graph: Option<GraphRecord>,
    pub tensors: Vec<TensorRecord>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct GraphRecord {
    pub node_types: Vec<NodeType>,
    pub edge_types: Vec<EdgeRecord>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct EdgeRecord {
    #[serde(flatten)]
    pub edge_type: EdgeType,
    pub indptr: FileRecord,
    pub indices: FileRecord,
    pub edge_ids: FileRecord,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct TensorRecord {
    #[serde(deserialize_with = "Option::deserialize")]
    pub group: Option<String>,
    pub name: String,
    pub domain: Domain,
    pub frozen: bool,
    #[serde(flatten)]
    pub file: FileRecord,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FileRecord {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub file: String,
    pub file_bytes: u64,
    /// Of the whole file, as zlib computes it.
    pub crc32: u32,
}

impl TensorRecord {
    pub fn new(key: &Key, domain: Domain, frozen: bool, file: FileRecord) -> Self {
        Self { group: key.group.clone(), name: key.name.clone(), domain, frozen, file }
    }

    pub fn key(&self) -> Key {
        Key { group: self.group.clone(), name: self.name.clone() }
    }
}

impl EdgeRecord {
    pub fn files(&self) -> [&FileRecord; 3] {
        [&self.indptr, &self.indices, &self.edge_ids]
    }
}

impl Manifest {
    pub fn new(graph: Option<GraphRecord>, tensors: Vec<TensorRecord>) -> Self {
        Self { format: FORMAT.into(), version: VERSION, graph, tensors }
    }

    /// The folder's manifest, or `None` if it has no file of that name.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        /// What every version of the format begins with.
        #[derive(Deserialize)]
        struct Stamp {
            format: Option<String>,
            version: Option<u64>,
        }

        let path = folder.join(FILE_NAME);
        let bad = |reason: String| Error::bad_file(&path, reason);
        let metadata = match fs::metadata(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            metadata => metadata.cannot_at("read", &path)?,
        };
        if !metadata.is_file() || metadata.len() > LARGEST {
            return Err(bad(format!("a manifest is a regular file of at most {} MiB", LARGEST >> 20)));
        }
        let text = fs::read(&path).cannot_at("read", &path)?;
        let damaged = |error: serde_json::Error| bad(format!("it is damaged, or not hivemem's: {error}"));
        let stamp: Stamp = serde_json::from_slice(&text).map_err(damaged)?;
        match (stamp.format.as_deref(), stamp.version) {
            (Some(FORMAT), Some(VERSION)) => {}
            (Some(FORMAT), Some(version)) if version > VERSION => {
                return Err(bad(format!(
                    "its format version is {version}, and this hivemem reads up to {VERSION}; upgrade it"
                )));
            }
            _ => return Err(bad("it is not a hivemem manifest".into())),
        }
        let manifest: Self = serde_json::from_slice(&text).map_err(damaged)?;
        if let Some(name) = manifest.file_names().find(|&name| Path::new(name).file_name() != Some(name.as_ref())) {
            return Err(bad(format!("{name:?} is not a file in this folder")));
        }
        Ok(Some(manifest))
    }

    pub fn to_json(&self) -> Result<Vec<u8>> {
        let mut text = serde_json::to_vec_pretty(self).map_err(Error::other)?;
        text.push(b'\n');
        if text.len() as u64 > LARGEST {
            return Err(Error::invalid(format!("{} tensors are too many for one folder", self.tensors.len())));
        }
        Ok(text)
    }

    pub fn edge_records(&self) -> impl Iterator<Item = &EdgeRecord> {
        self.graph.iter().flat_map(|graph| &graph.edge_types)
    }

    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        let files = self.edge_records().flat_map(EdgeRecord::files).chain(self.tensors.iter().map(|t| &t.file));
        files.map(|record| record.file.as_str())
    }
}
