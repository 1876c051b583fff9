//! Who may read and write a file, so that the file which replaces it is no more open.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
use std::path::Path;

use rustix::fs::XattrFlags;

/// The extended attribute that holds a file's access control list.
const ACL: &str = "system.posix_acl_access";
const LARGEST_ATTRIBUTE: usize = 64 << 10;
const GROUP_BITS: u32 = 0o070;

/// A file's mode, owners and access control list.
#[derive(Clone, Debug)]
pub struct Access {
    mode: u32,
    user: Option<u32>,
    group: u32,
    acl: Option<Vec<u8>>,
}

impl Access {
    /// That of the regular file at `path`, if there is one. Only its metadata is read.
    pub fn of(path: &Path) -> Option<Self> {
        let metadata = fs::metadata(path).ok().filter(fs::Metadata::is_file)?;
        let mut list = Vec::with_capacity(LARGEST_ATTRIBUTE);
        let has_list = rustix::fs::getxattr(path, ACL, rustix::buffer::spare_capacity(&mut list)).is_ok();
        Some(Self {
            mode: metadata.mode() & 0o666,
            // Anyone can make a link to a file of their own.
            user: (!path.is_symlink()).then_some(metadata.uid()),
            group: metadata.gid(),
            acl: has_list.then(|| list.as_slice().into()),
        })
    }

    /// What lets in nobody whom either of the two keeps out.
    pub fn narrowed_by(mut self, other: &Self) -> Self {
        self.mode &= other.mode;
        if self.user != other.user {
            self.user = None;
        }
        if self.group != other.group || self.acl != other.acl {
            self.mode &= !GROUP_BITS;
            self.acl = None;
        }
        self
    }

    /// Gives this access to a new file, or less where the umask or a lack of rights says so.
    pub fn give_to(&self, file: &File) -> io::Result<()> {
        // Only root can give a file away, and others can choose only among their own groups.
        let _ = fchown(file, self.user, None);
        let _ = fchown(file, None, Some(self.group));
        let has_group = file.metadata()?.gid() == self.group;
        // A list that the folder handed down would let in users whom the old file did not.
        let _ = rustix::fs::fremovexattr(file, ACL);

        let mode = match &self.acl {
            None if has_group => self.mode & !umask(),
            Some(list) if has_group && rustix::fs::fsetxattr(file, ACL, list, XattrFlags::empty()).is_ok() => self.mode,
            _ => self.mode & !GROUP_BITS & !umask(),
        };
        // Where a file system has no modes, the file stays as it was made, which is private.
        let _ = file.set_permissions(Permissions::from_mode(mode));
        Ok(())
    }
}

/// The system call that tells it also changes it, for all threads.
fn umask() -> u32 {
    let status = procfs::process::Process::myself().and_then(|process| process.status());
    status.ok().and_then(|status| status.umask).unwrap_or(0o022)
}
