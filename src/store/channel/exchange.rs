//! A rank's access to the exchange segment, through which the IDs and rows of requests go.

use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::group::RankState;
use crate::os::memory::segment::Shared;

pub(super) struct Exchange {
    pub rank_state: Arc<RankState>,
    /// Held by the one thread that is using this rank's share of the segment.
    pub asking: Mutex<()>,
}

impl Exchange {
    pub fn segment(&self) -> Result<&Shared> {
        self.rank_state
            .exchange
            .as_ref()
            .ok_or_else(|| Error::bad_argument("the group does not use the channel transport"))
    }
}
