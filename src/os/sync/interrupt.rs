//! A hook in long waits, for a runtime whose signal handlers run only when it is asked to run them.

use std::cell::Cell;
use std::sync::OnceLock;
use std::time::Duration;

use crate::error::Result;

/// A wait that is shorter than this never calls the hook, which may itself have to wait for a lock.
const EVERY: Duration = Duration::from_millis(50);

static HOOK: OnceLock<fn() -> Result<()>> = OnceLock::new();

thread_local! {
    static IN_HOOK: Cell<bool> = const { Cell::new(false) };
}

/// Whether this thread is within the hook, and so may hold the locks of the call that waits.
pub(crate) fn in_hook() -> bool {
    IN_HOOK.get()
}

/// Has any thread that waits long for another process call `hook` now and then. Its error ends the wait, and
/// fails the group that it was in. Only the first hook counts.
pub fn on_long_wait(hook: fn() -> Result<()>) {
    HOOK.get_or_init(|| hook);
}

/// When one wait last called the hook.
#[derive(Default)]
pub(crate) struct Interrupts(Duration);

impl Interrupts {
    pub fn check(&mut self, waited: Duration) -> Result<()> {
        if waited.abs_diff(self.0) < EVERY {
            return Ok(());
        }
        self.0 = waited;
        let outer = IN_HOOK.replace(true);
        let outcome = HOOK.get().map_or(Ok(()), |hook| hook());
        IN_HOOK.set(outer);
        outcome
    }
}
