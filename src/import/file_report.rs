//! How a file is read, in words.

use std::fmt;
use std::path::PathBuf;

use serde_json::{Value, json};

/// How a file or a folder is read. Its texts are for people, and their wording may change.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct FileReport {
    /// The file or folder.
    pub path: PathBuf,
    /// Such as `5429 rows of text with tabs and no header`.
    pub read_as: String,
    /// The options that would change that.
    pub to_change: String,
    /// The columns of a table.
    pub columns: Vec<ColumnReport>,
}

/// What a column, or a run of them, is taken for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ColumnReport {
    /// Such as `column 3` or `column "Weight"`.
    pub column: String,
    /// Such as `source` or `tensor "weight"`.
    pub taken_for: String,
    /// The options that would change that.
    pub to_change: String,
}

impl FileReport {
    /// The report as `hivemem import --json` gives it.
    pub fn to_json(&self) -> Value {
        let column =
            |c: &ColumnReport| json!({ "column": c.column, "taken_for": c.taken_for, "to_change": c.to_change });
        json!({
            "path": self.path.display().to_string(),
            "read_as": self.read_as,
            "to_change": self.to_change,
            "columns": Vec::from_iter(self.columns.iter().map(column)),
        })
    }
}

impl fmt::Display for FileReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bracketed = |options: &str| if options.is_empty() { String::new() } else { format!("  [{options}]") };
        let path = self.path.display().to_string();
        writeln!(f, "{}: {}{}", printable(&path), printable(&self.read_as), bracketed(&self.to_change))?;
        let width = self.columns.iter().map(|column| column.column.chars().count()).fold(0, usize::max).min(40);
        for ColumnReport { column, taken_for, to_change } in &self.columns {
            writeln!(f, "  {:width$}  {}{}", printable(column), printable(taken_for), bracketed(to_change))?;
        }
        Ok(())
    }
}

/// The text with its control characters escaped, so that no name can steer a terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { c.escape_debug().to_string() } else { c.to_string() }).collect()
}
