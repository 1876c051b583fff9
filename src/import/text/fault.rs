//! Saying what is wrong in a text file, and where.

use std::path::Path;

use crate::error::Error;

/// What is wrong, and where.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Fault {
    pub line: u64,
    /// Counted from 0.
    pub column: Option<usize>,
    pub reason: String,
    /// Whether more text might mend it.
    pub unfinished: bool,
}

impl Fault {
    pub fn new(line: u64, column: impl Into<Option<usize>>, reason: impl Into<String>) -> Self {
        Self { line, column: column.into(), reason: reason.into(), unfinished: false }
    }

    pub fn in_file(self, path: &Path) -> Error {
        let Self { line, column, reason, .. } = self;
        Error::BadLine { path: path.display().to_string(), line, column: column.map(|at| at + 1), reason }
    }
}

/// A cell as a message shows it: quoted, escaped and cut short.
pub(crate) fn shown(cell: &[u8]) -> String {
    const LONGEST: usize = 60;
    let text = String::from_utf8_lossy(&cell[..cell.len().min(LONGEST)]);
    format!("{text:?}{}", if cell.len() > LONGEST { "..." } else { "" })
}
