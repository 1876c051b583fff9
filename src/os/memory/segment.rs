//! Segments: memfds of a sealed size, and their mappings.
//!
//! A segment starts as a [`Draft`], which one process fills through a plain slice. It then becomes
//! [`Frozen`], which the kernel keeps anyone from writing, or [`Shared`], which any process may
//! write at any time and which is therefore reached through atomics alone.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fmt::Display;
use std::fs::File;
use std::ops::Range;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;
use std::{io, slice, thread};

use memfd::{FileSeal, Memfd, MemfdOptions};
use nix::errno::Errno;
use nix::fcntl::{FallocateFlags, FcntlArg, OFlag, fallocate, fcntl};
use nix::sys::mman::{MapFlags, ProtFlags};
use nix::sys::stat::{Mode, fchmod, fstat};

use crate::error::{Context, Error, Result};
use crate::os::cache_lock::lock_cache;
use crate::os::limits::address_space;
use crate::os::memory::budget;
use crate::os::memory::mapping::{Advice, HUGE_PAGE, Mapping, READ_WRITE, padded};
use crate::os::sync::parallel;
use crate::os::{cpu, descriptors};

static OPEN_DRAFTS: AtomicUsize = AtomicUsize::new(0);

/// Whether a draft exists. A forked child would lack its memory.
pub(in crate::os) fn draft_is_open() -> bool {
    OPEN_DRAFTS.load(Relaxed) > 0
}

struct Counted;

impl Counted {
    fn new() -> Self {
        OPEN_DRAFTS.fetch_add(1, Relaxed);
        Self
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        OPEN_DRAFTS.fetch_sub(1, Relaxed);
    }
}

/// A zeroed segment that only this process maps.
pub(crate) struct Draft {
    file: Memfd,
    mapping: Mapping,
    _counted: Counted,
}

impl Draft {
    /// Takes all the memory now, so that no later access can fail for want of it.
    pub fn new(bytes: usize, what: impl Display) -> Result<Self> {
        budget::require(bytes, &what)?;
        address_space::require(padded(bytes), &what)?;
        Self::allocate(padded(bytes)).cannot(format_args!("create shared memory for {what}"))
    }

    fn allocate(len: usize) -> io::Result<Self> {
        budget::require_file(len)?;
        descriptors::reserve_standard()?;
        let file = MemfdOptions::new().allow_sealing(true).create("hivemem").map_err(into_io)?;
        file.as_file().set_len(len as u64)?;
        file.add_seals(&[FileSeal::SealShrink, FileSeal::SealGrow]).map_err(into_io)?;
        let mapping = Mapping::file(file.as_file().as_fd(), len, READ_WRITE, MapFlags::MAP_SHARED)?;
        // A writable mapping in any child, even an idle one, would keep the segment from freezing.
        mapping.advise(0..len, Advice::DontFork)?;

        const PIECE: usize = 16 * HUGE_PAGE;
        parallel::for_each(parallel::ALL_CORES, (0..len).step_by(PIECE), |start| {
            let piece = start..len.min(start + PIECE);
            if piece.len() >= HUGE_PAGE {
                // The kernel collapses only those huge pages in which some page exists.
                for offset in piece.clone().step_by(HUGE_PAGE) {
                    file.as_file().write_all_at(&[0], offset as u64)?;
                }
                collapse(&mapping, piece.clone());
            }
            loop {
                match fallocate(file.as_file(), FallocateFlags::empty(), start as i64, piece.len() as i64) {
                    Err(Errno::EINTR) => {}
                    result => return result.map_err(io::Error::from),
                }
            }
        })?;
        Ok(Self { file, mapping, _counted: Counted::new() })
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: this is the only mapping of the segment, and `&mut self` is the only way to it.
        unsafe { slice::from_raw_parts_mut(self.mapping.start(), self.mapping.len()) }
    }

    pub fn freeze(self) -> Result<Frozen> {
        let Self { file, mapping, .. } = self;
        drop(mapping);
        let unmapped = Unmapped(file);
        unmapped.seal_writes().cannot("seal shared memory")?;
        unmapped.map_frozen()
    }

    pub fn share(self) -> Result<Shared> {
        let Self { file, mapping, .. } = self;
        mapping.advise(0..mapping.len(), Advice::DoFork).cannot("share memory")?;
        Ok(Shared { file, mapping, is_writable: true })
    }
}

fn collapse(mapping: &Mapping, range: Range<usize>) {
    if let Err(errno) = mapping.advise(range, Advice::Collapse) {
        tracing::debug!(%errno, "part of a segment stays on small pages, which only costs speed");
    }
}

/// What tells a memfd from any other.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Identity {
    device: u64,
    inode: u64,
    /// The seconds and nanoseconds of its last change, since inode numbers wrap around.
    changed: [i64; 2],
}

/// A segment that this value does not map. Its descriptor may have come from anywhere.
#[derive(Debug)]
pub(crate) struct Unmapped(Memfd);

impl Unmapped {
    pub fn new(descriptor: OwnedFd) -> Result<Self> {
        Memfd::try_from_fd(descriptor).map(Self).map_err(|_| Error::refused("a descriptor that was sent is no segment"))
    }

    /// The kernel refuses while any process has a mapping that could write. It also does for as
    /// long as a page is pinned, or a child that another thread forked has yet to call `exec`. Those
    /// two pass.
    pub fn seal_writes(&self) -> io::Result<()> {
        let mut pause = Duration::from_millis(1);
        loop {
            match self.0.add_seals(&[FileSeal::SealWrite, FileSeal::SealSeal]).map_err(into_io) {
                Err(error) if error.kind() == io::ErrorKind::ResourceBusy && pause.as_secs() == 0 => {
                    thread::sleep(pause);
                    pause *= 2;
                }
                result => return result,
            }
        }
    }

    fn identity(&self) -> Result<Identity> {
        let file = self.0.as_file().metadata().cannot("map shared memory")?;
        Ok(Identity { device: file.dev(), inode: file.ino(), changed: [file.ctime(), file.ctime_nsec()] })
    }

    pub fn is_sealed_against_writes(&self) -> bool {
        self.0.seals().is_ok_and(|seals| seals.contains(&FileSeal::SealWrite))
    }

    pub fn map_frozen(self) -> Result<Frozen> {
        // Kernels before 6.7 refuse even a read-only shared mapping of a write-sealed memfd. A
        // private one that is never written shows the very same pages.
        let mapping =
            self.map(&[FileSeal::SealShrink, FileSeal::SealWrite], ProtFlags::PROT_READ, MapFlags::MAP_PRIVATE)?;
        Ok(Frozen { file: self.0, mapping })
    }

    pub fn map_shared(self) -> Result<Shared> {
        let mapping = self.map(&[FileSeal::SealShrink], READ_WRITE, MapFlags::MAP_SHARED)?;
        Ok(Shared { file: self.0, mapping, is_writable: true })
    }

    /// Like [`map_shared`](Self::map_shared), but the descriptor may be [read-only](reopen_read_only).
    pub fn map_as_opened(self) -> Result<Shared> {
        let flags = fcntl(self.0.as_file(), FcntlArg::F_GETFL).cannot("map shared memory")?;
        if flags & OFlag::O_ACCMODE.bits() != OFlag::O_RDONLY.bits() {
            return self.map_shared();
        }
        let mapping = self.map(&[FileSeal::SealShrink], ProtFlags::PROT_READ, MapFlags::MAP_SHARED)?;
        Ok(Shared { file: self.0, mapping, is_writable: false })
    }

    fn map(&self, needed: &[FileSeal], protection: ProtFlags, flags: MapFlags) -> Result<Mapping> {
        // The size counts only once it is known to be sealed.
        let seals = self.0.seals().map_err(into_io).cannot("map shared memory")?;
        let len = self.0.as_file().metadata().cannot("map shared memory")?.len() as usize;
        if !needed.iter().all(|seal| seals.contains(seal)) || len != padded(len) {
            return Err(Error::refused("a segment that was sent is not sealed as it should be"));
        }
        address_space::require(len, "a mapping of shared memory")?;
        let mapping = Mapping::file(self.0.as_file().as_fd(), len, protection, flags).cannot("map shared memory")?;
        if len >= HUGE_PAGE {
            collapse(&mapping, 0..len);
        }
        Ok(mapping)
    }
}

/// What tells a segment from the others that exist now, whichever descriptor leads to it.
pub(crate) fn inode_of(segment: BorrowedFd<'_>) -> Result<u64> {
    Ok(fstat(segment).cannot("look at shared memory")?.st_ino)
}

/// Another descriptor of a segment, through which the kernel lets nobody write.
pub(crate) fn reopen_read_only(segment: BorrowedFd<'_>) -> Result<OwnedFd> {
    let action = "open shared memory as read-only";
    // A memfd starts with a mode that would let any holder open it again for writing, in this same way.
    fchmod(segment, Mode::from_bits_truncate(0o644)).and_then(|()| descriptors::reserve_standard()).cannot(action)?;
    Ok(File::open(format!("/proc/self/fd/{}", segment.as_raw_fd())).cannot(action)?.into())
}

fn into_io(error: memfd::Error) -> io::Error {
    let (memfd::Error::Create(error) | memfd::Error::AddSeals(error) | memfd::Error::GetSeals(error)) = error;
    error
}

/// A segment that no process can write.
#[derive(Debug)]
pub(crate) struct Frozen {
    file: Memfd,
    mapping: Mapping,
}

impl Frozen {
    pub fn map(descriptor: OwnedFd) -> Result<Self> {
        Unmapped::new(descriptor)?.map_frozen()
    }

    /// Like [`map`](Self::map), but a segment that comes again takes no second descriptor or mapping.
    pub fn map_once(descriptor: OwnedFd) -> Result<Arc<Self>> {
        static MAPPED: Mutex<BTreeMap<Identity, Weak<Frozen>>> = Mutex::new(BTreeMap::new());
        let segment = Unmapped::new(descriptor)?;
        let identity = segment.identity()?;
        if let Some(known) = lock_cache(&MAPPED).and_then(|mapped| mapped.get(&identity)?.upgrade()) {
            return Ok(known);
        }
        let new = Arc::new(segment.map_frozen()?);
        if let Some(mut mapped) = lock_cache(&MAPPED) {
            mapped.retain(|_, segment| segment.strong_count() > 0);
            mapped.insert(identity, Arc::downgrade(&new));
        }
        Ok(new)
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_file().as_fd()
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the seals keep the memory from changing or shrinking while it is mapped.
        unsafe { slice::from_raw_parts(self.mapping.start(), self.mapping.len()) }
    }

    /// Maps `range` again, so that a write goes to a private copy of its page.
    pub fn map_copy_on_write(&self, range: Range<usize>) -> Result<CopyOnWrite> {
        let (start, flags) = (range.start / HUGE_PAGE * HUGE_PAGE, MapFlags::MAP_PRIVATE | MapFlags::MAP_NORESERVE);
        address_space::require(range.end - start, "a mapping of shared memory")?;
        let mapping = Mapping::part_of_file(self.descriptor(), start..range.end, READ_WRITE, flags)
            .cannot("map shared memory")?;
        if mapping.len() >= HUGE_PAGE {
            collapse(&mapping, 0..mapping.len());
        }
        Ok(CopyOnWrite { mapping, offset: range.start - start })
    }
}

/// A range of a [`Frozen`] segment that foreign code may write.
pub(crate) struct CopyOnWrite {
    mapping: Mapping,
    offset: usize,
}

impl CopyOnWrite {
    pub fn start(&self) -> *mut u8 {
        self.mapping.start().wrapping_add(self.offset)
    }
}

/// A segment that any process may write at any time.
#[derive(Debug)]
pub(crate) struct Shared {
    file: Memfd,
    mapping: Mapping,
    /// If not, only relaxed loads may touch it.
    is_writable: bool,
}

/// A type that may lie in a [`Shared`] segment.
///
/// # Safety
/// It consists of atomic integers and padding alone, so that any bytes are a valid value, and a
/// write from elsewhere is no data race.
pub(crate) unsafe trait Atomic: Sync {}
// SAFETY: an atomic integer.
unsafe impl Atomic for AtomicU8 {}
// SAFETY: an atomic integer.
unsafe impl Atomic for AtomicU32 {}
// SAFETY: an atomic integer.
unsafe impl Atomic for AtomicU64 {}

/// The C library's `memcpy`, behind a pointer that the compiler cannot see through. The compiler thus
/// cannot assume that nobody else touches the bytes, and what the machine does is a series of relaxed
/// accesses. Rust's own atomics never use vector instructions.
///
/// # Safety
/// Both ranges are valid for `len` bytes, and do not overlap.
#[inline]
pub(in crate::os) unsafe fn racy_copy(to: *mut u8, from: *const u8, len: usize) {
    static COPY: unsafe extern "C" fn(*mut c_void, *const c_void, usize) -> *mut c_void = nix::libc::memcpy;
    if len > 0 {
        // SAFETY: the static is readable, and the caller vouches for the ranges.
        unsafe { (&raw const COPY).read_volatile()(to.cast(), from.cast(), len) };
    }
}

impl Shared {
    pub fn zeroed(bytes: usize, what: impl Display) -> Result<Self> {
        Draft::new(bytes, what)?.share()
    }

    pub fn map(descriptor: OwnedFd) -> Result<Self> {
        Unmapped::new(descriptor)?.map_shared()
    }

    pub(in crate::os) fn into_parts(self) -> (Mapping, OwnedFd) {
        (self.mapping, self.file.into_file().into())
    }

    pub fn unmap(self) -> Unmapped {
        Unmapped(self.file)
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.file.as_file().as_fd()
    }

    pub fn is_writable(&self) -> bool {
        self.is_writable
    }

    /// Puts another segment of the same length at this one's address and descriptor.
    pub fn switch_to(&self, other: Self) -> Result<()> {
        if other.len() != self.len() || !other.is_writable {
            return Err(Error::internal("a segment cannot stand in for one of another length"));
        }
        let (from, to) = (other.descriptor().as_raw_fd(), self.descriptor().as_raw_fd());
        // SAFETY: the mapping is as long and allows as much, and the bytes of a shared segment may change at any time.
        // The descriptor stays open, and this value's.
        unsafe {
            other
                .mapping
                .replace(&self.mapping)
                .and_then(|()| Errno::result(nix::libc::dup3(from, to, nix::libc::O_CLOEXEC)))
        }
        .map(drop)
        .cannot("map shared memory")
    }

    /// For foreign code, which orders its own accesses.
    pub fn start(&self) -> *mut u8 {
        self.mapping.start()
    }

    pub fn len(&self) -> usize {
        self.mapping.len()
    }

    /// `count` atomics from byte `offset` on. Accesses that may race must agree on their type.
    #[inline]
    pub fn atomics<A: Atomic>(&self, offset: usize, count: usize) -> &[A] {
        let room = self.mapping.len().checked_sub(offset);
        assert!(room.is_some_and(|room| count <= room / size_of::<A>()) && offset.is_multiple_of(align_of::<A>()));
        // SAFETY: the range is in bounds and aligned, the size is sealed, and `A` is `Atomic`.
        unsafe { slice::from_raw_parts(self.mapping.start().add(offset).cast(), count) }
    }

    #[inline]
    pub fn atomic<A: Atomic>(&self, offset: usize) -> &A {
        &self.atomics(offset, 1)[0]
    }

    /// Copies bytes out, as if by a relaxed load of each. The caller orders them against writers.
    #[inline]
    pub fn read(&self, offset: usize, out: &mut [u8]) {
        let from: &[AtomicU8] = self.atomics(offset, out.len());
        // SAFETY: both ranges are valid and equally long, and no slice lies in a shared segment.
        unsafe { racy_copy(out.as_mut_ptr(), from.as_ptr().cast(), out.len()) }
    }

    /// Copies bytes in, as if by a relaxed store of each. The caller orders them against readers.
    #[inline]
    pub fn write(&self, offset: usize, bytes: &[u8]) {
        let to: &[AtomicU8] = self.atomics(offset, bytes.len());
        // SAFETY: as in `read`, and atomics may be written through a shared reference.
        unsafe { racy_copy(to.as_ptr().cast_mut().cast(), bytes.as_ptr(), bytes.len()) }
    }

    #[inline]
    pub fn prefetch(&self, offset: usize, len: usize) {
        cpu::prefetch_range(self.mapping.start().wrapping_add(offset), len);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_kernel_refuses_to_write_or_resize_a_frozen_segment() {
        let mut draft = Draft::new(5000, "a test").unwrap();
        draft.bytes_mut()[4999] = 7;
        let frozen = draft.freeze().unwrap();
        let file = frozen.file.as_file();
        assert!(file.write_all_at(&[1], 4999).is_err());
        assert!(file.set_len(0).is_err() && file.set_len(1 << 20).is_err());
        assert_eq!(Mapping::file(file.as_fd(), 5000, READ_WRITE, MapFlags::MAP_SHARED).unwrap_err(), Errno::EPERM);
        assert_eq!(frozen.bytes()[4999], 7);
    }

    #[test]
    fn a_shared_segment_cannot_shrink_under_its_users() {
        assert!(Shared::zeroed(5000, "a test").unwrap().file.as_file().set_len(0).is_err());
    }

    #[test]
    fn a_segment_that_could_still_change_is_not_mapped_as_frozen() {
        let shared = Shared::zeroed(5000, "a test").unwrap();
        assert!(Frozen::map(shared.descriptor().try_clone_to_owned().unwrap()).is_err());
        let unsealed = MemfdOptions::new().allow_sealing(true).create("test").unwrap().into_file();
        unsealed.set_len(5000).unwrap();
        assert!(Shared::map(unsealed.into()).is_err());
    }

    #[test]
    fn a_large_segment_starts_on_a_huge_page_and_is_fully_backed() {
        let frozen = Draft::new(HUGE_PAGE + 1, "a test").unwrap().freeze().unwrap();
        assert_eq!(frozen.bytes().as_ptr().addr() % HUGE_PAGE, 0);
        assert_eq!(frozen.file.as_file().metadata().unwrap().blocks() * 512, 2 * HUGE_PAGE as u64);
    }

    #[test]
    fn copies_at_any_alignment_touch_only_their_range() {
        let shared = Shared::zeroed(40, "a test").unwrap();
        for offset in 0..=16 {
            for len in 0..=24 {
                shared.write(0, &[0; 40]);
                let bytes: Vec<u8> = (1..=len as u8).collect();
                shared.write(offset, &bytes);
                let (mut all, mut back, mut expected) = ([9; 40], vec![0; len], [0; 40]);
                shared.read(0, &mut all);
                shared.read(offset, &mut back);
                expected[offset..offset + len].copy_from_slice(&bytes);
                assert_eq!((all, back), (expected, bytes));
            }
        }
    }
}
