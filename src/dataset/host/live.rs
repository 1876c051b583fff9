//! Mutable tensors whose very memory a host or a lender hands out.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use crate::error::{Error, Result};
use crate::os::memory::segment;
use crate::schema::Key;
use crate::tensor::Tensor;

/// What the clients of a [`Host`](super::Host) may do with a tensor that it serves live.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Live {
    /// They see every write. The kernel keeps them from writing, and from holding up a writer.
    ReadOnly,
    /// They push too.
    Writable,
}

pub(super) struct LiveTensor {
    pub key: Key,
    pub tensor: Tensor,
    /// What clients get in place of the tensor's own descriptor.
    read_only: Option<OwnedFd>,
}

/// Another process would get a copy of all its rows.
pub(super) fn refuse_sharded(tensor: &Tensor) -> Result<()> {
    if tensor.placement().is_none() {
        return Ok(());
    }
    Err(Error::bad_argument(format!(
        "{} is sharded, and only its ranks can reach the other machines, so it cannot go to another process; open or \
         make it in each rank",
        tensor.layout().label
    )))
}

/// A client must see what the owner does, so a copy will not do for what may change.
pub(super) fn check_lendable(tensor: &Tensor) -> Result<()> {
    refuse_sharded(tensor)?;
    let handlers = tensor.handlers();
    if handlers.pull.is_some() || handlers.push.is_some() {
        return Err(Error::bad_argument(format!("{} has a handler, which cannot be sent", tensor.layout().label)));
    }
    if tensor.is_frozen() || tensor.descriptor().is_some() { Ok(()) } else { tensor.view().map(drop) }
}

impl LiveTensor {
    /// `None` for a frozen tensor that clients only read, which is served like any other.
    pub fn new(key: &Key, tensor: &Tensor, access: Live) -> Result<Option<Self>> {
        check_lendable(tensor)?;
        if access == Live::Writable {
            tensor.check_mutable()?;
        }
        let Some(descriptor) = tensor.descriptor().filter(|_| !tensor.is_frozen()) else { return Ok(None) };
        let must_reopen = access == Live::ReadOnly && tensor.is_writable();
        let read_only = must_reopen.then(|| segment::reopen_read_only(descriptor)).transpose()?;
        Ok(Some(Self { key: key.clone(), tensor: tensor.clone(), read_only }))
    }

    pub fn access(&self) -> Live {
        if self.read_only.is_none() && self.tensor.is_writable() { Live::Writable } else { Live::ReadOnly }
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        let own = || self.tensor.descriptor().expect("a live tensor was made with a descriptor");
        self.read_only.as_ref().map_or_else(own, OwnedFd::as_fd)
    }
}
