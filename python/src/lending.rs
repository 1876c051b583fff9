//! Serving the handles that this process has pickled.

use hivemem::binding::{self, seconds};
use pyo3::prelude::*;

use crate::call::released;
use crate::convert::{Key, inward};
use crate::dataset::Dataset;
use crate::error::Result;
use crate::tensor::Tensor;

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

    fn lend(&self, py: Python, data: &Dataset, is_for_messages: bool) -> Result<Loan> {
        Ok(Loan(self.0.lend(&data.now(py), is_for_messages)?))
    }

    fn take_back(&self, py: Python, tensor: &Tensor) {
        py.detach(|| self.0.take_back(&tensor.0));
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

    fn follow(&self, py: Python, source: &Dataset, keys: Vec<Key>) -> Result<()> {
        Ok(self.0.follow(&source.now(py), &Vec::from_iter(keys.into_iter().map(inward)))?)
    }

    fn send(&self) {
        self.0.send();
    }
}
