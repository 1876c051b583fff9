//! A rank's access to the exchange segment, through which the IDs and rows of requests go.

use std::sync::{Arc, Mutex};

use crate::error::{Error, Result};
use crate::group::Member;
use crate::os::memory::segment::Shared;

pub(super) struct Exchange {
    pub member: Arc<Member>,
    /// Held by the one thread that is using this rank's share of the segment.
    pub asking: Mutex<()>,
}

impl Exchange {
    pub fn segment(&self) -> Result<&Shared> {
        self.member.exchange.as_ref().ok_or_else(|| Error::bad_argument("the group does not use the channel transport"))
    }
}
