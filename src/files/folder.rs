//! An open folder. Its entries are reached through its descriptor, and nothing is written through a link.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{AtFlags, CWD, Dir, Mode, OFlags, RenameFlags, openat};
use rustix::io::Errno;

use super::Access;
use crate::os::descriptors;

pub(crate) struct Folder {
    descriptor: OwnedFd,
    path: PathBuf,
}

/// A folder that may be written and not listed can be opened in this way.
const AS_A_PLACE: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(OFlags::CLOEXEC);
const TO_READ: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::CLOEXEC);

impl Folder {
    /// The user gave `path`, so links within it are followed.
    pub fn open(path: &Path) -> io::Result<Self> {
        descriptors::reserve_standard()?;
        Ok(Self { descriptor: openat(CWD, path, AS_A_PLACE, Mode::empty())?, path: path.into() })
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self { descriptor: self.descriptor.try_clone()?, path: self.path.clone() })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes a folder under a name that is not taken.
    pub fn create_folder(&self, name: &str) -> io::Result<Self> {
        rustix::fs::mkdirat(&self.descriptor, name, Mode::from(0o777))?;
        let descriptor = openat(&self.descriptor, name, AS_A_PLACE | OFlags::NOFOLLOW, Mode::empty())?;
        Ok(Self { descriptor, path: self.path.join(name) })
    }

    /// Makes a file under a name that is not taken. It is no more open than `replaced`.
    pub fn create_file(&self, name: &str, replaced: Option<&Access>) -> io::Result<File> {
        let flags = OFlags::RDWR | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
        // Whoever opened the file before it had its group and its mode could go on reading it.
        let mode = if replaced.is_some() { 0o600 } else { 0o666 };
        let file = File::from(openat(&self.descriptor, name, flags, Mode::from(mode))?);
        if let Some(access) = replaced {
            access.give_to(&file).inspect_err(|_| _ = self.remove_file(name))?;
        }
        Ok(file)
    }

    /// Opens an entry to read, and does not wait if it is a pipe.
    pub fn open_file(&self, name: &str) -> io::Result<File> {
        Ok(openat(&self.descriptor, name, TO_READ | OFlags::NOFOLLOW, Mode::empty())?.into())
    }

    /// Like [`open_file`](Self::open_file), but it follows a link, as tools that keep data in a cache leave them.
    pub fn open_file_or_its_target(&self, name: &str) -> io::Result<File> {
        Ok(openat(&self.descriptor, name, TO_READ, Mode::empty())?.into())
    }

    /// It opens the file, since NFS answers that from the server and a `stat` from its cache.
    pub fn lacks_file(&self, name: &str) -> bool {
        self.open_file(name)
            .is_err_and(|error| matches!(Errno::from_io_error(&error), Some(Errno::NOENT | Errno::STALE)))
    }

    /// A file that is not there counts as removed.
    pub fn remove_file(&self, name: &str) -> io::Result<()> {
        match rustix::fs::unlinkat(&self.descriptor, name, AtFlags::empty()) {
            Ok(()) | Err(Errno::NOENT) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub fn rename(&self, name: &str, to: &Self, new_name: impl AsRef<OsStr>) -> io::Result<()> {
        Ok(rustix::fs::renameat(&self.descriptor, name, &to.descriptor, new_name.as_ref())?)
    }

    /// Like [`rename`](Self::rename) within this folder, but a file of the new name is an error.
    pub fn rename_to_new(&self, name: &str, new_name: &OsStr) -> io::Result<()> {
        let folder = &self.descriptor;
        match rustix::fs::renameat_with(folder, name, folder, new_name, RenameFlags::NOREPLACE) {
            // NFS has no such rename.
            Err(Errno::INVAL) => {
                rustix::fs::linkat(folder, name, folder, new_name, AtFlags::empty())?;
                self.remove_file(name)
            }
            renamed => Ok(renamed?),
        }
    }

    pub fn names(&self) -> io::Result<Vec<OsString>> {
        let mut names = Vec::new();
        for entry in Dir::new(self.open_to_read()?)? {
            let name = OsStr::from_bytes(entry?.file_name().to_bytes()).to_owned();
            if name != "." && name != ".." {
                names.push(name);
            }
        }
        Ok(names)
    }

    /// Waits until the entries' names are on the disk.
    pub fn sync(&self) -> io::Result<()> {
        self.open_to_read()?.sync_all()
    }

    fn open_to_read(&self) -> io::Result<File> {
        self.open_file(".")
    }
}
