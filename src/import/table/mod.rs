//! Tables of rows and columns, in text or Parquet.

pub(super) mod cell;
pub(super) mod chunk;
#[cfg(feature = "parquet")]
mod parquet;
pub(super) mod text;

use std::path::{Path, PathBuf};

use self::cell::{Marks, NoNumber};
use self::chunk::{Chunk, Read, Spelling};
use self::text::{Row, Text};
use super::detect;
use super::options::{Format, TableOptions};
use super::parts::Parts;
use crate::error::{Error, Result};
use crate::progress::Progress;

/// A table whose form is known, and whose rows have yet to be read.
pub(super) struct Table {
    pub path: PathBuf,
    pub columns: Vec<Column>,
    /// The first rows of a text table.
    pub sample: Vec<Row>,
    /// How it is read, in words.
    pub form: String,
    notes: Vec<String>,
    spelling: Spelling,
    source: Source,
}

enum Source {
    Text(Text),
    #[cfg(feature = "parquet")]
    Parquet(parquet::Parquet),
}

#[derive(Clone, Debug)]
pub(super) struct Column {
    /// Its name, as the file has it.
    pub title: Option<String>,
    pub kind: Kind,
    /// Whether, as IDs, its cells would be numbers.
    pub numeric_ids: bool,
    /// Whether it counts the rows.
    pub is_row_number: bool,
}

/// What most of a column's cells are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Empty,
    Number,
    Date,
    Text,
}

/// What a table is read as, for telling its header and for messages.
pub(super) struct Purpose<'a> {
    /// Whether these normalised cells are names that such a table's header has.
    pub is_header: &'a dyn Fn(&[String]) -> bool,
    /// What a row is, such as `an edge`.
    pub row: &'static str,
    /// What the flags for this table begin with.
    pub flag: &'static str,
}

/// Columns to be read side by side into one chunk.
pub(super) struct Want {
    pub columns: Vec<usize>,
    pub read: Read,
}

/// Takes a chunk for each want, and the share of the file that has been read.
pub(super) type Take<'a> = &'a mut (dyn FnMut(Vec<Chunk>, f64) -> Result<()> + Send);

/// A column's name as a tensor has it: in lower case, with `_` for white space.
pub(super) fn normalised(title: &str) -> String {
    Vec::from_iter(title.split_whitespace()).join("_").to_lowercase()
}

impl Kind {
    fn of<'a>(cells: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let (mut numbers, mut dates, mut all) = (0, 0, 0);
        for cell in cells.into_iter().filter(|cell| !cell::is_missing(cell)) {
            all += 1;
            if cell::number(cell, Marks::POINT) != Err(NoNumber::Word) {
                numbers += 1;
            } else if cell::looks_like_date(cell) {
                dates += 1;
            }
        }
        match () {
            () if all == 0 => Self::Empty,
            () if 2 * numbers >= all => Self::Number,
            () if 2 * dates >= all => Self::Date,
            () => Self::Text,
        }
    }

    pub fn read(self) -> Read {
        match self {
            Self::Empty | Self::Number => Read::Number,
            Self::Date => Read::Date,
            Self::Text => Read::Class,
        }
    }
}

impl Column {
    pub fn name(&self) -> Option<String> {
        self.title.as_deref().map(normalised)
    }

    /// Whether it has neither a name nor values, as after a stray delimiter.
    pub fn is_unused(&self) -> bool {
        self.title.is_none() && self.kind == Kind::Empty
    }
}

impl Want {
    pub fn one(column: usize, read: Read) -> Self {
        Self { columns: vec![column], read }
    }
}

impl Table {
    /// Opens a table, in the format that its content shows unless one is given.
    pub fn open(path: &Path, format: Option<Format>, options: &TableOptions, purpose: &Purpose) -> Result<Self> {
        match format.map_or_else(|| detect::file(path), Ok)? {
            Format::Text => Self::sniff(path, options, purpose),
            #[cfg(feature = "parquet")]
            Format::Parquet => Self::parquet(path, options),
            #[cfg(not(feature = "parquet"))]
            Format::Parquet => Err(Error::bad_file(path, "this build reads no Parquet; turn on the feature `parquet`")),
            _ => Err(Error::bad_file(path, "it is not a table in text or Parquet")),
        }
    }

    /// Gives all the rows to `take`, in order, a run at a time.
    pub fn read(&self, wants: &[Want], progress: &Progress, take: Take) -> Result<()> {
        match &self.source {
            Source::Text(text) => text.read(self, wants, progress, take),
            #[cfg(feature = "parquet")]
            Source::Parquet(parquet) => parquet.read(self, wants, progress, take),
        }
    }

    /// The error for a cell that was found wanting after it was read. Both are counted from 0.
    pub fn fault(&self, row: usize, column: usize, reason: String) -> Error {
        match &self.source {
            Source::Text(text) => text.fault(self, row, column, reason).unwrap_or_else(|error| error),
            #[cfg(feature = "parquet")]
            Source::Parquet(_) => {
                Error::bad_file(&self.path, format!("row {}, {}: {reason}", row + 1, self.label(column)))
            }
        }
    }

    pub fn has_time_format(&self) -> bool {
        self.spelling.time_format.is_some()
    }

    /// Records that the table had `rows` rows, and what its columns were taken for.
    pub fn account(&mut self, rows: usize, mut taken: Vec<(usize, String)>, parts: &mut Parts) {
        taken.sort();
        let runs = taken.chunk_by(|a, b| a.0 + 1 == b.0 && a.1 == b.1).map(|run| match run {
            [(first, _), .., (last, what)] => [format!("columns {} to {}", first + 1, last + 1), what.clone()],
            _ => [self.label(run[0].0), run[0].1.clone()],
        });
        parts.account(&self.path, format!("{rows} rows of {}", self.form), runs);
        parts.notes.append(&mut self.notes);
    }

    /// `column 3`, or `column "Weight"`.
    pub fn label(&self, column: usize) -> String {
        self.columns[column]
            .title
            .as_ref()
            .map_or(format!("column {}", column + 1), |title| format!("column {title:?}"))
    }
}
