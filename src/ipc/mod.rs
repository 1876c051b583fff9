//! What processes send each other, whether they are ranks, hosts, servers or samplers.

mod codec;
pub(crate) mod value;

pub(crate) use codec::{decode, encode};
