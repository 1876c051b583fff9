//! Users' functions that stand in for a tensor's plain pull and push.

use std::sync::Arc;

use super::{Handlers, Tensor};
use crate::error::{Error, Result};
use crate::kernel::Element;

impl Handlers {
    /// Fills in for the handlers that a tensor's owners have and this process lacks. They are called
    /// only where rows are not sent to their owners.
    pub fn stand_in(&mut self, pull: bool, push: bool) {
        fn missing(tensor: &Tensor, kind: &str) -> Result<()> {
            Err(Error::bad_argument(format!(
                "{} has a {kind} handler; call set_{kind}_handler in this role too",
                tensor.layout.label
            )))
        }
        if pull {
            self.pull.get_or_insert_with(|| Arc::new(|tensor, _, _| missing(tensor, "pull")));
        }
        if push {
            self.push.get_or_insert_with(|| Arc::new(|tensor, _, _| missing(tensor, "push")));
        }
    }

    pub fn on_pull<T: Element>(
        &mut self,
        handler: impl Fn(&Tensor, &[i64], &mut [T]) -> Result<()> + Send + Sync + 'static,
    ) {
        self.pull = Some(Arc::new(move |tensor, ids, out| {
            // What `out` holds need not be valid booleans, or aligned.
            let mut rows = tensor.room_for::<T>(ids)?;
            handler(tensor, ids, &mut rows).map(|()| out.copy_from_slice(bytemuck::cast_slice(&rows)))
        }));
    }

    pub fn on_push<T: Element>(
        &mut self,
        handler: impl Fn(&Tensor, &[i64], &[T]) -> Result<()> + Send + Sync + 'static,
    ) {
        self.push = Some(Arc::new(move |tensor, ids, values| {
            handler(tensor, ids, bytemuck::checked::try_cast_slice(values).map_err(Error::internal)?)
        }));
    }
}

impl Tensor {
    pub(crate) fn handlers(&self) -> Handlers {
        self.handlers.as_deref().cloned().unwrap_or_default()
    }

    pub(crate) fn set_handlers(&mut self, handlers: Handlers) {
        self.handlers = (handlers.pull.is_some() || handlers.push.is_some()).then(|| Arc::new(handlers));
    }
}
