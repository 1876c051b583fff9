//! The kinds of error, and errors that a binding raises itself.

use std::any::Any;
use std::fmt::Display;

pub use crate::error::Language;
use crate::error::{Blames, Error, panic_message};

macro_rules! kinds {
    ($($name:ident = $number:literal),*) => {
        /// The variant of an [`Error`]. Its number is the status in C, and never changes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[repr(i32)]
        pub enum Kind {
            $(#[doc = concat!("[`Error::", stringify!($name), "`].")] $name = $number),*
        }

        impl Kind {
            /// Every kind, in the order of their numbers.
            pub const ALL: &[Self] = &[$(Self::$name),*];

            /// The kind of `error`.
            pub fn of(error: &Error) -> Self {
                match error {
                    $(Error::$name { .. } => Self::$name,)*
                    // C has one status for a callback's own error and for a bug.
                    Error::Internal { .. } => Self::Other,
                    Error::ReadOnly { .. } => Self::Frozen,
                }
            }
        }
    };
}

kinds! {
    Other = 1, Invalid = 2, Os = 3, OutOfMemory = 4, NotFound = 5, AlreadyExists = 6, WrongDType = 7, WrongShape = 8,
    OutOfRange = 9, Frozen = 10, NotFrozen = 11, Elsewhere = 12, TornRow = 13, BadFile = 14, BadLine = 15,
    Refused = 16, Gone = 17, Threaded = 18, RankFailed = 19, SamplerFailed = 20, CollectiveMismatch = 21, Timeout = 22,
    Unavailable = 23, Skipped = 24, Assertion = 25
}

/// [`Error::Invalid`].
pub fn invalid(reason: impl Display) -> Error {
    Error::bad_argument(reason)
}

/// [`Error::Invalid`], for an ID that a stage has found out of range. It blames a request that has this ID.
pub fn invalid_id(reason: impl Display, id: i64) -> Error {
    Error::Invalid { reason: reason.to_string(), blames: Blames::SourceOfId(id) }
}

/// [`Error::Invalid`], for an original ID that a stage has not found. It blames a request that has this ID.
pub fn unknown_name(reason: impl Display, name: String) -> Error {
    Error::Invalid { reason: reason.to_string(), blames: Blames::SourceOfName(name) }
}

/// The original ID for whose absence this is the error, if it is one.
pub fn name_at_fault(error: &Error) -> Option<&str> {
    if let Error::Invalid { blames: Blames::SourceOfName(name), .. } = error { Some(name) } else { None }
}

/// [`Error::Internal`].
pub fn internal(reason: impl Display) -> Error {
    Error::internal(reason)
}

/// [`Error::Gone`].
pub fn gone(what: impl Display) -> Error {
    Error::Gone { what: what.to_string() }
}

/// [`Error::NotFound`].
pub fn not_found(what: impl Display, known: impl IntoIterator<Item: Display>) -> Error {
    Error::not_found(what, known)
}

/// [`Error::WrongDType`].
pub fn wrong_dtype(what: impl Display, expected: impl Display, found: impl Display) -> Error {
    Error::wrong_dtype(what, expected, found)
}

/// [`Error::WrongShape`].
pub fn wrong_shape(what: impl Display, expected: impl Display, found: impl Display) -> Error {
    Error::wrong_shape(what, expected, found)
}

/// [`Error::OutOfRange`].
pub fn out_of_range(place: impl Display, id: i64, owner: impl Display, count: usize, unit: &str) -> Error {
    Error::out_of_range(place, id, owner, count, unit)
}

/// The error for a panic that a binding has caught.
pub fn panicked(payload: &(dyn Any + Send)) -> Error {
    Error::internal(format!("hivemem panicked, which is a bug: {}", panic_message(payload)))
}
