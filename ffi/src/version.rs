//! The release.

use std::ffi::c_char;

/// The release of this header. The soname has the major number, and changes only if the ABI breaks.
pub const HIVEMEM_VERSION_MAJOR: u32 = 0;
pub const HIVEMEM_VERSION_MINOR: u32 = 1;
pub const HIVEMEM_VERSION_PATCH: u32 = 0;
/// The release as one number that rises.
pub const HIVEMEM_VERSION: u32 = HIVEMEM_VERSION_MAJOR * 1000000 + HIVEMEM_VERSION_MINOR * 1000 + HIVEMEM_VERSION_PATCH;

/// The HIVEMEM_VERSION of the library that is loaded.
///
/// Ownership: none. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_version() -> u32 {
    HIVEMEM_VERSION
}

/// The release of the library that is loaded, as "MAJOR.MINOR.PATCH".
///
/// Ownership: the text is static. Threads: any.
#[unsafe(no_mangle)]
pub extern "C" fn hivemem_version_text() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}
