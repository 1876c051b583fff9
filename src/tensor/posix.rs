//! Copies from and to named POSIX segments, such as those of Python's `multiprocessing.shared_memory`.
//!
//! They are read and written as files. Their size cannot be sealed, so a mapping could raise SIGBUS.

use std::fs::File;
use std::io::{Read, Write};

use nix::errno::Errno;
use nix::fcntl::{OFlag, posix_fallocate};
use nix::sys::mman::{shm_open, shm_unlink};
use nix::sys::stat::Mode;

use super::{Layout, Tensor, UNNAMED};
use crate::error::{Context, Error, Result};
use crate::kernel::DType;
use crate::os::descriptors;
use crate::os::memory::budget;

/// The name as the C library takes it. Python leaves the slash out.
fn path_of(name: &str) -> Result<String> {
    let bare = name.strip_prefix('/').unwrap_or(name);
    if bare.is_empty() || bare.len() > 255 || bare.contains(['/', '\0']) {
        return Err(Error::bad_argument(format!(
            "a POSIX segment's name has from 1 to 255 bytes and no slash, unlike {name:?}"
        )));
    }
    Ok(format!("/{bare}"))
}

fn open(path: &str, flags: OFlag) -> nix::Result<File> {
    descriptors::reserve_standard()?;
    shm_open(path, flags | OFlag::O_CLOEXEC | OFlag::O_NONBLOCK, Mode::S_IRUSR | Mode::S_IWUSR).map(File::from)
}

fn check_room(file: &File, name: &str, layout: &Layout) -> Result<()> {
    let len = file.metadata().cannot(format_args!("read POSIX segment {name:?}"))?.len();
    if len < layout.bytes() as u64 {
        let expected = format!("{} bytes for {} {:?}", layout.bytes(), layout.dtype(), layout.shape());
        return Err(Error::wrong_shape(format!("POSIX segment {name:?}"), expected, format!("{len} bytes")));
    }
    Ok(())
}

impl Tensor {
    /// A frozen copy of the start of a named POSIX segment, taken as elements in row-major order.
    pub fn from_posix_segment(name: &str, dtype: DType, shape: &[usize]) -> Result<Self> {
        let (layout, action) = (Layout::new(UNNAMED, dtype, shape)?, format!("read POSIX segment {name:?}"));
        let mut file = open(&path_of(name)?, OFlag::O_RDONLY).cannot(&action)?;
        check_room(&file, name, &layout)?;
        Self::frozen_from(layout, |bytes| file.read_exact(bytes).cannot(action))
    }

    /// Copies the elements to the start of a named POSIX segment, which is made if there is none. It
    /// lasts until someone unlinks it. Where `/dev/shm` has no room, nothing is written.
    pub fn to_posix_segment(&self, name: &str) -> Result<()> {
        let (path, action) = (path_of(name)?, format!("write POSIX segment {name:?}"));
        budget::require_file(self.bytes()).cannot(&action)?;
        let fill = |mut file: File| {
            if self.bytes() > 0 {
                posix_fallocate(&file, 0, self.bytes() as i64).cannot(&action)?;
            }
            self.for_each_block(1 << 20, |block| file.write_all(block).cannot(&action))
        };
        match open(&path, OFlag::O_RDWR | OFlag::O_CREAT | OFlag::O_EXCL) {
            Err(Errno::EEXIST) => {
                let file = open(&path, OFlag::O_RDWR).cannot(&action)?;
                check_room(&file, name, &self.layout).and_then(|()| fill(file))
            }
            made => {
                let file = made.cannot(&action)?;
                budget::require(self.bytes(), &action).and_then(|()| fill(file)).inspect_err(|_| _ = shm_unlink(&*path))
            }
        }
    }
}
