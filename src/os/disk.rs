//! Keeping the disk busy while a file is being written.

use std::fs::File;
use std::os::fd::AsRawFd;

use nix::libc::{SYNC_FILE_RANGE_WRITE, sync_file_range};

/// Sends what has been written to `file` on its way, so that a later sync has little left to wait for.
/// That sync still reports any error.
pub(crate) fn start_writing(file: &File) {
    // SAFETY: the call touches no memory of this process.
    unsafe { sync_file_range(file.as_raw_fd(), 0, 0, SYNC_FILE_RANGE_WRITE) };
}
