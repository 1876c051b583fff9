//! Opening and listing the user's files.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crate::error::{Context, Error, Result};

pub(crate) const GZIP: &[u8] = b"\x1f\x8b";

pub(crate) struct OpenFile {
    pub file: File,
    pub len: u64,
}

/// Opens a regular file.
pub(crate) fn open(path: &Path) -> Result<OpenFile> {
    // Opening a pipe would wait for a writer, and most files are read more than once.
    let metadata = fs::metadata(path).cannot_at("read", path)?;
    if !metadata.is_file() {
        return Err(Error::bad_file(path, "it is not a regular file"));
    }
    Ok(OpenFile { file: File::open(path).cannot_at("read", path)?, len: metadata.len() })
}

/// The first few bytes.
pub(crate) fn head(file: &File) -> io::Result<Vec<u8>> {
    let mut head = vec![0; 16];
    let len = file.read_at(&mut head, 0)?;
    head.truncate(len);
    Ok(head)
}

/// What a failed read says about a file.
pub(crate) fn reason(error: &io::Error) -> String {
    if error.kind() == ErrorKind::UnexpectedEof { "it is truncated".into() } else { error.to_string() }
}

/// What a folder holds and does not hide, in order.
pub(crate) fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    let paths: io::Result<Vec<_>> = fs::read_dir(folder).and_then(|list| list.map(|entry| Ok(entry?.path())).collect());
    let mut paths = paths.cannot_at("list", folder)?;
    paths.retain(|path| !is_hidden(&name(path)));
    paths.sort();
    Ok(paths)
}

/// macOS puts a `._x.npy` beside each `x.npy` that it copies to another file system.
pub(crate) fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
}

pub(crate) fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// A name's stem, and its ending in lower case, without any `.gz`.
pub(crate) fn split_name(name: &str) -> (&str, String) {
    let (stem, ending) = name.rsplit_once('.').unwrap_or((name, ""));
    if ending.eq_ignore_ascii_case("gz") { split_name(stem) } else { (stem, ending.to_ascii_lowercase()) }
}
