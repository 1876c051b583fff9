//! The way from a reader to a tensor's file, on which dtypes change and edges are dropped or mirrored.

use std::fs::File;

use super::convert::{Unfit, convert};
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
pub(crate) struct Selection {
    pub dropped: BitSet,
    pub mirrored: BitSet,
}

pub(crate) struct Sink<'a> {
    writer: &'a mut Writer,
    /// Of what the reader gives, but with the dtype of the file.
    layout: &'a Layout,
    selection: Option<&'a Selection>,
    step: &'a Step<'a>,
    /// How many elements have been pushed.
    pushed: usize,
    converted: Vec<u8>,
    /// The bytes of the kept rows, and of the mirrored ones, each with where they go.
    lanes: [(Vec<u8>, usize); 2],
}

impl<'a> Sink<'a> {
    pub fn new(writer: &'a mut Writer, layout: &'a Layout, selection: Option<&'a Selection>, step: &'a Step) -> Self {
        let kept = layout.rows() - selection.map_or(0, |selection| selection.dropped.count());
        let lanes = [(Vec::new(), 0), (Vec::new(), kept * layout.row_bytes())];
        Self { writer, layout, selection, step, pushed: 0, converted: Vec::new(), lanes }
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
        let mut bytes = convert(dtype, bytes, to, &mut self.converted).map_err(|Unfit { position, value }| {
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
        let Some(Selection { dropped, mirrored }) = self.selection else { return self.writer.put(at, bytes) };

        while !bytes.is_empty() {
            let (row, piece);
            (piece, bytes) = bytes.split_at(bytes.len().min(layout.row_bytes() - at % layout.row_bytes()));
            (row, at) = (at / layout.row_bytes(), at + piece.len());
            for ((lane, _), wanted) in self.lanes.iter_mut().zip([!dropped.contains(row), mirrored.contains(row)]) {
                lane.extend(if wanted { piece } else { &[] });
            }
        }
        for (lane, offset) in &mut self.lanes {
            self.writer.put(*offset, lane)?;
            *offset += lane.len();
            lane.clear();
        }
        Ok(())
    }
}
