//! What processes send each other, whether they are ranks, hosts, servers or samplers.

mod blocks;
mod codec;
pub(crate) mod value;

pub(crate) use blocks::{BlockPool, FreeSlot, MappedBlocks};
pub(crate) use codec::{decode, encode};
