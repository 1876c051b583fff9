//! Changing the dtype of elements. Floats are rounded, and nothing else may be lost.

use bytemuck::{Pod, pod_read_unaligned};
use half::{bf16, f16};

use crate::kernel::DType;

/// An element that its new dtype cannot hold.
pub(crate) struct UnfitValue {
    pub position: usize,
    pub value: String,
}

#[derive(Clone, Copy)]
enum Value {
    Int(i64),
    Float(f64),
}

impl Value {
    #[inline(always)]
    fn float(self) -> f64 {
        match self {
            Self::Int(value) => value as f64,
            Self::Float(value) => value,
        }
    }

    #[inline(always)]
    fn integer<T: TryFrom<i64>>(self) -> Option<T> {
        match self {
            Self::Int(value) => T::try_from(value).ok(),
            Self::Float(value) => {
                let is_whole = value as i64 as f64 == value && value < i64::MAX as f64;
                if is_whole { T::try_from(value as i64).ok() } else { None }
            }
        }
    }

    /// `rounded`, unless it has become infinite.
    #[inline(always)]
    fn within<T: Copy + Into<f64>>(self, rounded: T) -> Option<T> {
        (rounded.into().is_finite() || !self.float().is_finite()).then_some(rounded)
    }
}

/// `bytes` as elements of dtype `to`, which are in `out` unless nothing had to change.
pub(crate) fn convert<'a>(
    from: DType,
    bytes: &'a [u8],
    to: DType,
    out: &'a mut Vec<u8>,
) -> Result<&'a [u8], UnfitValue> {
    if from == to {
        return Ok(bytes);
    }
    out.resize(bytes.len() / from.size() * to.size(), 0);
    match from {
        DType::Bool | DType::U8 => write(read(bytes, |v: u8| Value::Int(v.into())), to, out),
        DType::I8 => write(read(bytes, |v: i8| Value::Int(v.into())), to, out),
        DType::I16 => write(read(bytes, |v: i16| Value::Int(v.into())), to, out),
        DType::I32 => write(read(bytes, |v: i32| Value::Int(v.into())), to, out),
        DType::I64 => write(read(bytes, Value::Int), to, out),
        DType::F16 => write(read(bytes, |v: f16| Value::Float(v.into())), to, out),
        DType::BF16 => write(read(bytes, |v: bf16| Value::Float(v.into())), to, out),
        DType::F32 => write(read(bytes, |v: f32| Value::Float(v.into())), to, out),
        DType::F64 => write(read(bytes, Value::Float), to, out),
    }?;
    Ok(out)
}

fn read<T: Pod>(bytes: &[u8], value: impl Fn(T) -> Value) -> impl Iterator<Item = Value> {
    bytes.chunks_exact(size_of::<T>()).map(move |element| value(pod_read_unaligned(element)))
}

fn write(values: impl Iterator<Item = Value>, to: DType, out: &mut [u8]) -> Result<(), UnfitValue> {
    match to {
        DType::Bool => put(values, out, |v| v.integer::<u8>().filter(|&truth| truth <= 1)),
        DType::U8 => put(values, out, Value::integer::<u8>),
        DType::I8 => put(values, out, Value::integer::<i8>),
        DType::I16 => put(values, out, Value::integer::<i16>),
        DType::I32 => put(values, out, Value::integer::<i32>),
        DType::I64 => put(values, out, Value::integer::<i64>),
        DType::F16 => put(values, out, |v| v.within(f16::from_f64(v.float()))),
        DType::BF16 => put(values, out, |v| v.within(bf16::from_f64(v.float()))),
        DType::F32 => put(values, out, |v| v.within(v.float() as f32)),
        DType::F64 => put(values, out, |v| Some(v.float())),
    }
}

fn put<T: Pod>(
    values: impl Iterator<Item = Value>,
    out: &mut [u8],
    fit: impl Fn(Value) -> Option<T>,
) -> Result<(), UnfitValue> {
    for (position, (value, to)) in values.zip(out.chunks_exact_mut(size_of::<T>())).enumerate() {
        let unfit = || match value {
            Value::Int(value) => UnfitValue { position, value: value.to_string() },
            Value::Float(value) => UnfitValue { position, value: format!("{value:?}") },
        };
        to.copy_from_slice(bytemuck::bytes_of(&fit(value).ok_or_else(unfit)?));
    }
    Ok(())
}
