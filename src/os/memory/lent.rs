//! Memory that another runtime owns, and may write at any time.

use std::sync::atomic::AtomicU8;

use nix::libc;
use procfs::ProcResult;
use procfs::process::{MemoryPageFlags, PageInfo, Process};

use crate::os::memory::mapping::{Advice, HUGE_PAGE};
use crate::os::memory::segment::racy_copy;

/// Copies bytes out, as if by a relaxed load of each.
#[inline]
pub(crate) fn read(from: &[AtomicU8], out: &mut [u8]) {
    assert_eq!(from.len(), out.len());
    // SAFETY: both ranges are valid and equally long, and `out` is borrowed exclusively.
    unsafe { racy_copy(out.as_mut_ptr(), from.as_ptr().cast(), out.len()) }
}

/// Has the kernel move `bytes` to huge pages, on which a gather is faster. Their values and addresses stay.
pub fn use_huge_pages(bytes: &[AtomicU8]) {
    if let Err(error) = collapse_own_pages(bytes) {
        tracing::debug!(%error, "lent memory stays on small pages, which only costs speed");
    }
}

/// Any other page would cost memory: one that is shared since a fork would be copied, a file's would be read, and
/// one that was never written would be made.
fn collapse_own_pages(bytes: &[AtomicU8]) -> ProcResult<()> {
    let lead = bytes.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
    if bytes.len() < lead + HUGE_PAGE {
        return Ok(());
    }
    let (mut pages, page_size) = (Process::myself()?.pagemap()?, procfs::page_size() as usize);
    for huge_page in bytes[lead..].chunks_exact(HUGE_PAGE) {
        let first = huge_page.as_ptr().addr() / page_size;
        if pages.get_range_info(first..first + HUGE_PAGE / page_size)?.iter().all(is_own) {
            // SAFETY: the range is mapped, and the advice does not change what it holds. A refusal only costs speed.
            unsafe { libc::madvise(huge_page.as_ptr().cast_mut().cast(), HUGE_PAGE, Advice::Collapse as libc::c_int) };
        }
    }
    Ok(())
}

fn is_own(page: &PageInfo) -> bool {
    let PageInfo::MemoryPage(flags) = page else { return false };
    flags.contains(MemoryPageFlags::PRESENT | MemoryPageFlags::MMAP_EXCLUSIVE) && !flags.contains(MemoryPageFlags::FILE)
}
