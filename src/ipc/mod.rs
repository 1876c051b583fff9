//! What processes send each other, whether they are ranks, hosts, servers or samplers.

mod blocks;
mod codec;
mod handshake;
mod status;
mod transport;
pub(crate) mod value;

pub(crate) use blocks::{BlockPool, FreeSlot, MappedBlocks};
pub(crate) use codec::{decode, encode};
pub(crate) use handshake::{Hello, JoinRequest, answer};
pub use status::{RankStatus, Status, StatusKind, TensorStatus};
pub use transport::Transport;
