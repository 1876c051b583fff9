//! From a tensor to the user's file.

use std::path::PathBuf;

use hivemem::Export;
use pyo3::prelude::*;

use crate::call::interruptible;
use crate::convert::{Key, inward};
use crate::dataset::Dataset;
use crate::error::{Error, Result};

#[pyfunction]
pub fn export(py: Python, data: &Dataset, key: Key, path: PathBuf, force: bool) -> Result<()> {
    let data = data.now(py);
    interruptible(py, move |_| Ok(Export::tensor(&data, inward(key))?.force(force).run(path)?))
        .map_err(Error::of_a_place)
}
