//! Tensors in shared memory.

use hivemem::Update;
use hivemem::binding::{self, invalid};
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::released;
use crate::convert::{self, DTYPES, choose, name_of};
use crate::error::{Error, Result};
use crate::lent::Lent;

const UPDATES: [(&str, Update); 4] =
    [("assign", Update::Assign), ("add", Update::Add), ("min", Update::Min), ("max", Update::Max)];

#[pyclass(frozen, module = "hivemem._native")]
pub struct Tensor(pub hivemem::Tensor);

#[pymethods]
impl Tensor {
    #[staticmethod]
    fn pack(py: Python, arrays: Vec<Lent>) -> Result<Vec<Self>> {
        let arrays = Vec::from_iter(arrays.iter().map(|array| (&array.shape[..], array.elements())));
        released(py, || Ok(binding::frozen_together(&arrays)?.into_iter().map(Self).collect()))
    }

    #[staticmethod]
    fn mutable(py: Python, values: Lent) -> Result<Self> {
        released(py, || Ok(Self(binding::mutable(&values.shape, values.elements())?)))
    }

    #[staticmethod]
    fn zeros(py: Python, dtype: &str, shape: Vec<usize>) -> Result<Self> {
        released(py, || Ok(Self(hivemem::Tensor::zeros(convert::dtype(dtype)?, &shape)?)))
    }

    #[staticmethod]
    fn attach(py: Python, name: &str) -> Result<Self> {
        released(py, || Ok(Self(hivemem::Tensor::attach(name)?))).map_err(Error::of_a_place)
    }

    #[getter]
    fn writable(&self) -> bool {
        self.0.is_writable()
    }

    #[getter]
    fn dtype(&self) -> &'static str {
        name_of(self.0.dtype(), &DTYPES)
    }

    #[getter]
    fn shape(&self) -> &[usize] {
        self.0.shape()
    }

    #[getter]
    fn rows(&self) -> usize {
        self.0.rows()
    }

    #[getter]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    #[getter]
    fn frozen(&self) -> bool {
        self.0.is_frozen()
    }

    #[getter]
    fn on_disk(&self) -> bool {
        self.0.is_on_disk()
    }

    #[getter]
    fn sharded(&self) -> bool {
        binding::is_sharded(&self.0)
    }

    #[getter]
    fn resident_bytes(&self) -> usize {
        self.0.resident_bytes()
    }

    #[getter]
    fn memory_budget(&self) -> Option<usize> {
        self.0.memory_budget()
    }

    fn rows_here(&self) -> Self {
        Self(binding::rows_here(&self.0))
    }

    fn share_by_owner(&self, py: Python, ids: Lent, place: [usize; 2]) -> Result<Option<Array>> {
        released(py, || Ok(binding::share_by_owner(&self.0, &ids.ids()?, place)?.map(Array::from)))
    }

    fn pull_into(&self, py: Python, ids: Lent, mut out: Lent) -> Result<()> {
        released(py, || Ok(binding::pull_as_into(&self.0, &ids.ids()?, out.dtype, out.bytes_mut()?)?))
    }

    fn push(&self, py: Python, ids: Lent, values: Lent, update: &str) -> Result<()> {
        let update = choose("the update", update, &UPDATES)?;
        released(py, || Ok(binding::push(&self.0, &ids.ids()?, values.elements(), update)?))
    }

    fn count_nonzero(&self, py: Python) -> Result<usize> {
        released(py, || Ok(self.0.count_nonzero()?))
    }

    fn copy(&self, py: Python, frozen: bool) -> Result<Self> {
        released(py, || Ok(Self(if frozen { self.0.to_frozen() } else { self.0.to_mutable() }?)))
    }

    /// All the rows. As in NumPy, `copy` is whether they must be copied, or `None` for only where needed.
    fn whole(&self, py: Python, copy: Option<bool>) -> Result<Array> {
        let tensor = &self.0;
        released(py, || {
            if copy != Some(true) && binding::lies_here(tensor) {
                return Ok(Array::from(binding::Array::writable(tensor)?).read_only(true));
            }
            if copy == Some(false) {
                let reason =
                    "only a frozen tensor that is all in memory here, and has no pull handler, is read with no copy";
                return Err(invalid(reason).into());
            }
            Ok(Array::from(binding::all_rows(tensor)?).read_only(copy.is_none()).copied())
        })
    }
}
