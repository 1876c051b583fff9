//! The pieces that errors' messages are made of.

use std::fmt::{self, Display};

use bytesize::ByteSize;

/// What needs how much memory, and how much there is.
pub(super) struct Shortage<'a> {
    pub what: &'a str,
    pub needed: u64,
    pub available: u64,
}

impl Display for Shortage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self { what: action, needed: 0, .. } => write!(f, "there is not enough memory to {action}"),
            Self { what, needed, available } => {
                write!(f, "{what} needs {} of memory and {} is available", ByteSize(needed), ByteSize(available))
            }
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

/// The ranks that were waiting when another failed, and what they were waiting at.
pub(super) struct Waiters<'a> {
    pub ranks: &'a [usize],
    pub at: &'a str,
}

impl Display for Waiters<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.ranks {
            [] => Ok(()),
            ranks => write!(f, " while {} waited at {}", Ranks(ranks), self.at),
        }
    }
}

/// The names that do exist, to follow one that does not.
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

/// Which end of its range an ID is beyond.
pub(super) struct BrokenBound<'a> {
    pub id: i64,
    pub owner: &'a str,
    pub count: usize,
    pub unit: &'a str,
}

impl Display for BrokenBound<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, owner, count, unit } = *self;
        if id < 0 { f.write_str("IDs start at 0") } else { write!(f, "{owner} has {count} {unit}") }
    }
}

/// What would help, to end a message with, where that is known.
pub(super) struct Cure<'a>(pub &'a Option<String>);

impl Display for Cure<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            Some(cure) => write!(f, "; {cure}"),
            None => Ok(()),
        }
    }
}
