//! Tensors from CSV files that hold only numbers.
//!
//! A file is read twice. The first pass counts its rows and finds the dtype that holds its numbers. The second sends
//! them to the dataset's file, so they need not fit in memory.

use std::path::Path;

use crate::error::option_names::DTYPE;
use crate::error::{Error, Result};
use crate::import::cells::chunk::Chunk;
use crate::import::cells::number::fits_a_float;
use crate::import::imported::id_list::IdList;
use crate::import::imported::lazy_tensor::{LazyTensor, Owner};
use crate::import::imported::tensor_sink::TensorSink;
use crate::import::imported::values::{Numbers, Values};
use crate::import::spec::graph_spec::OneHot;
use crate::import::table::numeric::NumberFile;
use crate::import::table::text::TextTable;
use crate::kernel::DType;
use crate::progress::Progress;

/// A file that has had its first pass.
pub(super) struct ScannedFile {
    file: NumberFile,
    table: TextTable,
    rows: usize,
    scan: FileScan,
}

#[derive(Default)]
struct FileScan {
    numbers: usize,
    /// How many numbers there are up to the last that is not missing.
    filled: usize,
    has_floats: bool,
    fills_last_column: bool,
    /// The first number of which an `f32` would change more than the fraction.
    beyond_f32: Option<f64>,
    /// The first integer that an `f64` would round.
    beyond_f64: Option<i64>,
}

impl FileScan {
    fn in_table(table: &TextTable, file: &NumberFile, progress: &Progress) -> Result<Self> {
        let mut scan = Self::default();
        table.read(&[file.request()], progress, &mut |chunks, _| {
            scan.look_at(&chunks[0], file.width);
            Ok(())
        })?;
        Ok(scan)
    }

    fn look_at(&mut self, chunk: &Chunk, width: usize) {
        const EXACT: f64 = (1 << 24) as f64;
        let is_too_large = |value: &f64| value.abs() > EXACT && f64::from(*value as f32) != *value;
        let (too_large, last_filled) = match chunk {
            Chunk::Floats(values) => {
                self.has_floats = true;
                self.fills_last_column |= values.chunks(width).any(|row| !row[width - 1].is_nan());
                (values.iter().copied().find(is_too_large), values.iter().rposition(|value| !value.is_nan()))
            }
            Chunk::Ints(values) => {
                self.fills_last_column |= !values.is_empty();
                self.beyond_f64 = self.beyond_f64.or(values.iter().copied().find(|&value| !fits_a_float(value)));
                (values.iter().map(|&value| value as f64).find(is_too_large), values.len().checked_sub(1))
            }
            Chunk::Texts(_) => (None, None),
        };
        self.beyond_f32 = self.beyond_f32.or(too_large);
        self.filled = last_filled.map_or(self.filled, |last| self.numbers + last + 1);
        self.numbers += chunk.len();
    }
}

pub(super) fn wrong_rows(path: &Path, found: usize, needed: usize) -> Error {
    Error::bad_file(path, format!("it has {found} rows, and {needed} are needed"))
}

/// The first pass over a file that must have `rows` rows.
pub(super) fn check(file: &NumberFile, rows: usize, progress: &Progress) -> Result<ScannedFile> {
    let (mut table, needed) = (file.table(), rows.saturating_mul(file.width));
    let mut scan = FileScan::in_table(&table, file, progress)?;
    // Empty rows count only where the others are too few, so that a stray empty line does no harm.
    if scan.numbers < needed && file.has_empty_cells {
        table.keeps_empty_rows = true;
        scan = FileScan::in_table(&table, file, progress)?;
        if (scan.filled..=scan.numbers).contains(&needed) {
            scan.numbers = needed;
        }
    }
    if scan.numbers != needed {
        return Err(wrong_rows(&file.path, scan.numbers / file.width, rows));
    }
    let scanned = ScannedFile { file: file.clone(), table, rows, scan };
    if scanned.scan.has_floats {
        scanned.require_floats_hold_it()?;
    }
    Ok(scanned)
}

impl ScannedFile {
    fn require_floats_hold_it(&self) -> Result<()> {
        let Some(value) = self.scan.beyond_f64 else { return Ok(()) };
        let reason =
            format!("{value} would be rounded, since its tensor holds floats; give it a file of whole numbers");
        Err(Error::bad_file(&self.file.path, reason))
    }

    fn float_dtype(&self) -> DType {
        if self.scan.beyond_f32.is_some() { DType::F64 } else { DType::F32 }
    }

    /// Why a tensor of floats is not `f32`. It holds floats if the file does, or if `is_of_floats`.
    pub fn note_on_floats(&self, name: &str, is_of_floats: bool) -> Option<String> {
        if !is_of_floats && !self.scan.has_floats {
            return None;
        }
        let value = self.scan.beyond_f32?;
        Some(format!("tensor {name:?} is f64 unless {DTYPE} says otherwise, since f32 would round {value}"))
    }

    /// Points out a last column with no numbers, which a comma at the end of each line makes.
    pub fn note_on_last_column(&self) -> Option<String> {
        let is_empty = self.rows > 0 && self.file.width > 1 && !self.scan.fills_last_column;
        is_empty.then(|| format!("the last column of {} is empty, and becomes NaN", self.file.path.display()))
    }

    /// Gives `take` whole rows, in order.
    fn each_chunk(&self, mut take: impl FnMut(&Chunk) -> Result<()> + Send) -> Result<()> {
        let mut left = self.scan.numbers;
        self.table.read(&[self.file.request()], &Progress::default(), &mut |mut chunks, _| {
            if let Chunk::Floats(values) = &mut chunks[0] {
                values.truncate(left);
            }
            left = left.checked_sub(chunks[0].len()).ok_or_else(|| self.changed())?;
            take(&chunks[0])
        })?;
        if left == 0 { Ok(()) } else { Err(self.changed()) }
    }

    fn changed(&self) -> Error {
        Error::bad_file(&self.file.path, "it changed while it was being read")
    }

    /// For each column, a number for each row that is equal where the values are.
    pub fn columns(&self) -> Result<Vec<IdList>> {
        let mut numbers = Numbers::default();
        self.each_chunk(|chunk| numbers.push(chunk, 0.0))?;
        let (values, rows, width) = (Values::from(numbers), self.rows, self.file.width);
        (0..width).map(|column| IdList::collect(rows, (0..rows).map(|row| values.bits(row * width + column)))).collect()
    }

    /// The tensor, which is `i64` if all the numbers are whole.
    pub fn tensor(self, name: &str, owner: Owner) -> LazyTensor {
        let dtype = if self.scan.has_floats { self.float_dtype() } else { DType::I64 };
        let shape =
            if self.file.width == 1 && name != "x" { vec![self.rows] } else { vec![self.rows, self.file.width] };
        LazyTensor::new(name, owner, dtype, shape, move |sink| self.each_chunk(|chunk| sink.push_chunk(chunk)))
    }
}

/// The tensor of `rows` rows that has the columns of `numbers`, and then the `labels` in one-hot form.
pub(super) fn features(
    name: &str,
    owner: Owner,
    rows: usize,
    numbers: Option<ScannedFile>,
    labels: Option<&OneHot>,
    progress: &Progress,
) -> Result<LazyTensor> {
    numbers.iter().try_for_each(ScannedFile::require_floats_hold_it)?;
    let leading = numbers.as_ref().map_or(0, |numbers| numbers.file.width);
    // For each column of labels, the position of the 1 in each row.
    let (mut ones, mut width) = (Vec::new(), leading);
    if let Some(OneHot { file, ranges }) = labels {
        for (column, range) in file.integer_columns(progress)?.iter().zip(ranges) {
            if column.len() != rows {
                return Err(wrong_rows(&file.path, column.len(), rows));
            }
            if column.iter().any(|label| !range.contains(&label)) {
                return Err(Error::bad_file(&file.path, "it changed while it was being read"));
            }
            ones.push(IdList::collect(rows, column.iter().map(|label| width as i64 + (label - range.start())))?);
            width += (range.end() - range.start()) as usize + 1;
        }
    }
    let dtype = numbers.as_ref().map_or(DType::F32, ScannedFile::float_dtype);
    Ok(LazyTensor::new(name, owner, dtype, vec![rows, width], move |sink| {
        let mut rows_out = Rows { sink, ones: &ones, width, done: 0, waiting: Vec::new() };
        match &numbers {
            None => (0..rows).try_for_each(|_| rows_out.push([]))?,
            Some(numbers) => numbers.each_chunk(|chunk| match chunk {
                Chunk::Floats(values) => values.chunks(leading).try_for_each(|row| rows_out.push(row.iter().copied())),
                Chunk::Ints(values) => {
                    values.chunks(leading).try_for_each(|row| rows_out.push(row.iter().map(|&value| value as f64)))
                }
                Chunk::Texts(_) => Ok(()),
            })?,
        }
        rows_out.flush()
    }))
}

/// Completes rows of features with their one-hot columns, and sends them on in blocks.
struct Rows<'a, 'b> {
    sink: &'a mut TensorSink<'b>,
    ones: &'a [IdList],
    width: usize,
    done: usize,
    waiting: Vec<f64>,
}

impl Rows<'_, '_> {
    fn push(&mut self, leading: impl IntoIterator<Item = f64>) -> Result<()> {
        const BLOCK: usize = 1 << 16;
        let start = self.waiting.len();
        self.waiting.extend(leading);
        self.waiting.resize(start + self.width, 0.0);
        for ones in self.ones {
            self.waiting[start + ones.ids().get(self.done)] = 1.0;
        }
        self.done += 1;
        if self.waiting.len() >= BLOCK { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.sink.push(DType::F64, bytemuck::cast_slice(&self.waiting))?;
        self.waiting.clear();
        Ok(())
    }
}
