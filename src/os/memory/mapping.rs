//! An owned range of the address space, on a huge-page boundary where it is large enough.

use std::ffi::c_int;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::os::fd::BorrowedFd;
use std::ptr::NonNull;

use nix::errno::Errno;
use nix::libc;
use nix::sys::mman::{MRemapFlags, MapFlags, ProtFlags, mmap, mmap_anonymous, mremap, munmap};

pub(in crate::os) const HUGE_PAGE: usize = 2 << 20;
pub(in crate::os) const READ_WRITE: ProtFlags = ProtFlags::PROT_READ.union(ProtFlags::PROT_WRITE);

/// The length that holds `bytes`: never zero, and whole huge pages from one upwards.
pub(in crate::os) fn padded(bytes: usize) -> usize {
    if bytes < HUGE_PAGE { bytes.max(1) } else { bytes.next_multiple_of(HUGE_PAGE) }
}

#[derive(Debug)]
pub(in crate::os) struct Mapping {
    start: NonNull<u8>,
    len: usize,
}

// SAFETY: a mapping is only an address range. Its owners decide how the memory is accessed.
unsafe impl Send for Mapping {}
// SAFETY: as above.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Maps zeroed private memory of `padded(bytes)`.
    pub fn anonymous(bytes: usize, protection: ProtFlags) -> nix::Result<Self> {
        let len = padded(bytes);
        let slack = if len < HUGE_PAGE { 0 } else { HUGE_PAGE };
        let total = NonZeroUsize::new(len + slack).ok_or(Errno::EINVAL)?;
        // SAFETY: the kernel picks a free range, so nothing is replaced.
        let base = unsafe { mmap_anonymous(None, total, protection, MapFlags::MAP_PRIVATE)? }.cast::<u8>();
        let before = if slack == 0 { 0 } else { base.addr().get().wrapping_neg() % HUGE_PAGE };
        // SAFETY: `before < slack`, so the aligned range and both offcuts lie in the new mapping.
        let (start, end) = unsafe { (base.add(before), base.add(before + len)) };
        drop((Self { start: base, len: before }, Self { start: end, len: slack - before }));
        Ok(Self { start, len })
    }

    /// Maps the first `padded(bytes)` of a file.
    pub fn file(file: BorrowedFd<'_>, bytes: usize, protection: ProtFlags, flags: MapFlags) -> nix::Result<Self> {
        Self::part_of_file(file, 0..bytes, protection, flags)
    }

    /// Maps `padded(range.len())` of a file, from the start of a page.
    pub fn part_of_file(
        file: BorrowedFd<'_>,
        range: Range<usize>,
        protection: ProtFlags,
        flags: MapFlags,
    ) -> nix::Result<Self> {
        let (place, offset) = (Self::anonymous(range.len(), ProtFlags::PROT_NONE)?, range.start as libc::off_t);
        let len = NonZeroUsize::new(place.len).ok_or(Errno::EINVAL)?;
        // SAFETY: this replaces exactly the range that `place` reserved and that nothing points into.
        unsafe { mmap(Some(place.start.addr()), len, protection, flags | MapFlags::MAP_FIXED, file, offset)? };
        Ok(place)
    }

    /// Moves this mapping to the addresses of `other`, in one step for all threads.
    ///
    /// # Safety
    /// It is as long as `other`, shows the same bytes unless those may change, and allows every access that `other`
    /// does.
    pub unsafe fn replace(self, other: &Self) -> nix::Result<()> {
        let flags = MRemapFlags::MREMAP_MAYMOVE | MRemapFlags::MREMAP_FIXED;
        // SAFETY: nothing points into this range, and the caller vouches for what points into the other.
        unsafe { mremap(self.start.cast(), self.len, other.len, flags, Some(other.start.cast()))? };
        std::mem::forget(self);
        Ok(())
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn advise(&self, range: Range<usize>, advice: Advice) -> nix::Result<()> {
        assert!(range.start <= range.end && range.end <= self.len);
        // SAFETY: the range lies in this mapping, and no `Advice` changes what it holds.
        Errno::result(unsafe { libc::madvise(self.start().add(range.start).cast(), range.len(), advice as c_int) })
            .map(drop)
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if self.len > 0 {
            // SAFETY: the range is ours, and every borrow of it has ended with its owner.
            let _ = unsafe { munmap(self.start.cast(), self.len) };
        }
    }
}

#[derive(Clone, Copy)]
#[repr(i32)]
pub(in crate::os) enum Advice {
    DontFork = libc::MADV_DONTFORK,
    DoFork = libc::MADV_DOFORK,
    HugePages = libc::MADV_HUGEPAGE,
    Populate = libc::MADV_POPULATE_WRITE,
    /// `MADV_COLLAPSE`, of Linux 6.1, which `libc` names for glibc alone.
    Collapse = 25,
}
