//! Software prefetch.

pub(crate) const CACHE_LINE: usize = 64;

/// Asks for the cache line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch neither faults nor changes memory, and every x86-64 has SSE.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    #[cfg(target_arch = "aarch64")]
    // SAFETY: a prefetch neither faults nor changes memory.
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
}

/// Asks for `items[index]`, which need not exist.
#[inline(always)]
pub(crate) fn prefetch_item<T>(items: &[T], index: usize) {
    prefetch(items.as_ptr().wrapping_add(index));
}

/// Asks for the lines of `len` bytes, up to where the hardware's own prefetcher takes over.
#[inline(always)]
pub(crate) fn prefetch_range(start: *const u8, len: usize) {
    let lead = start.addr() % CACHE_LINE;
    for offset in (0..lead + len.min(1024)).step_by(CACHE_LINE) {
        prefetch(start.wrapping_sub(lead).wrapping_add(offset));
    }
}
