//! Unix sockets: their names, their connections, and the threads that answer them.

pub(crate) mod address;
pub(crate) mod background;
pub(crate) mod calls;
pub(crate) mod connection;
mod stamp;
