//! Turning users' files into a dataset.
//!
//! Each format has a reader that makes [`parts::Parts`], and `write` makes a dataset of those.

mod arrays;
mod columns;
mod convert;
mod detect;
mod edge_columns;
mod edge_list;
mod files;
mod graphbolt;
mod id_list;
mod matrix_market;
mod metis;
mod node_table;
mod numbering;
mod numeric_file;
mod ogb;
mod options;
mod parts;
mod report;
mod sink;
mod table;
mod values;
mod write;

use std::path::{Path, PathBuf};

pub use options::{ColumnRole, DecimalMark, Format, IdRule, TableOptions};
pub use report::{ColumnReport, FileReport, ImportReport};

use crate::error::Result;
use crate::progress::Progress;
use crate::store::Key;
use crate::store::folder::{Origin, Save, SaveKind};
use crate::tensor::DType;

/// Makes a dataset from edge lists, node tables, matrices, arrays, or a folder of OGB or GraphBolt.
///
/// `docs/importing.md` has the formats and their rules. Each option is a flag of `hivemem import`
/// too, and errors name options by their flags.
///
/// ```no_run
/// use hivemem::{DType, Import};
///
/// let import = Import::new("cora.cites").nodes(None, "cora.content").dtype("x", DType::F16).undirected(true);
/// let report = import.run("cora")?;
/// println!("{} reverse edges were added", report.added_edges);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Import {
    sources: Vec<PathBuf>,
    format: Option<Format>,
    edge_options: TableOptions,
    node_options: TableOptions,
    node_tables: Vec<(Option<String>, PathBuf)>,
    node_types: Option<[String; 2]>,
    allow_missing_nodes: bool,
    ids: IdRule,
    ids_from: Option<PathBuf>,
    dtypes: Vec<(Key, DType)>,
    undirected: bool,
    drop_loops: bool,
    drop_duplicates: bool,
    force: bool,
    progress: Progress,
}

impl Import {
    /// An import of the file or folder `source`.
    pub fn new(source: impl Into<PathBuf>) -> Self {
        Self {
            sources: vec![source.into()],
            format: None,
            edge_options: TableOptions::new(),
            node_options: TableOptions::new(),
            node_tables: Vec::new(),
            node_types: None,
            allow_missing_nodes: false,
            ids: IdRule::Auto,
            ids_from: None,
            dtypes: Vec::new(),
            undirected: false,
            drop_loops: false,
            drop_duplicates: false,
            force: false,
            progress: Progress::default(),
        }
    }

    /// Adds another edge list, whose edges follow, or a file of arrays.
    pub fn source(mut self, source: impl Into<PathBuf>) -> Self {
        self.sources.push(source.into());
        self
    }

    /// The format of the sources. The default tells it by their content or their endings.
    pub fn format(self, format: impl Into<Option<Format>>) -> Self {
        Self { format: format.into(), ..self }
    }

    /// How to read edge lists.
    pub fn edge_options(self, edge_options: TableOptions) -> Self {
        Self { edge_options, ..self }
    }

    /// How to read node tables.
    pub fn node_options(self, node_options: TableOptions) -> Self {
        Self { node_options, ..self }
    }

    /// Adds a table of IDs, features and labels, in text or Parquet, to be joined on an edge list's
    /// IDs. `node_type` may be `None` where the edges have only one.
    pub fn nodes<'t>(mut self, node_type: impl Into<Option<&'t str>>, table: impl Into<PathBuf>) -> Self {
        self.node_tables.push((node_type.into().map(String::from), table.into()));
        self
    }

    /// Names the node types of an edge list's two ends. Where they differ, each has IDs of its own.
    pub fn node_types(self, source: &str, destination: &str) -> Self {
        Self { node_types: Some([source.into(), destination.into()]), ..self }
    }

    /// Whether a node in an edge may lack a row in its node table. It then has zeros for features
    /// and the label -1. The default refuses.
    pub fn allow_missing_nodes(self, allow_missing_nodes: bool) -> Self {
        Self { allow_missing_nodes, ..self }
    }

    /// How the IDs in edge lists and node tables become node numbers.
    pub fn ids(self, ids: IdRule) -> Self {
        Self { ids, ..self }
    }

    /// Keeps all the nodes and classes of an earlier import under their numbers, and numbers new
    /// ones after them, so that what was trained on it stays aligned.
    pub fn ids_from(self, dataset: impl Into<PathBuf>) -> Self {
        Self { ids_from: Some(dataset.into()), ..self }
    }

    /// Stores a tensor as `dtype`. A name with no group means that tensor in every type. Floats are
    /// rounded, and any other loss is an error.
    pub fn dtype(mut self, key: impl Into<Key>, dtype: DType) -> Self {
        self.dtypes.push((key.into(), dtype));
        self
    }

    /// Whether to add the reverse of each edge that has none. Added edges are numbered after the
    /// source's own, and have the rows of the edges that they mirror. Between two node types they
    /// make a type of their own, whose relation begins with `rev_`.
    pub fn undirected(self, undirected: bool) -> Self {
        Self { undirected, ..self }
    }

    /// Whether to leave out the edges from a node to itself.
    pub fn drop_loops(self, drop_loops: bool) -> Self {
        Self { drop_loops, ..self }
    }

    /// Whether to leave out the edges that have the type and the ends of an earlier one.
    pub fn drop_duplicates(self, drop_duplicates: bool) -> Self {
        Self { drop_duplicates, ..self }
    }

    /// Whether to replace a dataset that is already in the output folder, even a damaged one. The default refuses.
    pub fn force(self, force: bool) -> Self {
        Self { force, ..self }
    }

    /// Where to report progress.
    pub fn progress(self, progress: Progress) -> Self {
        Self { progress, ..self }
    }

    /// Writes the dataset to `folder`. If this fails, the folder is as it was.
    pub fn run(&self, folder: impl AsRef<Path>) -> Result<ImportReport> {
        let sources = self.sources()?;
        let save = Save::begin(folder.as_ref(), SaveKind::Dataset, &Origin::default(), self.force)?;
        self.write(self.read(sources)?, save)
    }
}
