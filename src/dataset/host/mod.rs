//! Serving datasets to other processes: a host to its clients, and a lender to the processes of its own program.

mod client;
mod generation;
mod lender;
mod live;
mod loans;
mod plain;
mod server;

pub use client::Client;
pub use lender::{Lender, Loan};
pub use live::Live;
pub use server::{Host, HostBuilder};

/// Further callers wait their turn.
const MOST_CALLS: usize = 128;
