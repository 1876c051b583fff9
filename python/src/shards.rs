//! Tensors that are spread over machines. The package carries their messages.

use std::sync::Arc;

use hivemem::binding::{self, Machines, invalid, seconds};
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::released;
use crate::error::Result;
use crate::lent::Lent;
use crate::partition::Policy;
use crate::tensor::Tensor;

#[pyclass(frozen, module = "hivemem._native")]
pub struct Exchange(pub Arc<binding::Exchange>);

impl Exchange {
    fn other_machine(&self, machine: usize) -> Result<usize> {
        let is_known = self.servers().iter().any(|&(other, _)| other == machine);
        Ok(is_known.then_some(machine).ok_or_else(|| invalid(format!("there is no other machine {machine}")))?)
    }
}

#[pymethods]
impl Exchange {
    #[new]
    fn new(machine_of_each_rank: Vec<usize>, own_rank: usize, timeout: f64) -> Result<Self> {
        let machines = Machines::new(&machine_of_each_rank, own_rank)?;
        Ok(Self(Arc::new(binding::Exchange::new(machines, seconds(timeout, "the timeout")?))))
    }

    fn servers(&self) -> Vec<(usize, usize)> {
        self.0.machines().servers()
    }

    fn clients(&self) -> Vec<usize> {
        self.0.machines().clients()
    }

    fn next_request(&self, py: Python, machine: usize) -> Result<Option<Array>> {
        released(py, || Ok(self.0.next_request(self.other_machine(machine)?).map(Array::from)))
    }

    fn deliver(&self, py: Python, machine: usize, reply: Lent) -> Result<()> {
        released(py, || {
            self.0.deliver(self.other_machine(machine)?, reply.integers()?.into_owned());
            Ok(())
        })
    }

    /// Requests to the machine fail, since `what` has ended.
    fn close(&self, machine: usize, what: &str) -> Result<()> {
        self.0.close(self.other_machine(machine)?, binding::gone(what));
        Ok(())
    }

    /// Requests to the machine fail, since `what` was waited for in vain.
    fn time_out(&self, machine: usize, what: String, after: f64) -> Result<()> {
        self.0.close(self.other_machine(machine)?, binding::timed_out(what, seconds(after, "the timeout")?));
        Ok(())
    }

    fn answer(&self, py: Python, request: Lent) -> Result<Array> {
        released(py, || Ok(self.0.answer(&request.integers()?).into()))
    }
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct Shards(pub Arc<binding::Shards>);

#[pymethods]
impl Shards {
    #[new]
    fn new(exchange: &Exchange, rows: usize, policy: Option<&Policy>) -> Result<Self> {
        Ok(Self(Arc::new(binding::Shards::new(exchange.0.clone(), rows, policy.map(|policy| policy.0.clone()))?)))
    }

    fn checksum(&self, py: Python) -> u32 {
        py.detach(|| self.0.checksum())
    }

    fn number_from(&self, token: u64) {
        self.0.number_from(token);
    }

    fn machines_of(&self, py: Python, ids: Lent) -> Result<Array> {
        released(py, || Ok(self.0.machines_of(&ids.ids()?)?.into()))
    }

    fn join(&self, py: Python, own_rows: &Tensor) -> Result<Tensor> {
        released(py, || Ok(Tensor(self.0.join(own_rows.0.clone())?)))
    }
}
