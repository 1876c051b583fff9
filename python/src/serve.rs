//! Servables, their ranks and their callers.

use std::ffi::OsString;
use std::net::IpAddr;
use std::process::Command;
use std::time::Duration;

use hivemem::binding::{self, invalid, seconds};
use hivemem::serve::{self, Arrays, Outputs, Stage};
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::{Exclusive, call_back, interruptible, released};
use crate::convert::{self, Options};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::lent::Lent;
use crate::rank::{Rank, TRANSPORTS};

/// An input of fewer bytes is copied, so that a stage can keep any number of those.
const SMALL: usize = 64 << 10;

/// What a declaration has in the place of a dtype, for an array of text.
const TEXT: &str = "str";

/// Numbers, or the shape and the elements of an array of text.
#[derive(FromPyObject)]
enum Given {
    Numbers(Lent),
    Text(Vec<usize>, Vec<String>),
}

#[derive(IntoPyObject)]
enum Served {
    Numbers(Array),
    Text(Vec<usize>, Vec<String>),
}

/// An ID that is out of range, or an original one that is unknown.
#[derive(FromPyObject)]
enum BadId {
    Number(i64),
    Name(String),
}

type Named<T> = Vec<(String, T)>;
type Set<T> = fn(serve::Servable, T) -> serve::Servable;

#[pyclass(frozen, module = "hivemem._native")]
pub struct Servable(serve::Servable);

#[pymethods]
impl Servable {
    #[new]
    fn new(options: Options) -> Result<Self> {
        use serve::Servable as S;
        let mut servable = S::new(&options.get::<String>("name")?)
            .version(options.get("version")?)
            .with_batch_dim(options.flag("with_batch_dim")?)
            .without_batch_dim_inputs(options.get::<Vec<usize>>("without_batch_dim_inputs")?)
            .transport(options.choice("transport", &TRANSPORTS)?);
        for (name, dtype, shape) in options.get::<Vec<(String, String, Vec<i64>)>>("inputs")? {
            servable = match dtype.as_str() {
                TEXT => servable.text_input(&name, shape),
                dtype => servable.input(&name, convert::dtype(dtype)?, shape),
            };
        }
        for (name, dtype, shape) in options.get::<Vec<(String, String, Vec<i64>)>>("outputs")? {
            servable = match dtype.as_str() {
                TEXT => servable.text_output(&name, shape),
                dtype => servable.output(&name, convert::dtype(dtype)?, shape),
            };
        }
        for (name, set) in [
            ("rank_size", S::rank_size as Set<usize>),
            ("stage_size", S::stage_size),
            ("max_batch_size", S::max_batch_size),
            ("max_queue", S::max_queue),
            ("max_queue_bytes", S::max_queue_bytes),
            ("max_restarts", S::max_restarts),
            ("http_max_body", S::http_max_body),
        ] {
            servable = options.get::<Option<usize>>(name)?.into_iter().fold(servable, set);
        }
        for (name, set) in [
            ("max_wait", S::max_wait as Set<Duration>),
            ("timeout", S::timeout),
            ("batch_timeout", S::batch_timeout),
            ("start_timeout", S::start_timeout),
            ("max_backoff", S::max_backoff),
            ("http_timeout", S::http_timeout),
        ] {
            let time = options.get::<Option<f64>>(name)?.map(|time| seconds(time, name)).transpose()?;
            servable = time.into_iter().fold(servable, set);
        }
        servable = options.get::<Option<String>>("address")?.as_deref().into_iter().fold(servable, S::address);
        servable = options.get::<Option<String>>("follow")?.as_deref().into_iter().fold(servable, S::follow);
        servable = options.get::<Option<u16>>("http_port")?.into_iter().fold(servable, S::http_port);
        Ok(Self(options.get::<Option<IpAddr>>("http_ip")?.into_iter().fold(servable, S::http_ip)))
    }

    #[staticmethod]
    fn is_rank() -> bool {
        serve::Servable::is_rank()
    }

    /// Each rank runs `command`, with `input` as its standard input.
    fn launch(&self, py: Python, command: Vec<OsString>, input: Option<Vec<u8>>) -> Result<Server> {
        let (program, arguments) = command.split_first().ok_or_else(|| invalid("the command is empty"))?;
        let (program, arguments) = (program.clone(), arguments.to_vec());
        let command = move |_| {
            let mut command = Command::new(&program);
            command.args(&arguments);
            if let Some(input) = &input {
                command.stdin(binding::readable_copy(input)?);
            }
            Ok(command)
        };
        let server = released(py, || match self.0.launch(command) {
            Err(taken @ hivemem::Error::AlreadyExists { .. }) => Err(Error::from(taken).of_a_place()),
            started => Ok(started?),
        })?;
        let http_address = server.http_address().map(|address| (address.ip().to_string(), address.port()));
        Ok(Server { server: Exclusive::new("the server", server), http_address })
    }

    /// `prepare` gives the function that runs a batch. Both are told of each new generation of a followed host.
    fn join(&self, py: Python, prepare: Py<PyAny>) -> Result<()> {
        let body = |stage: &Stage| {
            let mut known = None;
            let mut news = || binding::news(stage, &mut known).map(|(number, data)| (number, Dataset::from(data)));
            let [rank, group] = [stage.rank(), stage.group()].map(|rank| Rank::from(binding::lend_rank(rank)));
            let [rank, group] = &call_back(|py| Ok([Py::new(py, rank)?, Py::new(py, group)?]))?;
            let function = call_back(|py| Ok(prepare.call1(py, (stage.index(), rank, group, news()))?))?;
            // Serving runs collectives of its own, so Python has the ranks only within `function`.
            let follows = stage.generation().is_ok();
            let hold = || (rank.get().rank.wait_to_lock(), follows.then(|| group.get().rank.wait_to_lock()));
            let mut _held = Some(hold());
            // What one rank writes to its inputs, the others of its stage must not see.
            let most_copied = if stage.rank().size() == 1 { SMALL } else { usize::MAX };
            stage.serve(|inputs, outputs| {
                let inputs = named(inputs, most_copied)?;
                _held = None;
                let outcome = call_back(|py| put(&function.bind(py).call1((inputs, news()))?, outputs));
                _held = Some(hold());
                outcome
            })
        };
        released(py, || Ok(self.0.join(body)?))
    }
}

fn named(arrays: &Arrays, most_copied: usize) -> hivemem::Result<Named<Served>> {
    let served = |(name, array): (String, binding::Array)| match arrays.text_shape(&name) {
        Some(shape) => {
            let texts = arrays.texts(&name)?.into_iter().map(String::from).collect();
            Ok((name, Served::Text(shape.into(), texts)))
        }
        None => Ok((name, Served::Numbers(array.into()))),
    };
    binding::served_arrays(arrays, most_copied)?.into_iter().map(served).collect()
}

fn put(outcome: &Bound<PyAny>, outputs: &mut Outputs) -> Result<()> {
    if outcome.is_instance_of::<pyo3::types::PyTuple>() {
        let error = match outcome.extract::<(String, bool, Option<BadId>)>()? {
            (reason, true, _) => hivemem::Error::invalid(reason),
            (reason, false, Some(BadId::Number(id))) => binding::invalid_id(reason, id),
            (reason, false, Some(BadId::Name(name))) => binding::unknown_name(reason, name),
            (reason, false, None) => hivemem::Error::other(reason),
        };
        return Err(error.into());
    }
    for (name, values) in outcome.extract::<Named<Given>>()? {
        match values {
            Given::Numbers(values) => binding::put_output(outputs, &name, &values.shape, values.elements())?,
            Given::Text(shape, texts) => outputs.put_texts(&name, &shape, texts)?,
        }
    }
    Ok(())
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct Server {
    server: Exclusive<serve::Server>,
    #[pyo3(get)]
    http_address: Option<(String, u16)>,
}

#[pymethods]
impl Server {
    /// Raises if the server has given up.
    fn check(&self) -> Result<()> {
        Ok(self.server.lock()?.as_ref().map_or(Ok(()), |server| server.wait_for(Duration::ZERO))?)
    }

    fn stop(&self, py: Python) -> Result<()> {
        let Some(server) = self.server.lock()?.take() else { return Ok(()) };
        interruptible(py, move |_| Ok(server.stop()?))
    }
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct Caller(serve::Caller);

#[pymethods]
impl Caller {
    #[new]
    fn new(py: Python, name: &str, timeout: Option<f64>) -> Result<Self> {
        let timeout = timeout.map(|timeout| seconds(timeout, "the timeout")).transpose()?;
        let caller = released(py, || Ok(serve::Caller::connect(name)?)).map_err(Error::of_a_place)?;
        Ok(Self(timeout.into_iter().fold(caller, serve::Caller::timeout)))
    }

    fn call(&self, py: Python, inputs: Named<Given>) -> Result<Named<Served>> {
        released(py, || {
            let add = |arrays: Arrays, (name, values): &(String, Given)| match values {
                Given::Numbers(values) => binding::with_input(arrays, name, &values.shape, values.elements()),
                Given::Text(shape, texts) => arrays.with_texts(name, shape, texts),
            };
            Ok(named(&self.0.call(&inputs.iter().try_fold(Arrays::new(), add)?)?, 0)?)
        })
    }

    fn is_ready(&self, py: Python) -> Result<bool> {
        released(py, || Ok(self.0.is_ready()?)).map_err(Error::of_a_place)
    }
}
