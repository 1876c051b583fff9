//! What a user can say about files, where they do not say it themselves.

use std::fmt;
use std::path::PathBuf;

use crate::kernel::DType;
use crate::progress::Progress;
use crate::schema::Key;

/// All that a user has said about an import. The methods of `Import` describe each.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub sources: Vec<PathBuf>,
    pub format: Option<Format>,
    pub edge_options: TableOptions,
    pub node_options: TableOptions,
    pub node_tables: Vec<NodeTablePath>,
    pub node_types: Option<[String; 2]>,
    pub allow_missing_nodes: bool,
    pub ids: IdRule,
    pub ids_from: Option<PathBuf>,
    pub dtypes: Vec<(Key, DType)>,
    pub undirected: bool,
    pub directed: bool,
    pub drop_loops: bool,
    pub drop_duplicates: bool,
    pub drop_dangling: bool,
    pub force: bool,
    pub progress: Progress,
}

/// A node table, and the type that the user says it is about.
#[derive(Clone, Debug)]
pub(crate) struct NodeTablePath {
    pub node_type: Option<String>,
    pub path: PathBuf,
}

/// The format of an import's source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// An edge list as CSV, TSV or space-separated text, gzipped or not.
    Text,
    /// An edge list as Parquet.
    Parquet,
    /// A Matrix Market coordinate file, gzipped or not.
    MatrixMarket,
    /// A METIS graph file, gzipped or not.
    Metis,
    /// `.npy`, `.npz` and safetensors files, or a folder of them. An `.npz` file may hold a SciPy
    /// sparse matrix.
    Arrays,
    /// A folder in one of the Open Graph Benchmark's raw layouts.
    Ogb,
    /// A folder with the `metadata.yaml` of GraphBolt's `OnDiskDataset`.
    GraphBolt,
    /// A GraphML file, gzipped or not.
    GraphMl,
    /// A folder of the TU collection, with `NAME_A.txt` and `NAME_graph_indicator.txt`.
    Tu,
    /// An `.npz` file of gnn-benchmark, with `adj_data`, `adj_indices`, `adj_indptr` and `adj_shape`.
    GnnBenchmark,
    /// An `.npz` file of heterophilous-graphs, with `edges`, `node_features` and `node_labels`.
    Heterophilous,
    /// A folder that DGL's `partition_graph` wrote, or its JSON file.
    Dgl,
    /// Related tables in text or Parquet: a YAML file with their schema, or their folder.
    Tables,
}

impl fmt::Display for Format {
    /// Its name after `--format`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MatrixMarket => f.pad("mtx"),
            Self::GnnBenchmark => f.pad("gnn-benchmark"),
            _ => f.pad(&format!("{self:?}").to_lowercase()),
        }
    }
}

/// How the node IDs in tables become the graph's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum IdRule {
    /// Keeps integers that are not negative if at least 90% of those up to the greatest are in
    /// use, and renumbers otherwise.
    #[default]
    Auto,
    /// Keeps them, however many nodes that leaves without edges.
    Keep,
    /// Numbers the IDs that are in use from 0, in their order.
    Renumber,
    /// Renumbers, and takes every ID as text, so that `3` and `3.0` differ.
    Text,
}

/// The mark between the whole and the fraction of a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// As in `1,234.5`.
    Point,
    /// As in `1.234,5`.
    Comma,
}

/// What a column of a table is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnRole {
    /// The node that an edge leaves.
    Source,
    /// The node that an edge enters.
    Destination,
    /// Each of its values becomes an edge type.
    Relation,
    /// Numbers that become the tensor `weight`.
    Weight,
    /// Numbers or dates that become the tensor `time`.
    Time,
    /// The ID in a node table.
    Id,
    /// The label in a node table, which becomes the tensor `y`.
    Label,
    /// Its cells are names of classes, though they look like numbers or dates. It may have another
    /// role as well.
    Classes,
    /// It is not read.
    Ignore,
    /// A part of the features `x` in a node table. If any column is given this role, no other has it.
    Feature,
    /// It becomes a tensor under its own name.
    Tensor,
    /// It says of each edge whether it is `Directed` or `Undirected`, and becomes a tensor too.
    Direction,
    /// It has the keys of rows in a related table, and becomes edges.
    Reference,
}

impl fmt::Display for ColumnRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// How to read an edge list or a node table. Whatever is not set is told from the file, and where
/// the file is ambiguous the error names the option.
///
/// ```
/// use hivemem::{Import, ColumnRole, TableOptions};
///
/// let options = TableOptions::new().header(false).column(ColumnRole::Weight, "3").column(ColumnRole::Time, "-1");
/// let import = Import::new("ratings.csv").edge_options(options);
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct TableOptions {
    pub(crate) columns: Vec<(ColumnRole, String)>,
    pub(crate) header: Option<bool>,
    pub(crate) delimiter: Option<char>,
    pub(crate) skip_lines: u64,
    pub(crate) comments: Option<String>,
    pub(crate) decimal: Option<DecimalMark>,
    pub(crate) time_format: Option<String>,
    pub(crate) missing: Option<Vec<String>>,
    pub(crate) transpose: bool,
    pub(crate) no_ids: bool,
}

impl TableOptions {
    /// Options that leave everything to the file.
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn chooses_an_end(&self) -> bool {
        self.columns.iter().any(|(role, _)| matches!(role, ColumnRole::Source | ColumnRole::Destination))
    }

    /// Gives a role to a column: the one of this name in any case, or else the one at this position,
    /// where `"1"` is the first and `"-1"` the last. `"2-40"` is all those from the second to the fortieth.
    pub fn column(mut self, role: ColumnRole, column: impl Into<String>) -> Self {
        self.columns.push((role, column.into()));
        self
    }

    /// Whether the table has a row of column names.
    pub fn header(self, header: impl Into<Option<bool>>) -> Self {
        Self { header: header.into(), ..self }
    }

    /// The ASCII character between cells. A space stands for any run of spaces and tabs.
    pub fn delimiter(self, delimiter: impl Into<Option<char>>) -> Self {
        Self { delimiter: delimiter.into(), ..self }
    }

    /// How many lines at the top are no part of the table.
    pub fn skip_lines(self, skip_lines: u64) -> Self {
        Self { skip_lines, ..self }
    }

    /// The ASCII characters that begin a comment line, in place of `#` and `%`. There may be none.
    pub fn comments<'a>(self, marks: impl Into<Option<&'a str>>) -> Self {
        Self { comments: marks.into().map(String::from), ..self }
    }

    /// What the mark in a number such as `1,234` or `1.234` is.
    pub fn decimal(self, mark: impl Into<Option<DecimalMark>>) -> Self {
        Self { decimal: mark.into(), ..self }
    }

    /// The words that stand for a missing value. In a column of classes they take the place of the usual ones, such as
    /// `N/A` and `NULL`, and in any other they are added to those. An empty cell is always missing.
    pub fn missing<S: Into<String>>(self, words: impl IntoIterator<Item = S>) -> Self {
        Self { missing: Some(words.into_iter().map(Into::into).collect()), ..self }
    }

    /// Whether each line of an edge list is a column, as when an edge index is saved as two long rows.
    pub fn transpose(self, transpose: bool) -> Self {
        Self { transpose, ..self }
    }

    /// Whether a node table has no column of IDs, so that its rows are the nodes 0, 1, 2 and so on.
    pub fn no_ids(self, no_ids: bool) -> Self {
        Self { no_ids, ..self }
    }

    /// The form of the dates, as for `strptime`: `"%d/%m/%Y %H:%M"`. For times that are numbers, `"spreadsheet"`
    /// says that they count days as a spreadsheet does, and `"number"` that they stay as they are.
    pub fn time_format<'a>(self, format: impl Into<Option<&'a str>>) -> Self {
        Self { time_format: format.into().map(String::from), ..self }
    }
}
