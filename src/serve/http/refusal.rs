//! The HTTP status of each error.

use hyper::StatusCode;

use crate::error::Error;
use crate::serve::metrics::Outcome;

/// An error, with its status.
pub(super) struct Refusal(pub StatusCode, pub Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match Outcome::of(&error) {
            Outcome::Invalid => StatusCode::BAD_REQUEST,
            Outcome::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            Outcome::Timeout => StatusCode::GATEWAY_TIMEOUT,
            Outcome::Ok | Outcome::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, error)
    }
}
