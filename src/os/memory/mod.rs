//! Shared and private memory, and how much of it may be taken.

pub(crate) mod allocator;
pub(crate) mod budget;
pub(crate) mod buffer;
pub(crate) mod lease;
pub(crate) mod lent;
pub(crate) mod mapping;
pub(crate) mod row_file;
pub(crate) mod segment;
mod turn;
