//! The memory of one batch: a column for each field, which is a dtype and a shape over bytes.

use std::mem;
use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};
use serde::{Deserialize, Serialize};

use super::fields::{Field, Fields, Owner};
use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::os::memory::lease::Lease;
use crate::tensor::{Layout, View};

/// Samplers and the gather write to it. It starts with every column absent.
pub(crate) struct Columns {
    fields: Arc<Fields>,
    columns: Vec<Column>,
    /// The shared block of a batch that a sampler process has made.
    lease: Option<Lease>,
}

struct Column {
    layout: Layout,
    memory: Memory,
    /// Private memory for elements of any dtype. It stays when the column is absent, to be filled again.
    words: Buffer<i64>,
}

#[derive(Clone, Copy)]
enum Memory {
    /// This batch has no such array, or not yet.
    Absent,
    Private,
    Leased {
        offset: usize,
    },
}

/// A column within a block of shared memory.
#[derive(Serialize, Deserialize)]
pub(crate) struct ColumnLocation {
    pub dtype: DType,
    pub shape: Vec<usize>,
    pub offset: usize,
}

fn no_words(field: &Field) -> Buffer<i64> {
    Buffer::new(if field.is_gathered { "a batch's rows" } else { "a batch's subgraph" })
}

impl Columns {
    pub fn new(fields: Arc<Fields>) -> Result<Self> {
        let mut columns = Vec::new();
        for field in fields.list() {
            let label = if field.is_gathered { field.key.label() } else { format!("array {}", field.key) };
            let layout = Layout::new(label, DType::I64, &[0])?;
            columns.push(Column { layout, memory: Memory::Absent, words: no_words(field) });
        }
        Ok(Self { fields, columns, lease: None })
    }

    pub fn fields(&self) -> &Fields {
        &self.fields
    }

    /// Makes every column absent, and gives a shared block back.
    pub fn clear(&mut self) {
        self.columns.iter_mut().for_each(|column| column.memory = Memory::Absent);
        self.lease = None;
    }

    /// The most private memory that the columns have held.
    pub fn peak_bytes(&self) -> usize {
        self.columns.iter().map(|column| column.words.peak_bytes()).sum()
    }
}

/// # Reading
impl Columns {
    pub fn view(&self, position: usize) -> Option<View<'_>> {
        let Column { layout, memory, words } = &self.columns[position];
        let bytes = match *memory {
            Memory::Absent => return None,
            Memory::Private => cast_slice(words),
            Memory::Leased { offset } => &self.lease.as_ref()?.bytes()[offset..],
        };
        Some(View::new(layout, &bytes[..layout.bytes()]))
    }

    pub fn sampled(&self, owner: Owner, name: &str) -> Option<View<'_>> {
        self.view(self.fields.find_sampled(owner, name)?)
    }

    /// The elements of a sampled array that holds IDs or counts.
    pub fn ids(&self, owner: Owner, name: &str) -> Option<&[i64]> {
        self.sampled(owner, name).map(|view| cast_slice(view.as_bytes()))
    }
}

/// # Writing
impl Columns {
    fn position(&self, owner: Owner, name: &str) -> Result<usize> {
        let undeclared = || Error::internal(format!("a sampler wrote {name:?}, which is not among its arrays"));
        self.fields.find_sampled(owner, name).ok_or_else(undeclared)
    }

    /// An empty buffer with the memory that this array had in an earlier batch, to fill and to [put](Self::put_ids).
    pub fn take_buffer(&mut self, owner: Owner, name: &str) -> Result<Buffer<i64>> {
        let position = self.position(owner, name)?;
        let column = &mut self.columns[position];
        let mut buffer = mem::replace(&mut column.words, no_words(&self.fields.list()[position]));
        column.memory = Memory::Absent;
        buffer.truncate(0);
        Ok(buffer)
    }

    /// Makes `ids` an array of this shape, with no copy.
    pub fn put_ids(&mut self, owner: Owner, name: &str, ids: Buffer<i64>, shape: &[usize]) -> Result<()> {
        debug_assert_eq!(ids.len(), shape.iter().product::<usize>());
        let position = self.position(owner, name)?;
        let column = &mut self.columns[position];
        column.layout.set(DType::I64, shape)?;
        (column.words, column.memory) = (ids, Memory::Private);
        Ok(())
    }

    /// Makes a copy of `ids` an array of this shape.
    pub fn write_ids(&mut self, owner: Owner, name: &str, ids: &[i64], shape: &[usize]) -> Result<()> {
        self.write(owner, name, DType::I64, shape)?.copy_from_slice(cast_slice(ids));
        Ok(())
    }

    /// Gives an array its dtype and shape. The caller must write all of the bytes.
    pub fn write(&mut self, owner: Owner, name: &str, dtype: DType, shape: &[usize]) -> Result<&mut [u8]> {
        let position = self.position(owner, name)?;
        self.columns[position].resize(dtype, shape)
    }

    /// Has `gather`, which may read the other columns, write all the bytes of the column at `position`.
    pub fn write_gathered(
        &mut self,
        position: usize,
        layout: &Layout,
        gather: impl FnOnce(&Self, &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let column = &mut self.columns[position];
        column.resize(layout.dtype(), layout.shape())?;
        column.memory = Memory::Absent;
        let mut words = mem::replace(&mut column.words, no_words(&self.fields.list()[position]));
        gather(self, &mut cast_slice_mut(&mut words)[..layout.bytes()])?;
        (self.columns[position].words, self.columns[position].memory) = (words, Memory::Private);
        Ok(())
    }

    /// Takes the columns that a sampler process has left in a block.
    pub fn lease(&mut self, lease: Lease, locations: Vec<Option<ColumnLocation>>) -> Result<()> {
        for (column, location) in self.columns.iter_mut().zip(locations) {
            if let Some(ColumnLocation { dtype, shape, offset }) = location {
                column.layout.set(dtype, &shape)?;
                column.memory = Memory::Leased { offset };
            }
        }
        self.lease = Some(lease);
        Ok(())
    }
}

impl Column {
    fn resize(&mut self, dtype: DType, shape: &[usize]) -> Result<&mut [u8]> {
        self.memory = Memory::Absent;
        self.layout.set(dtype, shape)?;
        // What it held need not be copied if it grows.
        self.words.truncate(0);
        self.words.resize(self.layout.bytes().div_ceil(size_of::<i64>()))?;
        self.memory = Memory::Private;
        Ok(&mut cast_slice_mut(&mut self.words)[..self.layout.bytes()])
    }
}
