//! A hidden file that shows that a writer is at work in a folder.
//!
//! The writer holds a lock on it, which ends with its process. That lock only tells others what they may clear away. It
//! guards no data, since NFS may keep a lock to one machine.

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::thread;
use std::time::Duration;

use super::{Access, Folder};

/// A claim's name is this, its machine's tag, a hyphen, and its number.
const PREFIX: &str = ".hivemem-partial-";
/// Where its lock cannot tell, a claim of this age is taken to be abandoned.
const OLD: Duration = Duration::from_secs(3600);
/// How long a new claim waits for a writer that has taken it for abandoned.
const LONGEST_WAIT_MS: usize = 5000;

/// Dropping it removes its file.
pub(crate) struct Claim {
    pub folder: Folder,
    pub name: String,
    pub file: File,
    /// Whether its file is to stay, so that a later writer clears away what this one could not.
    pub stays: bool,
}

impl Claim {
    /// `number` is random. The file is no more open than `replaced`.
    pub fn new(folder: &Folder, number: u64, replaced: Option<&Access>) -> io::Result<Self> {
        let name = format!("{PREFIX}{}-{number:016x}", machine_tag());
        // Until it is locked, another writer may take the file for abandoned, and remove it.
        for _ in 0..100 {
            let folder = folder.try_clone()?;
            let claim = Self { file: folder.create_file(&name, replaced)?, folder, name: name.clone(), stays: false };
            // Whoever holds the lock is about to remove this name, so it cannot be used again before they are done.
            claim.wait_for_lock()?;
            if claim.stands() {
                return Ok(claim);
            }
        }
        Err(io::Error::new(ErrorKind::ResourceBusy, "another process keeps removing the hidden file"))
    }

    /// A file system may have no locks, and then this does nothing.
    fn wait_for_lock(&self) -> io::Result<()> {
        for _ in 0..LONGEST_WAIT_MS {
            if !matches!(self.file.try_lock(), Err(TryLockError::WouldBlock)) {
                return Ok(());
            }
            thread::sleep(Duration::from_millis(1));
        }
        Err(io::Error::new(ErrorKind::ResourceBusy, "another process keeps the hidden file locked"))
    }

    /// Whether nobody has cleared it away.
    pub fn stands(&self) -> bool {
        !self.folder.lacks_file(&self.name)
    }

    /// The number of the claim that has this name, if it is the name of one.
    pub fn number_in(name: &OsStr) -> Option<u64> {
        let (machine, number) = name.to_str()?.strip_prefix(PREFIX)?.split_once('-')?;
        if machine.len() != 8 || number.len() != 16 {
            return None;
        }
        u64::from_str_radix(number, 16).ok()
    }

    /// Whether the name is that of a claim, or of the folder that goes with one.
    pub fn is_hidden(name: &OsStr) -> bool {
        name.as_encoded_bytes().starts_with(PREFIX.as_bytes())
    }

    /// The file of the claim `name`, if its writer has ended, as far as can be told. Keep it until the claim is
    /// removed: its lock holds back a writer that has only just made the file.
    pub(super) fn if_abandoned(folder: &Folder, name: &str) -> Option<File> {
        let file = folder.open_file(name).ok()?;
        let age = file.metadata().and_then(|metadata| metadata.modified()).ok().and_then(|time| time.elapsed().ok());
        let is_old = age.is_some_and(|age| age > OLD);
        let is_abandoned = match file.try_lock_shared() {
            Ok(()) => is_old || name[PREFIX.len()..].starts_with(&machine_tag()),
            Err(TryLockError::WouldBlock) => false,
            Err(TryLockError::Error(_)) => is_old,
        };
        // If another has removed it since it was opened, the name may be a new claim's.
        let has_its_name = file.metadata().is_ok_and(|metadata| metadata.nlink() > 0);
        (is_abandoned && has_its_name).then_some(file)
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        if !self.stays {
            let _ = self.folder.remove_file(&self.name);
        }
    }
}

/// Random, and the same for all processes that one kernel runs, in whatever container.
pub(crate) fn boot_id() -> Vec<u8> {
    fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

fn machine_tag() -> String {
    format!("{:08x}", crc32fast::hash(&boot_id()))
}
