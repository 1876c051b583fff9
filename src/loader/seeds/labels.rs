//! The labels of seed links.

use half::{bf16, f16};

use super::per_seed::{ListedSeeds, PerSeed, Row};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::kernel::{DType, Element};
use crate::loader::values::Values;
use crate::sample::NegativeMode;
use crate::tensor::{Tensor, widened};

/// The `given` labels, or 1 for each seed where there are binary negatives. Those have zeros, which no seed then has.
pub(super) fn labels(
    given: Option<&Values>,
    negatives: Option<NegativeMode>,
    seeds: &ListedSeeds,
    data: &Dataset,
) -> Result<Option<PerSeed>> {
    let given = given.map(|labels| PerSeed::new(labels, "the list of labels", seeds, data)).transpose()?;
    match (given, negatives) {
        (Some(_), Some(NegativeMode::Triplet)) => {
            Err(Error::bad_argument("triplets have no labels; use binary negatives, or give no labels"))
        }
        (Some(PerSeed { tensor, row }), Some(NegativeMode::Binary)) => {
            Ok(Some(PerSeed { tensor: above_zero(tensor)?, row }))
        }
        (None, Some(NegativeMode::Binary)) => {
            Ok(Some(PerSeed { tensor: Tensor::frozen(&[1], &[1f32])?.labelled("the labels"), row: Row::First }))
        }
        (given, _) => Ok(given),
    }
}

/// The labels, plus one if the least is 0.
fn above_zero(labels: Tensor) -> Result<Tensor> {
    fn raise<T: Element + PartialOrd>(labels: Tensor, plus_one: impl Fn(T) -> Option<T>) -> Result<Tensor> {
        let (values, label, zero) = (labels.as_slice::<T>()?, &labels.layout().label, T::default());
        if !(values.contains(&zero) && values.iter().all(|value| *value >= zero)) {
            return Ok(labels);
        }
        let raised: Option<Vec<T>> = values.iter().map(|&value| plus_one(value)).collect();
        let full =
            || Error::bad_argument(format!("{label} takes every {} value, so none is left for negatives", T::DTYPE));
        Ok(Tensor::frozen(labels.shape(), &raised.ok_or_else(full)?)?.labelled(label))
    }
    match labels.dtype() {
        DType::Bool if labels.view()?.as_bytes().contains(&0) => above_zero(widened(labels)?),
        DType::Bool => Ok(labels),
        DType::U8 => raise(labels, |label: u8| label.checked_add(1)),
        DType::I8 => raise(labels, |label: i8| label.checked_add(1)),
        DType::I16 => raise(labels, |label: i16| label.checked_add(1)),
        DType::I32 => raise(labels, |label: i32| label.checked_add(1)),
        DType::I64 => raise(labels, |label: i64| label.checked_add(1)),
        DType::F16 => raise(labels, |label: f16| Some(label + f16::ONE)),
        DType::BF16 => raise(labels, |label: bf16| Some(label + bf16::ONE)),
        DType::F32 => raise(labels, |label: f32| Some(label + 1.0)),
        DType::F64 => raise(labels, |label: f64| Some(label + 1.0)),
    }
}
