//! The top of a text file, from which its form is told.

use std::path::Path;

use super::blocks::{Block, Blocks};
use super::split::{Dialect, Fault, Splitter};
use crate::error::Result;

/// A sample has this many bytes, unless they are too few lines.
const BYTES: usize = 1 << 20;
const FEWEST_LINES: usize = 50;
const MOST_BYTES: usize = 16 << 20;
/// Bounds the memory that a sample's rows take.
const MOST_CELLS: usize = 1 << 21;

pub(super) struct Sample {
    text: Vec<u8>,
    first_line: u64,
    pub comments: Vec<u8>,
}

pub(in crate::import) struct Row {
    pub line: u64,
    /// None where the row cannot be split.
    pub cells: Vec<Vec<u8>>,
}

impl Row {
    /// The number of cells up to the last that holds something.
    pub fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).map_or(&[], |cell| cell)
    }

    /// The row that a comment would be without its mark, or with it.
    pub fn of_comment(text: &[u8], delimiter: u8, line: u64) -> Self {
        let dialect = Dialect { delimiter, comments: Vec::new() };
        let mut rows = Splitter::new(text, &dialect, line);
        Self { line, cells: rows.advance().map(|_| rows.cells().map(Vec::from).collect()).unwrap_or_default() }
    }
}

impl Sample {
    /// Reads whole lines after the first `skip`, less the comments that come in great numbers.
    pub fn read(path: &Path, skip: u64, comments: Vec<u8>) -> Result<Self> {
        let (mut blocks, mut block) = (Blocks::open(path, None)?, Block::default());
        let (mut sample, mut lines) = (Self { text: Vec::new(), first_line: 1, comments }, 0);
        while sample.text.len() < if lines < FEWEST_LINES { MOST_BYTES } else { BYTES } && blocks.read(&mut block)? {
            for (number, line, text) in block.lines() {
                let is_row = text.trim_ascii().first().is_some_and(|first| !sample.comments.contains(first));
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

    /// Up to `most` rows that are not blank, the comments among them, and the first fault.
    pub fn rows(&self, delimiter: u8, most: usize) -> (Vec<Row>, Vec<Row>, Option<Fault>) {
        let dialect = Dialect { delimiter, comments: self.comments.clone() };
        let mut splitter = Splitter::new(&self.text, &dialect, self.first_line);
        let (mut rows, mut comments, mut first_fault, mut cells) = (Vec::new(), Vec::new(), None, 0);
        while rows.len() < most && (cells < MOST_CELLS || rows.len() < 2) {
            match splitter.advance() {
                Ok(false) => break,
                Ok(true) if splitter.is_blank() => {
                    if let Some(comment) = splitter.comment.filter(|_| comments.len() < FEWEST_LINES) {
                        let text = &comment[comment.iter().take_while(|byte| self.comments.contains(byte)).count()..];
                        comments.push(Row::of_comment(text, delimiter, splitter.line));
                    }
                }
                Ok(true) => {
                    cells += splitter.len();
                    rows.push(Row { line: splitter.line, cells: splitter.cells().map(Vec::from).collect() });
                }
                Err(fault) => {
                    rows.push(Row { line: fault.line, cells: Vec::new() });
                    let unfinished = fault.unfinished;
                    first_fault.get_or_insert(fault);
                    if unfinished {
                        break;
                    }
                }
            }
        }
        (rows, comments, first_fault)
    }
}
