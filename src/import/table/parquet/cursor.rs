//! Reading one column of one row group, some rows at a time.

use std::borrow::Cow;
use std::ops::Range;

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::data_type::DataType;
use parquet::errors::ParquetError;
use parquet::file::reader::RowGroupReader;
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use super::fields::Source;
use super::value::{LeafType, Value};
use crate::import::cells::number::Number;
use crate::import::text::split::MOST_COLUMNS;

pub(super) struct Cursor<'a> {
    source: &'a Source,
    leaves: Vec<LeafReader>,
    /// The rows that were read last, counted within the file.
    rows: Range<usize>,
}

struct LeafReader {
    reader: ColumnReader,
    descriptor: ColumnDescPtr,
    leaf_type: LeafType,
    batch: Batch,
}

/// The values of some rows of one leaf.
#[derive(Default)]
struct Batch {
    values: Vec<Value>,
    /// Where each row's values start, if the leaf holds lists.
    starts: Vec<usize>,
}

impl<'a> Cursor<'a> {
    pub fn new(source: &'a Source, group: &dyn RowGroupReader) -> Result<Self, ParquetError> {
        let mut leaves = Vec::new();
        for leaf in source.leaves() {
            let descriptor = group.metadata().schema_descr().column(leaf.position);
            let reader = group.get_column_reader(leaf.position)?;
            leaves.push(LeafReader { reader, descriptor, leaf_type: leaf.leaf_type, batch: Batch::default() });
        }
        Ok(Self { source, leaves, rows: 0..0 })
    }

    /// Reads the next rows, which have these numbers in the file.
    pub fn read(&mut self, rows: Range<usize>) -> Result<(), ParquetError> {
        self.rows = rows;
        self.leaves.iter_mut().try_for_each(|leaf| leaf.read(self.rows.len()))
    }

    /// The cell in one of the rows that were read last, counted from the first of those. A list gives a null.
    #[inline]
    pub fn value(&self, row: usize) -> Cow<'_, Value> {
        match self.source {
            Source::Leaf(_) => Cow::Borrowed(&self.leaves[0].batch.values[row]),
            Source::Constant(value, _) => Cow::Borrowed(value),
            Source::Range { start, step } => {
                // The result lies within the range, even where the product does not fit.
                let value = start.wrapping_add(step.wrapping_mul((self.rows.start + row) as i64));
                Cow::Owned(Value::Number(Number::Int(value)))
            }
            _ => Cow::Owned(Value::NULL),
        }
    }

    /// Like `value`, for a column of vectors. A null has no elements.
    pub fn vector(&self, row: usize) -> Result<Cow<'_, [Value]>, String> {
        match (self.source, &self.leaves[..]) {
            (Source::List(_), [list]) => Ok(list.batch.list(row).into()),
            (Source::SparkVector(_), [kind, size, indices, values]) => match kind.batch.values[row] {
                Value::Number(Number::Int(1) | Number::Missing) => Ok(values.batch.list(row).into()),
                Value::Number(Number::Int(0)) => {
                    dense(&size.batch.values[row], indices.batch.list(row), values.batch.list(row)).map(Cow::Owned)
                }
                _ => Err("its vector is marked neither as sparse nor as dense".into()),
            },
            _ => Ok(Cow::Borrowed(&[])),
        }
    }
}

/// All the elements of one of Spark's sparse vectors.
fn dense(size: &Value, indices: &[Value], values: &[Value]) -> Result<Vec<Value>, String> {
    let whole = |value: &Value| match value {
        Value::Number(Number::Int(value)) => usize::try_from(*value).ok(),
        _ => None,
    };
    let size = whole(size).filter(|&size| size <= MOST_COLUMNS);
    let size = size.ok_or_else(|| format!("its sparse vector has no size from 0 to {MOST_COLUMNS}"))?;
    if indices.len() != values.len() {
        return Err(format!("its sparse vector has {} indices and {} values", indices.len(), values.len()));
    }
    let mut elements = vec![Value::Number(Number::Int(0)); size];
    for (index, value) in indices.iter().zip(values) {
        let element = whole(index).and_then(|index| elements.get_mut(index));
        *element.ok_or_else(|| format!("its sparse vector has an index outside its size of {size}"))? = value.clone();
    }
    Ok(elements)
}

impl LeafReader {
    fn read(&mut self, rows: usize) -> Result<(), ParquetError> {
        let (batch, leaf, leaf_type) = (&mut self.batch, &*self.descriptor, self.leaf_type);
        match &mut self.reader {
            ColumnReader::BoolColumnReader(r) => batch.fill(r, leaf, rows, |&v| leaf_type.int64(v.into())),
            ColumnReader::Int32ColumnReader(r) => batch.fill(r, leaf, rows, |&v| leaf_type.int32(v)),
            ColumnReader::Int64ColumnReader(r) => batch.fill(r, leaf, rows, |&v| leaf_type.int64(v)),
            ColumnReader::Int96ColumnReader(r) => batch.fill(r, leaf, rows, Value::int96),
            ColumnReader::FloatColumnReader(r) => {
                batch.fill(r, leaf, rows, |&v| Value::float(v.into(), f32::MANTISSA_DIGITS))
            }
            ColumnReader::DoubleColumnReader(r) => {
                batch.fill(r, leaf, rows, |&v| Value::float(v, f64::MANTISSA_DIGITS))
            }
            ColumnReader::ByteArrayColumnReader(r) => batch.fill(r, leaf, rows, |v| leaf_type.bytes(v)),
            ColumnReader::FixedLenByteArrayColumnReader(r) => batch.fill(r, leaf, rows, |v| leaf_type.bytes(v)),
        }
    }
}

impl Batch {
    fn fill<T: DataType>(
        &mut self,
        reader: &mut ColumnReaderImpl<T>,
        leaf: &ColumnDescriptor,
        rows: usize,
        convert: impl Fn(&T::T) -> Value,
    ) -> Result<(), ParquetError> {
        let (mut stored, mut definitions, mut repetitions) = (Vec::new(), Vec::new(), Vec::new());
        reader.read_records(rows, Some(&mut definitions), Some(&mut repetitions), &mut stored)?;
        self.values.clear();
        self.starts.clear();
        let mut present = stored.iter().map(convert);
        if leaf.max_def_level() == 0 {
            self.values.extend(&mut present);
        }
        for (at, &level) in definitions.iter().enumerate() {
            if repetitions.get(at) == Some(&0) {
                self.starts.push(self.values.len());
            }
            // A lower level stands for a list that is empty or null, and not for a null in a list.
            if level >= leaf.repeated_ancestor_def_level() {
                let value = if level == leaf.max_def_level() { present.next() } else { None };
                self.values.push(value.unwrap_or(Value::NULL));
            }
        }
        if rows != if leaf.max_rep_level() > 0 { self.starts.len() } else { self.values.len() } {
            return Err(ParquetError::General("a column ends before its rows do".into()));
        }
        Ok(())
    }

    fn list(&self, row: usize) -> &[Value] {
        &self.values[self.starts[row]..self.starts.get(row + 1).copied().unwrap_or(self.values.len())]
    }
}
