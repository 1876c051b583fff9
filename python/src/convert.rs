//! Keys, dtypes, choices and options, as Python spells them.

use hivemem::binding::invalid;
use hivemem::{Aggregate, DType, Domain, Schema};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use crate::error::Result;

/// A group, if any, and a name.
pub type Key = (Option<String>, String);
pub type EdgeType = (String, String, String);

pub const DOMAINS: [(&str, Domain); 3] = [("node", Domain::Node), ("edge", Domain::Edge), ("other", Domain::Other)];

pub const AGGREGATES: [(&str, Aggregate); 3] =
    [("mean", Aggregate::Mean), ("sum", Aggregate::Sum), ("max", Aggregate::Max)];

pub const DTYPES: [(&str, DType); 10] = [
    ("int64", DType::I64),
    ("float32", DType::F32),
    ("bool", DType::Bool),
    ("uint8", DType::U8),
    ("int8", DType::I8),
    ("int16", DType::I16),
    ("int32", DType::I32),
    ("float16", DType::F16),
    ("bfloat16", DType::BF16),
    ("float64", DType::F64),
];

pub fn inward((group, name): Key) -> hivemem::Key {
    match group {
        Some(group) => (group, name).into(),
        None => name.into(),
    }
}

pub fn outward(key: &hivemem::Key) -> Key {
    (key.group().map(String::from), key.name().into())
}

/// The choice of this name. Errors call it `what`.
pub fn choose<T: Copy>(what: &str, name: &str, choices: &[(&str, T)]) -> Result<T> {
    let found = choices.iter().find(|(other, _)| *other == name).map(|&(_, choice)| choice);
    found.ok_or_else(|| {
        let names = Vec::from_iter(choices.iter().map(|(name, _)| format!("'{name}'")));
        invalid(format!("{what} is one of {}, not '{name}'", names.join(", "))).into()
    })
}

/// The name of one of the `choices`.
pub fn name_of<T: PartialEq>(choice: T, choices: &[(&'static str, T)]) -> &'static str {
    choices.iter().find(|(_, other)| *other == choice).map_or("unknown", |(name, _)| name)
}

pub fn dtype(name: &str) -> Result<DType> {
    choose("a dtype", name, &DTYPES)
}

pub fn node_types(schema: &Schema) -> Vec<(String, usize)> {
    schema.node_types().iter().map(|t| (t.name.clone(), t.count)).collect()
}

pub fn edge_types(schema: &Schema) -> Vec<(EdgeType, usize)> {
    let named = |t: &hivemem::EdgeType| ((t.source.clone(), t.relation.clone(), t.destination.clone()), t.count);
    schema.edge_types().iter().map(named).collect()
}

/// A count or an index. Python's own error for a negative one would not say what it is for.
pub fn count(what: &str, number: i64) -> Result<usize> {
    Ok(number.try_into().map_err(|_| invalid(format!("{what} cannot be negative, unlike {number}")))?)
}

/// A dictionary of options, in whose errors each is named.
#[derive(FromPyObject)]
#[pyo3(transparent)]
pub struct Options<'py>(Bound<'py, PyDict>);

impl<'py> Options<'py> {
    /// An option that is absent is `None`.
    pub fn get<T: FromPyObjectOwned<'py>>(&self, name: &str) -> Result<T> {
        let py = self.0.py();
        let value = self.0.get_item(name)?.unwrap_or_else(|| py.None().into_bound(py));
        value.extract::<T>().map_err(|error| {
            let error: PyErr = error.into();
            let text = format!("{name} cannot be {value:?}: {}", error.value(py));
            let is_of_type = error.is_instance_of::<PyTypeError>(py);
            if is_of_type { PyTypeError::new_err(text) } else { PyValueError::new_err(text) }.into()
        })
    }

    /// Whether the option is true, as `if` would take it.
    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.0.get_item(name)?.map_or(Ok(false), |value| value.is_truthy())?)
    }

    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<T> {
        choose(name, &self.get::<String>(name)?, choices)
    }

    pub fn optional_choice<T: Copy>(&self, name: &str, choices: &[(&str, T)]) -> Result<Option<T>> {
        self.get::<Option<String>>(name)?.map(|chosen| choose(name, &chosen, choices)).transpose()
    }
}
