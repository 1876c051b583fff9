//! A table whose rows are those of its parts.

use std::ops::{ControlFlow, Range};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::columns::{self, ParquetColumn};
use super::cursor::Cursor;
use super::fields::{Source, StoredAs};
use super::part::{self, Part};
use super::partitions;
use super::value::{LeafType, Value};
use crate::error::option_names::IGNORE;
use crate::error::{Error, Result};
use crate::import::cells::chunk::{Chunk, ChunkConsumer};
use crate::import::cells::reading::{CellSpelling, ColumnRequest, ReadAs};
use crate::import::table::parquet_folder::{self, Listing};

use crate::import::text::split::MOST_COLUMNS;
use crate::progress::Progress;

/// How many cells are read at a time.
const BATCH: usize = 1 << 17;

#[derive(Clone, Debug)]
pub(crate) struct ParquetTable {
    /// The file, or the folder.
    pub path: PathBuf,
    pub columns: Vec<ParquetColumn>,
    pub spelling: CellSpelling,
    pub rows: usize,
    /// Whether its rows are grouped by the values of some columns, and so have lost their order.
    pub is_partitioned: bool,
    /// The files in its folder that are no parts.
    pub others: Vec<PathBuf>,
    /// Those that have rows, or else the first.
    parts: Arc<[Part]>,
}

impl ParquetTable {
    pub fn open(path: &Path, spelling: CellSpelling) -> Result<Self> {
        let only = || Listing { parts: vec![path.into()], others: Vec::new() };
        let Listing { parts: paths, others } = if path.is_dir() { parquet_folder::list(path)? } else { only() };
        let partitions = partitions::fields(path, &paths);
        let is_partitioned = partitions.iter().any(|fields| !fields.is_empty());
        let parts = paths.iter().zip(partitions).map(|(path, fields)| Part::open(path, fields));
        let mut parts = parts.collect::<Result<Vec<_>>>()?;
        let rows = parts.iter().map(|part| part.rows).fold(0, usize::saturating_add);
        // A writer may not know the types, or even the columns, of a part with no rows.
        if rows > 0 {
            parts.retain(|part| part.rows > 0)
        } else {
            parts.truncate(1)
        }
        part::add_ranges(&mut parts, is_partitioned);

        let columns = columns::join(&parts);
        let mut table =
            Self { path: path.into(), columns, spelling, rows, is_partitioned, others, parts: parts.into() };
        for column in 0..table.columns.len() {
            let ParquetColumn { stored, pandas, .. } = &table.columns[column];
            if *stored == StoredAs::Vectors {
                table.find_width(column)?;
            } else if *stored == StoredAs::Text && pandas.is_ordered {
                table.columns[column].categories = table.parts[0].dictionary(table.source(0, column))?;
            }
        }
        if table.columns.iter().map(|column| column.width).sum::<usize>() > MOST_COLUMNS {
            return Err(Error::bad_file(path, format!("a table has at most {MOST_COLUMNS} columns")));
        }
        Ok(table)
    }

    fn source(&self, part: usize, column: usize) -> &Source {
        &self.parts[part].fields[self.columns[column].fields[part]].source
    }

    /// Whether a column of dates counts nanoseconds in any part.
    pub(super) fn has_nanoseconds(&self, column: usize) -> bool {
        let mut leaves = (0..self.parts.len()).flat_map(|part| self.source(part, column).leaves());
        leaves.any(|leaf| leaf.leaf_type == LeafType::Instant { tick: 1 })
    }

    /// Like [`Part::scan`], for the rows of the table. None of the columns may be unreadable.
    pub(super) fn scan(
        &self,
        columns: &[usize],
        at_once: usize,
        mut take: impl FnMut(&[Cursor], Range<usize>) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut before = 0usize;
        for (number, part) in self.parts.iter().enumerate() {
            let sources = Vec::from_iter(columns.iter().map(|&column| self.source(number, column)));
            let in_table =
                |cursors: &[Cursor], rows: Range<usize>| take(cursors, before + rows.start..before + rows.end);
            if part.scan(&sources, at_once.max(1), in_table)?.is_break() {
                break;
            }
            before += part.rows;
        }
        Ok(())
    }

    /// Takes the width of a column of vectors from the first that has any elements.
    fn find_width(&mut self, column: usize) -> Result<()> {
        let mut first = Ok(0);
        self.scan(&[column], 1, |cursors, _| {
            first = cursors[0].vector(0).map(|vector| vector.len());
            Ok(if first == Ok(0) { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        let column = &mut self.columns[column];
        match first {
            Ok(0) if self.rows > 0 => column.stored = StoredAs::Unreadable("has only empty lists".into()),
            Ok(width) if width <= MOST_COLUMNS => column.width = width.max(1),
            Ok(_) => column.stored = StoredAs::Unreadable(format!("has a list of more than {MOST_COLUMNS} numbers")),
            Err(reason) => column.stored = StoredAs::Unreadable(format!("has a row in which {reason}")),
        }
        Ok(())
    }

    /// Up to `most` of the first rows as text. A null is empty, and so is a list or a cell that cannot be read.
    pub fn first_rows(&self, most: usize) -> Result<Vec<Vec<Vec<u8>>>> {
        let is_plain = |&at: &usize| !matches!(self.columns[at].stored, StoredAs::Vectors | StoredAs::Unreadable(_));
        let (columns, mut rows) = (Vec::from_iter((0..self.columns.len()).filter(is_plain)), Vec::new());
        self.scan(&columns, most, |cursors, read| {
            for row in 0..read.len().min(most - rows.len()) {
                let mut cells = vec![Vec::new(); self.columns.len()];
                for (&column, cursor) in columns.iter().zip(cursors) {
                    cells[column] = cursor.value(row).spelled();
                }
                rows.push(cells);
            }
            Ok(if rows.len() < most { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(rows)
    }

    /// The error for a cell, which names its part and its row there.
    pub fn fault(&self, mut row: usize, column: usize, reason: String) -> Error {
        let mut parts = &self.parts[..];
        while parts.len() > 1 && row >= parts[0].rows {
            (row, parts) = (row - parts[0].rows, &parts[1..]);
        }
        Error::bad_file(&parts[0].path, format!("row {}, column {:?}: {reason}", row + 1, self.columns[column].name))
    }

    fn fault_to_ignore(&self, row: usize, column: usize, reason: &str) -> Error {
        let ignore = IGNORE.of(self.spelling.table_kind()).to(&self.columns[column].name);
        self.fault(row, column, format!("{reason}; mend it, or pass {ignore} to leave the column out"))
    }

    pub fn read(&self, requests: &[ColumnRequest], progress: &Progress, take: ChunkConsumer) -> Result<()> {
        let mut columns =
            Vec::from_iter(requests.iter().flat_map(|request| &request.columns).map(|(column, _)| *column));
        columns.sort_unstable();
        columns.dedup();
        let (mut cursor_of, mut cells) = (vec![0; self.columns.len()], 0);
        for (cursor, &column) in columns.iter().enumerate() {
            if let StoredAs::Unreadable(reason) = &self.columns[column].stored {
                return Err(self.fault_to_ignore(0, column, &format!("it {reason}")));
            }
            cursor_of[column] = cursor;
            cells += self.columns[column].width;
        }
        let step = progress.step("reading", self.rows);
        self.scan(&columns, BATCH / cells.max(1), |cursors, rows| {
            let mut chunks = Vec::new();
            for request in requests {
                let mut chunk = Chunk::new(request.first_read());
                for (in_batch, row) in rows.clone().enumerate() {
                    for (column, read) in &request.columns {
                        self.push(&mut chunk, &cursors[cursor_of[*column]], in_batch, row, *column, read)?;
                    }
                }
                chunks.push(chunk);
            }
            step.advance(rows.len());
            take(chunks, rows.end as f64 / self.rows as f64).map(ControlFlow::Continue)
        })
    }

    /// Adds a cell, which is in row `in_batch` of the cursor and in `row` of the table.
    #[inline]
    fn push(
        &self,
        to: &mut Chunk,
        from: &Cursor,
        in_batch: usize,
        row: usize,
        column: usize,
        read: &ReadAs,
    ) -> Result<()> {
        let ParquetColumn { stored, width, .. } = &self.columns[column];
        let fault = |reason| self.fault(row, column, reason);
        if !matches!(stored, StoredAs::Vectors) {
            let value = from.value(in_batch);
            if matches!((stored, &*value), (StoredAs::Binary, Value::Text(bytes)) if bytes.as_utf8().is_err()) {
                return Err(self.fault_to_ignore(row, column, "its bytes are not text"));
            }
            return to.push(value.cell(), read, &self.spelling).map_err(fault);
        }
        if !matches!(read, ReadAs::Vector { .. }) {
            return Err(fault("it is a list".into()));
        }
        let vector = from.vector(in_batch).map_err(|reason| self.fault_to_ignore(row, column, &reason))?;
        if !vector.is_empty() && vector.len() != *width {
            let reason = format!("its list has {} numbers, and those above have a length of {width}", vector.len());
            return Err(self.fault_to_ignore(row, column, &reason));
        }
        let null = Value::NULL;
        let mut elements = (0..*width).map(|at| vector.get(at).unwrap_or(&null));
        elements.try_for_each(|element| to.push(element.cell(), &ReadAs::Number, &self.spelling)).map_err(fault)
    }
}
