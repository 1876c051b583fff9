//! Turning users' files into a dataset.
//!
//! `infer` decides what the files mean, and gives a `spec`. `read` follows that and gives an `ImportedGraph`, of
//! which `write` makes a dataset. The other modules get at the contents of files, and know nothing of graphs.

mod arrays;
mod cells;
mod file_report;
mod files;
mod graphml;
mod import_report;
mod imported;
mod infer;
mod options;
mod read;
mod spec;
mod table;
mod text;
mod write;

use std::path::{Path, PathBuf};

pub use file_report::{ColumnReport, FileReport, printable};
pub use import_report::ImportReport;
pub use options::{ColumnRole, DecimalMark, Format, IdRule, TableOptions};
pub use spec::import_spec::ImportSpec;
pub use spec::table_spec::{ColumnSpec, ColumnType, EdgeDirection, TableSpec};

use self::options::{NodeTablePath, Options};
use crate::dataset::{Dataset, Names, OpenOptions};
use crate::error::option_names::FORCE;
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::progress::Progress;
use crate::schema::Key;
use crate::store::folder::{Origin, Save, SaveKind};

/// Makes a dataset from edge lists, node tables, a schema of related tables, GraphML, matrices, arrays, or a folder of OGB,
/// TU, GraphBolt or DGL.
///
/// `docs/importing.md` has the formats and their rules. Each option is a flag of `hivemem import` too.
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
    options: Options,
}

impl Import {
    /// An import of the file or folder `source`.
    pub fn new(source: impl Into<PathBuf>) -> Self {
        Self { options: Options { sources: vec![source.into()], ..Options::default() } }
    }

    /// Adds another edge list, whose edges follow, or a file of arrays.
    pub fn source(mut self, source: impl Into<PathBuf>) -> Self {
        self.options.sources.push(source.into());
        self
    }

    /// The format of the sources. The default tells it by their content or their endings.
    pub fn format(mut self, format: impl Into<Option<Format>>) -> Self {
        self.options.format = format.into();
        self
    }

    /// How to read edge lists.
    pub fn edge_options(mut self, edge_options: TableOptions) -> Self {
        self.options.edge_options = edge_options;
        self
    }

    /// How to read node tables.
    pub fn node_options(mut self, node_options: TableOptions) -> Self {
        self.options.node_options = node_options;
        self
    }

    /// Adds a table of IDs, features and labels, in text or Parquet, to be joined on an edge list's
    /// IDs. `node_type` may be `None` where the edges have only one.
    pub fn nodes<'t>(mut self, node_type: impl Into<Option<&'t str>>, table: impl Into<PathBuf>) -> Self {
        self.options
            .node_tables
            .push(NodeTablePath { node_type: node_type.into().map(String::from), path: table.into() });
        self
    }

    /// Names the node types of an edge list's two ends. Where they differ, each has IDs of its own. The
    /// default tells them by the header.
    pub fn node_types(mut self, source: &str, destination: &str) -> Self {
        self.options.node_types = Some([source.into(), destination.into()]);
        self
    }

    /// Whether a node in an edge may lack a row in its node table. It then has zeros for features
    /// and the label -1. The default refuses.
    pub fn allow_missing_nodes(mut self, allow_missing_nodes: bool) -> Self {
        self.options.allow_missing_nodes = allow_missing_nodes;
        self
    }

    /// How the IDs in edge lists and node tables become node numbers.
    pub fn ids(mut self, ids: IdRule) -> Self {
        self.options.ids = ids;
        self
    }

    /// Keeps all the nodes and classes of an earlier import under their numbers, and numbers new
    /// ones after them, so that what was trained on it stays aligned.
    pub fn ids_from(mut self, dataset: impl Into<PathBuf>) -> Self {
        self.options.ids_from = Some(dataset.into());
        self
    }

    /// Stores a tensor as `dtype`. A name with no group means that tensor in every type. Floats are
    /// rounded, and any other loss is an error.
    pub fn dtype(mut self, key: impl Into<Key>, dtype: DType) -> Self {
        self.options.dtypes.push((key.into(), dtype));
        self
    }

    /// Whether to add the reverse of each edge that has none at the same time, as the default does
    /// where a file says that it is undirected. Added edges are numbered after the
    /// source's own, and have the rows of the edges that they mirror. Between two node types they
    /// make a type of their own, whose relation begins with `rev_`.
    pub fn undirected(mut self, undirected: bool) -> Self {
        self.options.undirected = undirected;
        self
    }

    /// Whether to keep the edges as they are listed, though the files say that they go both ways.
    pub fn directed(mut self, directed: bool) -> Self {
        self.options.directed = directed;
        self
    }

    /// Whether to leave out the edges from a node to itself.
    pub fn drop_loops(mut self, drop_loops: bool) -> Self {
        self.options.drop_loops = drop_loops;
        self
    }

    /// Whether to leave out the edges that have the type and the ends of an earlier one.
    pub fn drop_duplicates(mut self, drop_duplicates: bool) -> Self {
        self.options.drop_duplicates = drop_duplicates;
        self
    }

    /// Whether to leave out the references of related tables that lead to no row. The default refuses them.
    pub fn drop_dangling(mut self, drop_dangling: bool) -> Self {
        self.options.drop_dangling = drop_dangling;
        self
    }

    /// Whether to replace a dataset that is already in the output folder, even a damaged one. The default refuses.
    pub fn force(mut self, force: bool) -> Self {
        self.options.force = force;
        self
    }

    /// Where to report progress.
    pub fn progress(mut self, progress: Progress) -> Self {
        self.options.progress = progress;
        self
    }

    /// What the files are taken to mean. It reads the top of each table, and writes nothing.
    pub fn spec(&self) -> Result<ImportSpec> {
        let spec = infer::spec(&self.options, self.open_earlier()?.as_ref())?;
        spec.edge_lists.iter().chain(&spec.node_tables).try_for_each(read::first_rows)?;
        Ok(spec)
    }

    /// Writes the dataset to `folder`. If this fails, the folder is as it was.
    pub fn run(&self, folder: impl AsRef<Path>) -> Result<ImportReport> {
        let earlier = self.open_earlier()?;
        let spec = infer::spec(&self.options, earlier.as_ref())?;
        if let Some(schema) = &spec.proposed_schema {
            let reason = format!(
                "it holds tables and no schema. If they are edge lists, name the edge lists themselves. Otherwise check \
                 this one, which follows from their names and values:\n\n{schema}"
            );
            return Err(Error::bad_file(&self.options.sources[0], reason));
        }
        let save = Save::begin(folder.as_ref(), SaveKind::Dataset, &Origin::default(), self.options.force)
            .map_err(advise_force)?;
        let imported = read::imported_graph(&spec, earlier, &self.options)?;
        write::dataset(spec, imported, &self.options, save).map_err(advise_force)
    }

    /// The dataset of [`ids_from`](Self::ids_from), with no tensors but its IDs and the names of its classes.
    fn open_earlier(&self) -> Result<Option<Dataset>> {
        let Some(folder) = &self.options.ids_from else { return Ok(None) };
        OpenOptions::new().filter(|info| Names::is_part(&info.key)).open(folder).map(Some)
    }
}

/// A save that finds a dataset in its way says how any save is forced. This says how an import is.
fn advise_force(mut error: Error) -> Error {
    if let Error::AlreadyExists { cure: Some(cure), .. } = &mut error {
        *cure = format!("pass {FORCE} to replace it");
    }
    error
}
