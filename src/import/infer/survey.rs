//! A table's form and its first rows, from which the meaning of its columns is told.

use std::collections::HashSet;

use super::kind::{Kind, is_number};
use super::names::normalised;
use super::sample::Row;
use crate::error::{Error, TableKind};
use crate::import::cells::id::{Id, id};
use crate::import::cells::number::{Number, is_missing, number};
use crate::import::cells::reading::{CellSpelling, ReadAs};
use crate::import::options::{ColumnRole, Format, IdRule};
use crate::import::spec::table_spec::{ColumnSpec, EdgeDirection, TableSpec, column_label};
use crate::import::table::file::TableFile;

/// How many rows tell what the columns hold.
pub(super) const SAMPLE_ROWS: usize = 10_000;

pub(super) struct Survey {
    pub file: TableFile,
    pub format: Format,
    pub delimiter: Option<String>,
    pub header_line: Option<u64>,
    pub columns: Vec<Column>,
    /// The first rows. Those of Parquet are spelled as text.
    pub rows: Vec<Row>,
    /// Whether those are all the rows.
    pub is_whole: bool,
    /// The comment lines at the very top, with their marks.
    pub opening_comments: Vec<String>,
    pub spelling: CellSpelling,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    /// Its name, as the file has it.
    pub title: Option<String>,
    /// Its title in the form of a tensor's name, without any type that is written into it.
    pub name: Option<String>,
    pub kind: Kind,
    pub stated: Stated,
}

/// What a file says of a column.
#[derive(Clone, Debug, Default)]
pub(super) struct Stated {
    pub role: Option<ColumnRole>,
    pub cells: Option<StatedCells>,
    /// The node type whose IDs it has.
    pub node_type: Option<String>,
    /// Whether it is the index of a pandas table that has no name.
    pub is_unnamed_index: bool,
    /// Whether it is described outside the rows, and so has no position by which a user could choose it.
    pub is_implied: bool,
    /// Which level of the index of a pandas table it is, from 0.
    pub index_level: Option<usize>,
    /// Whether its values, though they may be numbers, are categories.
    pub is_categorical: bool,
    /// The number that pandas gave it in place of a name. A user may choose it by that.
    pub number: Option<String>,
    /// Why it can only be left out, as the end of a sentence about it.
    pub unreadable: Option<String>,
    /// Whether it is unreadable and may have the IDs, so that leaving it out would give a wrong graph.
    pub is_needed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub(super) enum StatedCells {
    Numbers,
    /// Dates that the format stores as such.
    Dates,
    /// Text that may spell dates or numbers.
    Text,
    Classes,
    /// Lists of numbers, whose length the format may give.
    Vectors {
        width: Option<usize>,
    },
}

/// What a table is read as, for telling its header and for messages.
pub(super) struct TablePurpose<'a> {
    /// Whether these normalised cells are names that such a table's header has.
    pub is_header: &'a dyn Fn(&[String]) -> bool,
    pub kind: TableKind,
}

impl TablePurpose<'_> {
    pub fn is_edge_list(&self) -> bool {
        self.kind == TableKind::EdgeList
    }

    pub fn row(&self) -> &'static str {
        if self.is_edge_list() { "an edge" } else { "a node" }
    }
}

impl Column {
    pub fn new(title: Option<String>, kind: Kind) -> Self {
        let title = title.filter(|title| !title.is_empty());
        Self { name: title.as_deref().map(normalised), title, kind, stated: Stated::default() }
    }

    /// Whether it has neither a name nor values, as after a stray delimiter.
    pub fn is_unused(&self) -> bool {
        self.title.is_none() && self.kind == Kind::Empty
    }
}

impl Survey {
    /// The survey of a table whose format leaves nothing of its form to tell. It has `count` rows in all.
    pub fn of_fixed_form(
        file: TableFile,
        format: Format,
        spelling: CellSpelling,
        columns: Vec<Column>,
        rows: Vec<Row>,
        count: usize,
    ) -> Self {
        Self {
            file,
            format,
            delimiter: None,
            header_line: None,
            columns,
            is_whole: rows.len() == count,
            rows,
            opening_comments: Vec::new(),
            spelling,
            notes: Vec::new(),
        }
    }

    pub fn title(&self, column: usize) -> &str {
        self.columns[column].title.as_deref().unwrap_or_default()
    }

    pub fn name(&self, column: usize) -> &str {
        self.columns[column].name.as_deref().unwrap_or_default()
    }

    pub fn label(&self, column: usize) -> String {
        let Column { title, stated, .. } = &self.columns[column];
        column_label(title.as_deref().or(stated.number.as_deref()), column)
    }

    pub fn table_kind(&self) -> TableKind {
        self.spelling.table_kind()
    }

    /// The name or the position by which an option chooses the column.
    pub fn selector(&self, column: usize) -> String {
        if let Some(number) = &self.columns[column].stated.number {
            return number.clone();
        }
        let title = self.title(column);
        let is_unique = self.columns.iter().filter(|other| other.name == self.columns[column].name).count() == 1;
        let is_usable = is_unique && !title.is_empty() && !title.starts_with('-') && !title.contains([',', '\n']);
        if is_usable { title.into() } else { (column + 1).to_string() }
    }

    pub fn error(&self, reason: impl std::fmt::Display) -> Error {
        Error::bad_file(self.file.path(), reason)
    }

    pub fn cells(&self, column: usize) -> impl Iterator<Item = &[u8]> + Clone {
        self.rows.iter().map(move |row| row.cell(column))
    }

    /// The cells that do not say that their value is missing.
    pub fn values(&self, column: usize) -> impl Iterator<Item = &[u8]> + Clone {
        self.cells(column).filter(|cell| !is_missing(cell) && !self.spelling.says_missing(cell))
    }

    pub fn distinct(&self, column: usize) -> HashSet<&[u8]> {
        self.cells(column).collect()
    }

    /// The values that are numbers with one reading.
    pub fn numbers(&self, column: usize) -> impl Iterator<Item = Number> {
        self.values(column).filter_map(|cell| number(cell, self.spelling.marks).ok())
    }

    pub fn count_fractions(&self, column: usize) -> usize {
        self.numbers(column).filter(|number| matches!(number, Number::Float(value) if value.fract() != 0.0)).count()
    }

    /// The cells as integers, if there are some and all could be integer IDs.
    pub fn integers(&self, column: usize) -> Option<Vec<i64>> {
        let integer = |cell| if let Id::Int(value) = id(cell) { Some(value) } else { None };
        self.cells(column).map(integer).collect::<Option<Vec<_>>>().filter(|integers| !integers.is_empty())
    }

    /// Whether the column counts the rows, from 0 or from 1.
    pub fn counts_rows(&self, column: usize) -> bool {
        let counts_from =
            |first: i64| self.cells(column).zip(first..).all(|(cell, number)| id(cell) == Id::Int(number));
        counts_from(0) || counts_from(1)
    }

    /// Whether, as IDs, the column's cells would be numbers.
    pub fn has_numeric_ids(&self, column: usize) -> bool {
        if self.format != Format::Text {
            return self.columns[column].stated.cells == Some(StatedCells::Numbers);
        }
        let filled = self.cells(column).filter(|cell| !cell.is_empty());
        let words = filled.clone().filter(|cell| is_missing(cell) || !is_number(cell)).count();
        let numbers = filled.count() - words;
        // A few words among numbers are more likely faults than IDs.
        words == 0 || words < numbers && (words <= 2 || 20 * words < numbers)
    }

    pub fn id_read(&self, column: usize, rule: IdRule) -> ReadAs {
        if rule != IdRule::Text && self.has_numeric_ids(column) { ReadAs::NumericId } else { ReadAs::TextId }
    }

    /// The spec of a table that has these columns. Its edges, if it has any, are as they are listed.
    pub fn spec(&self, node_types: Vec<String>, columns: Vec<ColumnSpec>) -> TableSpec {
        TableSpec {
            path: self.file.path().into(),
            format: self.format,
            delimiter: self.delimiter.clone(),
            header_line: self.header_line,
            kind: if node_types.len() == 2 {
                TableKind::EdgeList
            } else {
                self.spelling.table.unwrap_or(TableKind::NodeTable)
            },
            node_types,
            columns,
            direction: EdgeDirection::AsListed,
            file: self.file.clone(),
            may_begin_with_counts: false,
        }
    }
}
