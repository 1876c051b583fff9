//! A hash of all that a value tells `serde`, by which a changed value is noticed.
//!
//! It covers the kind of each part, the names of types, variants and fields, and the bits of numbers. It leaves out
//! the order within a sequence or a map, which differs between equal `HashSet`s and which no format changes.

use std::cell::Cell;

use serde::de::value::Error;
use serde::ser::{self, Serialize, Serializer};

use crate::random::{key, scramble};

type Result<T> = std::result::Result<T, Error>;

pub(super) struct Fingerprint {
    pub hash: u64,
    /// Whether a struct has left out a field, as `skip_serializing_if` does.
    pub skips_fields: bool,
}

impl Fingerprint {
    pub fn of(value: &impl Serialize) -> Result<Self> {
        let binary = Hasher::default();
        let mut hash = value.serialize(&binary)?;
        // Either of a type's two forms may leave out what the other has.
        if binary.has_two_forms.get() {
            hash = key([hash, value.serialize(&Hasher { is_human_readable: true, ..Hasher::default() })?]);
        }
        Ok(Self { hash, skips_fields: binary.skips_fields.get() })
    }
}

#[derive(Default)]
struct Hasher {
    is_human_readable: bool,
    has_two_forms: Cell<bool>,
    skips_fields: Cell<bool>,
}

#[rustfmt::skip]
enum Kind {
    Bool, I8, I16, I32, I64, I128, U8, U16, U32, U64, U128, F32, F64, Char, Text, Bytes,
    None, Some, Unit, Newtype, Sequence, Tuple, Map, Struct,
}

impl Kind {
    /// It runs for each element of a long list, so it has one multiplication besides those of constants.
    #[inline(always)]
    fn with(self, word: u64) -> u64 {
        let product = u128::from(word ^ scramble(self as u64 + 1)) * 0x9e37_79b9_7f4a_7c15;
        product as u64 ^ (product >> 64) as u64
    }
}

fn of_bytes(bytes: &[u8]) -> u64 {
    let (words, rest) = bytes.as_chunks();
    let rest = rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    key(words.iter().copied().map(u64::from_le_bytes).chain([rest, bytes.len() as u64]))
}

fn of_variant(name: &str, variant: &str) -> u64 {
    key([of_bytes(name.as_bytes()), of_bytes(variant.as_bytes())])
}

/// The hash of a value that has parts, so far.
struct Parts<'a> {
    hasher: &'a Hasher,
    hash: u64,
    /// That of a map's latest key.
    key: u64,
}

impl Hasher {
    fn parts(&self, kind: Kind, name: u64) -> Result<Parts<'_>> {
        Ok(Parts { hasher: self, hash: kind.with(name), key: 0 })
    }
}

macro_rules! scalars {
    ($($method:ident($value:ident: $type:ty) => $kind:ident($word:expr),)*) => {$(
        #[inline]
        fn $method(self, $value: $type) -> Result<u64> {
            Ok(Kind::$kind.with($word))
        }
    )*};
}

impl<'a> Serializer for &'a Hasher {
    type Ok = u64;
    type Error = Error;
    type SerializeSeq = Parts<'a>;
    type SerializeTuple = Parts<'a>;
    type SerializeTupleStruct = Parts<'a>;
    type SerializeTupleVariant = Parts<'a>;
    type SerializeMap = Parts<'a>;
    type SerializeStruct = Parts<'a>;
    type SerializeStructVariant = Parts<'a>;

    scalars! {
        serialize_bool(value: bool) => Bool(value.into()),
        serialize_i8(value: i8) => I8(value as u64),
        serialize_i16(value: i16) => I16(value as u64),
        serialize_i32(value: i32) => I32(value as u64),
        serialize_i64(value: i64) => I64(value as u64),
        serialize_i128(value: i128) => I128(of_bytes(&value.to_le_bytes())),
        serialize_u8(value: u8) => U8(value.into()),
        serialize_u16(value: u16) => U16(value.into()),
        serialize_u32(value: u32) => U32(value.into()),
        serialize_u64(value: u64) => U64(value),
        serialize_u128(value: u128) => U128(of_bytes(&value.to_le_bytes())),
        serialize_f32(value: f32) => F32(value.to_bits().into()),
        serialize_f64(value: f64) => F64(value.to_bits()),
        serialize_char(value: char) => Char(value.into()),
        serialize_str(value: &str) => Text(of_bytes(value.as_bytes())),
        serialize_bytes(value: &[u8]) => Bytes(of_bytes(value)),
        serialize_unit_struct(name: &'static str) => Unit(of_bytes(name.as_bytes())),
    }

    fn is_human_readable(&self) -> bool {
        self.has_two_forms.set(true);
        self.is_human_readable
    }

    fn serialize_none(self) -> Result<u64> {
        Ok(Kind::None.with(0))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<u64> {
        Ok(Kind::Some.with(value.serialize(self)?))
    }

    fn serialize_unit(self) -> Result<u64> {
        Ok(Kind::Unit.with(0))
    }

    fn serialize_unit_variant(self, name: &str, _: u32, variant: &str) -> Result<u64> {
        Ok(Kind::Unit.with(of_variant(name, variant)))
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, name: &str, value: &T) -> Result<u64> {
        Ok(Kind::Newtype.with(key([of_bytes(name.as_bytes()), value.serialize(self)?])))
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        name: &str,
        _: u32,
        variant: &str,
        value: &T,
    ) -> Result<u64> {
        Ok(Kind::Newtype.with(key([of_variant(name, variant), value.serialize(self)?])))
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Parts<'a>> {
        self.parts(Kind::Sequence, 0)
    }

    fn serialize_tuple(self, _: usize) -> Result<Parts<'a>> {
        self.parts(Kind::Tuple, 0)
    }

    fn serialize_tuple_struct(self, name: &str, _: usize) -> Result<Parts<'a>> {
        self.parts(Kind::Tuple, of_bytes(name.as_bytes()))
    }

    fn serialize_tuple_variant(self, name: &str, _: u32, variant: &str, _: usize) -> Result<Parts<'a>> {
        self.parts(Kind::Tuple, of_variant(name, variant))
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Parts<'a>> {
        self.parts(Kind::Map, 0)
    }

    fn serialize_struct(self, name: &str, _: usize) -> Result<Parts<'a>> {
        self.parts(Kind::Struct, of_bytes(name.as_bytes()))
    }

    fn serialize_struct_variant(self, name: &str, _: u32, variant: &str, _: usize) -> Result<Parts<'a>> {
        self.parts(Kind::Struct, of_variant(name, variant))
    }
}

/// Implements one of `serde`'s traits for values that have parts, with the methods that are given.
macro_rules! parts {
    ($($trait:ident),* => $methods:tt) => { $(parts!(@one $trait $methods);)* };
    (@one $trait:ident { $($method:item)* }) => {
        impl ser::$trait for Parts<'_> {
            type Ok = u64;
            type Error = Error;

            $($method)*

            fn end(self) -> Result<u64> {
                Ok(scramble(self.hash))
            }
        }
    };
}

parts!(SerializeSeq => {
    #[inline]
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.hash = self.hash.wrapping_add(value.serialize(self.hasher)?);
        Ok(())
    }
});

parts!(SerializeMap => {
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<()> {
        self.key = key.serialize(self.hasher)?;
        Ok(())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.hash = self.hash.wrapping_add(key([self.key, value.serialize(self.hasher)?]));
        Ok(())
    }
});

parts!(SerializeTuple => {
    fn serialize_element<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        ser::SerializeTupleStruct::serialize_field(self, value)
    }
});

parts!(SerializeTupleStruct, SerializeTupleVariant => {
    fn serialize_field<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<()> {
        self.hash = key([self.hash, value.serialize(self.hasher)?]);
        Ok(())
    }
});

parts!(SerializeStruct, SerializeStructVariant => {
    fn serialize_field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<()> {
        self.hash = key([self.hash, of_bytes(name.as_bytes()), value.serialize(self.hasher)?]);
        Ok(())
    }

    fn skip_field(&mut self, _: &'static str) -> Result<()> {
        self.hasher.skips_fields.set(true);
        Ok(())
    }
});
