//! What has a process that joined a group by name leave it again.

use std::sync::Arc;
use std::thread;

use super::state::RankState;
use crate::error::Failure;
use crate::os::socket::background::Background;

/// A process's membership of a group that it joined. Dropping it leaves the group.
#[derive(Debug)]
pub(crate) struct LeaveGuard {
    pub(in crate::group) state: Arc<RankState>,
    _watcher: Background,
}

impl LeaveGuard {
    /// The thread that watches the coordinator ends with it.
    pub(in crate::group) fn new(state: Arc<RankState>, watcher: Background) -> Self {
        Self { state, _watcher: watcher }
    }
}

impl Drop for LeaveGuard {
    fn drop(&mut self) {
        let state = &self.state;
        if state.is_own_process() {
            if thread::panicking() {
                state.control.fail_rank(state.index, state.index, Failure::Panic("its own output says why".into()));
            }
            state.leave();
        }
    }
}
