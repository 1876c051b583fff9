//! The stamp that starts every frame, by which processes of different releases refuse each other.
//!
//! It is the word `hivemem`, a byte that says whether the value is large, the protocol's version in four bytes, and the
//! release as text that ends in a NUL. Later versions must keep this form, so that an error can name both releases.

use crate::error::{Error, Result};

const MAGIC: &[u8; 7] = b"hivemem";
/// It covers the frames, what they say, and the layout of every segment that they hand over. It tells apart builds
/// between two releases.
const VERSION: u32 = 6;
/// Earlier stamps end with the version.
const FIRST_VERSION_WITH_RELEASE: u32 = 4;
const RELEASE: &str = env!("CARGO_PKG_VERSION");
const LONGEST_RELEASE: usize = 64;

/// The bytes of this release's stamp.
pub(super) const LEN: usize = MAGIC.len() + 1 + size_of::<u32>() + RELEASE.len() + 1;

/// What a frame holds beside its stamp.
pub(super) struct Contents<'a> {
    /// Whether the value is in a segment, and not in `body`.
    pub is_large: bool,
    pub body: &'a [u8],
}

pub(super) fn new(is_large: bool) -> Vec<u8> {
    [&MAGIC[..], &[is_large.into()], &VERSION.to_le_bytes(), RELEASE.as_bytes(), &[0]].concat()
}

/// Fails unless the frame is from this release and this version of the protocol. Errors call its sender `peer`.
pub(super) fn check<'a>(frame: &'a [u8], peer: &str) -> Result<Contents<'a>> {
    let (&[is_large, version @ ..], mut body) =
        frame.strip_prefix(MAGIC).and_then(<[u8]>::split_first_chunk::<5>).ok_or_else(|| foreign(peer))?;
    let version = u32::from_le_bytes(version);
    if version >= FIRST_VERSION_WITH_RELEASE {
        let len = body.iter().take(LONGEST_RELEASE + 1).position(|&byte| byte == 0).ok_or_else(|| foreign(peer))?;
        let release = &body[..len];
        if release != RELEASE.as_bytes() {
            return Err(Error::refused(format!(
                "{peer} has hivemem {}, and this process has hivemem {RELEASE}; use one release for both",
                release.escape_ascii()
            )));
        }
        body = &body[len + 1..];
    }
    if version != VERSION {
        return Err(Error::refused(format!(
            "{peer} speaks version {version} of hivemem's protocol, and this process version {VERSION}; use one \
             release for both"
        )));
    }
    Ok(Contents { is_large: is_large != 0, body })
}

/// The error for a frame that no release would send.
pub(super) fn foreign(peer: &str) -> Error {
    Error::refused(format!("{peer} does not speak hivemem's protocol"))
}
