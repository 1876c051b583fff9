//! Getting the cells of a table whose form is known, from text or from Parquet.

pub(crate) mod file;
pub(crate) mod graphml;
pub(crate) mod numeric;

#[cfg(feature = "parquet")]
pub(crate) mod parquet;
pub(crate) mod parquet_folder;
mod plain;
#[cfg(test)]
mod tests;
pub(crate) mod text;
