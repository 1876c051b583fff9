//! Serving a dataset to other processes, and attaching to one.

use std::path::PathBuf;

use hivemem::{HostBuilder, Live, binding};
use pyo3::prelude::*;

use crate::call::{Exclusive, interruptible, released};
use crate::convert::{Key, choose, inward};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::tensor::Tensor;

const ACCESSES: [(&str, Live); 2] = [("read_only", Live::ReadOnly), ("writable", Live::Writable)];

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

fn listening(name: Option<&str>, users: &[String], groups: &[String]) -> HostBuilder {
    let options = name.into_iter().fold(hivemem::Host::builder(), HostBuilder::name);
    let options = users.iter().fold(options, |options, user| options.allow_user(user));
    groups.iter().fold(options, |options, group| options.allow_group(group))
}

fn started(host: Result<hivemem::Host>) -> Result<Host> {
    host.map(Host::from).map_err(|error| match error {
        Error::Engine(hivemem::Error::AlreadyExists { .. }) => error.of_a_place(),
        _ => error,
    })
}

#[pymethods]
impl Host {
    #[new]
    fn new(
        data: &Bound<PyAny>,
        name: Option<&str>,
        users: Vec<String>,
        groups: Vec<String>,
        on_disk: (Vec<String>, bool, Option<usize>),
        live: Vec<(Key, String)>,
    ) -> Result<Self> {
        let mut options = listening(name, &users, &groups);
        let (names, verifies, budget) = on_disk;
        options = names.iter().fold(options, |options, name| options.on_disk(name));
        options = options.verify_on_disk(verifies).memory_budget(budget);
        for (key, access) in live {
            options = options.live(inward(key), choose("a live tensor's access", &access, &ACCESSES)?);
        }
        let host = match data.cast::<Dataset>().map(|dataset| dataset.get().now(data.py())) {
            Ok(dataset) => released(data.py(), || Ok(options.start(&dataset)?)),
            Err(_) => {
                let folder: PathBuf = data.extract()?;
                interruptible(data.py(), move |progress| Ok(options.progress(progress).open(folder)?))
            }
        };
        started(host)
    }

    #[staticmethod]
    fn share(
        py: Python,
        tensor: &Tensor,
        access: &str,
        name: Option<&str>,
        users: Vec<String>,
        groups: Vec<String>,
    ) -> Result<Self> {
        let access = choose("a live tensor's access", access, &ACCESSES)?;
        started(released(py, || Ok(listening(name, &users, &groups).share(&tensor.0, access)?)))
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
