//! Serving a dataset to other processes, and attaching to one.

use std::path::PathBuf;

use hivemem::binding;
use pyo3::prelude::*;

use crate::call::{Exclusive, interruptible, released};
use crate::dataset::Dataset;
use crate::error::{Error, Result};

#[pyclass(frozen, module = "hivemem._native")]
pub struct Host {
    host: Exclusive<hivemem::Host>,
    #[pyo3(get)]
    name: String,
}

impl From<hivemem::Host> for Host {
    fn from(host: hivemem::Host) -> Self {
        Self { name: host.name().into(), host: Exclusive::new("the host", host) }
    }
}

#[pymethods]
impl Host {
    #[new]
    fn new(
        data: &Bound<PyAny>,
        name: Option<&str>,
        users: Vec<String>,
        groups: Vec<String>,
        on_disk: Vec<String>,
        verify_on_disk: bool,
    ) -> Result<Self> {
        let mut options = name.into_iter().fold(hivemem::Host::builder(), hivemem::HostBuilder::name);
        options = users.iter().fold(options, |options, user| options.allow_user(user));
        options = groups.iter().fold(options, |options, group| options.allow_group(group));
        options = on_disk.iter().fold(options, |options, name| options.on_disk(name)).verify_on_disk(verify_on_disk);
        let host = match data.cast::<Dataset>().map(|dataset| dataset.get().now(data.py())) {
            Ok(dataset) => released(data.py(), || Ok(options.start(&dataset)?)),
            Err(_) => {
                let folder: PathBuf = data.extract()?;
                interruptible(data.py(), move |progress| Ok(options.progress(progress).open(folder)?))
            }
        };
        host.map(Self::from).map_err(|error| match error {
            Error::Engine(hivemem::Error::AlreadyExists { .. }) => error.of_a_place(),
            _ => error,
        })
    }

    #[staticmethod]
    fn reload(py: Python, name: &str) -> Result<u64> {
        released(py, || Ok(hivemem::Host::reload(name)?)).map_err(Error::of_a_place)
    }

    fn publish(&self, py: Python, data: &Dataset) -> Result<u64> {
        let data = data.now(py);
        released(py, || self.host.with(|host| Ok(host.publish(&data)?)))
    }

    fn close(&self, py: Python) -> Result<()> {
        released(py, || self.host.lock().map(|mut host| *host = None))
    }
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct Client(Exclusive<hivemem::Client>);

#[pymethods]
impl Client {
    #[new]
    fn new(py: Python, name: &str) -> Result<Self> {
        let client = released(py, || Ok(hivemem::Client::attach(name)?)).map_err(Error::of_a_place)?;
        Ok(Self(Exclusive::new("the client", client)))
    }

    #[staticmethod]
    fn borrow(py: Python, name: &str, loan: u64, in_transit: bool) -> Result<Self> {
        let client = released(py, || Ok(binding::borrow(name, loan, in_transit)?)).map_err(Error::of_a_place)?;
        Ok(Self(Exclusive::new("the client", client)))
    }

    #[getter]
    fn id(&self) -> Result<u64> {
        self.0.with(|client| Ok(binding::generation_id(client)))
    }

    #[getter]
    fn generation(&self) -> Result<u64> {
        self.0.with(|client| Ok(client.generation()))
    }

    fn dataset(&self) -> Result<Dataset> {
        self.0.with(|client| Ok(client.dataset().clone().into()))
    }

    fn refresh(&self, py: Python) -> Result<bool> {
        released(py, || self.0.with(|client| Ok(client.refresh()?))).map_err(Error::of_a_place)
    }
}
