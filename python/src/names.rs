//! The names of a dataset's nodes and classes.

use std::sync::Arc;

use hivemem::{Dataset, Key, Name};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyString;

use crate::array::Array;
use crate::error::Result;
use crate::lent::Lent;

pub enum Of {
    Nodes(Option<String>),
    Classes(Key),
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct Names {
    data: Arc<Dataset>,
    of: Of,
}

impl Names {
    pub fn of(data: Arc<Dataset>, of: Of) -> Result<Option<Self>> {
        let names = Self { data, of };
        Ok(names.look_up()?.is_some().then_some(names))
    }

    fn look_up(&self) -> hivemem::Result<Option<hivemem::Names<'_>>> {
        match &self.of {
            Of::Nodes(node_type) => self.data.original_ids(node_type.as_deref()),
            Of::Classes(key) => self.data.class_names(key),
        }
    }

    fn names(&self) -> Result<hivemem::Names<'_>> {
        Ok(self.look_up()?.expect("the names were there when this was made, and its dataset never changes"))
    }
}

#[pymethods]
impl Names {
    fn __len__(&self) -> Result<usize> {
        Ok(self.names()?.len())
    }

    fn get(&self, py: Python, numbers: Lent) -> Result<Vec<Py<PyAny>>> {
        let names = self.names()?;
        let named = |&number: &i64| match names.get(number)? {
            Name::Number(number) => Ok(number.into_py_any(py)?),
            name => Ok(name.to_string().into_py_any(py)?),
        };
        numbers.integers()?.iter().map(named).collect()
    }

    fn find(&self, wanted: Vec<Bound<PyAny>>) -> Result<Array> {
        let names = self.names()?;
        Ok(Vec::from_iter(spelled(&wanted)?.iter().map(|name| names.find(name.as_str()).unwrap_or(-1))).into())
    }

    fn numbers(&self, wanted: Vec<Bound<PyAny>>) -> Result<Array> {
        Ok(self.names()?.numbers(spelled(&wanted)?.iter().map(String::as_str))?.into())
    }
}

/// An integer is the same name as its digits.
fn spelled(names: &[Bound<PyAny>]) -> PyResult<Vec<String>> {
    let spell = |name: &Bound<PyAny>| match name.cast::<PyString>() {
        Ok(text) => Ok(text.to_str()?.into()),
        Err(_) if name.hasattr("__index__")? => Ok(name.call_method0("__index__")?.str()?.to_string()),
        Err(_) => Err(PyTypeError::new_err(format!("a name is an integer or a string, not {name:?}"))),
    };
    names.iter().map(spell).collect()
}
