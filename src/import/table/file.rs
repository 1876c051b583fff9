//! A table in either format.

use std::path::Path;

use super::graphml::GraphMlTable;
#[cfg(feature = "parquet")]
use super::parquet::table::ParquetTable;
use super::text::TextTable;
use crate::error::{Error, Result};
use crate::import::cells::chunk::{Chunk, ChunkConsumer};
use crate::import::cells::reading::ColumnRequest;
use crate::progress::Progress;

/// Where a table's cells are, and how they are spelled.
#[derive(Clone, Debug)]
pub(crate) enum TableFile {
    Text(TextTable),
    GraphMl(GraphMlTable),
    #[cfg(feature = "parquet")]
    Parquet(ParquetTable),
}

impl TableFile {
    pub fn path(&self) -> &Path {
        match self {
            Self::Text(table) => &table.path,
            Self::GraphMl(table) => &table.path,
            #[cfg(feature = "parquet")]
            Self::Parquet(table) => &table.path,
        }
    }

    /// Whether its rows are grouped by the values of some columns, and so have lost their order.
    pub fn is_partitioned(&self) -> bool {
        match self {
            Self::Text(_) | Self::GraphMl(_) => false,
            #[cfg(feature = "parquet")]
            Self::Parquet(table) => table.is_partitioned,
        }
    }

    /// The classes of a column in their order, where the file gives them one.
    #[cfg_attr(not(feature = "parquet"), allow(unused_variables))]
    pub fn ordered_classes(&self, column: usize) -> &[String] {
        match self {
            Self::Text(_) | Self::GraphMl(_) => &[],
            #[cfg(feature = "parquet")]
            Self::Parquet(table) => &table.columns[column].categories,
        }
    }

    /// Gives all the rows to `take`, in order, a run at a time.
    pub fn read(&self, requests: &[ColumnRequest], progress: &Progress, take: ChunkConsumer) -> Result<()> {
        match self {
            Self::Text(table) => table.read(requests, progress, take),
            Self::GraphMl(table) => table.read(requests, progress, take),
            #[cfg(feature = "parquet")]
            Self::Parquet(table) => table.read(requests, progress, take),
        }
    }

    /// Like `read`, for as long as `take` says to go on.
    pub fn read_while(
        &self,
        requests: &[ColumnRequest],
        mut take: impl FnMut(Vec<Chunk>) -> bool + Send,
    ) -> Result<()> {
        let mut goes_on = true;
        let ended = self.read(requests, &Progress::default(), &mut |chunks, _| {
            goes_on = goes_on && take(chunks);
            // Only an error ends a reading.
            if goes_on { Ok(()) } else { Err(Error::internal("enough rows have been read")) }
        });
        if goes_on { ended } else { Ok(()) }
    }

    /// The error for a cell that was found wanting after it was read. Both are counted from 0.
    pub fn fault(&self, row: usize, column: usize, reason: String) -> Error {
        match self {
            Self::Text(table) => table.fault(row, column, reason).unwrap_or_else(|error| error),
            Self::GraphMl(table) => table.fault(row, column, reason),
            #[cfg(feature = "parquet")]
            Self::Parquet(table) => table.fault(row, column, reason),
        }
    }
}
