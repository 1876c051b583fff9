//! Folders whose Parquet files are the parts of one table, as Spark, Dask, pyarrow, DuckDB and polars write them.

use std::cmp::Ordering;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::import::files;

/// What a folder of parts holds.
#[derive(Default)]
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub(crate) struct Listing {
    /// In their natural order, where `part.2` comes before `part.10`.
    pub parts: Vec<PathBuf>,
    /// Files that are neither Parquet nor a writer's own records.
    pub others: Vec<PathBuf>,
}

/// Whether the path is a folder that is meant as one table. Files such as `train.parquet` and `test.parquet` are not
/// parts, since their names differ in more than a number.
pub(crate) fn is_table(path: &Path) -> bool {
    let Ok(entries) = entries(path) else { return false };
    if versioned_format(path).is_some() {
        return true;
    }
    let names = Vec::from_iter(entries.iter().filter(|entry| is_parquet(entry)).map(|entry| files::name(entry)));
    let is_marked = path.join("_SUCCESS").exists() || path.join("_metadata").exists() || has_parquet_ending(path);
    let are_alike = names.iter().all(|name| words(name) == words(&names[0]));
    let is_partition_of_parts = |entry: &PathBuf| is_partition(entry) && is_table(entry);
    !names.is_empty() && (is_marked || are_alike) || entries.iter().any(is_partition_of_parts)
}

/// The parts in a folder and in its partitions.
#[cfg_attr(not(feature = "parquet"), allow(dead_code))]
pub(crate) fn list(folder: &Path) -> Result<Listing> {
    if let Some(format) = versioned_format(folder) {
        let reason = format!(
            "it belongs to {format} table, whose files also hold rows that were deleted or replaced; read the table \
             with its own library, save that as plain Parquet, and import the copy"
        );
        return Err(Error::bad_file(folder, reason));
    }
    if files::list(&folder.join("_temporary")).is_ok_and(|unfinished| !unfinished.is_empty()) {
        let reason = "it holds _temporary, so its writer has not finished; wait for that, or write the table again";
        return Err(Error::bad_file(folder, reason));
    }
    let mut listing = Listing::default();
    add(folder, &mut listing)?;
    if listing.parts.is_empty() {
        return Err(Error::bad_file(folder, "it holds no Parquet files"));
    }
    Ok(listing)
}

fn add(folder: &Path, listing: &mut Listing) -> Result<()> {
    for entry in entries(folder)? {
        if is_partition(&entry) {
            add(&entry, listing)?;
        } else if is_parquet(&entry) {
            listing.parts.push(entry);
        } else if entry.is_dir() {
            let reason = "it is a folder among the parts of a table, and is not named as a partition is, like \
                          year=2024; rename it, or move it out";
            return Err(Error::bad_file(&entry, reason));
        } else {
            listing.others.push(entry);
        }
    }
    Ok(())
}

/// What a folder holds, in natural order, without the writer's own records such as `_SUCCESS` and `_metadata`.
fn entries(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut entries = files::list(folder)?;
    entries.retain(|entry| !files::name(entry).starts_with('_') || is_partition(entry));
    entries.retain(|entry| entry.extension().is_none_or(|ending| ending != "crc"));
    entries.sort_by(|a, b| natural_order(&files::name(a), &files::name(b)));
    Ok(entries)
}

fn natural_order(a: &str, b: &str) -> Ordering {
    /// Runs of digits and of other bytes. A number comes with its length, so that a longer one is greater.
    fn runs(name: &str) -> impl Iterator<Item = (usize, &[u8])> {
        name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()).map(|run| {
            let digits = &run[run.iter().take_while(|&&byte| byte == b'0').count()..];
            if run[0].is_ascii_digit() { (digits.len(), digits) } else { (usize::MAX, run) }
        })
    }
    runs(a).cmp(runs(b))
}

fn is_partition(path: &Path) -> bool {
    files::name(path).contains('=') && path.is_dir()
}

fn has_parquet_ending(path: &Path) -> bool {
    matches!(files::split_name(&files::name(path)).1.as_str(), "parquet" | "parq" | "pq")
}

/// Hive gives its parts no ending. A file that cannot be read counts, so that no part is left out for that.
fn is_parquet(path: &Path) -> bool {
    let head = || files::head(&files::open(path).ok()?.file).ok();
    !path.is_dir() && (has_parquet_ending(path) || head().is_none_or(|head| head.starts_with(b"PAR1")))
}

/// The words of a file's name, without its numbers, the pieces of a UUID, and what tells its format.
fn words(name: &str) -> Vec<&str> {
    const OF_FORMATS: [&str; 9] = ["parquet", "parq", "pq", "snappy", "gz", "gzip", "zstd", "br", "brotli"];
    let is_counter = |word: &str| {
        word.bytes().any(|byte| byte.is_ascii_digit()) || word.len() >= 4 && word.bytes().all(|b| b.is_ascii_hexdigit())
    };
    name.split(['-', '_', ' ', '.']).filter(|word| !is_counter(word) && !OF_FORMATS.contains(word)).collect()
}

/// The kind of table that the folder is, or is the data or a partition of, if its log decides which rows count.
fn versioned_format(folder: &Path) -> Option<&'static str> {
    let is_of_iceberg = |path: &PathBuf| files::name(path).contains(".metadata.json");
    for folder in folder.canonicalize().ok()?.ancestors() {
        if folder.join("_delta_log").is_dir() {
            return Some("a Delta");
        }
        if folder.join(".hoodie").is_dir() {
            return Some("a Hudi");
        }
        if files::list(&folder.join("metadata")).is_ok_and(|files| files.iter().any(is_of_iceberg)) {
            return Some("an Iceberg");
        }
        if !is_partition(folder) && files::name(folder) != "data" {
            break;
        }
    }
    None
}
