//! An array's elements as JSON, and the protocol's names of the dtypes.

use std::convert::identity;
use std::fmt::{self, Display};
use std::io;

use half::{bf16, f16};
use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};
use serde::ser::{self, Serialize, Serializer};
use serde_json::ser::Formatter;
use serde_json::value::RawValue;

use crate::error::{Error, Result};
use crate::kernel::{DType, Element, Number, with_element};
use crate::serve::arrays::{Array, Kind};
use crate::serve::text;

pub(super) fn datatype(kind: Kind) -> &'static str {
    let Kind::Numbers(dtype) = kind else { return "BYTES" };
    match dtype {
        DType::Bool => "BOOL",
        DType::U8 => "UINT8",
        DType::I8 => "INT8",
        DType::I16 => "INT16",
        DType::I32 => "INT32",
        DType::I64 => "INT64",
        DType::F16 => "FP16",
        DType::BF16 => "BF16",
        DType::F32 => "FP32",
        DType::F64 => "FP64",
    }
}

/// Standard JSON has no numbers for these.
const NON_FINITE: [(&str, f64); 3] = [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY)];

/// How an answer has the names of floats that are not finite.
#[derive(Clone, Copy)]
pub(super) enum NonFinite {
    /// As `tritonclient` and Python's `json` write them.
    Bare,
    /// As strings, for a client that keeps to standard JSON.
    Quoted,
}

impl Formatter for NonFinite {
    fn write_byte_array<W: io::Write + ?Sized>(&mut self, writer: &mut W, name: &[u8]) -> io::Result<()> {
        match self {
            Self::Bare => writer.write_all(name),
            Self::Quoted => writer.write_all(&[b"\"", name, b"\""].concat()),
        }
    }
}

/// Standard JSON, with each bare name of such a float in quotes. It gives `None` if there are none.
pub(super) fn quote_non_finite(text: &[u8]) -> Option<Vec<u8>> {
    let (mut quoted, mut copied, mut at, mut is_in_string) = (Vec::new(), 0, 0, false);
    while let Some(byte) = text.get(at) {
        match byte {
            b'"' => is_in_string = !is_in_string,
            b'\\' if is_in_string => at += 1,
            b'N' | b'I' | b'-' if !is_in_string => {
                if let Some((name, _)) = NON_FINITE.iter().find(|(name, _)| text[at..].starts_with(name.as_bytes())) {
                    for part in [&text[copied..at], b"\"", name.as_bytes(), b"\""] {
                        quoted.extend_from_slice(part);
                    }
                    (copied, at) = (at + name.len(), at + name.len() - 1);
                }
            }
            _ => {}
        }
        at += 1;
    }
    (copied > 0).then(|| {
        quoted.extend_from_slice(&text[copied..]);
        quoted
    })
}

/// The bytes of `data`, which is one flat list or lists that are nested as the shape is.
pub(super) fn read(what: &str, kind: Kind, shape: &[usize], data: &RawValue) -> Result<Vec<u8>> {
    let flat = [text::count(shape)];
    let as_written = match data.get().strip_prefix('[').map(str::trim_start) {
        Some(rest) if rest.starts_with('[') => shape,
        None if shape.is_empty() => &[],
        _ => &flat,
    };
    let mut bytes = Vec::new();
    let read = Reader { kind, shape: as_written, bytes: &mut bytes }.deserialize(data);
    read.map_err(|error| Error::bad_argument(format!("{what} of shape {shape:?}: {error} of its data")))?;
    Ok(bytes)
}

struct Reader<'a> {
    kind: Kind,
    /// The axes that are still to be entered.
    shape: &'a [usize],
    bytes: &'a mut Vec<u8>,
}

impl Reader<'_> {
    fn unexpected<E: de::Error>(&self, found: impl Display) -> E {
        E::custom(format_args!("expected {}, found {found},", self as &dyn de::Expected))
    }

    fn integer<E: de::Error>(self, value: i128) -> Result<(), E> {
        let Kind::Numbers(dtype) = self.kind else { return Err(self.unexpected(value)) };
        let bits = 8 * dtype.size() as u32;
        let range = if dtype == DType::U8 { 0..256 } else { -1 << (bits - 1)..1 << (bits - 1) };
        if dtype.is_float() {
            return self.float(value as f64);
        } else if !self.shape.is_empty() || !dtype.is_integer() || !range.contains(&value) {
            return Err(self.unexpected(value));
        }
        self.bytes.extend(&value.to_le_bytes()[..dtype.size()]);
        Ok(())
    }

    fn float<E: de::Error>(self, value: f64) -> Result<(), E> {
        /// Fails if a finite value is beyond the type's range.
        fn push<T: Element>(bytes: &mut Vec<u8>, value: f64) -> bool {
            let narrowed = T::narrow(Number::from_f64(value));
            bytes.extend(bytemuck::bytes_of(&narrowed));
            narrowed.widen().to_f64().is_finite() == value.is_finite()
        }
        let Kind::Numbers(dtype) = self.kind else { return Err(self.unexpected(value)) };
        // From 2^53 on, a float may not be the integer that was written.
        if dtype.is_integer() && value.fract() == 0.0 && value.abs() < (1u64 << 53) as f64 {
            return self.integer(value as i128);
        }
        let fits = self.shape.is_empty() && dtype.is_float();
        if fits && with_element!(dtype, |T| push::<T>(self.bytes, value)) {
            return Ok(());
        }
        Err(self.unexpected(format_args!("{value:?}")))
    }
}

impl<'de> DeserializeSeed<'de> for Reader<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Reader<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shape.first() {
            Some(len) => write!(f, "a list of {len}"),
            None => write!(f, "a value of {}", datatype(self.kind)),
        }
    }

    fn visit_bool<E: de::Error>(self, value: bool) -> Result<(), E> {
        if !self.shape.is_empty() || self.kind != Kind::Numbers(DType::Bool) {
            return Err(self.unexpected(value));
        }
        self.bytes.push(value.into());
        Ok(())
    }

    fn visit_i64<E: de::Error>(self, value: i64) -> Result<(), E> {
        self.integer(value.into())
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<(), E> {
        self.integer(value.into())
    }

    fn visit_f64<E: de::Error>(self, value: f64) -> Result<(), E> {
        self.float(value)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<(), E> {
        if self.kind == Kind::Text && self.shape.is_empty() {
            return text::push(self.bytes, text).map_err(E::custom);
        }
        match NON_FINITE.iter().find(|(name, _)| *name == text) {
            Some(&(_, value)) => self.float(value),
            None => Err(self.unexpected("text")),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Some((&len, shape)) = self.shape.split_first() else { return Err(self.unexpected("a list")) };
        let mut count = 0;
        while items.next_element_seed(Reader { kind: self.kind, shape, bytes: self.bytes })?.is_some() {
            count += 1;
        }
        if count == len { Ok(()) } else { Err(self.unexpected(format_args!("one of {count}"))) }
    }
}

/// An array as one flat list.
pub(super) struct Data<'a>(pub &'a Array);

/// A float with the fewest digits that read as the same one. One that is not finite is its name, as bytes for
/// [`NonFinite`] to write.
struct Float<T>(T);

impl<T: Serialize + Into<f64> + Copy> Serialize for Float<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let value = self.0.into();
        if value.is_finite() {
            return self.0.serialize(serializer);
        }
        let (name, _) = NON_FINITE.iter().find(|(_, other)| *other == value).unwrap_or(&NON_FINITE[0]);
        serializer.serialize_bytes(name.as_bytes())
    }
}

impl Serialize for Data<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        macro_rules! list {
            ($type:ty, $convert:expr) => {
                serializer.collect_seq(
                    self.0.view().as_slice::<$type>().map_err(ser::Error::custom)?.iter().copied().map($convert),
                )
            };
        }
        let Kind::Numbers(dtype) = self.0.kind() else { return serializer.collect_seq(text::decode(self.0.bytes())) };
        match dtype {
            DType::Bool => list!(bool, identity),
            DType::U8 => list!(u8, identity),
            DType::I8 => list!(i8, identity),
            DType::I16 => list!(i16, identity),
            DType::I32 => list!(i32, identity),
            DType::I64 => list!(i64, identity),
            DType::F16 => list!(f16, |value| Float(value.to_f32())),
            DType::BF16 => list!(bf16, |value| Float(value.to_f32())),
            DType::F32 => list!(f32, Float),
            DType::F64 => list!(f64, Float),
        }
    }
}
