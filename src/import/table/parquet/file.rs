//! Calling the Parquet library.

use std::fs::File;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;

use parquet::errors::ParquetError;
use parquet::file::reader::SerializedFileReader;

use crate::error::{Error, Result, panic_message};
use crate::import::files;

/// Runs a call into the library, which panics on some damaged files.
pub(super) fn guarded<T>(path: &Path, call: impl FnOnce() -> Result<T, ParquetError>) -> Result<T> {
    let result = panic::catch_unwind(AssertUnwindSafe(call)).map_err(|payload| panic_message(&*payload));
    let reason =
        |cause| Error::bad_file(path, format!("it is truncated or damaged, or not Parquet that can be read ({cause})"));
    result.and_then(|result| result.map_err(|error| error.to_string())).map_err(reason)
}

pub(super) fn open(path: &Path) -> Result<SerializedFileReader<File>> {
    let file = files::open(path)?.file;
    guarded(path, || SerializedFileReader::new(file))
}
