//! The one error type. It is plain data, so that a rank can hand it to the rest of its group.

mod advice;
mod language;
pub(crate) mod option_names;
mod text;

use std::fmt::{self, Display};
use std::io;
use std::path::Path;
use std::time::Duration;

pub(crate) use advice::{Advice, OptionName, TableKind, shell_word};
pub use language::Language;
use serde::{Deserialize, Serialize};
use text::{BrokenBound, Choices, Cure, Shortage, Waiters};
pub(crate) use text::{List, Ranks};

/// The result of a hivemem call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. The facts are fields, and the message gives the cause and then the cure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The operating system refused a call.
    #[error("cannot {action}: {reason}")]
    #[non_exhaustive]
    Os {
        /// What was tried, with the path if there is one.
        action: String,
        /// The `errno` value, if there is one.
        code: Option<i32>,
        /// The system's description.
        reason: String,
    },

    /// A file or folder does not hold what it should.
    #[error("{path}: {reason}")]
    #[non_exhaustive]
    BadFile {
        /// The file or folder.
        path: String,
        /// What is wrong with it.
        reason: String,
    },

    /// A line of a text file does not hold what it should.
    #[error("{path} line {line}{}: {reason}", .column.map(|at| format!(", column {at}")).unwrap_or_default())]
    #[non_exhaustive]
    BadLine {
        /// The file.
        path: String,
        /// The line, counted from 1.
        line: u64,
        /// The cell within the line, counted from 1, unless the whole line is at fault.
        column: Option<usize>,
        /// What is wrong with it.
        reason: String,
    },

    /// A request is beyond what the machine, the cgroup or a resource limit can give.
    #[error("{}{}", Shortage { what, needed: *.needed, available: *.available }, Cure(.cure))]
    #[non_exhaustive]
    OutOfMemory {
        /// What the memory was for.
        what: String,
        /// Bytes asked for, or 0 where the system itself refused and the sizes are not known.
        needed: u64,
        /// Bytes that could be had.
        available: u64,
        /// What would help, where that is known.
        cure: Option<String>,
    },

    /// An argument breaks a rule.
    #[error("{reason}")]
    #[non_exhaustive]
    Invalid {
        /// The rule, and how it was broken.
        reason: String,
        #[doc(hidden)]
        blames: Blames,
    },

    /// No tensor or type has this name.
    #[error("there is no {what}{}", Choices(.known))]
    #[non_exhaustive]
    NotFound {
        /// What was looked for.
        what: String,
        /// The names that do exist.
        known: Vec<String>,
    },

    /// The name is taken.
    #[error("{what} already exists{}", Cure(.cure))]
    #[non_exhaustive]
    AlreadyExists {
        /// What holds the name.
        what: String,
        /// What would help, where that is known.
        cure: Option<String>,
    },

    /// Elements are of another type than the call needs.
    #[error("{what} holds {found} values, where {expected} values are needed")]
    #[non_exhaustive]
    WrongDType {
        /// The tensor or array.
        what: String,
        /// The type that the call needs.
        expected: String,
        /// The type that it holds.
        found: String,
    },

    /// A length or a shape does not fit.
    #[error("{what}: expected {expected}, found {found}")]
    #[non_exhaustive]
    WrongShape {
        /// The tensor or array.
        what: String,
        /// The shape that the call needs.
        expected: String,
        /// The shape that it was given.
        found: String,
    },

    /// An ID is negative, or not below the number of nodes or rows.
    #[error("{place}: ID {id} is out of range, since {}", BrokenBound { id: *.id, owner, count: *.count, unit })]
    #[non_exhaustive]
    OutOfRange {
        /// Where the ID stands, such as `edge 7`.
        place: String,
        /// The ID.
        id: i64,
        /// What the ID points into.
        owner: String,
        /// How many members that has.
        count: usize,
        /// What its members are: `nodes` or `rows`.
        unit: String,
    },

    /// A frozen tensor was pushed to.
    #[error("{what} is frozen; push to a mutable copy of it instead")]
    #[non_exhaustive]
    Frozen {
        /// The tensor.
        what: String,
    },

    /// A mutable tensor was borrowed as a slice, which another process could change meanwhile.
    #[error("{what} is mutable and cannot be borrowed; pull its rows instead")]
    #[non_exhaustive]
    NotFrozen {
        /// The tensor.
        what: String,
    },

    /// A process died while it held a row lock, so a row may be half written.
    #[error(
        "process {pid} died while it held a row of {what}; restore the last checkpoint, or open the last saved copy"
    )]
    #[non_exhaustive]
    TornRow {
        /// The tensor.
        what: String,
        /// The process that died.
        pid: u32,
    },

    /// A tensor's rows were borrowed or changed in place, but other ranks hold them.
    #[error("{what} has rows at other ranks, since its group uses the channel transport; pull and push them instead")]
    #[non_exhaustive]
    Elsewhere {
        /// The tensor.
        what: String,
    },

    /// One process would not deal with another, such as one of another user or release.
    #[error("{reason}")]
    #[non_exhaustive]
    Refused {
        /// Why.
        reason: String,
    },

    /// A host, or the process that coordinates a group, has ended.
    #[error("{what} has ended")]
    #[non_exhaustive]
    Gone {
        /// The process.
        what: String,
    },

    /// A process with several threads tried to fork a group.
    #[error(
        "cannot fork ranks from a process with {threads} threads, since a lock that one holds \
         would stay held in every rank; fork before any thread starts, such as a host's, or use spawn{}",
        if Language::current() == Language::Rust { "; in a test, fork within hivemem::testing::isolated" } else { "" }
    )]
    #[non_exhaustive]
    Threaded {
        /// How many threads the process has.
        threads: usize,
    },

    /// A rank died, failed, or left while others still needed it. Its group is poisoned.
    #[error("rank {rank} (pid {pid}) {cause}{}{}", Waiters { ranks: .waiting, at }, .cause.detail())]
    #[non_exhaustive]
    RankFailed {
        /// The rank.
        rank: usize,
        /// Its process ID.
        pid: u32,
        /// How it ended.
        cause: Failure,
        /// The ranks that were waiting at that moment.
        waiting: Vec<usize>,
        /// What they were waiting at, or empty if there were none.
        at: String,
    },

    /// One of a loader's sampler processes ended. So does the epoch, and the next starts new ones.
    #[error("sampler process {pid} {cause}")]
    #[non_exhaustive]
    SamplerFailed {
        /// Its process ID.
        pid: u32,
        /// How it ended.
        cause: Failure,
    },

    /// Two ranks called different collectives. Their group is poisoned.
    #[error("rank {} called {} while rank {} called {}", .ranks[0], .calls[0], .ranks[1], .calls[1])]
    #[non_exhaustive]
    CollectiveMismatch {
        /// The two ranks.
        ranks: [usize; 2],
        /// What each of them called.
        calls: [String; 2],
    },

    /// A wait outlasted its timeout. If it was a collective, the group is poisoned.
    #[error("gave up after {after:?} of waiting for {what}")]
    #[non_exhaustive]
    Timeout {
        /// What never came.
        what: String,
        /// The timeout.
        after: Duration,
    },

    /// A servable cannot take a request now, as when its queue is full. It may later.
    #[error("{reason}")]
    #[non_exhaustive]
    Unavailable {
        /// Why.
        reason: String,
    },

    /// An error of the caller's own, from [`Error::other`].
    #[error("{message}")]
    #[non_exhaustive]
    Other {
        /// Its text.
        message: String,
    },

    /// A bug in hivemem, such as a panic that it has caught.
    #[error("{reason}")]
    #[non_exhaustive]
    Internal {
        /// What happened.
        reason: String,
    },

    /// A tensor that its owner has shared [as read-only](crate::Live::ReadOnly) was pushed to.
    #[error("{what} is shared as read-only; have its owner share it as writable, or push to a mutable copy")]
    #[non_exhaustive]
    ReadOnly {
        /// The tensor.
        what: String,
    },

    /// A test's rank has [skipped](crate::testing::skip) the test.
    #[error("{reason}")]
    #[non_exhaustive]
    Skipped {
        /// Why.
        reason: String,
    },

    /// Assertions have failed in a test's ranks.
    #[error("{message}")]
    #[non_exhaustive]
    Assertion {
        /// Each one's place and values.
        message: String,
    },
}

/// Who has broken the rule of an [`Error::Invalid`]. It is no part of the API.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Blames {
    /// The program, in a call of hivemem's.
    Caller,
    /// The program's input, which the program has refused.
    Input,
    /// Whoever gave this ID, which is out of range.
    SourceOfId(i64),
    /// Whoever gave this original ID or class, which there is not.
    SourceOfName(String),
}

/// How a rank ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Failure {
    /// A signal of this number killed it.
    Signal(i32),
    /// It exited with this status, and gave no result.
    Exit(i32),
    /// It panicked with this message.
    Panic(String),
    /// Its closure returned this error.
    Error(Box<Error>),
    /// It returned a result or left the group, but other ranks went on to wait for it.
    Returned,
    /// It is gone and its status is not known, since it joined by name or `SIGCHLD` is ignored.
    Vanished,
}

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

impl Failure {
    /// The panic's message or the error, to end a message with.
    fn detail(&self) -> String {
        match self {
            Self::Panic(message) => format!(": {message}"),
            Self::Error(error) => format!(": {error}"),
            _ => String::new(),
        }
    }
}

impl Error {
    /// Wraps an error of your own, so that a rank can return it.
    pub fn other(error: impl Display) -> Self {
        Self::Other { message: error.to_string() }
    }

    /// An error that blames the input. From a servable's stage, it is an HTTP status of 400.
    ///
    /// An [`Error::Invalid`] that a stage only passes on, from a call of hivemem's, blames the model instead.
    pub fn invalid(reason: impl Display) -> Self {
        Self::Invalid { reason: reason.to_string(), blames: Blames::Input }
    }

    /// An [`Error::Invalid`] that blames whoever has called hivemem.
    pub(crate) fn bad_argument(reason: impl Display) -> Self {
        Self::Invalid { reason: reason.to_string(), blames: Blames::Caller }
    }

    pub(crate) fn internal(reason: impl Display) -> Self {
        Self::Internal { reason: reason.to_string() }
    }

    pub(crate) fn refused(reason: impl Display) -> Self {
        Self::Refused { reason: reason.to_string() }
    }

    pub(crate) fn unavailable(reason: impl Display) -> Self {
        Self::Unavailable { reason: reason.to_string() }
    }

    pub(crate) fn already_exists(what: impl Display) -> Self {
        Self::AlreadyExists { what: what.to_string(), cure: None }
    }

    pub(crate) fn bad_file(path: &Path, reason: impl Display) -> Self {
        Self::BadFile { path: path.display().to_string(), reason: reason.to_string() }
    }

    pub(crate) fn wrong_dtype(what: impl Display, expected: impl Display, found: impl Display) -> Self {
        Self::WrongDType { what: what.to_string(), expected: expected.to_string(), found: found.to_string() }
    }

    pub(crate) fn wrong_shape(what: impl Display, expected: impl Display, found: impl Display) -> Self {
        Self::WrongShape { what: what.to_string(), expected: expected.to_string(), found: found.to_string() }
    }

    pub(crate) fn out_of_range(place: impl Display, id: i64, owner: impl Display, count: usize, unit: &str) -> Self {
        Self::OutOfRange { place: place.to_string(), id, owner: owner.to_string(), count, unit: unit.into() }
    }

    pub(crate) fn not_found(what: impl Display, known: impl IntoIterator<Item: Display>) -> Self {
        Self::NotFound { what: what.to_string(), known: known.into_iter().map(|name| name.to_string()).collect() }
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        os_error("read or write".into(), error)
    }
}

fn os_error(action: String, error: io::Error) -> Error {
    if error.kind() == io::ErrorKind::OutOfMemory {
        return Error::OutOfMemory { what: action, needed: 0, available: 0, cure: None };
    }
    Error::Os { action, code: error.raw_os_error(), reason: error.to_string() }
}

/// Says what was being tried when the operating system refused.
pub trait Context<T>: Sized {
    /// The error reads "cannot", the action, and the reason.
    fn cannot(self, action: impl Display) -> Result<T>;

    /// The same, for something that is done to a file or folder.
    fn cannot_at(self, verb: &str, path: &Path) -> Result<T> {
        self.cannot(format_args!("{verb} {}", path.display()))
    }
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn cannot(self, action: impl Display) -> Result<T> {
        self.map_err(|error| os_error(action.to_string(), error.into()))
    }
}

/// The text that a panic was raised with.
pub(crate) fn panic_message(payload: &(dyn std::any::Any + Send)) -> String {
    let text = payload.downcast_ref::<&str>().copied();
    let text = text.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    text.unwrap_or("no message").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_death_reads_as_one_sentence() {
        let error = Error::RankFailed {
            rank: 2,
            pid: 4113,
            cause: Failure::Signal(9),
            waiting: vec![0, 1, 3],
            at: "a barrier".into(),
        };
        assert_eq!(
            error.to_string(),
            "rank 2 (pid 4113) was killed by SIGKILL while ranks 0, 1 and 3 waited at a barrier"
        );
    }

    #[test]
    fn the_systems_own_lack_of_memory_is_out_of_memory() {
        let error = Err::<(), _>(nix::errno::Errno::ENOMEM).cannot("map shared memory").unwrap_err();
        assert!(matches!(error, Error::OutOfMemory { .. }));
        assert_eq!(error.to_string(), "there is not enough memory to map shared memory");
    }

    #[test]
    fn a_long_list_is_cut_short() {
        let text = List(&(0..100).collect::<Vec<_>>()).to_string();
        assert!(text.ends_with("14, 15 and 84 more"), "{text}");
    }
}
