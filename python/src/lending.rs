//! Serving the handles that this process has pickled.

use hivemem::binding::{self, seconds};
use pyo3::prelude::*;

use crate::call::released;
use crate::dataset::Dataset;
use crate::error::Result;

#[pyclass(frozen, module = "hivemem._native")]
pub struct Lender(binding::Lender);

#[pymethods]
impl Lender {
    #[new]
    fn new() -> Result<Self> {
        Ok(Self(binding::Lender::start()?))
    }

    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    fn lend(&self, py: Python, data: &Dataset) -> Result<Loan> {
        Ok(Loan(self.0.lend(&data.now(py))?))
    }

    fn await_receivers(&self, py: Python, patience: f64) -> Result<()> {
        released(py, || Ok(seconds(patience, "the patience").map(|patience| self.0.await_receivers(patience))?))
    }
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct Loan(binding::Loan);

#[pymethods]
impl Loan {
    #[getter]
    fn id(&self) -> u64 {
        self.0.id()
    }

    #[getter]
    fn generation(&self) -> u64 {
        self.0.generation()
    }

    fn update(&self, py: Python, data: &Dataset) -> Result<()> {
        Ok(self.0.update(&data.now(py))?)
    }

    fn send(&self) {
        self.0.send();
    }
}
