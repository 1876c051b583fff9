//! What `launch` needs of the system beside `multiprocessing`, and what is known of other launchers.

use std::os::fd::{IntoRawFd, RawFd};

use hivemem::binding;
use pyo3::prelude::*;

use crate::call::Exclusive;
use crate::error::Result;

#[pyclass(frozen, module = "hivemem._native")]
pub struct Lifeline(Exclusive<binding::Lifeline>);

#[pymethods]
impl Lifeline {
    #[new]
    fn new(pid: u32) -> Result<Self> {
        Ok(Self(Exclusive::new("the lifeline", binding::Lifeline::to_child(pid)?)))
    }

    fn close(&self) -> Result<()> {
        self.0.lock().map(|mut lifeline| *lifeline = None)
    }
}

#[pyclass(frozen, get_all, module = "hivemem._native")]
pub struct Job {
    global_size: usize,
    is_lightning: bool,
    is_alone_by_choice: bool,
}

#[pyfunction]
pub fn launched_job() -> Result<Option<Job>> {
    let Some(binding::Job { global_size, is_lightning, is_alone_by_choice }) = binding::launched_job()? else {
        return Ok(None);
    };
    Ok(Some(Job { global_size, is_lightning, is_alone_by_choice }))
}

/// The ranks on this machine by `torch.distributed`. A sampler process has not loaded the package, and counts 1.
pub fn count_torch_ranks() -> usize {
    let count = |py: Python| -> PyResult<usize> {
        let module = py.import("sys")?.getattr("modules")?.get_item("hivemem._torch_group")?;
        module.call_method0("most_ranks_here")?.extract()
    };
    Python::try_attach(|py| count(py).ok()).flatten().unwrap_or(1)
}

/// The cores that this process may use for its workers.
#[pyfunction]
pub fn cores_per_rank() -> usize {
    binding::cores_per_rank()
}

#[pyfunction]
pub fn end_with_parent(parent: u32) -> Result<()> {
    Ok(binding::end_with_parent(parent)?)
}

/// A descriptor that is readable once the process has ended, which the caller closes. conda's Python is built against
/// old headers, and has no `os.pidfd_open`.
#[pyfunction]
pub fn open_pidfd(pid: u32) -> Result<RawFd> {
    Ok(binding::open_pidfd(pid)?.into_raw_fd())
}

/// An empty file in memory, whose descriptor the caller closes.
#[pyfunction]
pub fn anonymous_file() -> Result<RawFd> {
    Ok(binding::readable_copy(&[])?.into_raw_fd())
}

#[pyfunction]
pub fn require_descriptors(count: usize, action: &str) -> Result<()> {
    Ok(binding::require_descriptors(count, action)?)
}
