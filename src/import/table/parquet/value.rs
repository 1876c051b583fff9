//! What the stored values of a leaf of the schema mean.

use half::f16;
use num_bigint::BigInt;
use parquet::basic::{ConvertedType, LogicalType, TimeUnit, Type};
use parquet::data_type::{ByteArray, Int96};
use parquet::schema::types::ColumnDescriptor;

use crate::import::cells::chunk::Cell;
use crate::import::cells::date;
use crate::import::cells::number::Number;

/// In nanoseconds.
pub(super) const SECOND: i64 = 1_000_000_000;
const DAY: i64 = 86_400 * SECOND;

#[derive(Clone, Debug)]
pub(super) enum Value {
    Number(Number),
    /// A time since 1970, or a duration.
    Nanoseconds(i128),
    Text(ByteArray),
}

impl Value {
    pub const NULL: Self = Self::Number(Number::Missing);

    pub fn text(text: impl Into<Vec<u8>>) -> Self {
        Self::Text(text.into().into())
    }

    pub fn cell(&self) -> Cell<'_> {
        match self {
            Self::Number(number) => Cell::Number(*number),
            Self::Nanoseconds(time) => Cell::Number(date::seconds(*time, SECOND.into())),
            Self::Text(text) => Cell::Text(text.data()),
        }
    }

    /// As a text file would have it.
    pub fn spelled(&self) -> Vec<u8> {
        match self.cell() {
            Cell::Number(Number::Int(value)) => value.to_string().into(),
            Cell::Number(Number::Float(value)) => format!("{value:?}").into(),
            Cell::Number(Number::Missing) => Vec::new(),
            Cell::Text(text) => text.into(),
        }
    }

    /// A float with so many binary digits. A whole number that needs more may have been rounded, and so stays a float,
    /// which is no ID.
    pub fn float(value: f64, digits: u32) -> Self {
        Self::Number(if value.abs() >= (1u64 << digits) as f64 { Number::Float(value) } else { Number::of(value) })
    }

    /// A time as Impala, Hive and Spark store it: the nanoseconds of a day, and its Julian number.
    pub fn int96(time: &Int96) -> Self {
        const DAY_OF_1970: i128 = 2_440_588;
        let [low, high, day] = [0, 1, 2].map(|word| time.data()[word]);
        let within_day = i64::from(high) << 32 | i64::from(low);
        Self::Nanoseconds((i128::from(day as i32) - DAY_OF_1970) * i128::from(DAY) + i128::from(within_day))
    }

    /// The number `unscaled / 10^scale`: exactly if it is whole, and else as the nearest float.
    fn decimal(unscaled: String, scale: usize) -> Self {
        let zeros = unscaled.bytes().rev().take_while(|&digit| digit == b'0').count();
        if unscaled == "0" {
            return Self::Number(Number::Int(0));
        }
        if zeros < scale {
            return Self::Number(format!("{unscaled}e-{scale}").parse().map_or(Number::Missing, Number::Float));
        }
        let whole = &unscaled[..unscaled.len() - scale];
        // As text, an ID beyond 64 bits keeps all its digits.
        whole.parse().map_or_else(|_| Self::text(whole), |whole| Self::Number(Number::Int(whole)))
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LeafType {
    Number,
    Unsigned,
    Half,
    Decimal {
        scale: usize,
    },
    /// Ticks since 1970, of so many nanoseconds each.
    Instant {
        tick: i64,
    },
    /// A duration or a time of day, likewise.
    Duration {
        tick: i64,
    },
    Text,
    Uuid,
    /// Bytes, which older writers also use for text.
    Binary,
    /// The type of a column that has only nulls.
    Null,
}

impl LeafType {
    pub fn of(leaf: &ColumnDescriptor) -> Self {
        let tick = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1000,
            TimeUnit::NANOS => 1,
        };
        match (leaf.logical_type_ref(), leaf.converted_type()) {
            (Some(LogicalType::Timestamp(time)), _) => Self::Instant { tick: tick(&time.unit) },
            (Some(LogicalType::Time(time)), _) => Self::Duration { tick: tick(&time.unit) },
            (Some(LogicalType::Float16), _) => Self::Half,
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (Some(LogicalType::Unknown), _) => Self::Null,
            (_, ConvertedType::TIMESTAMP_MILLIS) => Self::Instant { tick: 1_000_000 },
            (_, ConvertedType::TIMESTAMP_MICROS) => Self::Instant { tick: 1000 },
            (_, ConvertedType::TIME_MILLIS) => Self::Duration { tick: 1_000_000 },
            (_, ConvertedType::TIME_MICROS) => Self::Duration { tick: 1000 },
            (_, ConvertedType::DATE) => Self::Instant { tick: DAY },
            (_, ConvertedType::DECIMAL) => Self::Decimal { scale: leaf.type_scale().max(0) as usize },
            (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            (_, ConvertedType::UTF8 | ConvertedType::ENUM | ConvertedType::JSON) => Self::Text,
            _ => match leaf.physical_type() {
                Type::INT96 => Self::Instant { tick: 1 },
                Type::BYTE_ARRAY | Type::FIXED_LEN_BYTE_ARRAY => Self::Binary,
                _ => Self::Number,
            },
        }
    }

    pub fn int32(self, value: i32) -> Value {
        self.int64(if self == Self::Unsigned { (value as u32).into() } else { value.into() })
    }

    pub fn int64(self, value: i64) -> Value {
        match self {
            Self::Instant { tick } | Self::Duration { tick } => {
                Value::Nanoseconds(i128::from(value) * i128::from(tick))
            }
            Self::Decimal { scale: scale @ 1.. } => Value::decimal(value.to_string(), scale),
            Self::Unsigned if value < 0 => Value::text((value as u64).to_string()),
            _ => Value::Number(Number::Int(value)),
        }
    }

    pub fn bytes(self, bytes: &ByteArray) -> Value {
        match (self, bytes.data()) {
            (Self::Half, &[low, high]) => Value::float(f16::from_le_bytes([low, high]).into(), f16::MANTISSA_DIGITS),
            (Self::Decimal { scale }, data) => Value::decimal(BigInt::from_signed_bytes_be(data).to_string(), scale),
            (Self::Uuid, data) => {
                let dash = |at| if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" };
                let pairs = data.iter().enumerate().map(|(at, byte)| format!("{}{byte:02x}", dash(at)));
                Value::text(String::from_iter(pairs))
            }
            _ => Value::Text(bytes.clone()),
        }
    }
}
