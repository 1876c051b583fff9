//! The language in which the program calls hivemem, and in which messages name its options.
//!
//! The command, the Python extension and the C library each link a copy of this crate of their own, and say once what
//! they are. So a message is spelled as it is written, and no finished text is ever changed.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

/// A way of calling hivemem.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// The crate itself, which is the default.
    Rust,
    /// The `hivemem` command.
    Command,
    /// The Python package.
    Python,
    /// The C library, and the C++ headers over it.
    C,
}

static CURRENT: AtomicU8 = AtomicU8::new(Language::Rust as u8);

impl Language {
    const ALL: [Self; 4] = [Self::Rust, Self::Command, Self::Python, Self::C];

    /// Has all later messages name options as this language does.
    #[inline]
    pub fn make_current(self) {
        // The C library has no start of its own, so each of its calls comes here. A load costs other cores nothing.
        if CURRENT.load(Relaxed) != self as u8 {
            CURRENT.store(self as u8, Relaxed);
        }
    }

    pub(crate) fn current() -> Self {
        Self::ALL[usize::from(CURRENT.load(Relaxed))]
    }
}
