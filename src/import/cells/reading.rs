//! How a reader is told to read the cells of a column.

use super::date::DateForm;
use super::number::DecimalMarks;
use crate::error::TableKind;
use crate::error::option_names::{CLASSES, MISSING};

/// What the cells of a column are read as.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ReadAs {
    /// Integers from `first` on that stay below `first + count`, less `first`.
    Index {
        first: i64,
        count: usize,
    },
    /// IDs that are written as numbers.
    NumericId,
    TextId,
    /// Like IDs, but a cell may be empty, or hold anything that is no key.
    NumericReference,
    TextReference,
    Number,
    /// Numbers that may have this sign of a currency or of per cent, or stand in brackets if they are negative.
    Amount {
        unit: String,
    },
    /// 0 and 1, or `true` and `false`.
    Mask,
    /// Seconds since 1970.
    Date(DateForm),
    /// Numbers that count parts of a second, as seconds.
    Ticks {
        per_second: i64,
    },
    /// `width` numbers in each cell.
    Vector {
        width: usize,
    },
    /// Names of classes. An empty cell has none, and nor has one with a word of `missing`.
    Class {
        missing: Vec<String>,
    },
    /// Like a class, but never missing.
    Relation,
}

impl ReadAs {
    /// How many values a cell gives.
    pub fn width(&self) -> usize {
        if let Self::Vector { width } = self { *width } else { 1 }
    }
}

/// How a file spells its numbers.
#[derive(Clone, Debug)]
pub(crate) struct CellSpelling {
    pub marks: DecimalMarks,
    /// What the user says stands for a missing value, beside the usual words.
    pub missing: Vec<String>,
    /// The table whose options choose it, or `None` where its format leaves nothing to choose.
    pub table: Option<TableKind>,
}

impl CellSpelling {
    /// That of a format which only programs write.
    pub fn plain() -> Self {
        Self { marks: DecimalMarks::POINT, missing: Vec::new(), table: None }
    }

    /// The table whose options a message names. Where there is nothing to choose, no message names one.
    pub fn table_kind(&self) -> TableKind {
        self.table.unwrap_or(TableKind::EdgeList)
    }

    #[inline]
    pub fn says_missing(&self, cell: &[u8]) -> bool {
        self.missing.iter().any(|word| word.as_bytes() == cell)
    }

    /// What can be done about a cell that is not like the others, to end a message with.
    #[cold]
    pub fn cure(&self, cell: &[u8]) -> String {
        let Some(table) = self.table else { return String::new() };
        let (missing, classes) = (MISSING.of(table), CLASSES.of(table));
        let as_missing = if cell.len() <= 20 {
            missing.to(String::from_utf8_lossy(cell)).to_string()
        } else {
            format!("{missing} with it")
        };
        format!(
            "; mend it, or pass {as_missing} if it stands for no value, or {classes} with the column if that \
             holds names or codes"
        )
    }
}

/// Columns to be read side by side into one chunk, each by its position. All give numbers, or all give text.
pub(crate) struct ColumnRequest {
    pub columns: Vec<(usize, ReadAs)>,
}

impl ColumnRequest {
    pub fn one(column: usize, read: ReadAs) -> Self {
        Self { columns: vec![(column, read)] }
    }

    /// How its first column is read, which tells what kind of chunk it needs.
    pub fn first_read(&self) -> &ReadAs {
        self.columns.first().map_or(&ReadAs::Number, |(_, read)| read)
    }
}
