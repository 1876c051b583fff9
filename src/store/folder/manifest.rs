//! `manifest.json`: what a folder holds, and in which files.

use std::io::{ErrorKind, Read};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::files::Folder;
use crate::kernel::DType;
use crate::schema::{Domain, EdgeType, Key, NodeType};

pub(super) const FILE_NAME: &str = "manifest.json";
const FORMAT: &str = "hivemem";
const VERSION: u64 = 2;
/// Room for some 200,000 tensors.
const LARGEST: u64 = 128 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Manifest {
    format: String,
    version: u64,
    /// Random, and the same until the folder is replaced as a whole.
    #[serde(default)]
    pub id: String,
    /// Names the store that wrote the folder first, and where.
    #[serde(default)]
    pub made_by: String,
    /// A key that is missing is damage, and must not be taken for `null`.
    #[serde(deserialize_with = "Option::deserialize")]
    pub graph: Option<GraphRecord>,
    pub tensors: Vec<TensorRecord>,
    /// Of all the other keys, as JSON with no white space. Format 1 has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    crc32: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct GraphRecord {
    pub node_types: Vec<NodeType>,
    pub edge_types: Vec<EdgeRecord>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct EdgeRecord {
    #[serde(flatten)]
    pub edge_type: EdgeType,
    pub indptr: FileRecord,
    pub indices: FileRecord,
    pub edge_ids: FileRecord,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct TensorRecord {
    #[serde(deserialize_with = "Option::deserialize")]
    pub group: Option<String>,
    pub name: String,
    pub domain: Domain,
    pub frozen: bool,
    #[serde(flatten)]
    pub file: FileRecord,
    /// A large tensor's file of checksums, one for each block of its data.
    #[serde(default)]
    pub block_sums: Option<FileRecord>,
    /// Names the shared memory that it was saved from, if any.
    #[serde(default)]
    pub saved_by: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct FileRecord {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub file: String,
    pub file_bytes: u64,
    /// Of the whole file, as zlib computes it.
    pub crc32: u32,
}

impl TensorRecord {
    pub fn key(&self) -> Key {
        Key { group: self.group.clone(), name: self.name.clone() }
    }

    /// Whether both were saved from one tensor, at any time and by any process.
    pub fn is_from_the_memory_of(&self, other: &Self) -> bool {
        !self.saved_by.is_empty() && self.saved_by == other.saved_by
    }

    /// Whether both hold the same, as far as their checksums tell.
    pub fn has_contents_of(&self, other: &Self) -> bool {
        let [one, other] = [self, other].map(|record| &record.file);
        (one.dtype, &one.shape, one.crc32) == (other.dtype, &other.shape, other.crc32)
    }
}

impl EdgeRecord {
    pub fn files(&self) -> [&FileRecord; 3] {
        [&self.indptr, &self.indices, &self.edge_ids]
    }
}

impl Manifest {
    pub fn new(id: String, made_by: String, graph: Option<GraphRecord>, tensors: Vec<TensorRecord>) -> Self {
        Self { format: FORMAT.into(), version: VERSION, id, made_by, graph, tensors, crc32: None }
    }

    /// The folder's manifest, or `None` if it has no file of that name.
    pub fn read(folder: &Path) -> Result<Option<Self>> {
        Self::read_in(&Folder::open(folder).cannot_at("open", folder)?)
    }

    /// Like [`read`](Self::read), whatever the folder's path has come to mean since it was opened.
    pub fn read_in(folder: &Folder) -> Result<Option<Self>> {
        /// What every version of the format begins with.
        #[derive(Deserialize)]
        struct Stamp {
            format: Option<String>,
            version: Option<u64>,
        }

        let path = folder.path().join(FILE_NAME);
        let bad = |reason: String| Error::bad_file(&path, reason);
        // Opening asks an NFS server, where a `stat` could be answered from a cache.
        let mut file = match folder.open_file_or_its_target(FILE_NAME) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            file => file.cannot_at("read", &path)?,
        };
        let metadata = file.metadata().cannot_at("read", &path)?;
        if !metadata.is_file() || metadata.len() > LARGEST {
            return Err(bad(format!("a manifest is a regular file of at most {} MiB", LARGEST >> 20)));
        }
        let mut text = Vec::new();
        file.read_to_end(&mut text).cannot_at("read", &path)?;
        let damaged = |error: serde_json::Error| bad(format!("it is damaged, or not hivemem's: {error}"));
        let stamp: Stamp = serde_json::from_slice(&text).map_err(damaged)?;
        match (stamp.format.as_deref(), stamp.version) {
            (Some(FORMAT), Some(1..=VERSION)) => {}
            (Some(FORMAT), Some(version)) if version > VERSION => {
                return Err(bad(format!(
                    "its format version is {version}, and this hivemem reads up to {VERSION}; upgrade it"
                )));
            }
            _ => return Err(bad("it is damaged, or not a hivemem manifest".into())),
        }
        let mut manifest: Self = serde_json::from_slice(&text).map_err(damaged)?;
        let (stated, actual) = (manifest.crc32.take(), manifest.checksum());
        if stated.is_none() && !manifest.has_checksum() {
            // Its files' names are random, so they tell it from other folders as an ID would.
            manifest.id = format!("{actual:08x}");
        } else if stated != Some(actual) {
            return Err(bad("it is damaged: its checksum is not that of its contents".into()));
        }
        if let Some(name) = manifest.file_names().find(|&name| Path::new(name).file_name() != Some(name.as_ref())) {
            return Err(bad(format!("{name:?} is not a file in this folder")));
        }
        Ok(Some(manifest))
    }

    pub fn has_checksum(&self) -> bool {
        self.version > 1
    }

    fn checksum(&self) -> u32 {
        crc32fast::hash(&serde_json::to_vec(self).expect("a manifest is plain data"))
    }

    pub fn to_json(&self) -> Result<Vec<u8>> {
        let summed = Self { crc32: Some(self.checksum()), ..self.clone() };
        let mut text = serde_json::to_vec_pretty(&summed).expect("a manifest is plain data");
        text.push(b'\n');
        if text.len() as u64 > LARGEST {
            return Err(Error::bad_argument(format!("{} tensors are too many for one folder", self.tensors.len())));
        }
        Ok(text)
    }

    pub fn edge_records(&self) -> impl Iterator<Item = &EdgeRecord> {
        self.graph.iter().flat_map(|graph| &graph.edge_types)
    }

    pub fn file_names(&self) -> impl Iterator<Item = &str> {
        let of_tensors = self.tensors.iter().flat_map(|record| [&record.file].into_iter().chain(&record.block_sums));
        self.edge_records().flat_map(EdgeRecord::files).chain(of_tensors).map(|record| record.file.as_str())
    }
}
