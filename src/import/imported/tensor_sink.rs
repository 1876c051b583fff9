//! The way from a reader to a tensor's file, on which dtypes change and edges are dropped or mirrored.

use std::fs::File;

use super::convert::{UnfitValue, convert};
use crate::error::option_names::DTYPE;
use crate::error::{Error, Result};
use crate::graph::BitSet;
use crate::import::cells::chunk::Chunk;
use crate::kernel::DType;
use crate::progress::Step;
use crate::store::folder::Writer;
use crate::tensor::Layout;

/// Which of the edges that were read the graph has: all but the dropped ones, and after those the
/// reverses of the mirrored ones.
#[derive(Default)]
pub(crate) struct EdgeSelection {
    pub dropped: BitSet,
    pub mirrored: BitSet,
}

pub(crate) struct TensorSink<'a> {
    writer: &'a mut Writer,
    /// Of what the reader gives, but with the dtype of the file.
    layout: &'a Layout,
    selection: Option<&'a EdgeSelection>,
    step: &'a Step<'a>,
    /// How many elements have been pushed.
    pushed: usize,
    converted: Vec<u8>,
    kept: SelectedRows,
    mirrored: SelectedRows,
}

/// The bytes of some rows that are yet to be written, and where in the file they go.
struct SelectedRows {
    bytes: Vec<u8>,
    offset: usize,
}

impl<'a> TensorSink<'a> {
    pub fn new(
        writer: &'a mut Writer,
        layout: &'a Layout,
        selection: Option<&'a EdgeSelection>,
        step: &'a Step,
    ) -> Self {
        let kept_rows = layout.rows() - selection.map_or(0, |selection| selection.dropped.count());
        let [kept, mirrored] =
            [0, kept_rows * layout.row_bytes()].map(|offset| SelectedRows { bytes: Vec::new(), offset });
        Self { writer, layout, selection, step, pushed: 0, converted: Vec::new(), kept, mirrored }
    }

    /// A file with no name on the dataset's disk.
    pub fn scratch_file(&self) -> Result<File> {
        self.writer.scratch_file()
    }

    /// Takes the elements that follow those pushed so far.
    pub fn push(&mut self, dtype: DType, bytes: &[u8]) -> Result<()> {
        self.put(self.pushed, dtype, bytes)?;
        self.pushed += bytes.len() / dtype.size();
        Ok(())
    }

    pub fn push_chunk(&mut self, chunk: &Chunk) -> Result<()> {
        let (dtype, bytes) = chunk.as_bytes();
        self.push(dtype, bytes)
    }

    /// Takes the elements from the `first` on.
    pub fn put(&mut self, first: usize, dtype: DType, bytes: &[u8]) -> Result<()> {
        let (layout, to) = (self.layout, self.layout.dtype());
        let mut bytes = convert(dtype, bytes, to, &mut self.converted).map_err(|UnfitValue { position, value }| {
            let (label, row) = (&layout.label, (first + position) / layout.row_len());
            Error::bad_argument(format!(
                "{label} has {value} in row {row}, which {to} cannot hold; choose another {DTYPE}"
            ))
        })?;
        let mut at = first * to.size();
        if at + bytes.len() > layout.bytes() {
            return Err(Error::bad_argument(format!("the file of {} changed while it was being read", layout.label)));
        }
        self.step.advance(bytes.len());
        let Some(EdgeSelection { dropped, mirrored }) = self.selection else { return self.writer.put(at, bytes) };

        while !bytes.is_empty() {
            let (row, piece);
            (piece, bytes) = bytes.split_at(bytes.len().min(layout.row_bytes() - at % layout.row_bytes()));
            (row, at) = (at / layout.row_bytes(), at + piece.len());
            if !dropped.contains(row) {
                self.kept.bytes.extend(piece);
            }
            if mirrored.contains(row) {
                self.mirrored.bytes.extend(piece);
            }
        }
        for rows in [&mut self.kept, &mut self.mirrored] {
            self.writer.put(rows.offset, &rows.bytes)?;
            rows.offset += rows.bytes.len();
            rows.bytes.clear();
        }
        Ok(())
    }
}
