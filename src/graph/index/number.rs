//! Reading times and weights, which may be of any dtype, where they lie.

use std::cmp::Ordering;

use half::{bf16, f16};

use crate::error::{Error, Result};
use crate::kernel::DType;
use crate::os::cpu::prefetch_item;
use crate::tensor::{Layout, Tensor};

#[derive(Clone, Copy)]
pub(crate) enum Number {
    Integer(i64),
    Float(f64),
}

impl Number {
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Self::Integer(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    /// How its `f64` compares with the number itself.
    fn rounding(self) -> Ordering {
        match self {
            Self::Integer(value) => (value as f64 as i128).cmp(&value.into()),
            Self::Float(_) => Ordering::Equal,
        }
    }
}

/// A frozen tensor that has one number in each row.
#[derive(Clone, Copy)]
pub(crate) struct Numbers<'a> {
    layout: &'a Layout,
    bytes: &'a [u8],
    dtype: DType,
}

impl<'a> Numbers<'a> {
    pub fn new(tensor: &'a Tensor) -> Result<Self> {
        Self::over(tensor.layout(), tensor.view()?.as_bytes())
    }

    /// The bytes need no alignment.
    pub fn over(layout: &'a Layout, bytes: &'a [u8]) -> Result<Self> {
        if layout.row_len() != 1 {
            let found = format!("shape {:?}", layout.shape());
            return Err(Error::wrong_shape(&layout.label, "one number in each row", found));
        }
        Ok(Self { layout, bytes, dtype: layout.dtype() })
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> Number {
        match self.dtype {
            DType::Bool | DType::U8 => Number::Integer(self.bytes[row].into()),
            DType::I8 => Number::Integer((self.bytes[row] as i8).into()),
            DType::I16 => Number::Integer(i16::from_ne_bytes(self.element(row)).into()),
            DType::I32 => Number::Integer(i32::from_ne_bytes(self.element(row)).into()),
            DType::I64 => Number::Integer(i64::from_ne_bytes(self.element(row))),
            DType::F16 => Number::Float(f16::from_ne_bytes(self.element(row)).into()),
            DType::BF16 => Number::Float(bf16::from_ne_bytes(self.element(row)).into()),
            DType::F32 => Number::Float(f32::from_ne_bytes(self.element(row)).into()),
            DType::F64 => Number::Float(f64::from_ne_bytes(self.element(row))),
        }
    }

    #[inline(always)]
    fn element<const N: usize>(&self, row: usize) -> [u8; N] {
        self.bytes.as_chunks().0[row]
    }

    #[inline(always)]
    pub fn prefetch(&self, row: usize) {
        prefetch_item(self.bytes, row * self.dtype.size());
    }

    pub fn iter(self) -> impl Iterator<Item = Number> {
        (0..self.layout.rows()).map(move |row| self.get(row))
    }

    pub fn check_times(self) -> Result<()> {
        self.check(|time| !time.is_nan(), "a time must be a number")
    }

    pub fn check_weights(self) -> Result<()> {
        self.check(|weight| weight >= 0.0 && weight.is_finite(), "a weight must be finite and not negative")
    }

    fn check(self, good: impl Fn(f64) -> bool, rule: &str) -> Result<()> {
        match self.iter().map(Number::to_f64).enumerate().find(|&(_, value)| !good(value)) {
            Some((row, value)) => {
                Err(Error::bad_argument(format!("row {row} of {} is {value}, and {rule}", self.layout.label)))
            }
            None => Ok(()),
        }
    }
}

/// The last tick that a seed may see. It is wider than a tick, since it may lie before all of them.
pub(crate) type Limit = i128;

/// Turns a graph's times into ticks: integers in the same order, so that no fraction is lost.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(crate) enum Clock {
    Whole,
    /// Some of the graph's times are floats, so all are compared as floats.
    Fractional,
}

impl Clock {
    /// Checks that each of a graph's times has a tick of its own.
    pub fn check(self, times: Numbers) -> Result<()> {
        times.check_times()?;
        if self == Self::Whole || times.dtype != DType::I64 {
            return Ok(());
        }
        match times.iter().position(|time| time.rounding().is_ne()) {
            None => Ok(()),
            Some(row) => Err(Error::bad_argument(format!(
                "row {row} of {} has too many digits to be compared with the graph's other times, which are floats; \
                 store all times as integers",
                times.layout.label
            ))),
        }
    }

    /// The tick of one of the graph's times.
    #[inline]
    pub fn tick(self, time: Number) -> i64 {
        match (self, time) {
            (Self::Whole, Number::Integer(time)) => time,
            (Self::Whole, Number::Float(time)) => time.floor() as i64,
            (Self::Fractional, time) => {
                // The sum turns -0 into 0. Negative floats run backwards, but for their sign.
                let bits = (time.to_f64() + 0.0).to_bits() as i64;
                if bits < 0 { bits ^ i64::MAX } else { bits }
            }
        }
    }

    /// The last tick that is no later than `time`, which may be any number.
    pub fn limit_at(self, time: Number) -> Limit {
        match (self, time) {
            (Self::Whole, Number::Integer(time)) => time.into(),
            (Self::Whole, Number::Float(time)) => time.floor() as Limit,
            (Self::Fractional, _) => Limit::from(self.tick(time)) - Limit::from(time.rounding().is_gt()),
        }
    }

    /// The last tick that is before `time`.
    pub fn limit_before(self, time: Number) -> Limit {
        self.limit_at(time) - Limit::from(self.exact_tick(time).is_some())
    }

    /// The last tick that is more than `window` before `time`.
    pub fn limit_before_window(self, time: Number, window: f64) -> Limit {
        match (self, time) {
            _ if window.is_infinite() => Limit::MIN,
            (Self::Whole, Number::Integer(time)) => Limit::from(time).saturating_sub(window as Limit).saturating_sub(1),
            _ => self.limit_before(Number::Float(time.to_f64() - window)),
        }
    }

    /// The tick that stands for just this time, if there is one.
    pub fn exact_tick(self, time: Number) -> Option<i64> {
        let is_between_ticks = match self {
            Self::Whole => time.to_f64().fract() != 0.0,
            Self::Fractional => time.rounding().is_ne(),
        };
        if is_between_ticks { None } else { self.limit_at(time).try_into().ok() }
    }
}
