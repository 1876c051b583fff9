//! The programs in `examples/`.

mod links;
mod train;
