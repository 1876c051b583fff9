//! The nodes or the edges of a GraphML file, as the rows of a table.

use std::path::PathBuf;

use crate::error::{Error, Result};
use crate::import::cells::chunk::{Cell, Chunk, ChunkConsumer};
use crate::import::cells::reading::{CellSpelling, ColumnRequest};
use crate::import::graphml::document::{Document, Element};
use crate::import::text::fault::Fault;
use crate::progress::Progress;

/// So many cells are handed on at a time.
const RUN: usize = 1 << 16;

/// Its columns are the IDs, the attributes, and then perhaps the direction.
#[derive(Clone, Debug)]
pub(crate) struct GraphMlTable {
    pub path: PathBuf,
    pub is_of_edges: bool,
    pub rows: usize,
    pub attributes: Vec<Attribute>,
    /// For each of the file's keys, its position in `attributes`. Keys that have one name share one.
    pub attribute_of_key: Vec<Option<usize>>,
    pub directions: Directions,
    pub spelling: CellSpelling,
}

#[derive(Clone, Debug)]
pub(crate) struct Attribute {
    pub name: String,
    pub holds_numbers: bool,
    pub default: String,
}

/// Which kinds of edges a table has.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Directions {
    pub directed: bool,
    pub undirected: bool,
    pub unstated: bool,
}

impl Directions {
    pub fn are_mixed(self) -> bool {
        self.directed && self.undirected
    }
}

impl GraphMlTable {
    pub fn id_columns(&self) -> usize {
        if self.is_of_edges { 2 } else { 1 }
    }

    /// Shows `visit` the line and the cells of each row, for as long as it says to go on.
    pub fn each_row(&self, mut visit: impl FnMut(u64, &[&str]) -> Result<bool>) -> Result<()> {
        let mut document = Document::open(&self.path)?;
        while let Some(element) = document.next()? {
            if element.is_edge == self.is_of_edges && !visit(element.line, &self.cells(&element)?)? {
                break;
            }
        }
        Ok(())
    }

    fn cells<'a>(&'a self, element: &'a Element) -> Result<Vec<&'a str>> {
        let mut values = vec![None; self.attributes.len()];
        for (key, value) in &element.data {
            let Some(&Some(at)) = self.attribute_of_key.get(*key) else { continue };
            if values[at].replace(value.as_str()).is_some_and(|earlier| earlier != value) {
                let reason = format!("it has two values for {:?}; keep one", self.attributes[at].name);
                return Err(Fault::new(element.line, None, reason).in_file(&self.path));
            }
        }
        let mut cells = Vec::from_iter(element.ids.iter().map(String::as_str));
        for (value, attribute) in values.into_iter().zip(&self.attributes) {
            cells.push(value.unwrap_or(&attribute.default).trim());
        }
        if self.directions.are_mixed() {
            cells.push(if element.is_directed == Some(false) { "Undirected" } else { "Directed" });
        }
        Ok(cells)
    }

    /// Gives all the rows to `take`, in order, a run at a time.
    pub fn read(&self, requests: &[ColumnRequest], progress: &Progress, take: ChunkConsumer) -> Result<()> {
        let empty = || Vec::from_iter(requests.iter().map(|request| Chunk::new(request.first_read())));
        let (mut chunks, mut rows, step) = (empty(), 0, progress.step("reading", self.rows));
        self.each_row(|line, cells| {
            for (request, chunk) in requests.iter().zip(&mut chunks) {
                for (column, read) in &request.columns {
                    let pushed = chunk.push(Cell::Text(cells[*column].as_bytes()), read, &self.spelling);
                    pushed.map_err(|reason| self.fault_in_line(line, *column, reason))?;
                }
            }
            rows += 1;
            step.advance(1);
            if chunks.iter().map(Chunk::len).sum::<usize>() >= RUN {
                take(std::mem::replace(&mut chunks, empty()), rows as f64 / self.rows as f64)?;
            }
            Ok(true)
        })?;
        take(chunks, 1.0)
    }

    fn fault_in_line(&self, line: u64, column: usize, reason: String) -> Error {
        let attribute = column.checked_sub(self.id_columns()).and_then(|at| self.attributes.get(at));
        let place = attribute.map(|attribute| format!("in the attribute {:?}, ", attribute.name)).unwrap_or_default();
        Fault::new(line, None, format!("{place}{reason}")).in_file(&self.path)
    }

    /// The error for a cell of the `row`th row, whose line is found by reading up to it.
    pub fn fault(&self, row: usize, column: usize, reason: String) -> Error {
        let (mut seen, mut line) = (0, 1);
        let read = self.each_row(|own, _| {
            (seen, line) = (seen + 1, own);
            Ok(seen <= row)
        });
        read.err().unwrap_or_else(|| self.fault_in_line(line, column, reason))
    }
}
