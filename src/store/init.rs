//! What a tensor that ranks make together is to be, and how its rows start.

use std::f64::consts::TAU;
use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Result};
use crate::kernel::{DType, Element, Number, Scalar, with_element};
use crate::random::{self, Rng};
use crate::schema::Policy;
use crate::shard::Shards;
use crate::tensor::Tensor;

/// A tensor for [`Store::init_data`](super::Store::init_data) to make.
#[derive(Debug)]
#[must_use]
pub struct NewTensor<'a> {
    pub(super) dtype: DType,
    pub(super) shape: Vec<usize>,
    pub(super) policy: Option<Policy>,
    pub(super) init: Init<'a>,
    pub(super) graph_data: bool,
    pub(super) shards: Option<Arc<Shards>>,
}

impl<'a> NewTensor<'a> {
    /// A tensor of zeros, whose rows the ranks own in even ranges. It has at least one axis.
    pub fn new(dtype: DType, shape: &[usize]) -> Self {
        Self { dtype, shape: shape.into(), policy: None, init: Init::zeros(), graph_data: true, shards: None }
    }

    /// Who owns each row.
    pub fn policy(self, policy: &Policy) -> Self {
        Self { policy: Some(policy.clone()), ..self }
    }

    /// What the rows start as.
    pub fn init(self, init: Init<'a>) -> Self {
        Self { init, ..self }
    }

    /// Whether [`Store::graph_data_keys`](super::Store::graph_data_keys) lists it, as it does by
    /// default. An optimizer's state, for one, is no graph data.
    pub fn graph_data(self, graph_data: bool) -> Self {
        Self { graph_data, ..self }
    }

    /// With `shards`, each machine makes only its own rows, and the policy does not count.
    pub(crate) fn sharded(self, shards: Option<Arc<Shards>>) -> Self {
        Self { shards, ..self }
    }
}

pub(super) type Fill<'a> = dyn FnMut(&Tensor, &[i64]) -> Result<()> + 'a;

/// What a new tensor's rows start as. Each rank writes the rows that it owns.
///
/// A random row follows from the seed and the row's ID alone, so it is the same at any group size and
/// under any policy.
pub struct Init<'a> {
    /// What ranks must agree on.
    pub(super) name: String,
    /// Writes some rows. With no IDs it only checks that it could.
    pub(super) fill: Option<Box<Fill<'a>>>,
}

impl<'a> Init<'a> {
    /// Zeros.
    pub fn zeros() -> Self {
        Self { name: "zeros".into(), fill: None }
    }

    /// Every element is `value`, which an integer dtype must hold exactly.
    pub fn constant(value: f64) -> Self {
        Self::new(format!("constant {value}"), move |tensor, ids| {
            with_element!(tensor.dtype(), |T| {
                let element = T::narrow(Number::from_f64(value));
                if !T::DTYPE.is_float() && element.widen().to_f64() != value {
                    return Err(Error::bad_argument(format!("{} cannot hold {value}", T::DTYPE)));
                }
                tensor.push(ids, &vec![element; ids.len() * tensor.row_len()])
            })
        })
    }

    /// Floats that are uniform from `low` to `high`.
    pub fn uniform(low: f64, high: f64, seed: u64) -> Self {
        let valid = (high - low).is_finite() && low <= high;
        Self::random(format!("uniform from {low} to {high}"), valid, seed, move |rng| {
            low + (high - low) * rng.fraction()
        })
    }

    /// Floats from a normal distribution.
    pub fn normal(mean: f64, deviation: f64, seed: u64) -> Self {
        let valid = (mean + deviation).is_finite() && deviation >= 0.0;
        Self::random(format!("normal with mean {mean} and deviation {deviation}"), valid, seed, move |rng| {
            mean + deviation * (-2.0 * (1.0 - rng.fraction()).ln()).sqrt() * (TAU * rng.fraction()).cos()
        })
    }

    /// The rows of a tensor of the same dtype and shape.
    pub fn copy_of(source: &'a Tensor) -> Self {
        Self::new("a copy".into(), move |tensor, ids| {
            if source.shape() != tensor.shape() {
                let [expected, found] = [tensor, source].map(|tensor| format!("shape {:?}", tensor.shape()));
                return Err(Error::wrong_shape(&source.layout().label, expected, found));
            }
            with_element!(tensor.dtype(), |T| tensor.push(ids, &source.pull::<T>(ids)?))
        })
    }

    /// Rows that `fill` writes. It gets some IDs that this rank owns and their zeroed rows, as often as
    /// it takes, so that no second copy is needed.
    pub fn with<T: Element>(mut fill: impl FnMut(&[i64], &mut [T]) -> Result<()> + 'a) -> Self {
        Self::new("a function".into(), move |tensor, ids| {
            let mut rows = vec![T::default(); ids.len() * tensor.row_len()];
            if !ids.is_empty() {
                fill(ids, &mut rows)?;
            }
            tensor.push(ids, &rows)
        })
    }

    fn new(name: String, fill: impl FnMut(&Tensor, &[i64]) -> Result<()> + 'a) -> Self {
        Self { name, fill: Some(Box::new(fill)) }
    }

    fn random(name: String, valid: bool, seed: u64, draw: impl Fn(&mut Rng) -> f64 + 'a) -> Self {
        Self::new(format!("{name}, seed {seed}"), move |tensor, ids| {
            if !valid {
                return Err(Error::bad_argument(format!("there is no distribution that is {name}")));
            }
            if !tensor.dtype().is_float() {
                return Err(Error::wrong_dtype(&tensor.layout().label, "float", tensor.dtype()));
            }
            let mut draws = Vec::with_capacity(ids.len() * tensor.row_len());
            for &id in ids {
                let mut rng = Rng::new(random::key([seed, id as u64]));
                draws.extend((0..tensor.row_len()).map(|_| draw(&mut rng)));
            }
            with_element!(tensor.dtype(), |T| tensor
                .push(ids, &Vec::from_iter(draws.iter().map(|&draw| T::narrow(Number::from_f64(draw))))))
        })
    }
}

impl fmt::Debug for Init<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Init").field(&self.name).finish()
    }
}
