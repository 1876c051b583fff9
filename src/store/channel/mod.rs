//! The channel transport's tensors, of which each rank holds only the rows that it owns.
//!
//! A pull or a push sorts its IDs by owner and sends each owner a request, which a thread there
//! serves. The IDs and the rows go through the asking rank's share of the exchange segment.

mod exchange;
mod holders;
mod remote_rows;
mod service;
mod shard;

pub(super) use holders::Holders;
use serde::{Deserialize, Serialize};
pub(super) use service::open;
pub(super) use shard::{Ownership, Shard};

use crate::group::EXCHANGE;
use crate::tensor::Update;

/// A row and its ID must fit in a share of the exchange segment.
const LARGEST_ROW: usize = EXCHANGE / 2;

#[derive(Serialize, Deserialize)]
struct Request {
    shard: u64,
    /// `None` for a pull.
    update: Option<Update>,
    handled: bool,
    count: usize,
    /// Offsets in the exchange segment.
    ids_at: usize,
    rows_at: usize,
}
