//! The choice between the two transports, which a rank states when it joins and a group when it gives its status.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// How a group's ranks meet, and reach the tensors that they make together. Both have the same API.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Transport {
    /// Every rank maps every tensor whole, and a barrier is a word in shared memory.
    #[default]
    Shared,
    /// Each rank maps only the rows that it owns. Barriers, pulls and pushes are `ipc-channel` messages.
    Channel,
}

impl fmt::Display for Transport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

impl FromStr for Transport {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let all = [Self::Shared, Self::Channel];
        let found = all.into_iter().find(|transport| transport.to_string().eq_ignore_ascii_case(text));
        found.ok_or_else(|| Error::not_found(format!("transport {text:?}"), all))
    }
}
