//! An allocator for a program that would rather exit with an error than abort.

use std::alloc::{GlobalAlloc, Layout, System};

use nix::libc;

/// The system's allocator. Where that has no memory, the process says so and exits with status 1.
pub struct ExitingAllocator;

#[inline]
fn or_exit(memory: *mut u8) -> *mut u8 {
    const MESSAGE: &str = "error: there is not enough memory to go on; a limit such as ulimit -v may be too low\n";
    if memory.is_null() {
        // SAFETY: the message is readable for its length, and neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
    memory
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for ExitingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that the system's allocator needs.
        or_exit(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        or_exit(unsafe { System.realloc(memory, layout, bytes) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}
