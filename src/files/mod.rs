//! Writing files so that nobody sees one half written, and a writer that is killed leaves nothing for good.
//!
//! A [`StagedFile`] or a [`StagedFolder`] is written under a hidden name and then moved into place. A [`Claim`] tells
//! later writers whether such a name is still in use.

mod access;
mod claim;
mod folder;
mod staged;

pub use access::Access;
pub(crate) use claim::{Claim, boot_id};
pub(crate) use folder::Folder;
pub use staged::{StagedFile, StagedFolder};
