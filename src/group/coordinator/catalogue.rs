//! The coordinator's list of what ranks have published, with a descriptor for each segment.

use std::collections::BTreeMap;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use crate::error::{Error, Result};
use crate::group::shared::protocol::Item;
use crate::ipc::TensorStatus;

/// A key is also what errors call its item.
#[derive(Default)]
pub(super) struct Catalogue(BTreeMap<String, Published>);

struct Published {
    item: Item,
    segment: Option<OwnedFd>,
}

impl Catalogue {
    pub fn publish(&mut self, key: String, item: Item, segment: Option<OwnedFd>, replace: bool) -> Result<()> {
        if !replace && self.0.contains_key(&key) {
            return Err(Error::already_exists(key));
        }
        self.0.insert(key, Published { item, segment });
        Ok(())
    }

    pub fn retract(&mut self, key: &str) {
        self.0.remove(key);
    }

    pub fn list(&self, prefix: &str) -> Vec<(&String, u64)> {
        self.0
            .iter()
            .filter(|(key, _)| key.starts_with(prefix))
            .map(|(key, published)| (key, published.item.id))
            .collect()
    }

    pub fn fetch(&self, key: &str) -> Result<(&Item, Option<BorrowedFd<'_>>)> {
        let Published { item, segment } = self.0.get(key).ok_or_else(|| Error::not_found(key, [""; 0]))?;
        Ok((item, segment.as_ref().map(AsFd::as_fd)))
    }

    pub fn tensors(&self) -> Vec<TensorStatus> {
        self.0.values().filter_map(|published| published.item.tensor.clone()).collect()
    }
}
