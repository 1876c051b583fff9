//! Reading the rows of a text table, in parallel.

use std::path::{Path, PathBuf};

use super::plain;
use crate::error::option_names::{COMMENTS, SKIP_LINES};
use crate::error::{Error, Result};
use crate::import::cells::chunk::{Cell, Chunk, ChunkConsumer};
use crate::import::cells::number::Number;
use crate::import::cells::reading::{CellSpelling, ColumnRequest, ReadAs};
use crate::import::files;
use crate::import::text::blocks::{Block, Blocks};
use crate::import::text::dictionary;
use crate::import::text::fault::{Fault, shown};
use crate::import::text::split::{Dialect, Splitter, delimiter_text};
use crate::progress::Progress;

/// Where and how a table stands in a text file.
#[derive(Clone, Debug)]
pub(crate) struct TextTable {
    pub path: PathBuf,
    pub dialect: Dialect,
    /// The data starts on this line.
    pub first_line: u64,
    /// The number of cells in a row.
    pub width: usize,
    pub shape: Shape,
    pub spelling: CellSpelling,
    /// A row with these cells is refused. They are the header's, where that could not be data.
    pub header: Option<Vec<Vec<u8>>>,
    /// The columns that have no name and must be empty.
    pub unused: Vec<usize>,
    /// From this line on, a comment that could be a row of text IDs is refused.
    pub doubt_comments: Option<u64>,
    /// Whether a row of nothing but delimiters is one of missing values. If not, it is passed over.
    pub keeps_empty_rows: bool,
}

/// How the table's columns lie in the file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    /// Each cell of a row is in a column.
    Rows,
    /// A row's last cell is a dictionary, and each of these keys is a column.
    Dictionary(Vec<String>),
    /// A row's cells from `first` on are one column, which holds lists.
    EndsInList { first: usize },
    /// Each row of the file is a column, from its cell `first` on.
    Transposed { first: usize },
}

impl TextTable {
    /// A table of numbers whose form its format fixes, from `first_line` on.
    pub fn plain(path: &Path, dialect: Dialect, first_line: u64, width: usize) -> Self {
        Self {
            path: path.into(),
            dialect,
            first_line,
            width,
            shape: Shape::Rows,
            spelling: CellSpelling::plain(),
            header: None,
            unused: Vec::new(),
            doubt_comments: None,
            keeps_empty_rows: false,
        }
    }

    /// Gives all the rows to `take`, in order, a run at a time.
    pub fn read(&self, requests: &[ColumnRequest], progress: &Progress, take: ChunkConsumer) -> Result<()> {
        if let Shape::Transposed { first } = self.shape {
            return take(self.transposed(requests, first)?, 1.0);
        }
        let (len, mut done) = (files::open(&self.path)?.len, 0);
        let step = progress.step("reading", len as usize);
        Blocks::open(&self.path, Some(&self.dialect))?.parse(
            |block| Ok((self.block(block, requests).map_err(|fault| fault.in_file(&self.path))?, block.file_position)),
            |(chunks, position)| {
                step.advance(position.saturating_sub(std::mem::replace(&mut done, position)) as usize);
                take(chunks, position as f64 / len as f64)
            },
        )
    }

    /// The error for a cell of the table's `row`th row, whose line is found by reading up to it.
    pub fn fault(&self, row: usize, column: usize, reason: String) -> Result<Error> {
        let (row, column) = match self.shape {
            Shape::Transposed { first } => (column, first + row),
            _ => (row, column.min(self.width - 1)),
        };
        let mut line = None;
        self.each_row(|number, cells| {
            if number == row {
                line = Some(cells.line);
            }
            Ok(line.is_none())
        })?;
        Ok(match line {
            Some(line) => Fault::new(line, column, reason).in_file(&self.path),
            None => Error::bad_file(&self.path, reason),
        })
    }

    /// Shows `visit` each row of the file with its number, for as long as it says to go on.
    pub fn each_row(&self, mut visit: impl FnMut(usize, &Splitter) -> Result<bool, Fault>) -> Result<()> {
        let (mut blocks, mut block) = (Blocks::open(&self.path, Some(&self.dialect))?, Block::default());
        let mut number = 0;
        while blocks.read(&mut block)? {
            let mut rows = Splitter::new(block.text(), &self.dialect, block.first_line);
            loop {
                match rows.advance() {
                    Ok(false) => break,
                    _ if rows.line < self.first_line => {}
                    Ok(true) if self.passes_over(&rows) => {}
                    advanced => {
                        if !advanced.and_then(|_| visit(number, &rows)).map_err(|fault| fault.in_file(&self.path))? {
                            return Ok(());
                        }
                        number += 1;
                    }
                }
            }
        }
        Ok(())
    }

    fn passes_over(&self, row: &Splitter) -> bool {
        row.is_blank() && !(self.keeps_empty_rows && row.len() == self.width)
    }

    /// Reads a table whose few rows are its columns. Each request has one column.
    fn transposed(&self, requests: &[ColumnRequest], first: usize) -> Result<Vec<Chunk>> {
        let mut chunks = Vec::from_iter(requests.iter().map(|request| Chunk::new(request.first_read())));
        self.each_row(|number, row| {
            self.check_width(row)?;
            for (request, chunk) in requests.iter().zip(&mut chunks) {
                for (_, read) in request.columns.iter().filter(|(column, _)| *column == number) {
                    for at in first..self.width {
                        let pushed = chunk.push(Cell::Text(row.cell(at)), read, &self.spelling);
                        pushed.map_err(|reason| Fault::new(row.line, at, reason))?;
                    }
                }
            }
            Ok(true)
        })?;
        Ok(chunks)
    }

    fn block(&self, block: &Block, requests: &[ColumnRequest]) -> Result<Vec<Chunk>, Fault> {
        let Self { dialect, first_line, width, .. } = self;
        let mut chunks = Vec::from_iter(requests.iter().map(|request| Chunk::new(request.first_read())));
        let (mut rows, mut values) = (Splitter::new(block.text(), dialect, block.first_line), Vec::new());
        let reads = || requests.iter().flat_map(|request| &request.columns).map(|(_, read)| read);
        let takes_words = reads().any(|read| *read == ReadAs::TextId);
        let may_be_plain = self.unused.is_empty()
            && self.shape == Shape::Rows
            && self.spelling.missing.is_empty()
            && !reads().any(|read| matches!(read, ReadAs::Date(_)))
            && !dialect.comments.iter().chain([&dialect.delimiter]).any(u8::is_ascii_digit);
        loop {
            if may_be_plain && rows.next_line >= *first_line {
                values.clear();
                values.reserve(block.text().len() / 6);
                rows.at = plain::rows(block.text(), rows.at, dialect.delimiter, *width, &mut values);
                if !values.is_empty() {
                    self.plain_rows(&values, rows.next_line, requests, &mut chunks)?;
                    rows.next_line += (values.len() / width) as u64;
                }
            }
            match rows.advance() {
                Ok(false) => return Ok(chunks),
                Ok(true) if self.passes_over(&rows) => {
                    if let (Some(comment), true) = (rows.comment, takes_words) {
                        self.check_comment(comment, rows.line)?;
                    }
                }
                _ if rows.line < *first_line => {}
                Ok(true) => self.row(&rows, requests, &mut chunks)?,
                Err(fault) => return Err(fault),
            }
        }
    }

    /// Adds rows of integers that start at `line`.
    fn plain_rows(
        &self,
        values: &[i64],
        line: u64,
        requests: &[ColumnRequest],
        chunks: &mut [Chunk],
    ) -> Result<(), Fault> {
        let rows = values.chunks_exact(self.width);
        let mut faults = Vec::new();
        for (request, chunk) in requests.iter().zip(chunks) {
            if let (&[(column, ReadAs::NumericId | ReadAs::Number)], Chunk::Ints(ints)) =
                (&request.columns[..], &mut *chunk)
            {
                match (self.width, column) {
                    // With a constant stride, the copy is vectorised.
                    (2, 0) => ints.extend(values.as_chunks().0.iter().map(|[first, _]| first)),
                    (2, _) => ints.extend(values.as_chunks().0.iter().map(|[_, second]| second)),
                    _ => ints.extend(rows.clone().map(|row| row[column])),
                }
                continue;
            }
            let pushed = rows.clone().zip(line..).try_for_each(|(row, line)| {
                request.columns.iter().try_for_each(|(column, read)| {
                    let pushed = chunk.push(Cell::Number(Number::Int(row[*column])), read, &self.spelling);
                    pushed.map_err(|reason| Fault::new(line, *column, reason))
                })
            });
            faults.extend(pushed.err());
        }
        faults.into_iter().min_by_key(|fault| fault.line).map_or(Ok(()), Err)
    }

    #[inline]
    fn row(&self, row: &Splitter, requests: &[ColumnRequest], chunks: &mut [Chunk]) -> Result<(), Fault> {
        self.check_width(row)?;
        if let Some(&column) = self.unused.iter().find(|&&column| !row.cell(column).is_empty()) {
            return Err(Fault::new(row.line, column, "this column has no name, and is empty in the rows above"));
        }
        if self.header.as_ref().is_some_and(|header| header.iter().zip(row.cells()).all(|(name, cell)| name == cell)) {
            let reason = "it repeats the header; name the files that were joined one by one";
            return Err(Fault::new(row.line, None, reason));
        }
        let last = self.width - 1;
        let entries = match &self.shape {
            Shape::Dictionary(keys) => {
                Some(values_of(row.cell(last), keys).map_err(|reason| Fault::new(row.line, last, reason))?)
            }
            _ => None,
        };
        for (request, chunk) in requests.iter().zip(chunks) {
            for (column, read) in &request.columns {
                let list;
                let cell = match &entries {
                    None if self.shape == (Shape::EndsInList { first: *column }) => {
                        list = Vec::from_iter(row.cells().take(self.width).skip(*column)).join(&b';');
                        &list[..]
                    }
                    Some(values) if *column >= last => values[column - last],
                    _ => row.cell(*column),
                };
                let pushed = chunk.push(Cell::Text(cell), read, &self.spelling);
                pushed.map_err(|reason| Fault::new(row.line, last.min(*column), reason))?;
            }
        }
        Ok(())
    }

    #[inline]
    fn check_width(&self, row: &Splitter) -> Result<(), Fault> {
        if row.len() < self.width || row.cells().skip(self.width).any(|cell| !cell.is_empty()) {
            return Err(self.ragged(row));
        }
        Ok(())
    }

    #[cold]
    fn ragged(&self, row: &Splitter) -> Fault {
        let Self { dialect, first_line, width, .. } = self;
        let cure = match self.spelling.table {
            Some(table) if row.line == *first_line => {
                format!("; if it is no part of the table, pass {}", SKIP_LINES.of(table).to_number(*first_line))
            }
            _ if row.len() > *width && dialect.delimiter == b',' => "; a cell with a comma in it needs quotes".into(),
            _ => String::new(),
        };
        let text = shown(&Vec::from_iter(row.cells().take(60)).join(delimiter_text(dialect.delimiter).as_bytes()));
        let cells = if row.len() == 1 { "1 cell".into() } else { format!("{} cells", row.len()) };
        let reason = format!("{text} has {cells}, and the table has {width} columns{cure}");
        Fault::new(row.line, row.len().min(*width), reason)
    }

    /// Refuses a comment such as `#rust,#go` in a table whose IDs are text.
    fn check_comment(&self, comment: &[u8], line: u64) -> Result<(), Fault> {
        let dialect = Dialect { delimiter: self.dialect.delimiter, comments: Vec::new() };
        let mut as_row = Splitter::new(comment, &dialect, line);
        let doubtful = self.doubt_comments.is_some_and(|first| line >= first)
            && comment.get(1).is_some_and(|next| !next.is_ascii_whitespace() && !self.dialect.comments.contains(next))
            && as_row.advance().is_ok()
            && as_row.len() == self.width;
        if doubtful {
            let comments = COMMENTS.of(self.spelling.table_kind());
            let cure = format!("pass {} if IDs begin so, or {} if not", comments.to(""), comments.to("#%"));
            return Err(Fault::new(line, None, format!("{} may be a comment or a row; {cure}", shown(comment))));
        }
        Ok(())
    }
}

/// The value of each key in a cell that holds a dictionary. That of a key which it lacks is empty.
pub(crate) fn values_of<'a>(cell: &'a [u8], keys: &[String]) -> Result<Vec<&'a [u8]>, String> {
    let no_dictionary = || format!("{} is no dictionary of numbers and plain text", shown(cell));
    let mut values = vec![&b""[..]; keys.len()];
    for (key, value) in dictionary::entries(cell).ok_or_else(no_dictionary)? {
        let unknown = || format!("the key {key:?} is in no row above; give every edge the same attributes");
        values[keys.iter().position(|known| known == key).ok_or_else(unknown)?] = value.as_bytes();
    }
    Ok(values)
}
