//! An export as Parquet.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytemuck::pod_read_unaligned as read;
use half::{bf16, f16};
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::column::writer::{ColumnWriter, ColumnWriterImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;

use super::contents::{Contents, Rows, edge_index};
use crate::dataset::{Name, Names};
use crate::error::{Context, Error, Result};
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::tensor::Tensor;

/// A row group has at most so many of the tensor's elements, unless one row has more.
const GROUP: usize = 1 << 20;
/// Likewise for what is converted at a time.
const BATCH: usize = 1 << 12;

struct Column<'a> {
    name: String,
    cells: Cells<'a>,
    dtype: DType,
    /// What its integers stand for. A negative one is then a null.
    names: Option<Names<'a>>,
    /// The length of its lists, if it has lists.
    list: Option<usize>,
}

#[derive(Clone, Copy)]
enum Cells<'a> {
    RowNumbers,
    Ends(&'a [i64]),
    Tensor,
}

pub(super) fn write(export: &Contents, file: &File, path: &Path) -> Result<()> {
    let ends = match export.rows {
        Rows::Edges(csc, _) => edge_index(&csc)?,
        _ => Buffer::new("no edges"),
    };
    let columns = columns(export, &ends);
    if columns.is_empty() {
        return Err(Error::bad_argument("the tensor's rows are empty, and Parquet needs a column; export it as .npy"));
    }
    let fields = columns.iter().map(|column| column.field().map(Arc::new)).collect::<Result<_, _>>();
    let schema =
        written(fields.and_then(|fields| Type::group_type_builder("schema").with_fields(fields).build()), path)?;
    let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
    let mut writer = written(SerializedFileWriter::new(file, Arc::new(schema), Arc::new(properties)), path)?;

    let mut write_group = |rows: Range<usize>, block: &[u8]| {
        let mut group = written(writer.next_row_group(), path)?;
        for column in &columns {
            let out = written(group.next_column(), path)?;
            let mut out = out.ok_or_else(|| Error::internal("the schema of an export lacks a column"))?;
            column.write(out.untyped(), rows.clone(), block, path)?;
            written(out.close(), path)?;
        }
        written(group.close(), path).map(drop)
    };
    if let Some(tensor) = export.tensor.filter(|tensor| tensor.row_len() > 0) {
        let (row_bytes, mut done) = (tensor.row_len() * tensor.dtype().size(), 0);
        tensor.for_each_block((GROUP / tensor.row_len()).max(1) * row_bytes, |block| {
            let rows = done..done + block.len() / row_bytes;
            done = rows.end;
            write_group(rows, block)
        })?;
    } else {
        let rows = export.tensor.map_or(ends.len() / 2, Tensor::rows);
        (0..rows).step_by(GROUP).try_for_each(|first| write_group(first..rows.min(first + GROUP), &[]))?;
    }
    written(writer.close(), path).map(drop)
}

fn written<T>(result: Result<T, ParquetError>, path: &Path) -> Result<T> {
    let cause = |error| match error {
        ParquetError::External(cause) => cause.downcast().map_or_else(io::Error::other, |cause| *cause),
        error => io::Error::from(error),
    };
    result.map_err(cause).cannot_at("write", path)
}

fn columns<'a>(export: &Contents<'a>, ends: &'a [i64]) -> Vec<Column<'a>> {
    let ids = |name: &str, cells, names| Column { name: name.into(), cells, dtype: DType::I64, names, list: None };
    let (sources, destinations) = ends.split_at(ends.len() / 2);
    let mut columns = match export.rows {
        Rows::Plain => Vec::new(),
        Rows::Nodes(names) => vec![ids("id", Cells::RowNumbers, names)],
        Rows::Edges(_, [of_sources, of_destinations]) => vec![
            ids("source", Cells::Ends(sources), of_sources),
            ids("destination", Cells::Ends(destinations), of_destinations),
        ],
    };
    if let Some(tensor) = export.tensor.filter(|tensor| tensor.row_len() > 0) {
        // Most readers refuse two columns of one name.
        let is_taken = columns.iter().any(|column| column.name.eq_ignore_ascii_case(&export.name));
        columns.push(Column {
            name: if is_taken { format!("{}_value", export.name) } else { export.name.clone() },
            cells: Cells::Tensor,
            dtype: tensor.dtype(),
            names: if tensor.dtype().is_integer() { export.names } else { None },
            list: (tensor.shape().len() > 1).then(|| tensor.row_len()),
        });
    }
    columns
}

impl Column<'_> {
    fn field(&self) -> Result<Type, ParquetError> {
        let (physical, logical) = match (self.names, self.dtype) {
            (Some(names), _) if matches!(names.get(0), Ok(Name::Number(_))) => (Physical::INT64, None),
            (Some(_), _) => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            (None, DType::Bool) => (Physical::BOOLEAN, None),
            (None, DType::U8) => (Physical::INT32, Some(LogicalType::integer(8, false))),
            (None, DType::I8) => (Physical::INT32, Some(LogicalType::integer(8, true))),
            (None, DType::I16) => (Physical::INT32, Some(LogicalType::integer(16, true))),
            (None, DType::I32) => (Physical::INT32, None),
            (None, DType::I64) => (Physical::INT64, None),
            // Spark reads no floats of 16 bits, and an `f32` holds each exactly.
            (None, DType::F16 | DType::BF16 | DType::F32) => (Physical::FLOAT, None),
            (None, DType::F64) => (Physical::DOUBLE, None),
        };
        let name = if self.list.is_some() { "element" } else { &self.name };
        let leaf = Type::primitive_type_builder(name, physical).with_logical_type(logical);
        let leaf = leaf.with_repetition(Repetition::OPTIONAL).build()?;
        if self.list.is_none() {
            return Ok(leaf);
        }
        let list =
            Type::group_type_builder("list").with_repetition(Repetition::REPEATED).with_fields(vec![leaf.into()]);
        let outer = Type::group_type_builder(&self.name).with_logical_type(Some(LogicalType::List));
        outer.with_repetition(Repetition::REQUIRED).with_fields(vec![list.build()?.into()]).build()
    }

    /// Writes these rows, of which `block` has the tensor's elements.
    fn write(&self, out: &mut ColumnWriter, rows: Range<usize>, block: &[u8], path: &Path) -> Result<()> {
        let element = |at: usize| &block[at * self.dtype.size()..][..self.dtype.size()];
        let integer = |at: usize| match (self.cells, self.dtype) {
            (Cells::RowNumbers, _) => (rows.start + at) as i64,
            (Cells::Ends(ends), _) => ends[rows.start + at],
            (Cells::Tensor, DType::I8) => read::<i8>(element(at)).into(),
            (Cells::Tensor, DType::I16) => read::<i16>(element(at)).into(),
            (Cells::Tensor, DType::I32) => read::<i32>(element(at)).into(),
            (Cells::Tensor, DType::I64) => read(element(at)),
            (Cells::Tensor, _) => element(at)[0].into(),
        };
        let name = |at: usize| match (self.names, integer(at)) {
            (None, number) => Ok(Some(Name::Number(number))),
            (Some(_), ..0) => Ok(None),
            (Some(names), number) => names.get(number).map(Some),
        };
        let float = |at: usize| match self.dtype {
            DType::F16 => read::<f16>(element(at)).to_f32(),
            DType::BF16 => read::<bf16>(element(at)).to_f32(),
            _ => read(element(at)),
        };
        let number = |name| if let Name::Number(number) = name { Some(number) } else { None };
        let count = rows.len();
        match out {
            ColumnWriter::BoolColumnWriter(out) => self.put(out, count, path, |at| Ok(Some(integer(at) != 0))),
            ColumnWriter::Int32ColumnWriter(out) => self.put(out, count, path, |at| Ok(Some(integer(at) as i32))),
            ColumnWriter::Int64ColumnWriter(out) => self.put(out, count, path, |at| Ok(name(at)?.and_then(number))),
            ColumnWriter::FloatColumnWriter(out) => self.put(out, count, path, |at| Ok(Some(float(at)))),
            ColumnWriter::DoubleColumnWriter(out) => self.put(out, count, path, |at| Ok(Some(read(element(at))))),
            ColumnWriter::ByteArrayColumnWriter(out) => {
                self.put(out, count, path, |at| Ok(name(at)?.map(|name| name.to_string().into_bytes().into())))
            }
            _ => Err(Error::internal("the schema of an export has a type that it does not write")),
        }
    }

    /// Writes so many rows. `value` gives each of their elements by its position, or a null.
    fn put<T: DataType>(
        &self,
        out: &mut ColumnWriterImpl<T>,
        rows: usize,
        path: &Path,
        value: impl Fn(usize) -> Result<Option<T::T>>,
    ) -> Result<()> {
        let (width, level_of_null) = (self.list.unwrap_or(1), i16::from(self.list.is_some()));
        let at_once = (BATCH / width).max(1);
        for first in (0..rows).step_by(at_once) {
            let (mut values, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
            for at in first * width..rows.min(first + at_once) * width {
                let value = value(at)?;
                definitions.push(level_of_null + i16::from(value.is_some()));
                repetitions.push(i16::from(at % width != 0));
                values.extend(value);
            }
            written(out.write_batch(&values, Some(&definitions), self.list.map(|_| &repetitions[..])), path)?;
        }
        Ok(())
    }
}
