//! Finding the named arrays in a folder or an `.npz` archive.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

use zip::ZipArchive;

use super::EDGE_INDEX;
use super::npy::Header;
use crate::error::{Context, Error, List, Result};
use crate::progress::Step;
use crate::tensor::DType;

/// An array whose header has been read and whose file is long enough for it.
pub(super) struct Array {
    pub name: String,
    pub header: Header,
    place: Place,
}

struct Place {
    path: PathBuf,
    /// The position and name of an archive's member.
    member: Option<(usize, String)>,
}

/// The arrays in `source`, ordered by name. What is passed over goes into `notes`.
pub(super) fn find(source: &Path, notes: &mut Vec<String>) -> Result<Vec<Array>> {
    let mut arrays = Vec::new();
    if fs::metadata(source).cannot_at("open", source)?.is_dir() {
        let paths: io::Result<Vec<_>> = fs::read_dir(source).and_then(|list| list.map(|e| Ok(e?.path())).collect());
        let mut paths = paths.cannot_at("list", source)?;
        paths.sort();
        let mut others = Vec::new();
        for path in paths {
            let name = file_name(&path);
            if !is_hidden(&name) && !add_file(&path, &mut arrays)? {
                others.push(format!("{name:?}"));
            }
        }
        if !others.is_empty() {
            notes.push(format!("only .npy and .npz files are read, and not {}", List(&others)));
        }
    } else if !add_file(source, &mut arrays)? {
        return Err(Error::bad_file(source, "it is no .npy or .npz file, and no folder of them"));
    }

    arrays.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some(pair) = arrays.windows(2).find(|pair| pair[0].name == pair[1].name) {
        let reason = format!("{} and {} would both be named {:?}", pair[0].label(), pair[1].label(), pair[0].name);
        return Err(Error::bad_file(source, reason));
    }
    Ok(arrays)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into()
}

/// macOS puts a `._x.npy` beside each `x.npy` that it copies to another file system.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
}

/// `name` without `ending`, if it ends so in any case.
fn stem<'a>(name: &'a str, ending: &str) -> Option<&'a str> {
    name.rsplit_once('.').filter(|(_, found)| found.eq_ignore_ascii_case(ending)).map(|(stem, _)| stem)
}

/// Adds the arrays of a file, or says that it has not the ending of one.
fn add_file(path: &Path, arrays: &mut Vec<Array>) -> Result<bool> {
    let (name, place) = (file_name(path), Place { path: path.into(), member: None });
    if let Some(stem) = stem(&name, "npy") {
        arrays.push(Array::open(stem, place)?);
    } else if let Some(stem) = stem(&name, "npz") {
        add_archive(stem, &place, arrays)?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// A lone array takes the archive's name, as it is usually stored under `arr_0`.
fn add_archive(archive_name: &str, place: &Place, arrays: &mut Vec<Array>) -> Result<()> {
    let mut archive = place.archive()?;
    let mut members = Vec::new();
    for position in 0..archive.len() {
        let name = archive.by_index_raw(position).and_then(|member| Ok(member.name()?.into_owned()));
        let name = name.map_err(|error| place.fault(error.into()))?;
        let last = name.rsplit('/').next().unwrap_or_default();
        if !last.is_empty() && !is_hidden(last) {
            members.push((position, stem(last, "npy").unwrap_or(last).to_owned()));
        }
    }
    let has = |key: &str| members.iter().any(|(_, name)| name == key);
    if has("format") && has("shape") && has("data") {
        return Err(Error::bad_file(&place.path, "it holds a SciPy sparse matrix; save it as a dense array"));
    }
    for (position, key) in &members {
        let name = if members.len() == 1 && key != EDGE_INDEX { archive_name } else { key };
        arrays.push(Array::open(name, Place { path: place.path.clone(), member: Some((*position, key.clone())) })?);
    }
    Ok(())
}

impl Array {
    fn open(name: &str, place: Place) -> Result<Self> {
        let header = place.read(|reader, len| {
            let header = Header::read(reader)?;
            let needed = header.data_bytes().saturating_add(header.len) as u64;
            if len == needed {
                return Ok(header);
            }
            let fault = if len < needed { "it is truncated" } else { "it holds more than one array, or is damaged" };
            let reason = format!("{fault}: it has {len} bytes, and shape {:?} takes {needed}", header.shape);
            Err(io::Error::new(ErrorKind::InvalidData, reason))
        })?;
        Ok(Self { name: name.into(), header, place })
    }

    /// `x.npy`, or `"x" in all.npz`.
    pub fn label(&self) -> String {
        let file = file_name(&self.place.path).escape_debug().to_string();
        self.place.member.as_ref().map_or(file.clone(), |(_, key)| format!("{key:?} in {file}"))
    }

    /// `None` for a scalar.
    pub fn rows(&self) -> Option<usize> {
        self.header.shape.first().copied()
    }

    /// Reads the elements as `dtype`, with the axes reversed if `transpose` is set.
    pub fn read(&self, dtype: DType, transpose: bool, out: &mut [u8], step: &Step) -> Result<()> {
        self.place.read(|reader, _| {
            let header = Header::read(reader)?;
            if header != self.header {
                return Err(io::Error::new(ErrorKind::InvalidData, "it changed while it was being read"));
            }
            (if transpose { header.transposed() } else { header }).read_data(reader, dtype, out, step)?;
            // An archive verifies a member's checksum when the end is read.
            reader.read(&mut [0]).map(drop)
        })
    }
}

impl Place {
    fn file(&self) -> Result<(File, u64)> {
        // Opening a pipe would wait for a writer.
        let metadata = fs::metadata(&self.path).cannot_at("read", &self.path)?;
        if !metadata.is_file() {
            return Err(Error::bad_file(&self.path, "it is not a regular file"));
        }
        Ok((File::open(&self.path).cannot_at("read", &self.path)?, metadata.len()))
    }

    fn archive(&self) -> Result<ZipArchive<File>> {
        let bad = |error| Error::bad_file(&self.path, format!("it is truncated, or not an .npz file ({error})"));
        ZipArchive::new(self.file()?.0).map_err(bad)
    }

    /// Gives `read` the bytes of the array, and their number.
    fn read<T>(&self, read: impl FnOnce(&mut dyn Read, u64) -> io::Result<T>) -> Result<T> {
        let result = match &self.member {
            None => self.file().map(|(mut file, len)| read(&mut file, len))?,
            Some((position, _)) => {
                self.archive()?.by_index(*position).map_err(io::Error::from).and_then(|mut member| {
                    let len = member.size();
                    read(&mut member, len)
                })
            }
        };
        result.map_err(|error| self.fault(error))
    }

    fn fault(&self, error: io::Error) -> Error {
        let reason =
            if error.kind() == ErrorKind::UnexpectedEof { "it is truncated".into() } else { error.to_string() };
        match &self.member {
            None => Error::bad_file(&self.path, reason),
            Some((_, key)) => Error::bad_file(&self.path, format!("array {key:?}: {reason}")),
        }
    }
}
