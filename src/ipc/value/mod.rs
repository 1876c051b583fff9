//! Encoding users' values: messages, and ranks' arguments and results.
//!
//! No one format carries every `serde` value. So the sender reads back what it has written, and uses the first
//! [`Format`] in which the value keeps its [fingerprint]. The receiver, whose program may define the type in
//! another way, compares that fingerprint too.

mod fingerprint;
#[cfg(test)]
mod tests;

use std::{any, mem};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use self::fingerprint::Fingerprint;
use crate::error::{Error, Result};

/// For the formats that describe themselves. In an unoptimised build, twice as many can overflow a thread's stack.
const MOST_LEVELS: usize = 256;

type Attempt<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Format {
    /// The smallest and fastest. It does not describe itself, so it suits only types with a fixed layout.
    Postcard,
    /// It describes itself, as tagged and untagged enums, and skipped or flattened fields need. It writes
    /// `Some(None)` and `Some(())` as it writes `None`.
    MessagePack,
    /// It describes itself and tells those apart. It is text, and slow.
    Ron,
}

/// It precedes the value. Plain types have no fingerprint.
type Header = (Format, Option<u64>);

impl Format {
    /// Where `serde` buffers a value, as for a flattened field, it expects the human-readable form. So the formats
    /// that describe themselves ask for that one.
    fn write(self, value: &impl Serialize, fingerprint: Option<u64>) -> Attempt<Vec<u8>> {
        let mut bytes = postcard::to_stdvec::<Header>(&(self, fingerprint))?;
        match self {
            Self::Postcard => bytes = postcard::to_extend(value, bytes)?,
            Self::MessagePack => {
                value.serialize(&mut rmp_serde::Serializer::new(&mut bytes).with_struct_map().with_human_readable())?;
            }
            Self::Ron => ron_options().to_io_writer(&mut bytes, value)?,
        }
        Ok(bytes)
    }
}

fn ron_options() -> ron::Options {
    ron::Options::default().with_recursion_limit(MOST_LEVELS)
}

fn read<T: Serialize + DeserializeOwned>(bytes: &[u8]) -> Attempt<T> {
    let ((format, fingerprint), bytes) = postcard::take_from_bytes::<Header>(bytes)?;
    let value = match format {
        Format::Postcard => postcard::from_bytes(bytes)?,
        Format::MessagePack => {
            let mut reader = rmp_serde::Deserializer::from_read_ref(bytes).with_human_readable();
            reader.set_max_depth(MOST_LEVELS);
            T::deserialize(&mut reader)?
        }
        Format::Ron => ron_options().from_bytes(bytes)?,
    };
    if fingerprint.is_some() && fingerprint != Some(Fingerprint::of(&value)?.hash) {
        return Err(CHANGED.into());
    }
    Ok(value)
}

const CHANGED: &str = "its Deserialize gives another value than its Serialize wrote";

/// Whether `T` is made only of primitives, tuples, arrays, `String`, `Vec` and `Option`. Those need no check.
fn is_plain<T>() -> bool {
    let mut words = any::type_name::<T>().split(['<', '>', '(', ')', '[', ']', ',', ';', ' ']);
    // Every other type has a path.
    words.all(|word| {
        !word.contains(':') || matches!(word, "alloc::vec::Vec" | "alloc::string::String" | "core::option::Option")
    })
}

/// Fails unless [`decode`] gives the same value. Errors call it `what`.
pub(crate) fn encode<T: Serialize + DeserializeOwned>(value: &T, what: &str) -> Result<Vec<u8>> {
    let encoded = if is_plain::<T>() { Format::Postcard.write(value, None) } else { encode_checked(value) };
    encoded
        .map_err(|error| Error::bad_argument(format!("cannot send {what}, of type {}: {error}", any::type_name::<T>())))
}

fn encode_checked<T: Serialize + DeserializeOwned>(value: &T) -> Attempt<Vec<u8>> {
    let Fingerprint { hash, skips_fields } = Fingerprint::of(value)?;
    let attempt = |format: Format| -> Attempt<Vec<u8>> {
        let bytes = format.write(value, Some(hash))?;
        // Two variants of an untagged enum can have one fingerprint.
        let is_same_variant = mem::discriminant(&read::<T>(&bytes)?) == mem::discriminant(value);
        if is_same_variant { Ok(bytes) } else { Err(CHANGED.into()) }
    };
    if !skips_fields && let Ok(bytes) = attempt(Format::Postcard) {
        return Ok(bytes);
    }
    attempt(Format::MessagePack).or_else(|error| attempt(Format::Ron).map_err(|_| error))
}

/// The value that [`encode`] was given. Errors call it `what`.
pub(crate) fn decode<T: Serialize + DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T> {
    read(bytes).map_err(|error| {
        let name = any::type_name::<T>();
        Error::bad_argument(format!(
            "cannot read {what} as {name}, which its sender may define in another way: {error}"
        ))
    })
}
