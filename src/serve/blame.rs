//! Whether a stage's error is the request's fault or the model's.

use super::arrays::Arrays;
use super::metrics::Outcome;
use crate::error::{Blames, Error};

/// What a request with these `inputs` is told of a stage's `error`.
///
/// It has been checked against the declaration. So it is at fault only if the model refuses it, or if one of its own
/// IDs is out of range or unknown. Any other error that would read as a bad request becomes [`Error::Other`].
pub(super) fn for_request(error: Error, inputs: &Arrays) -> Error {
    let has = |id: i64| {
        inputs.names().any(|name| inputs.get(name).and_then(|view| view.to_i64()).is_ok_and(|ids| ids.contains(&id)))
    };
    let has_text = |id: &str| inputs.names().any(|name| inputs.texts(name).is_ok_and(|texts| texts.contains(&id)));
    match error {
        // A stage that has called this servable must not pass the refusal on as its own.
        Error::Invalid { reason, blames: Blames::Input } => Error::bad_argument(reason),
        Error::Invalid { reason, blames: Blames::SourceOfId(id) } if has(id) => Error::bad_argument(reason),
        Error::Invalid { reason, blames: Blames::SourceOfName(id) } if has_text(&id) || id.parse().is_ok_and(has) => {
            Error::bad_argument(reason)
        }
        Error::OutOfRange { id, .. } if has(id) => error,
        error if matches!(Outcome::of(&error), Outcome::Invalid) => Error::other(error),
        error => error,
    }
}
