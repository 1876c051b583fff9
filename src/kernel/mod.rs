//! Element types, and the loops that gather and sum rows of plain slices.

mod dtype;
pub(crate) mod gather;
pub(crate) mod sum_rows;

pub use dtype::{DType, Element};
pub(crate) use dtype::{Number, Scalar, with_element};
