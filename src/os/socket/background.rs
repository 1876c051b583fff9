//! A thread that serves until its handle is dropped.

use std::sync::Arc;
use std::thread::JoinHandle;

use crate::error::Result;
use crate::os::process;
use crate::os::ready::Stop;
use crate::os::sync::threads;

#[derive(Debug)]
pub(crate) struct Background {
    stop: Arc<Stop>,
    thread: Option<JoinHandle<()>>,
    process: u32,
}

impl Background {
    /// `work` returns soon after its argument becomes readable.
    pub fn start(name: &str, work: impl FnOnce(&Stop) + Send + 'static) -> Result<Self> {
        let stop = Arc::new(Stop::new()?);
        let shared = stop.clone();
        let thread = threads::start(name, move || work(&shared))?;
        Ok(Self { stop, thread: Some(thread), process: process::current() })
    }

    /// The child of a user's own fork has the handle and not the thread.
    pub fn runs_here(&self) -> bool {
        self.process == process::current()
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        let Some(thread) = self.thread.take() else { return };
        if !self.runs_here() {
            return std::mem::forget(thread);
        }
        self.stop.raise();
        let _ = thread.join();
    }
}
