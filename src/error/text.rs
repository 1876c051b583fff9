//! The pieces that errors' messages are made of.

use std::fmt::{self, Display};

use bytesize::ByteSize;

use super::Failure;

impl Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Signal(number) => match nix::sys::signal::Signal::try_from(*number) {
                Ok(signal) => write!(f, "was killed by {signal}"),
                Err(_) => write!(f, "was killed by signal {number}"),
            },
            Self::Exit(status) => write!(f, "exited with status {status}"),
            Self::Panic(_) => f.write_str("panicked"),
            Self::Error(_) => f.write_str("failed"),
            Self::Returned => f.write_str("had returned"),
            Self::Vanished => f.write_str("ended without leaving its group"),
        }
    }
}

pub(super) struct Shortage<'a>(pub &'a str, pub u64, pub u64);

impl Display for Shortage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self(action, 0, _) => write!(f, "there is not enough memory to {action}"),
            Self(what, needed, available) => {
                write!(f, "{what} needs {} of memory and {} is available", ByteSize(needed), ByteSize(available))
            }
        }
    }
}

pub(super) struct Detail<'a>(pub &'a Failure);

impl Display for Detail<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Failure::Panic(message) => write!(f, ": {message}"),
            Failure::Error(error) => write!(f, ": {error}"),
            _ => Ok(()),
        }
    }
}

/// Reads as `a`, `a and b` or `a, b and c`. A long list is cut short.
pub(crate) struct List<'a, T>(pub &'a [T]);

impl<T: Display> Display for List<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 16;
        for (i, item) in self.0.iter().enumerate() {
            match i {
                0 => write!(f, "{item}")?,
                _ if i + 1 == self.0.len() => write!(f, " and {item}")?,
                SHOWN => return write!(f, " and {} more", self.0.len() - SHOWN),
                _ => write!(f, ", {item}")?,
            }
        }
        Ok(())
    }
}

/// Reads as `rank 1` or `ranks 0, 1 and 3`.
pub(crate) struct Ranks<'a>(pub &'a [usize]);

impl Display for Ranks<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank{} {}", if self.0.len() == 1 { "" } else { "s" }, List(self.0))
    }
}

pub(super) struct Waiters<'a>(pub &'a [usize], pub &'a str);

impl Display for Waiters<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [] => Ok(()),
            ranks => write!(f, " while {} waited at {}", Ranks(ranks), self.1),
        }
    }
}

pub(super) struct Choices<'a>(pub &'a [String]);

impl Display for Choices<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [] => Ok(()),
            [only] => write!(f, "; there is only {only}"),
            names => write!(f, "; there are {}", List(names)),
        }
    }
}

pub(super) struct Bound<'a>(pub i64, pub &'a str, pub usize, pub &'a str);

impl Display for Bound<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self(id, owner, count, unit) = *self;
        if id < 0 { f.write_str("IDs start at 0") } else { write!(f, "{owner} has {count} {unit}") }
    }
}
