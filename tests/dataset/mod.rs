//! Hosting a dataset, and the names that a dataset reserves.

mod host;
mod reserved;
