//! What a rank waits at. Ranks compare this, so a disagreement is an error and no hang.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::reduce::Reduce;
use crate::kernel::DType;
use crate::random;

/// The most bytes of an encoded call.
pub(in crate::group) const RECORD: usize = 240;

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) enum Call<'a> {
    Barrier,
    AllReduce {
        reduce: Reduce,
        dtype: DType,
        len: usize,
    },
    Broadcast {
        root: usize,
        dtype: DType,
        len: usize,
    },
    AllGather(DType),
    AllToAll(DType),
    Send(usize),
    Receive(Option<usize>),
    /// A call that is too slow for its text to matter. The text has all that ranks must agree on.
    Other(&'a str),
}

impl Call<'_> {
    /// Encodes the call, with a long text cut short, and gives a hash of the whole.
    #[inline]
    pub(in crate::group) fn encode(self, record: &mut [u8; RECORD]) -> (&[u8], u64) {
        let (shown, rest) = match self {
            Self::Other(text) => {
                let end = (0..=RECORD - 4).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
                (Self::Other(&text[..end]), &text.as_bytes()[end..])
            }
            _ => (self, &[][..]),
        };
        let bytes = postcard::to_slice(&shown, record).unwrap_or_default();
        (bytes, random::key(bytes.iter().chain(rest).map(|&byte| byte.into())))
    }
}

impl fmt::Display for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Barrier => f.write_str("a barrier"),
            Self::AllReduce { reduce, dtype, len } => {
                write!(f, "an all-reduce ({} of {len} {dtype})", format!("{reduce:?}").to_lowercase())
            }
            Self::Broadcast { root, dtype, len } => write!(f, "a broadcast ({len} {dtype} from rank {root})"),
            Self::AllGather(dtype) => write!(f, "an all-gather ({dtype})"),
            Self::AllToAll(dtype) => write!(f, "an all-to-all ({dtype})"),
            Self::Send(to) => write!(f, "a send to rank {to}"),
            Self::Receive(Some(from)) => write!(f, "a receive from rank {from}"),
            Self::Receive(None) => f.write_str("a receive"),
            Self::Other(text) => f.write_str(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_calls_that_differ_only_at_the_end_have_different_hashes() {
        let [(shown, first), (_, second)] = ["a", "b"].map(|end| {
            let (text, mut record) = ("🐝".repeat(500) + end, [0; RECORD]);
            let (bytes, hash) = Call::Other(&text).encode(&mut record);
            (postcard::from_bytes::<Call>(bytes).unwrap().to_string(), hash)
        });
        assert!(shown == "🐝".repeat(59) && first != second);
    }
}
