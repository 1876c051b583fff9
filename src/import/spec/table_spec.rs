//! What a table and each of its columns mean.

use std::path::PathBuf;

use serde::Serialize;

use crate::error::TableKind;
use crate::import::cells::reading::{ColumnRequest, ReadAs};
use crate::import::options::{ColumnRole, Format};
use crate::import::table::file::TableFile;

/// What an edge list or a node table means.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableSpec {
    /// The file, or the folder of its parts.
    pub path: PathBuf,
    /// Text or Parquet.
    pub format: Format,
    /// What stands between the cells of a text table. A space is any run of spaces and tabs.
    pub delimiter: Option<String>,
    /// The line of a text table that has the names of its columns, counted from 1.
    pub header_line: Option<u64>,
    /// The types of an edge list's sources and destinations, or the one type of a node table.
    pub node_types: Vec<String>,
    /// Its columns, in order. A node table with no column of IDs has the nodes 0, 1, 2 and so on.
    pub columns: Vec<ColumnSpec>,
    /// Which of an edge list's edges go both ways.
    pub(crate) direction: EdgeDirection,
    pub(crate) kind: TableKind,
    pub(crate) file: TableFile,
    /// Whether the first row is refused if it turns out to hold the numbers of the nodes and of the edges.
    pub(crate) may_begin_with_counts: bool,
}

/// A column of one of several related tables that has the keys of another's rows. Tables are given by their positions.
#[derive(Clone, Debug)]
pub(crate) struct Reference {
    pub table: usize,
    pub column: usize,
    pub parent: usize,
    /// That of the edges from the table to its parent.
    pub relation: String,
    pub read: ReadAs,
    /// What the user says stands for no reference, beside the usual words.
    pub missing: Vec<String>,
}

/// What a column of a table means.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnSpec {
    /// Its name, as the file has it.
    pub title: Option<String>,
    /// What it is for.
    pub role: ColumnRole,
    /// The tensor that it becomes, or becomes a part of.
    pub tensor: Option<String>,
    pub(crate) read: ReadAs,
    /// Whether it says when an edge happened.
    pub(crate) is_time: bool,
    /// Why it has its role, where the user may wonder.
    pub(crate) reason: Option<&'static str>,
}

/// What the cells of a column are read as.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ColumnType {
    /// IDs that are written as whole numbers.
    IntegerIds,
    /// IDs that are text.
    TextIds,
    /// Numbers, with or without the sign of a currency or of per cent.
    Numbers,
    /// 0 and 1, or `true` and `false`, which become a tensor of `bool`.
    Mask,
    /// Dates or times, which become seconds since 1970.
    Dates,
    /// Lists of numbers that all have one length.
    Vectors,
    /// Names, which are numbered in their order.
    Classes,
}

/// Which of the edges that a file lists go both ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum EdgeDirection {
    /// No edge is added.
    AsListed,
    /// Each edge that has no reverse gets one.
    BothWays,
    /// Those that the files mark as undirected get a reverse if they have none.
    AsMarked,
    /// Each edge but a loop gets a reverse, whether or not it has one, as in a symmetric matrix.
    Mirrored,
    /// Each edge gets a reverse, whether or not it has one, and so each loop comes twice. OGB's loader does this.
    Doubled,
}

impl ColumnSpec {
    /// What its cells are read as.
    pub fn holds(&self) -> ColumnType {
        match self.read {
            ReadAs::Index { .. } | ReadAs::NumericId | ReadAs::NumericReference => ColumnType::IntegerIds,
            ReadAs::TextId | ReadAs::TextReference => ColumnType::TextIds,
            ReadAs::Number | ReadAs::Amount { .. } => ColumnType::Numbers,
            ReadAs::Mask => ColumnType::Mask,
            ReadAs::Date(_) | ReadAs::Ticks { .. } => ColumnType::Dates,
            ReadAs::Vector { .. } => ColumnType::Vectors,
            ReadAs::Class { .. } | ReadAs::Relation => ColumnType::Classes,
        }
    }
}

impl TableSpec {
    /// The position of the first column that has this role.
    pub(crate) fn position(&self, role: ColumnRole) -> Option<usize> {
        self.columns.iter().position(|column| column.role == role)
    }

    /// The columns that become tensors of their own: the position of each, and the tensor's name.
    pub(crate) fn tensors(&self) -> impl Iterator<Item = (usize, &str)> {
        let apart = self.columns.iter().enumerate().filter(|(_, column)| column.role != ColumnRole::Feature);
        apart.filter_map(|(position, column)| Some((position, column.tensor.as_deref()?)))
    }

    pub(crate) fn request(&self, position: usize) -> ColumnRequest {
        ColumnRequest::one(position, self.columns[position].read.clone())
    }

    pub(crate) fn label(&self, position: usize) -> String {
        column_label(self.columns[position].title.as_deref(), position)
    }
}

/// `column 3`, or `column "Weight"`.
pub(crate) fn column_label(title: Option<&str>, position: usize) -> String {
    title.map_or(format!("column {}", position + 1), |title| format!("column {title:?}"))
}

/// What a cell in a column of directions says, in the words of Gephi. `None` for any other word.
pub(crate) fn goes_both_ways(cell: &str) -> Option<bool> {
    match cell.to_ascii_lowercase().as_str() {
        "directed" => Some(false),
        "undirected" | "mutual" => Some(true),
        _ => None,
    }
}
