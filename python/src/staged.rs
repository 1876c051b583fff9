//! A hidden folder, in which the package writes files that are not hivemem's own.

use std::os::fd::{IntoRawFd, RawFd};
use std::path::PathBuf;

use hivemem::binding::{self, Access};
use pyo3::prelude::*;

use crate::call::Exclusive;
use crate::error::Result;

#[pyclass(frozen, module = "hivemem._native")]
pub struct StagedFolder(Exclusive<binding::StagedFolder>);

#[pymethods]
impl StagedFolder {
    #[new]
    fn new(target: PathBuf) -> Result<Self> {
        Ok(Self(Exclusive::new("the staged folder", binding::StagedFolder::new(&target)?)))
    }

    /// The caller owns the descriptor. The file is no more open than the one at `replaced`.
    fn create_file(&self, name: &str, replaced: PathBuf) -> Result<RawFd> {
        self.0.with(|staged| Ok(staged.create_file(name, Access::of(&replaced).as_ref())?.into_raw_fd()))
    }

    fn move_file(&self, name: &str, path: PathBuf) -> Result<()> {
        self.0.with(|staged| Ok(staged.move_file(name, &path)?))
    }

    fn close(&self) -> Result<()> {
        self.0.lock().map(|mut staged| *staged = None)
    }
}
