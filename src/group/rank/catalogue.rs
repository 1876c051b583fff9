//! A rank's requests to the coordinator's catalogue.

use std::os::fd::{BorrowedFd, OwnedFd};

use super::state::RankState;
use crate::error::Result;
use crate::group::shared::protocol::{Item, Request};

impl RankState {
    pub fn publish(&self, key: &str, item: Item, segment: Option<BorrowedFd<'_>>, replace: bool) -> Result<()> {
        self.with_coordinator(|client| client.ask::<()>(&Request::Publish { key: key.into(), item, replace }, segment))
            .map(drop)
    }

    pub fn retract(&self, key: &str) -> Result<()> {
        self.with_coordinator(|client| client.ask::<()>(&Request::Retract(key.into()), None)).map(drop)
    }

    pub fn list(&self, prefix: &str) -> Result<Vec<(String, u64)>> {
        Ok(self.with_coordinator(|client| client.ask(&Request::List(prefix.into()), None))?.0)
    }

    pub fn fetch(&self, key: &str) -> Result<(Item, Option<OwnedFd>)> {
        let (item, mut segments) = self.with_coordinator(|client| client.ask(&Request::Fetch(key.into()), None))?;
        Ok((item, segments.pop()))
    }
}
