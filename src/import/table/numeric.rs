//! Text files that hold only numbers and have no header, as OGB, GraphBolt and TU write them.

use std::path::{Path, PathBuf};

use super::text::TextTable;
use crate::error::Result;
use crate::import::cells::chunk::Chunk;
use crate::import::cells::reading::{ColumnRequest, ReadAs};
use crate::import::imported::id_list::IdList;
use crate::import::text::split::Dialect;
use crate::progress::Progress;

/// A file with commas between its numbers.
#[derive(Clone, Debug)]
pub(crate) struct NumberFile {
    pub path: PathBuf,
    /// How many a row has.
    pub width: usize,
    /// Whether an empty cell is a missing number, even where its whole row is empty.
    pub has_empty_cells: bool,
}

pub(crate) fn commas() -> Dialect {
    Dialect { delimiter: b',', comments: Vec::new() }
}

impl NumberFile {
    /// A file whose rows are as wide as its first.
    pub fn open(path: &Path, has_empty_cells: bool) -> Result<Self> {
        let mut width = 1;
        TextTable::plain(path, commas(), 1, 1).each_row(|_, first| {
            let filled = (0..first.len()).rfind(|&at| !first.cell(at).is_empty()).map_or(1, |last| last + 1);
            width = if has_empty_cells { first.len() } else { filled };
            Ok(false)
        })?;
        Ok(Self { path: path.into(), width, has_empty_cells })
    }

    pub fn table(&self) -> TextTable {
        TextTable::plain(&self.path, commas(), 1, self.width)
    }

    /// All its columns, side by side.
    pub fn request(&self) -> ColumnRequest {
        ColumnRequest { columns: (0..self.width).map(|column| (column, ReadAs::Number)).collect() }
    }

    /// Each column of a file of integers.
    pub fn integer_columns(&self, progress: &Progress) -> Result<Vec<IdList>> {
        let requests = Vec::from_iter((0..self.width).map(|column| ColumnRequest::one(column, ReadAs::Number)));
        let (table, mut lists) = (self.table(), Vec::from_iter(requests.iter().map(|_| IdList::default())));
        table.read(&requests, progress, &mut |chunks, share| {
            for (column, (list, chunk)) in lists.iter_mut().zip(&chunks).enumerate() {
                if let Chunk::Floats(values) = chunk {
                    let row = list.len() + values.iter().position(|value| value.fract() != 0.0).unwrap_or(0);
                    return Err(table.fault(row, column, "a whole number belongs here".into())?);
                }
                list.extend(bytemuck::cast_slice(chunk.as_bytes().1), share)?;
            }
            Ok(())
        })?;
        Ok(lists)
    }
}

/// The integers in the first `N` columns, each of which is in `0..count` once `first` is taken off.
/// The chunks of any `further` columns go to `take`.
pub(crate) fn indices<const N: usize>(
    table: &TextTable,
    first: i64,
    counts: [usize; N],
    progress: &Progress,
    mut take: impl FnMut(&[Chunk], f64) -> Result<()> + Send,
) -> Result<[IdList; N]> {
    let read = |column: usize| counts.get(column).map_or(ReadAs::Number, |&count| ReadAs::Index { first, count });
    let requests = Vec::from_iter((0..table.width).map(|column| ColumnRequest::one(column, read(column))));
    let mut lists = [(); N].map(|()| IdList::default());
    table.read(&requests, progress, &mut |chunks, share| {
        for (list, chunk) in lists.iter_mut().zip(&chunks) {
            list.extend(bytemuck::cast_slice(chunk.as_bytes().1), share)?;
        }
        take(&chunks[N..], share)
    })?;
    Ok(lists)
}

/// A file of `N` columns of integers, each of which is in `0..count` once `first` is taken off.
pub(crate) fn lists<const N: usize>(
    path: &Path,
    first: i64,
    counts: [usize; N],
    progress: &Progress,
) -> Result<[IdList; N]> {
    indices(&TextTable::plain(path, commas(), 1, N), first, counts, progress, |_, _| Ok(()))
}
