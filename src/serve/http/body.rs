//! Reading requests' bodies, within limits on their size and on the time that they take.

use std::io::{self, Read};

use bytesize::ByteSize;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use http_body_util::BodyExt;
use hyper::body::{Body as _, Incoming};
use hyper::header::{CONTENT_ENCODING, EXPECT};
use hyper::{HeaderMap, StatusCode};
use tokio::time;

use super::memory::{Limited, Reservation};
use super::refusal::Refusal;
use crate::error::Error;
use crate::serve::servable::{HttpOptions, Servable};

pub(super) struct Bodies {
    options: HttpOptions,
}

pub(super) struct Body {
    bytes: Vec<u8>,
    encoding: Encoding,
    most: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Encoding {
    Identity,
    Gzip,
    Deflate,
}

fn too_large(most: usize) -> Refusal {
    let reason = format!("the body is over {}, which is http_max_body", ByteSize(most as u64));
    Refusal(StatusCode::PAYLOAD_TOO_LARGE, Error::bad_argument(reason))
}

impl Bodies {
    pub fn new(servable: &Servable) -> Self {
        Self { options: servable.http }
    }

    /// Bytes are reserved as they come, so that a client cannot take room by announcing a length.
    pub async fn read(
        &self,
        headers: &HeaderMap,
        incoming: &mut Incoming,
        reservation: &mut Reservation,
    ) -> Result<Body, Refusal> {
        let HttpOptions { max_body: most, timeout, .. } = self.options;
        let encoding = match headers.get(CONTENT_ENCODING).map(|value| value.as_bytes().to_ascii_lowercase()).as_deref()
        {
            None | Some(b"identity") => Encoding::Identity,
            Some(b"gzip") => Encoding::Gzip,
            Some(b"deflate") => Encoding::Deflate,
            Some(_) => {
                let error = Error::bad_argument("a body's Content-Encoding is gzip or deflate, if it has one");
                return Err(Refusal(StatusCode::UNSUPPORTED_MEDIA_TYPE, error));
            }
        };
        if incoming.size_hint().lower() > most as u64 {
            return Err(too_large(most));
        }
        let mut body = Body { bytes: Vec::new(), encoding, most };
        let read = async {
            while let Some(frame) = incoming.frame().await {
                let frame =
                    frame.map_err(|error| Error::bad_argument(format!("the body did not come whole: {error}")))?;
                let Some(part) = frame.data_ref() else { continue };
                if body.bytes.len() + part.len() > most {
                    return Err(too_large(most));
                }
                reservation.resize(body.bytes.len() + part.len())?;
                body.bytes.extend_from_slice(part);
            }
            Ok(())
        };
        let late =
            |_| Refusal(StatusCode::REQUEST_TIMEOUT, Error::bad_argument(format!("the body took over {timeout:?}")));
        time::timeout(timeout, read).await.map_err(late)??;
        Ok(body)
    }

    /// Reads what is left of a refused request, and says whether it got to the end. Most clients send all
    /// before they read, and would get a reset in the place of the reason.
    pub async fn discard(&self, headers: &HeaderMap, incoming: &mut Incoming) -> bool {
        // This one waits to be asked for its body.
        if headers.contains_key(EXPECT) && !incoming.is_end_stream() {
            return false;
        }
        let discard = async { while let Some(Ok(_)) = incoming.frame().await {} };
        time::timeout(self.options.timeout, discard).await.is_ok()
    }
}

impl Body {
    /// Whether it may be, once it is decoded.
    pub fn is_larger_than(&self, len: usize) -> bool {
        self.bytes.len() > len || self.encoding != Encoding::Identity
    }

    pub fn decoded(self, reservation: &mut Reservation) -> Result<Vec<u8>, Refusal> {
        let decoder: Box<dyn Read> = match self.encoding {
            Encoding::Identity => return Ok(self.bytes),
            Encoding::Gzip => Box::new(MultiGzDecoder::new(&self.bytes[..])),
            Encoding::Deflate => Box::new(ZlibDecoder::new(&self.bytes[..])),
        };
        let mut decoded = Limited::new(|len| reservation.resize(self.bytes.len() + len));
        let damaged = |error| Error::bad_argument(format!("the body cannot be decompressed: {error}"));
        let copied = io::copy(&mut decoder.take((self.most as u64).saturating_add(1)), &mut decoded);
        copied.map_err(|error| error.downcast().unwrap_or_else(damaged))?;
        if decoded.bytes.len() > self.most { Err(too_large(self.most)) } else { Ok(decoded.bytes) }
    }
}
