//! Reading environment variables, and the names of those that hivemem sets.

use std::env;

use crate::error::{Error, Result};

/// The name of the group that `hivemem launch` coordinates.
pub(in crate::group) const GROUP: &str = "HIVEMEM_GROUP";
pub(in crate::group) const RANK: &str = "HIVEMEM_RANK";
pub(in crate::group) const SIZE: &str = "HIVEMEM_SIZE";
/// Which of several launchers `hivemem launch` is, where another launcher has started one on each machine.
pub(in crate::group) const MACHINE: &str = "HIVEMEM_MACHINE";
pub(in crate::group) const MACHINES: &str = "HIVEMEM_MACHINES";
/// Only torchrun itself sets this, where a wrapper script sets the rank and the size as torchrun would.
pub(super) const TORCHRUN_ID: &str = "TORCHELASTIC_RUN_ID";

/// Gives an environment variable.
#[derive(Clone, Copy)]
pub(super) struct Variables<'a>(pub &'a dyn Fn(&str) -> Option<String>);

impl Variables<'_> {
    pub const OWN: Variables<'static> = Variables(&|name| Some(env::var_os(name)?.to_string_lossy().into_owned()));

    pub fn text(self, name: &str) -> Option<String> {
        self.0(name).filter(|text| !text.is_empty())
    }

    pub fn has(self, name: &str) -> bool {
        self.text(name).is_some()
    }

    pub fn number(self, name: &str) -> Result<Option<usize>> {
        let Some(text) = self.text(name) else { return Ok(None) };
        let bad = |_| Error::bad_argument(format!("{name} is {text:?}, which is no whole number"));
        text.trim().parse().map(Some).map_err(bad)
    }

    /// For a variable that may be another program's, with another meaning.
    pub fn if_number(self, name: &str) -> Option<usize> {
        self.number(name).ok().flatten()
    }

    /// Reads as `RANK=1 WORLD_SIZE=2`, for those that are set.
    pub fn list(self, names: &[&str]) -> String {
        Vec::from_iter(names.iter().filter_map(|name| Some(format!("{name}={}", self.text(name)?)))).join(" ")
    }
}

/// The error for `signs` of a launcher that do not say which rank this is.
pub(super) fn unsettled(signs: &str) -> Error {
    Error::bad_argument(format!(
        "this process has {signs}, but nothing says which rank this is on its machine, of how many, and which among \
         all; set LOCAL_RANK, LOCAL_WORLD_SIZE, RANK and WORLD_SIZE as torchrun does, or in Python call \
         torch.distributed.init_process_group first; {IF_ALONE}"
    ))
}

/// How a process opts out of its launcher's group.
pub(in crate::group) const IF_ALONE: &str = "for a process that works alone, set HIVEMEM_RANK=0 and HIVEMEM_SIZE=1";
