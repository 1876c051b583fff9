//! The top of a text file, from which its form is told.

use std::path::Path;

use crate::error::Result;
use crate::import::text::blocks::{Block, Blocks, Line};
use crate::import::text::fault::Fault;
use crate::import::text::split::{Dialect, Splitter};

/// A sample has this many bytes, unless they are too few lines.
const BYTES: usize = 1 << 20;
const FEWEST_LINES: usize = 50;
const MOST_BYTES: usize = 16 << 20;
/// Bounds the memory that a sample's rows take.
const MOST_CELLS: usize = 1 << 21;

pub(crate) struct Sample {
    text: Vec<u8>,
    first_line: u64,
    /// Whether the file ends where the text does.
    is_whole: bool,
    /// The bytes that begin a comment line.
    pub comments: Vec<u8>,
    /// The first few comment lines above the first row.
    pub opening_comments: Vec<String>,
}

/// What a delimiter makes of a sample.
pub(super) struct Rows {
    /// Those that are not blank.
    pub rows: Vec<Row>,
    pub comments: Vec<Row>,
    /// The first.
    pub fault: Option<Fault>,
    /// Whether the file has no further rows.
    pub is_whole: bool,
}

pub(crate) struct Row {
    pub line: u64,
    /// None where the row cannot be split.
    pub cells: Vec<Vec<u8>>,
    /// Which cells stand in quotes.
    pub quoted: Vec<bool>,
}

impl Row {
    /// The number of cells up to the last that holds something.
    pub fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).map_or(&[], |cell| cell)
    }

    pub fn is_quoted(&self, column: usize) -> bool {
        self.quoted.get(column).is_some_and(|&is_quoted| is_quoted)
    }

    fn of(row: &Splitter) -> Self {
        let quoted = (0..row.len()).map(|column| row.is_quoted(column)).collect();
        Self { line: row.line, cells: row.cells().map(Vec::from).collect(), quoted }
    }

    /// A row none of whose cells stands in quotes.
    pub fn unquoted(line: u64, cells: Vec<Vec<u8>>) -> Self {
        Self { line, cells, quoted: Vec::new() }
    }

    /// The row that a comment would be without its mark.
    fn of_comment(text: &[u8], delimiter: u8, line: u64) -> Self {
        let dialect = Dialect { delimiter, comments: Vec::new() };
        let mut rows = Splitter::new(text, &dialect, line);
        if rows.advance().is_ok() { Self::of(&rows) } else { Self::unquoted(line, Vec::new()) }
    }
}

impl Sample {
    /// Reads whole lines after the first `skip`, less the comments that come in great numbers.
    pub fn read(path: &Path, skip: u64, comments: Vec<u8>) -> Result<Self> {
        let (mut blocks, mut block) = (Blocks::open(path, None)?, Block::default());
        let mut sample =
            Self { text: Vec::new(), first_line: 1, is_whole: false, comments, opening_comments: Vec::new() };
        let mut lines = 0;
        while sample.text.len() < if lines < FEWEST_LINES { MOST_BYTES } else { BYTES } {
            if !blocks.read(&mut block)? {
                sample.is_whole = true;
                break;
            }
            for Line { number, text, with_end: line } in block.lines() {
                let text = text.trim_ascii();
                let is_row = text.first().is_some_and(|first| !sample.comments.contains(first));
                if number > skip && lines == 0 && !is_row && !text.is_empty() && sample.opening_comments.len() < 8 {
                    sample.opening_comments.push(String::from_utf8_lossy(&text[..text.len().min(200)]).into());
                }
                if number <= skip || lines == 0 && !is_row {
                    // Of what stands above the first row, only the last comment may matter.
                    (sample.text, sample.first_line) =
                        if number <= skip { (vec![], number + 1) } else { (line.into(), number) };
                } else {
                    sample.text.extend(line);
                    lines += usize::from(is_row);
                }
            }
        }
        Ok(sample)
    }

    /// Up to `most` rows.
    pub fn rows(&self, delimiter: u8, most: usize) -> Rows {
        let dialect = Dialect { delimiter, comments: self.comments.clone() };
        let mut splitter = Splitter::new(&self.text, &dialect, self.first_line);
        let (mut rows, mut comments, mut first_fault, mut cells) = (Vec::new(), Vec::new(), None, 0);
        while rows.len() < most && (cells < MOST_CELLS || rows.len() < 2) {
            match splitter.advance() {
                Ok(false) => break,
                Ok(true) if splitter.is_blank() => {
                    if comments.len() < FEWEST_LINES
                        && let Some(comment) = splitter.comment
                    {
                        let text = &comment[comment.iter().take_while(|byte| self.comments.contains(byte)).count()..];
                        comments.push(Row::of_comment(text, delimiter, splitter.line));
                    }
                }
                Ok(true) => {
                    cells += splitter.len();
                    rows.push(Row::of(&splitter));
                }
                Err(fault) => {
                    rows.push(Row::unquoted(fault.line, Vec::new()));
                    let unfinished = fault.unfinished;
                    first_fault.get_or_insert(fault);
                    if unfinished {
                        break;
                    }
                }
            }
        }
        Rows { rows, comments, fault: first_fault, is_whole: self.is_whole && splitter.at == self.text.len() }
    }
}
