//! What a group takes over from the test in whose rank it is forked.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use crate::group::rank::RandomDelays;

#[derive(Clone, Copy)]
pub(crate) struct EnclosingTest {
    pub delays: Option<RandomDelays>,
    pub timeout: Duration,
    pub start: Instant,
}

static CURRENT: OnceLock<EnclosingTest> = OnceLock::new();

impl EnclosingTest {
    pub fn make_current(self) {
        let _ = CURRENT.set(self);
    }

    pub(super) fn current() -> Option<Self> {
        CURRENT.get().copied()
    }

    /// A little short of the test's own, so that the error names the inner ranks.
    pub(super) fn deadline(&self) -> Duration {
        let left = (self.timeout - self.timeout / 5).saturating_sub(self.start.elapsed());
        Duration::new(left.as_secs(), left.subsec_millis() * 1_000_000)
    }
}
