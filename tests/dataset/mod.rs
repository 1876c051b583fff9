//! Hosting a dataset, and the names that a dataset reserves.

mod host;
mod live;
mod original_ids;
mod reserved;
