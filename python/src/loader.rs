//! Loaders, their epochs, and the arrays of a batch.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use hivemem::binding::{self, Field, batch_array, seconds};
use hivemem::{Batch, LinkNeighborLoader, NeighborLoader, SamplerProgram};
use pyo3::exceptions::PyTimeoutError;
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::{Exclusive, TICK, check_signals, interruptible, released};
use crate::convert::{Key, Options, outward};
use crate::dataset::Dataset;
use crate::error::Result;
use crate::loader_options;
use crate::rank::Rank;

const OF_SEEDS: [(&str, Field); 7] = [
    ("input_id", Field::InputId),
    ("seed_time", Field::SeedTime),
    ("edge_label_index", Field::EdgeLabelIndex),
    ("edge_label", Field::EdgeLabel),
    ("src_index", Field::SrcIndex),
    ("dst_pos_index", Field::DstPosIndex),
    ("dst_neg_index", Field::DstNegIndex),
];

type Nodes = (Option<Array>, Option<Array>, Vec<usize>);
type Edges = (Option<Array>, Option<Array>, Vec<usize>);
/// `BatchParts` of the stubs.
type Parts = (usize, Vec<Nodes>, Vec<Edges>, Vec<Array>, HashMap<&'static str, Array>);

#[pyclass(frozen, module = "hivemem._native")]
pub struct Loader {
    loader: binding::AnyLoader,
    timeout: Duration,
}

#[pymethods]
impl Loader {
    #[new]
    fn new(
        py: Python,
        data: &Dataset,
        options: Options,
        links: Option<Options>,
        rank: Option<&Rank>,
        earlier: Option<&Self>,
    ) -> Result<Self> {
        let (group, earlier) = (rank.map(|rank| &rank.membership), earlier.map(|earlier| &earlier.loader));
        let data = data.now(py);
        let build: Box<dyn FnOnce() -> _ + Send> = if let Some(links) = links {
            let builder = loader_options::links(LinkNeighborLoader::builder(&data), &links)?;
            Box::new(binding::build_later(loader_options::common(builder, &options)?, group, earlier))
        } else {
            let builder = NeighborLoader::builder(&data);
            Box::new(binding::build_later(loader_options::common(builder, &options)?, group, earlier))
        };
        let timeout = seconds(options.get("timeout")?, "the timeout")?;
        interruptible(py, move |_| Ok(Self { loader: build()?, timeout }))
    }

    #[getter]
    fn gathered(&self) -> Vec<Key> {
        binding::gathered(&self.loader).map(outward).collect()
    }

    /// The position of the seeds' node type, or of their sources'.
    #[getter]
    fn seed_type(&self) -> usize {
        binding::seed_node_type(&self.loader)
    }

    #[getter]
    fn buffer_bytes(&self) -> usize {
        self.loader.buffer_bytes()
    }

    fn __len__(&self) -> usize {
        self.loader.len()
    }

    fn epoch(&self, number: u64, first: usize) -> Epoch {
        Epoch { epoch: Exclusive::new("the epoch", self.loader.epoch_from(number, first)), timeout: self.timeout }
    }
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct Epoch {
    epoch: Exclusive<hivemem::Epoch>,
    timeout: Duration,
}

/// Like `Epoch::wait`, but it answers signals, and the epoch outlives an interruption.
fn wait(epoch: &mut hivemem::Epoch, mut timeout: Duration) -> Result<bool> {
    while !epoch.wait(timeout.min(TICK)) {
        let Some(left) = timeout.checked_sub(TICK) else { return Ok(false) };
        timeout = left;
        check_signals()?;
    }
    Ok(true)
}

fn parts(batch: Batch) -> Result<Parts> {
    let batch = Arc::new(batch);
    let array = |field| batch_array(&batch, field).map(|array| array.map(Array::from));
    let mut parts: Parts = (batch.step(), Vec::new(), Vec::new(), Vec::new(), HashMap::new());
    for nodes in batch.all_nodes() {
        let name = Some(nodes.name());
        parts.1.push((array(Field::NId(name))?, array(Field::Batch(name))?, nodes.num_sampled_nodes().into()));
    }
    for edges in batch.all_edges() {
        let name = Some(edges.name());
        parts.2.push((array(Field::EdgeIndex(name))?, array(Field::EId(name))?, edges.num_sampled_edges().into()));
    }
    for (key, _) in batch.tensors() {
        parts.3.extend(array(Field::Tensor(key))?);
    }
    for (name, field) in OF_SEEDS {
        parts.4.extend(array(field)?.map(|array| (name, array)));
    }
    Ok(parts)
}

#[pymethods]
impl Epoch {
    fn next(&self, py: Python) -> Result<Option<Parts>> {
        released(py, || {
            let mut open = self.epoch.lock()?;
            let Some(epoch) = open.as_mut() else { return Ok(None) };
            if !wait(epoch, self.timeout)? {
                *open = None;
                let text =
                    format!("gave up after {:?} of waiting for a loader's workers to give a batch", self.timeout);
                return Err(PyTimeoutError::new_err(text).into());
            }
            epoch.next().map(|batch| parts(batch?)).transpose()
        })
    }

    fn wait(&self, py: Python, timeout: f64) -> Result<bool> {
        let timeout = seconds(timeout, "the timeout")?;
        released(py, || self.epoch.lock()?.as_mut().map_or(Ok(true), |epoch| wait(epoch, timeout)))
    }

    fn close(&self, py: Python) -> Result<()> {
        released(py, || self.epoch.lock().map(|mut epoch| *epoch = None))
    }
}

#[pyfunction]
pub fn enter_sampler() {
    SamplerProgram::enter();
}
