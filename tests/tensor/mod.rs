//! Tensors, apart from any store.

mod convert;
mod posix;
