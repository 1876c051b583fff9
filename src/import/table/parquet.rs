//! Tables in Parquet files.

use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use half::f16;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::{ByteArray, DataType};
use parquet::errors::ParquetError;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::types::ColumnDescriptor;

use super::cell::{self, Marks, Number};
use super::chunk::{Cell, Chunk, Spelling};
use super::text::MOST_COLUMNS;
use super::{Column, Kind, Source, Table, Take, Want};
use crate::error::{Error, Result, panic_message};
use crate::import::files;
use crate::import::options::TableOptions;
use crate::progress::Progress;

/// How many cells are read at a time.
const BATCH: usize = 1 << 17;

/// A list of numbers counts as one column for each of its places.
pub(super) struct Parquet {
    /// For each column: the file's leaf column, and the place in its lists.
    places: Vec<(usize, usize)>,
    /// For each leaf, the length of its lists, or 1.
    widths: Vec<usize>,
}

#[derive(Clone)]
enum Value {
    Number(Number),
    Text(ByteArray),
}

/// What the stored values of a leaf mean.
#[derive(Clone, Copy, PartialEq)]
enum Meaning {
    Plain,
    Unsigned,
    /// Ticks since 1970, with this many to a second.
    Ticks(i128),
    Days,
    Decimal(i32),
    Half,
    Uuid,
}

impl Meaning {
    fn of(leaf: &ColumnDescriptor) -> Self {
        match (leaf.logical_type_ref(), leaf.converted_type()) {
            (Some(LogicalType::Timestamp(time)), _) if time.unit == TimeUnit::NANOS => Self::Ticks(1_000_000_000),
            (Some(LogicalType::Timestamp(time)), _) if time.unit == TimeUnit::MICROS => Self::Ticks(1_000_000),
            (Some(LogicalType::Timestamp(_)), _) | (_, ConvertedType::TIMESTAMP_MILLIS) => Self::Ticks(1000),
            (_, ConvertedType::TIMESTAMP_MICROS) => Self::Ticks(1_000_000),
            (Some(LogicalType::Float16), _) => Self::Half,
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (_, ConvertedType::DATE) => Self::Days,
            (_, ConvertedType::DECIMAL) => Self::Decimal(leaf.type_scale()),
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            _ if leaf.physical_type() == Type::INT96 => Self::Ticks(1_000_000_000),
            _ => Self::Plain,
        }
    }

    fn integer(self, value: i128) -> Value {
        Value::Number(match self {
            Self::Ticks(per_second) => cell::seconds(value, per_second),
            Self::Days => Number::Int(value as i64 * 86_400),
            Self::Decimal(scale @ 1..) => Number::of(value as f64 / 10f64.powi(scale)),
            _ => match i64::try_from(value) {
                Ok(value) => Number::Int(value),
                // As text, an ID keeps all its digits.
                Err(_) => return Value::Text(value.to_string().into_bytes().into()),
            },
        })
    }

    fn bytes(self, bytes: &ByteArray) -> Value {
        match (self, bytes.data()) {
            (Self::Half, &[low, high]) => Value::Number(Number::of(f16::from_le_bytes([low, high]).into())),
            (Self::Decimal(_), [first, rest @ ..]) => {
                self.integer(rest.iter().fold(i128::from(*first as i8), |value, &byte| value << 8 | i128::from(byte)))
            }
            (Self::Uuid, data) => {
                let dash = |at| if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" };
                let text: String =
                    data.iter().enumerate().map(|(at, byte)| format!("{}{byte:02x}", dash(at))).collect();
                Value::Text(text.into_bytes().into())
            }
            _ => Value::Text(bytes.clone()),
        }
    }
}

/// The values of some rows of one leaf, with a missing number for each null.
#[derive(Default)]
struct Batch {
    values: Vec<Value>,
    /// Zero where a row begins. Empty unless the leaf holds lists.
    repetitions: Vec<i16>,
}

impl Batch {
    fn read(&mut self, reader: &mut ColumnReader, leaf: &ColumnDescriptor, rows: usize) -> Result<(), ParquetError> {
        let (meaning, float) = (Meaning::of(leaf), |value: f64| Value::Number(Number::of(value)));
        let unsigned = meaning == Meaning::Unsigned;
        match reader {
            ColumnReader::BoolColumnReader(r) => self.fill(r, leaf, rows, |&v| meaning.integer(v.into())),
            ColumnReader::Int32ColumnReader(r) => {
                self.fill(r, leaf, rows, |&v| meaning.integer(if unsigned { (v as u32).into() } else { v.into() }))
            }
            ColumnReader::Int64ColumnReader(r) => {
                self.fill(r, leaf, rows, |&v| meaning.integer(if unsigned { (v as u64).into() } else { v.into() }))
            }
            ColumnReader::Int96ColumnReader(r) => self.fill(r, leaf, rows, |v| meaning.integer(v.to_nanos().into())),
            ColumnReader::FloatColumnReader(r) => self.fill(r, leaf, rows, |&v| float(v.into())),
            ColumnReader::DoubleColumnReader(r) => self.fill(r, leaf, rows, |&v| float(v)),
            ColumnReader::ByteArrayColumnReader(r) => self.fill(r, leaf, rows, |v| meaning.bytes(v)),
            ColumnReader::FixedLenByteArrayColumnReader(r) => self.fill(r, leaf, rows, |v| meaning.bytes(v)),
        }
    }

    fn fill<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        leaf: &ColumnDescriptor,
        rows: usize,
        convert: impl Fn(&T::T) -> Value,
    ) -> Result<(), ParquetError> {
        let (mut stored, mut levels) = (Vec::new(), Vec::new());
        self.values.clear();
        self.repetitions.clear();
        if reader.read_records(rows, Some(&mut levels), Some(&mut self.repetitions), &mut stored)?.0 != rows {
            return Err(ParquetError::General("a column ends before its rows do".into()));
        }
        let mut present = stored.iter().map(convert);
        if leaf.max_def_level() == 0 {
            self.values.extend(present);
        } else {
            let value = |&level: &i16| (level == leaf.max_def_level()).then(|| present.next()).flatten();
            self.values.extend(levels.iter().map(value).map(|value| value.unwrap_or(Value::Number(Number::Missing))));
        }
        Ok(())
    }

    /// The first row whose list has not `width` places.
    fn uneven_row(&self, width: usize) -> Option<usize> {
        self.repetitions.chunk_by(|_, &next| next != 0).position(|row| row.len() != width)
    }
}

/// Runs a call into the Parquet library, which panics on some damaged files.
fn guarded<T>(path: &Path, call: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let result = panic::catch_unwind(AssertUnwindSafe(call)).map_err(|payload| panic_message(&*payload));
    let reason =
        |cause| Error::bad_file(path, format!("it is truncated or damaged, or not Parquet that can be read ({cause})"));
    result.and_then(|result| result.map_err(|error| error.to_string())).map_err(reason)
}

fn open(path: &Path) -> Result<SerializedFileReader<File>> {
    let (file, _) = files::open(path)?;
    guarded(path, || SerializedFileReader::new(file))
}

impl Table {
    pub(super) fn parquet(path: &Path, options: &TableOptions) -> Result<Self> {
        let file = open(path)?;
        let schema = file.metadata().file_metadata().schema_descr();
        let first_group = file.metadata().row_groups().iter().position(|group| group.num_rows() > 0);
        let (mut columns, mut parquet) = (Vec::new(), Parquet { places: Vec::new(), widths: Vec::new() });
        for (at, leaf) in schema.columns().iter().enumerate() {
            let mut first = Batch::default();
            if let Some(group) = first_group {
                guarded(path, || first.read(&mut file.get_row_group(group)?.get_column_reader(at)?, leaf, 1))?;
            }
            let is_list = leaf.max_rep_level() > 0;
            let name = if is_list { schema.get_column_root(at).name().into() } else { leaf.path().string() };
            let is_text = matches!(leaf.physical_type(), Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY);
            let kind = match (Meaning::of(leaf), first.values.first()) {
                (Meaning::Ticks(_) | Meaning::Days, _) => Kind::Date,
                (Meaning::Plain, Some(Value::Text(text))) if cell::looks_like_date(text.data()) => Kind::Date,
                (Meaning::Plain | Meaning::Uuid, _) if is_text => Kind::Text,
                _ => Kind::Number,
            };
            let width = first.values.len().max(1);
            if columns.len() + width > MOST_COLUMNS {
                return Err(Error::bad_file(path, format!("a table has at most {MOST_COLUMNS} columns")));
            }
            // pandas saves the numbers of the rows that a filter has left under this name.
            let is_row_number = name == "__index_level_0__" && kind == Kind::Number;
            let column = Column { title: Some(name), kind, numeric_ids: kind == Kind::Number, is_row_number };
            columns.extend(std::iter::repeat_n(column, width));
            parquet.places.extend((0..width).map(|place| (at, place)));
            parquet.widths.push(width);
        }
        let spelling = Spelling { marks: Marks::POINT, time_format: options.time_format.clone() };
        let (form, source) = ("Parquet".into(), Source::Parquet(parquet));
        Ok(Self { path: path.into(), columns, sample: Vec::new(), form, notes: Vec::new(), spelling, source })
    }
}

impl Parquet {
    pub fn read(&self, table: &Table, wants: &[Want], progress: &Progress, take: Take) -> Result<()> {
        let (path, file) = (&table.path, open(&table.path)?);
        let (schema, groups) = (file.metadata().file_metadata().schema_descr(), file.metadata().row_groups());
        if schema.num_columns() != self.widths.len() {
            return Err(Error::bad_file(path, "it changed while it was being read"));
        }
        let mut leaves = Vec::from_iter(wants.iter().flat_map(|want| &want.columns).map(|&c| (self.places[c].0, c)));
        leaves.sort_unstable();
        leaves.dedup_by_key(|(leaf, _)| *leaf);
        let at_once = (BATCH / leaves.iter().map(|&(leaf, _)| self.widths[leaf]).sum::<usize>().max(1)).max(1);
        let sizes = Vec::from_iter(groups.iter().map(|group| group.num_rows().max(0) as usize));
        let (total, mut done) = (sizes.iter().copied().fold(0, usize::saturating_add), 0);
        let step = progress.step("reading", total);

        let mut batches = Vec::from_iter(self.widths.iter().map(|_| Batch::default()));
        for (group, mut left) in sizes.into_iter().enumerate() {
            let mut readers: Vec<_> = guarded(path, || {
                let group = file.get_row_group(group)?;
                leaves.iter().map(|&(leaf, _)| group.get_column_reader(leaf)).collect()
            })?;
            while left > 0 {
                let rows = left.min(at_once);
                for (&(leaf, column), reader) in leaves.iter().zip(&mut readers) {
                    guarded(path, || batches[leaf].read(reader, &schema.column(leaf), rows))?;
                    let (batch, width) = (&batches[leaf], self.widths[leaf]);
                    if let Some(row) = batch.uneven_row(width).or((batch.values.len() != rows * width).then_some(0)) {
                        return Err(table.fault(
                            done + row,
                            column,
                            format!("its list has not the first row's length of {width}"),
                        ));
                    }
                }
                let chunks = wants.iter().map(|want| self.chunk(table, want, &batches, done..done + rows));
                let chunks = chunks.collect::<Result<_>>()?;
                (done, left) = (done + rows, left - rows);
                step.advance(rows);
                take(chunks, done as f64 / total as f64)?;
            }
        }
        Ok(())
    }

    fn chunk(&self, table: &Table, want: &Want, batches: &[Batch], rows: std::ops::Range<usize>) -> Result<Chunk> {
        let mut chunk = Chunk::new(want.read);
        for (in_batch, row) in rows.enumerate() {
            for &column in &want.columns {
                let (leaf, place) = self.places[column];
                let cell = match &batches[leaf].values[in_batch * self.widths[leaf] + place] {
                    Value::Number(number) => Cell::Number(*number),
                    Value::Text(text) => Cell::Text(text.data()),
                };
                chunk.push(cell, want.read, &table.spelling).map_err(|reason| table.fault(row, column, reason))?;
            }
        }
        Ok(chunk)
    }
}
