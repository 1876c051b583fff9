//! Loaders, and the batches that they give.

use std::ffi::OsString;
use std::time::Duration;

use hivemem::binding::{self, BadOption, Batches, LoaderInputs, Owner, UnbuiltLoader, invalid, seconds};
use hivemem::{Batch, SampleRequest, SamplerProgram, Seeds, Values};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::{Exclusive, TICK, check_signals, interruptible, released};
use crate::convert::{self, Key, Options, inward, outward};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::lent::Lent;
use crate::rank::Rank;
use crate::tensor::Tensor;

/// A batch's step, and an array for each of its loader's fields where it has one.
type BatchArrays = (usize, Vec<Option<Array>>);

fn arrays_of(batch: Batch) -> BatchArrays {
    (batch.step(), binding::all_arrays(batch).into_iter().map(|array| array.map(Array::from)).collect())
}

#[derive(FromPyObject)]
enum GivenValues {
    Tensor(Py<Tensor>),
    Key(Key),
}

#[derive(FromPyObject)]
enum GivenSeeds {
    Range(i64, i64),
    Values(GivenValues),
}

impl From<GivenValues> for Values {
    fn from(given: GivenValues) -> Self {
        match given {
            GivenValues::Tensor(tensor) => tensor.get().0.clone().into(),
            GivenValues::Key(key) => inward(key).into(),
        }
    }
}

impl From<GivenSeeds> for Seeds {
    fn from(given: GivenSeeds) -> Self {
        match given {
            GivenSeeds::Range(start, end) => (start..end.max(start)).into(),
            GivenSeeds::Values(values) => Values::from(values).into(),
        }
    }
}

/// What a loader is given beside its options.
fn inputs(given: &Options, rank: Option<&Rank>, earlier: Option<&Loader>) -> Result<LoaderInputs> {
    let values = |name| Ok::<_, Error>(given.get::<Option<GivenValues>>(name)?.map(Values::from));
    let conversion = |(key, dtype): (Key, String)| Ok((inward(key), convert::dtype(&dtype)?));
    let program: Option<(OsString, Vec<OsString>)> = given.get("program")?;
    Ok(LoaderInputs {
        has_links: given.flag("has_links")?,
        seeds: given.get::<Option<GivenSeeds>>("seeds")?.map(Seeds::from),
        seed_times: values("seed_times")?,
        pairs: values("edge_label_index")?,
        labels: values("labels")?,
        negative_weights: [values("source_weights")?, values("destination_weights")?],
        dtypes: given.get::<Vec<_>>("dtypes")?.into_iter().map(conversion).collect::<Result<_>>()?,
        program: program.map(|(path, arguments)| SamplerProgram::new(path).args(arguments)),
        group: rank.map(|rank| rank.membership.clone()),
        earlier: earlier.map(|earlier| binding::of_any_kind(&earlier.0)),
    })
}

/// IDs, or pairs in the shape `[2, N]`, with their times and their random seed.
#[derive(FromPyObject)]
struct Request(Lent, Option<Lent>, Option<u64>);

impl Request {
    fn read(&self) -> Result<SampleRequest> {
        let Self(seeds, times, random_seed) = self;
        let mut request = match seeds.shape[..] {
            [] | [_] => SampleRequest::from(seeds.ids()?),
            [2, pairs] => {
                let ids = seeds.integers()?;
                SampleRequest::pairs(&ids[..pairs], &ids[pairs..])
            }
            _ => {
                let reason = format!("seeds are a list of IDs, or pairs in the shape [2, N], not {:?}", seeds.shape);
                return Err(invalid(reason).into());
            }
        };
        if let Some(times) = times {
            if times.shape.iter().skip(1).any(|&len| len != 1) {
                return Err(invalid(format!("times are a list of numbers, not of shape {:?}", times.shape)).into());
            }
            request = binding::with_times(request, times.elements())?;
        }
        Ok(match *random_seed {
            Some(random_seed) => request.random_seed(random_seed),
            None => request,
        })
    }
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct Loader(hivemem::Loader<()>);

#[pymethods]
impl Loader {
    /// `options` has the name of each and the JSON of its value, first for the loader's and then for those of its method.
    #[new]
    fn new(
        py: Python,
        data: &Dataset,
        options: [Vec<(String, String)>; 2],
        given: Options,
        rank: Option<&Rank>,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let [options, method] =
            options.each_ref().map(|all| Vec::from_iter(all.iter().map(|(name, value)| (&name[..], &value[..]))));
        let unbuilt = match UnbuiltLoader::new(&options, &method, inputs(&given, rank, earlier)?) {
            Ok(unbuilt) => unbuilt,
            Err(BadOption { error, is_of_wrong_type: true }) => Err(PyTypeError::new_err(error.to_string()))?,
            Err(BadOption { error, .. }) => Err(error)?,
        };
        let data = hivemem::Dataset::clone(&data.now(py));
        interruptible(py, move |progress| Ok(Self(unbuilt.build(&data, progress)?)))
    }

    /// Each one's key, whether it is gathered, and the kind and position of its type.
    #[getter]
    fn fields(&self) -> Vec<(Key, bool, &'static str, usize)> {
        let describe = |field: binding::FieldInfo| {
            let (kind, position) = match field.owner {
                Owner::Seeds => ("seeds", 0),
                Owner::Nodes(position) => ("nodes", position),
                Owner::Edges(position) => ("edges", position),
            };
            (outward(field.key), field.is_gathered, kind, position)
        };
        binding::fields(&self.0).map(describe).collect()
    }

    /// The position of the seeds' node type, or of their sources'.
    #[getter]
    fn seed_type(&self) -> usize {
        binding::seed_node_type(&self.0)
    }

    #[getter]
    fn follows_out_edges(&self) -> bool {
        binding::follows_out_edges(&self.0)
    }

    #[getter]
    fn buffer_bytes(&self) -> usize {
        self.0.buffer_bytes()
    }

    fn norms(&self) -> Option<[Tensor; 2]> {
        binding::norms(&self.0).map(|norms| norms.map(Tensor))
    }

    /// As JSON.
    fn statistics(&self) -> String {
        self.0.statistics().to_json().to_string()
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn epoch(&self, number: u64, first: usize) -> Epoch {
        Epoch(Exclusive::new("the epoch", self.0.epoch_from(number, first)))
    }

    fn sample(&self, py: Python, request: Request) -> Result<BatchArrays> {
        released(py, || Ok(arrays_of(self.0.sample(request.read()?)?)))
    }

    /// Refuses what `sample` would, and samples nothing.
    fn check(&self, py: Python, request: Request) -> Result<()> {
        released(py, || Ok(binding::check_request(&self.0, request.read()?)?))
    }

    fn queue(&self) -> BatchQueue {
        BatchQueue(Exclusive::new("the epoch", binding::BatchQueue::new(&self.0)))
    }
}

/// Like `Epoch::wait`, but it answers signals, and the batches outlive an interruption.
fn wait(batches: &mut impl Batches, mut timeout: Duration) -> Result<bool> {
    while !batches.wait(timeout.min(TICK)) {
        let Some(left) = timeout.checked_sub(TICK) else { return Ok(false) };
        timeout = left;
        check_signals()?;
    }
    Ok(true)
}

fn wait_for_next(py: Python, batches: &Exclusive<impl Batches + Send>, timeout: f64) -> Result<bool> {
    let timeout = seconds(timeout, "the timeout")?;
    released(py, || batches.lock()?.as_mut().map_or(Ok(true), |batches| wait(batches, timeout)))
}

fn next(py: Python, batches: &Exclusive<impl Batches + Send>) -> Result<Option<BatchArrays>> {
    released(py, || {
        let mut open = batches.lock()?;
        let Some(batches) = open.as_mut() else { return Ok(None) };
        let (timeout, timed_out) = batches.patience();
        while !wait(batches, timeout)? {
            if !batches.has_advanced() {
                *open = None;
                return Err(timed_out.into());
            }
        }
        Ok(batches.next_batch()?.map(arrays_of))
    })
}

fn close(py: Python, batches: &Exclusive<impl Send>) -> Result<()> {
    released(py, || batches.lock().map(|mut batches| *batches = None))
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct Epoch(Exclusive<hivemem::Epoch>);

#[pymethods]
impl Epoch {
    fn next(&self, py: Python) -> Result<Option<BatchArrays>> {
        next(py, &self.0)
    }

    fn wait(&self, py: Python, timeout: f64) -> Result<bool> {
        wait_for_next(py, &self.0, timeout)
    }

    fn close(&self, py: Python) -> Result<()> {
        close(py, &self.0)
    }
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct BatchQueue(Exclusive<binding::BatchQueue>);

#[pymethods]
impl BatchQueue {
    fn has_room(&self) -> Result<bool> {
        Ok(self.0.lock()?.as_ref().is_some_and(binding::BatchQueue::has_room))
    }

    /// Gives the batch's step.
    fn submit(&self, py: Python, request: Request) -> Result<usize> {
        released(py, || self.0.with(|queue| Ok(queue.submit(request.read()?)?)))
    }

    fn next(&self, py: Python) -> Result<Option<BatchArrays>> {
        next(py, &self.0)
    }

    fn wait(&self, py: Python, timeout: f64) -> Result<bool> {
        wait_for_next(py, &self.0, timeout)
    }

    fn close(&self, py: Python) -> Result<()> {
        close(py, &self.0)
    }
}

#[pyfunction]
pub fn enter_sampler() {
    SamplerProgram::enter();
}
