//! Element types, and the loops that gather and combine rows of plain slices.

pub(crate) mod combine_rows;
mod dtype;
pub(crate) mod gather;
pub(crate) mod training;

pub use dtype::{DType, Element};
pub(crate) use dtype::{Number, Scalar, with_element};
