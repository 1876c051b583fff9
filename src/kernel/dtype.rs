//! Element types, and the Rust types that stand for them.

use std::fmt;

use bytemuck::{CheckedBitPattern, NoUninit, Pod};
use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::os::memory::buffer::Buffer;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum DType {
    /// One byte that is 0 or 1.
    Bool,
    /// An unsigned 8-bit integer.
    U8,
    /// A signed 8-bit integer.
    I8,
    /// A signed 16-bit integer.
    I16,
    /// A signed 32-bit integer.
    I32,
    /// A signed 64-bit integer.
    I64,
    /// An IEEE 754 half-precision float.
    F16,
    /// A bfloat16: the upper half of an `f32`.
    BF16,
    /// A single-precision float.
    F32,
    /// A double-precision float.
    F64,
}

impl DType {
    /// Every type, in the order of their discriminants.
    pub(crate) const ALL: [Self; 10] =
        [Self::Bool, Self::U8, Self::I8, Self::I16, Self::I32, Self::I64, Self::F16, Self::BF16, Self::F32, Self::F64];

    /// Bytes per element.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::U8 | Self::I8 => 1,
            Self::I16 | Self::F16 | Self::BF16 => 2,
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
        }
    }

    /// Whether this is a floating-point type.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether this is an integer type. `Bool` is not.
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::U8 | Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Reads a name as `Display` writes it, such as `f16`.
impl std::str::FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|dtype| dtype.to_string() == name);
        found.ok_or_else(|| Error::not_found(format!("dtype {name:?}"), Self::ALL))
    }
}

impl DType {
    pub(crate) fn in_safetensors(self) -> safetensors::Dtype {
        use safetensors::Dtype;
        match self {
            Self::Bool => Dtype::BOOL,
            Self::U8 => Dtype::U8,
            Self::I8 => Dtype::I8,
            Self::I16 => Dtype::I16,
            Self::I32 => Dtype::I32,
            Self::I64 => Dtype::I64,
            Self::F16 => Dtype::F16,
            Self::BF16 => Dtype::BF16,
            Self::F32 => Dtype::F32,
            Self::F64 => Dtype::F64,
        }
    }
}

/// A Rust type that tensors hold: `bool`, `u8`, `i8`, `i16`, `i32`, `i64`, [`f16`](struct@f16),
/// [`bf16`], `f32` or `f64`. It is sealed, and what it inherits is no part of the API.
pub trait Element: Scalar {
    /// The type's name at run time.
    const DTYPE: DType;
}

/// Evaluates `$body`, once compiled for each dtype, with `$element` as the Rust type of `$dtype`.
#[doc(hidden)]
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, |$element:ident| $body:expr) => {
        $crate::with_element!(@each $dtype, $element, $body; Bool bool, U8 u8, I8 i8, I16 i16, I32 i32, I64 i64,
            F16 $crate::f16, BF16 $crate::bf16, F32 f32, F64 f64)
    };
    (@each $dtype:expr, $element:ident, $body:expr; $($name:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$name => {
                type $element = $type;
                $body
            })*
            // Other crates must allow for dtypes that a later release adds.
            #[allow(unreachable_patterns)]
            other => unreachable!("{other} has no Rust type"),
        }
    };
}
pub(crate) use with_element;

/// The private half of [`Element`].
pub trait Scalar: NoUninit + CheckedBitPattern + Default + PartialEq + fmt::Debug + Send + Sync + 'static {
    /// The element as another process may have left it: any byte, for a `bool`.
    type Raw: Pod;
    /// The type that arithmetic is done in, so that halves round once and not at each step.
    type Wide: Number;

    fn widen(self) -> Self::Wide;
    fn widen_raw(raw: Self::Raw) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;
    fn from_raw(raw: Self::Raw) -> Self;

    /// The elements that `bytes` hold, if they are aligned and valid. Only booleans are read to find that out, so for
    /// numbers it takes no time in any build.
    fn cast_bytes(bytes: &[u8]) -> Option<&[Self]>;

    /// Lets `fill` write the elements as bytes.
    fn fill_bytes(out: &mut [Self], fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()>;
}

/// Arithmetic as NumPy does it: integers wrap, and NaN wins a minimum or maximum.
pub trait Number: Pod {
    fn plus(self, other: Self) -> Self;
    fn least(self, other: Self) -> Self;
    fn greatest(self, other: Self) -> Self;
    fn over(self, count: usize) -> Self;
    fn to_f64(self) -> f64;
    fn from_f64(value: f64) -> Self;
}

macro_rules! number {
    ($($type:ty),* => $plus:expr) => {$(
        impl Number for $type {
            #[inline]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }
            #[inline]
            fn least(self, other: Self) -> Self {
                if other < self || other.partial_cmp(&other).is_none() { other } else { self }
            }
            #[inline]
            fn greatest(self, other: Self) -> Self {
                if other > self || other.partial_cmp(&other).is_none() { other } else { self }
            }
            #[inline]
            fn over(self, count: usize) -> Self {
                self / count as Self
            }
            #[inline]
            fn to_f64(self) -> f64 {
                self as f64
            }
            #[inline]
            fn from_f64(value: f64) -> Self {
                value as Self
            }
        }
    )*};
}

number!(i32, i64 => Self::wrapping_add);
number!(f32, f64 => std::ops::Add::add);

macro_rules! element {
    ($($type:ty = $dtype:ident in $wide:ty, $narrow:expr;)*) => {$(
        impl Element for $type {
            const DTYPE: DType = DType::$dtype;
        }

        impl Scalar for $type {
            type Raw = Self;
            type Wide = $wide;

            #[inline]
            fn widen(self) -> $wide {
                self.into()
            }
            #[inline]
            fn widen_raw(raw: Self) -> $wide {
                raw.into()
            }
            #[inline]
            fn narrow(wide: $wide) -> Self {
                $narrow(wide)
            }
            #[inline]
            fn from_raw(raw: Self) -> Self {
                raw
            }
            #[inline]
            fn cast_bytes(bytes: &[u8]) -> Option<&[Self]> {
                bytemuck::try_cast_slice(bytes).ok()
            }
            fn fill_bytes(out: &mut [Self], fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
                fill(bytemuck::cast_slice_mut(out))
            }
        }
    )*};
}

element! {
    u8 = U8 in i32, |wide| wide as u8;
    i8 = I8 in i32, |wide| wide as i8;
    i16 = I16 in i32, |wide| wide as i16;
    i32 = I32 in i32, Self::from;
    i64 = I64 in i64, Self::from;
    f16 = F16 in f32, f16::from_f32;
    bf16 = BF16 in f32, bf16::from_f32;
    f32 = F32 in f32, Self::from;
    f64 = F64 in f64, Self::from;
}

impl Element for bool {
    const DTYPE: DType = DType::Bool;
}

impl Scalar for bool {
    type Raw = u8;
    type Wide = i32;

    fn widen(self) -> i32 {
        self.into()
    }
    fn widen_raw(raw: u8) -> i32 {
        (raw != 0).into()
    }
    fn narrow(wide: i32) -> Self {
        wide != 0
    }
    fn from_raw(raw: u8) -> Self {
        raw != 0
    }
    fn cast_bytes(bytes: &[u8]) -> Option<&[Self]> {
        bytemuck::checked::try_cast_slice(bytes).ok()
    }
    fn fill_bytes(out: &mut [Self], fill: impl FnOnce(&mut [u8]) -> Result<()>) -> Result<()> {
        let mut bytes = Buffer::<u8>::zeroed(out.len(), "a copy of booleans")?;
        fill(&mut bytes)?;
        out.iter_mut().zip(&*bytes).for_each(|(to, &byte)| *to = byte != 0);
        Ok(())
    }
}
