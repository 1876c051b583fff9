//! Tables in text files.

mod blocks;
mod delimiter;
mod header;
#[cfg(target_arch = "x86_64")]
mod pairs;
mod plain;
mod read;
mod sample;
mod split;
#[cfg(test)]
mod tests;

use std::path::Path;

pub(in crate::import) use self::blocks::{Block, Blocks};
pub(in crate::import) use self::sample::Row;
use self::sample::Sample;
pub(in crate::import) use self::split::{Dialect, Fault, MOST_COLUMNS, SPACES, Splitter};
use super::cell::{self, Id, Marks, Number};
use super::chunk::Spelling;
use super::{Column, Kind, Purpose, Source, Table};
use crate::error::{Error, Result};
use crate::import::options::{DecimalMark, TableOptions};

/// How many rows tell what the columns hold.
const SAMPLE_ROWS: usize = 10_000;

/// Where and how a table stands in its file.
pub(super) struct Text {
    dialect: Dialect,
    /// The data starts on this line.
    first_line: u64,
    /// A row that equals the header is refused, where it could pass for data.
    header: Option<Row>,
    /// From this line on, a comment that could be a row of text IDs is refused.
    doubt_comments: Option<u64>,
    /// What the flags for this table begin with.
    flag: &'static str,
}

impl Table {
    /// A table of numbers whose form its format fixes, from `first_line` on. Without a `width`, it
    /// is as wide as its first row.
    pub fn bare(path: &Path, dialect: Dialect, first_line: u64, width: Option<usize>) -> Result<Self> {
        let width = match width {
            Some(width) => width,
            None => {
                let rows = Sample::read(path, first_line - 1, dialect.comments.clone())?.rows(dialect.delimiter, 1).0;
                rows.first().map_or(1, |row| row.cells.len().max(1))
            }
        };
        let column = Column { title: None, kind: Kind::Number, numeric_ids: true, is_row_number: false };
        Ok(Self {
            path: path.into(),
            columns: vec![column; width],
            sample: Vec::new(),
            form: String::new(),
            notes: Vec::new(),
            spelling: Spelling { marks: Marks::POINT, time_format: None },
            source: Source::Text(Text { dialect, first_line, header: None, doubt_comments: None, flag: "" }),
        })
    }

    pub(super) fn sniff(path: &Path, options: &TableOptions, purpose: &Purpose) -> Result<Self> {
        let (comments, flag) = (options.comments.as_deref().unwrap_or("#%"), purpose.flag);
        if !comments.is_ascii() || options.delimiter.is_some_and(|c| !c.is_ascii() || "\"\r\n".contains(c)) {
            return Err(Error::bad_argument(
                "a delimiter or comment mark is an ASCII character, and no quote or line end",
            ));
        }
        let sample = Sample::read(path, options.skip_lines, comments.into())?;
        let delimiter = options.delimiter.map_or_else(|| delimiter::guess(&sample), |c| Ok(c as u8));
        let delimiter = delimiter.map_err(|both| {
            let [a, b] = both.map(char::from);
            Error::bad_file(path, format!("its cells may be parted by {a:?} or by {b:?}; pass {flag}delimiter"))
        })?;
        let (mut rows, comment_rows, fault) = sample.rows(delimiter, SAMPLE_ROWS);
        if rows.iter().all(|row| row.cells.is_empty()) {
            let hint = "; if IDs begin with # or %, pass --comments ''";
            let empty =
                || Error::bad_file(path, format!("it has no rows{}", if comment_rows.is_empty() { "" } else { hint }));
            return Err(fault.map_or_else(empty, |fault| fault.in_file(path)));
        }

        let extent = header::find(&rows, options.header, purpose).map_err(|fault| fault.in_file(path))?;
        let titles = Vec::from_iter(rows.drain(..extent.start));
        let first_line = rows[0].line;
        let header = match extent.has_header {
            true => Some(rows.remove(0)),
            // SNAP and NumPy put the names in a comment.
            false => comment_rows.into_iter().rfind(|row| row.line < first_line).filter(|row| {
                options.header.is_none() && row.filled() == extent.width && (purpose.is_header)(&header::names(row))
            }),
        };
        if let Some(header) = header.as_ref().filter(|header| header.cells.len() < extent.width) {
            let reason =
                format!("the header has {} names, and the rows have {} cells", header.cells.len(), extent.width);
            return Err(Fault::new(header.line, None, reason).in_file(path));
        }
        let width = extent.width.max(header.as_ref().map_or(0, Row::filled));
        let columns = Vec::from_iter((0..width).map(|at| column(&rows, header.as_ref(), at)));
        let marks = marks(&rows, &columns, delimiter, options.decimal);

        let note = |row: &Row| {
            let text = cell::shown(&row.cells[..row.filled()].join(&delimiter));
            format!("line {} of {} is taken for a title: {text}", row.line, path.display())
        };
        let notes = titles.iter().map(note).collect();
        let form = form(delimiter, header.as_ref(), marks);
        let first_line = first_line + u64::from(extent.has_header);
        let doubt_comments = options.comments.is_none().then_some(options.skip_lines + 1);
        let dialect = Dialect { delimiter, comments: sample.comments };
        let source = Source::Text(Text { dialect, first_line, header, doubt_comments, flag });
        let spelling = Spelling { marks, time_format: options.time_format.clone() };
        Ok(Self { path: path.into(), columns, sample: rows, form, notes, spelling, source })
    }
}

fn column(rows: &[Row], header: Option<&Row>, at: usize) -> Column {
    let cells = || rows.iter().map(|row| row.cell(at));
    let title = header.map(|header| String::from_utf8_lossy(header.cell(at)).into_owned());
    // A few words among numbers are more likely faults than IDs.
    let words = cells().filter(|&cell| !cell.is_empty() && Kind::of([cell]) != Kind::Number).count();
    let numbers = cells().filter(|cell| !cell.is_empty()).count() - words;
    let counts_from = |first: i64| cells().zip(first..).all(|(cell, number)| cell::id(cell) == Id::Int(number));
    Column {
        kind: Kind::of(cells()),
        numeric_ids: words == 0 || words < numbers && (words <= 2 || 20 * words < numbers),
        is_row_number: counts_from(0) || counts_from(1),
        title: title.filter(|title| !title.is_empty()),
    }
}

fn marks(rows: &[Row], columns: &[Column], delimiter: u8, decimal: Option<DecimalMark>) -> Marks {
    let cells = rows.iter().flat_map(|row| row.cells.iter().zip(columns));
    let numbers = cells.filter(|(_, column)| column.kind == Kind::Number).map(|(cell, _)| cell);
    // An ID of `3.0` may come from another program than the numbers beside it.
    let mut proofs = numbers
        .filter(|cell| !matches!(cell::number(cell, Marks::UNKNOWN), Ok(Number::Int(_))))
        .filter_map(|cell| cell::marks_in(cell));
    match (decimal, proofs.next()) {
        (Some(DecimalMark::Point), _) => Marks::POINT,
        (Some(DecimalMark::Comma), _) => Marks::COMMA,
        (None, Some(first)) if proofs.all(|other| other == first) => first,
        // Semicolons are the sign of a country in which points part the thousands.
        (None, None) if delimiter != b';' => Marks([Some(true), None]),
        _ => Marks::UNKNOWN,
    }
}

/// How the file was read, in words.
fn form(delimiter: u8, header: Option<&Row>, marks: Marks) -> String {
    let names = [(b',', "commas"), (b';', "semicolons"), (b'\t', "tabs"), (SPACES, "spaces")];
    let name = names.iter().find(|(byte, _)| *byte == delimiter);
    let delimiter = name.map_or_else(|| format!("{:?}", char::from(delimiter)), |(_, name)| (*name).into());
    let header = header.map_or("no header".into(), |header| format!("a header in line {}", header.line));
    format!("text with {delimiter}{} and {header}", if marks == Marks::COMMA { ", decimal commas" } else { "" })
}
