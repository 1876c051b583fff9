//! What a caller first says to a coordinator, a host or a servable. Every answer is a `Result`.
//!
//! Each frame's stamp has already shown that both ends are of one release. A change here needs a new version in
//! `os::socket::stamp`.

use std::os::fd::BorrowedFd;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::transport::Transport;
use crate::error::{Error, Result};
use crate::os::socket::connection::Connection;

/// A caller's first frame.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Hello {
    /// For a `Status`.
    Status,
    /// With the caller's pidfd, for an `Option<Welcome>`. `None` means that the group is ending, and
    /// that the caller should try for its successor.
    Join(JoinRequest),
    /// For a host's dataset. Its segments are then asked for by number.
    Attach,
    /// For the number of the generation that a host then has.
    Reload,
    /// For a servable's pidfd. Its own protocol follows.
    Serve,
    /// Like `Attach`, for one of a lender's loans.
    Borrow { loan: u64, in_transit: bool },
    /// For the bytes of a row of a host's live tensor, whose segment has this inode.
    Row { inode: u64, id: i64 },
    /// For the error with which a group then fails, since it has passed this deadline, and its busy ranks.
    Expire(Duration),
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct JoinRequest {
    pub index: usize,
    pub size: usize,
    pub transport: Option<Transport>,
    /// What the caller's launcher calls the job, so that two jobs with one name do not mix.
    pub job: String,
}

/// Sends a value as the `Ok` that [`Connection::ask`] waits for.
pub(crate) fn answer(connection: &Connection, value: impl Serialize, descriptors: &[BorrowedFd<'_>]) -> Result<()> {
    connection.send(&Ok::<_, Error>(value), descriptors)
}
