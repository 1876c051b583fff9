//! Tensors, apart from any store.

mod posix;
