//! Where the bytes of an array are: a file, a member of an archive, or a range of a file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use super::npy::invalid;
use crate::error::{Context, Error, Result};
use crate::import::files;

#[derive(Clone)]
pub(crate) struct ArrayLocation {
    pub path: PathBuf,
    /// Its name in a file that holds several.
    pub key: Option<String>,
    extent: Extent,
}

#[derive(Clone)]
enum Extent {
    File,
    /// By its position in an archive, whose directory is read once for all its members.
    Member(ZipArchive<LazyFile>, usize),
    Bytes(Range<u64>),
}

/// A file whose clones each open it when they are first read, so that an array that waits holds no descriptor.
struct LazyFile {
    path: PathBuf,
    file: Option<File>,
}

impl LazyFile {
    fn file(&mut self) -> io::Result<&mut File> {
        let file = self.file.take().map_or_else(|| File::open(&self.path), Ok)?;
        Ok(self.file.insert(file))
    }
}

impl Clone for LazyFile {
    fn clone(&self) -> Self {
        Self { path: self.path.clone(), file: None }
    }
}

impl Read for LazyFile {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.file()?.read(bytes)
    }
}

impl Seek for LazyFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.file()?.seek(to)
    }
}

pub(super) fn check_len(len: u64, needed: u64, what: &str) -> io::Result<()> {
    if len == needed {
        return Ok(());
    }
    let fault = if len < needed { "it is truncated" } else { "it holds more than it declares, or is damaged" };
    Err(invalid(format!("{fault}: it has {len} bytes, and {what} {needed}")))
}

impl ArrayLocation {
    pub fn file(path: &Path) -> Self {
        Self { path: path.into(), key: None, extent: Extent::File }
    }

    pub fn bytes(path: &Path, key: String, range: Range<u64>) -> Self {
        Self { path: path.into(), key: Some(key), extent: Extent::Bytes(range) }
    }

    /// The members of the archive that is here.
    pub fn members(&self) -> Result<Vec<Self>> {
        let (mut archive, mut locations) = (self.archive()?, Vec::new());
        for position in 0..archive.len() {
            let name = archive.by_index_raw(position).and_then(|member| Ok(member.name()?.into_owned()));
            let name = name.map_err(|error| self.fault(error.into()))?;
            let last = name.rsplit('/').next().unwrap_or_default();
            if !last.is_empty() && !files::is_hidden(last) {
                let key =
                    Some(files::split_name(last)).filter(|(_, ending)| ending == "npy").map_or(last, |(stem, _)| stem);
                let extent = Extent::Member(archive.clone(), position);
                locations.push(ArrayLocation { path: self.path.clone(), key: Some(key.into()), extent });
            }
        }
        Ok(locations)
    }

    pub fn label(&self) -> String {
        let file = files::name(&self.path).escape_debug().to_string();
        self.key.as_ref().map_or(file.clone(), |key| format!("{key:?} in {file}"))
    }

    fn archive(&self) -> Result<ZipArchive<LazyFile>> {
        let bad = |error| Error::bad_file(&self.path, format!("it is truncated, or not an .npz file ({error})"));
        ZipArchive::new(LazyFile { path: self.path.clone(), file: Some(files::open(&self.path)?.file) }).map_err(bad)
    }

    /// Gives `read` the bytes of the array, and their number.
    pub fn read<T>(&self, read: impl FnOnce(&mut dyn Read, u64) -> Result<T>) -> Result<T> {
        match &self.extent {
            Extent::File => files::open(&self.path).and_then(|mut open| read(&mut open.file, open.len)),
            Extent::Member(archive, position) => {
                let mut archive = archive.clone();
                let mut member = archive.by_index(*position).map_err(|error| self.fault(error.into()))?;
                let len = member.size();
                read(&mut member, len)
            }
            Extent::Bytes(range) => {
                let (mut file, len) = (files::open(&self.path)?.file, range.end - range.start);
                file.seek(SeekFrom::Start(range.start)).cannot_at("read", &self.path)?;
                read(&mut file.take(len), len)
            }
        }
    }

    pub fn fault(&self, error: io::Error) -> Error {
        let array = self.key.as_ref().map(|key| format!("array {key:?}: ")).unwrap_or_default();
        Error::bad_file(&self.path, format!("{array}{}", files::reason(&error)))
    }
}
