//! hivemem's own types as bytes. Those of users go through [`value`](super::value).

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result};

pub(crate) fn encode(value: &impl Serialize, what: &str) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| Error::bad_argument(format!("cannot encode {what}: {error}")))
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8], what: &str) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| Error::bad_argument(format!("cannot decode {what}: {error}")))
}
