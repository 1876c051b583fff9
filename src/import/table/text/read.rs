//! Reading the rows of a text table, in parallel.

use super::blocks::{Block, Blocks};
use super::sample::Row;
use super::split::{Fault, Splitter};
use super::{Text, plain};
use crate::error::{Error, Result};
use crate::import::files;
use crate::import::table::cell::{Number, shown};
use crate::import::table::chunk::{Cell, Chunk, Read};
use crate::import::table::{Kind, Table, Take, Want};
use crate::progress::Progress;

struct Parser<'a> {
    table: &'a Table,
    text: &'a Text,
    wants: &'a [Want],
    /// The columns that have no name, and nothing in the sample, and so are not read.
    unused: Vec<usize>,
    /// Whether a row that holds words may pass for data.
    takes_words: bool,
}

impl Text {
    pub fn read(&self, table: &Table, wants: &[Want], progress: &Progress, take: Take) -> Result<()> {
        let is_unused = |&at: &usize| table.columns[at].is_unused() && table.columns[at].kind == Kind::Empty;
        let unused = (0..table.columns.len()).filter(is_unused).collect();
        let takes_words = wants.iter().any(|want| want.read == Read::TextId);
        let parser = Parser { table, text: self, wants, unused, takes_words };
        let (len, mut done) = (files::open(&table.path)?.1, 0);
        let step = progress.step("reading", len as usize);
        Blocks::open(&table.path, Some(&self.dialect))?.parse(
            |block| Ok((parser.block(block).map_err(|fault| fault.in_file(&table.path))?, block.file_position)),
            |(chunks, position)| {
                step.advance(position.saturating_sub(std::mem::replace(&mut done, position)) as usize);
                take(chunks, position as f64 / len as f64)
            },
        )
    }

    /// The error for a cell of the table's `row`th row, whose line is found by reading up to it.
    pub fn fault(&self, table: &Table, mut row: usize, column: usize, reason: String) -> Result<Error> {
        let (mut blocks, mut block) = (Blocks::open(&table.path, Some(&self.dialect))?, Block::default());
        while blocks.read(&mut block)? {
            let mut rows = Splitter::new(block.text(), &self.dialect, block.first_line);
            while rows.advance() != Ok(false) {
                if rows.line >= self.first_line && !rows.is_blank() {
                    let Some(left) = row.checked_sub(1) else {
                        return Ok(Fault::new(rows.line, column, reason).in_file(&table.path));
                    };
                    row = left;
                }
            }
        }
        Ok(Error::bad_file(&table.path, reason))
    }
}

impl Parser<'_> {
    fn block(&self, block: &Block) -> Result<Vec<Chunk>, Fault> {
        let Text { dialect, first_line, .. } = self.text;
        let mut chunks = Vec::from_iter(self.wants.iter().map(|want| Chunk::new(want.read)));
        let (mut rows, mut values) = (Splitter::new(block.text(), dialect, block.first_line), Vec::new());
        let may_be_plain = self.unused.is_empty()
            && self.wants.iter().all(|want| want.read != Read::Date)
            && !dialect.comments.iter().chain([&dialect.delimiter]).any(u8::is_ascii_digit);
        loop {
            if may_be_plain && rows.next_line >= *first_line {
                let width = self.table.columns.len();
                values.clear();
                values.reserve(block.text().len() / 6);
                rows.at = plain::rows(block.text(), rows.at, dialect.delimiter, width, &mut values);
                if !values.is_empty() {
                    self.plain_rows(&values, rows.next_line, &mut chunks)?;
                    rows.next_line += (values.len() / width) as u64;
                }
            }
            match rows.advance() {
                Ok(false) => return Ok(chunks),
                Ok(true) if rows.is_blank() => rows.comment.map_or(Ok(()), |text| self.comment(text, rows.line))?,
                _ if rows.line < *first_line => {}
                Ok(true) => self.row(&rows, &mut chunks)?,
                Err(fault) => return Err(fault),
            }
        }
    }

    /// Adds rows of integers that start at `line`.
    fn plain_rows(&self, values: &[i64], line: u64, chunks: &mut [Chunk]) -> Result<(), Fault> {
        let rows = values.chunks_exact(self.table.columns.len());
        let mut faults = Vec::new();
        for (want, chunk) in self.wants.iter().zip(chunks) {
            if let (Read::NumericId | Read::Number, &[column], Chunk::Ints(ints)) =
                (want.read, &want.columns[..], &mut *chunk)
            {
                match (self.table.columns.len(), column) {
                    // With a constant stride, the copy is vectorised.
                    (2, 0) => ints.extend(values.as_chunks().0.iter().map(|[first, _]| first)),
                    (2, _) => ints.extend(values.as_chunks().0.iter().map(|[_, second]| second)),
                    _ => ints.extend(rows.clone().map(|row| row[column])),
                }
                continue;
            }
            let pushed = rows.clone().zip(line..).try_for_each(|(row, line)| {
                want.columns.iter().try_for_each(|&column| {
                    let pushed = chunk.push(Cell::Number(Number::Int(row[column])), want.read, &self.table.spelling);
                    pushed.map_err(|reason| Fault::new(line, column, reason))
                })
            });
            faults.extend(pushed.err());
        }
        faults.into_iter().min_by_key(|fault| fault.line).map_or(Ok(()), Err)
    }

    #[inline]
    fn row(&self, row: &Splitter, chunks: &mut [Chunk]) -> Result<(), Fault> {
        let width = self.table.columns.len();
        if row.len() < width || row.cells().skip(width).any(|cell| !cell.is_empty()) {
            return Err(self.ragged(row));
        }
        if let Some(&column) = self.unused.iter().find(|&&column| !row.cell(column).is_empty()) {
            return Err(Fault::new(row.line, column, "this column has no name, and is empty in the rows above"));
        }
        if let Some(header) = &self.text.header
            && header.cells.iter().zip(row.cells()).all(|(name, cell)| name == cell)
            && header.cells.iter().any(|cell| Kind::of([&cell[..]]) != Kind::Number)
        {
            return Err(Fault::new(
                row.line,
                None,
                "it repeats the header; name the files that were joined one by one",
            ));
        }
        for (want, chunk) in self.wants.iter().zip(chunks) {
            for &column in &want.columns {
                let pushed = chunk.push(Cell::Text(row.cell(column)), want.read, &self.table.spelling);
                pushed.map_err(|reason| Fault::new(row.line, column, reason))?;
            }
        }
        Ok(())
    }

    #[cold]
    fn ragged(&self, row: &Splitter) -> Fault {
        let (Text { dialect, first_line, flag, .. }, width) = (self.text, self.table.columns.len());
        let cure = match () {
            () if row.line == *first_line && !flag.is_empty() => {
                format!("; if it is no part of the table, pass {flag}skip-lines {first_line}")
            }
            () if row.len() > width && dialect.delimiter == b',' => "; a cell with a comma in it needs quotes".into(),
            () => String::new(),
        };
        let text = shown(&Vec::from_iter(row.cells().take(60)).join(&dialect.delimiter));
        let cells = if row.len() == 1 { "1 cell".into() } else { format!("{} cells", row.len()) };
        Fault::new(
            row.line,
            row.len().min(width),
            format!("{text} has {cells}, and the table has {width} columns{cure}"),
        )
    }

    /// Refuses a comment such as `#rust,#go` in a table whose IDs are text.
    fn comment(&self, comment: &[u8], line: u64) -> Result<(), Fault> {
        let Text { dialect, header, doubt_comments, .. } = self.text;
        let doubtful = self.takes_words
            && doubt_comments.is_some_and(|first| line >= first)
            && header.as_ref().is_none_or(|header| line > header.line)
            && comment.get(1).is_some_and(|next| !next.is_ascii_whitespace() && !dialect.comments.contains(next))
            && Row::of_comment(comment, dialect.delimiter, line).cells.len() == self.table.columns.len();
        if doubtful {
            let cure = "pass --comments '' if IDs begin so, or --comments '#%' if not";
            return Err(Fault::new(line, None, format!("{} may be a comment or a row; {cure}", shown(comment))));
        }
        Ok(())
    }
}
