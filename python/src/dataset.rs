//! A graph with its tensors.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use hivemem::binding::Sharding;
use hivemem::{Communities, Graph, Method, OpenOptions, Partitioner, TensorInfo, binding};
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::{interruptible, released};
use crate::convert::{self, AGGREGATES, DOMAINS, EdgeType, Key, Options, choose, inward, name_of, outward};
use crate::error::{Error, Result};
use crate::lent::Lent;
use crate::names::{Names, Of};
use crate::partition::PartitionBook;
use crate::shards::Exchange;
use crate::tensor::Tensor;

const METHODS: [(&str, Method); 5] = [
    ("auto", Method::Auto),
    ("metis", Method::Metis),
    ("clustered", Method::Clustered),
    ("random", Method::Random),
    ("range", Method::Range),
];

type Balance = (Vec<usize>, f64, bool);
type Partitioned = (Dataset, PartitionBook, &'static str, usize, Balance, Balance, Vec<(Key, Balance)>);

/// A call works on the dataset as it was when the call began. A change copies the list of tensors only if such a call
/// is under way, so that a loop of insertions takes linear time.
#[pyclass(frozen, module = "hivemem._native")]
pub struct Dataset(Mutex<Arc<hivemem::Dataset>>);

impl From<hivemem::Dataset> for Dataset {
    fn from(data: hivemem::Dataset) -> Self {
        Self(Mutex::new(Arc::new(data)))
    }
}

impl Dataset {
    /// It is locked only with the GIL held, so no fork comes meanwhile.
    fn lock(&self, _: Python) -> MutexGuard<'_, Arc<hivemem::Dataset>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn now(&self, py: Python) -> Arc<hivemem::Dataset> {
        self.lock(py).clone()
    }
}

fn balance(balance: &hivemem::Balance) -> Balance {
    (balance.counts().into(), balance.imbalance(), balance.is_balanced())
}

#[pymethods]
impl Dataset {
    #[new]
    fn new(py: Python, nodes: Vec<(String, usize)>, edges: Vec<(EdgeType, Lent, Lent)>) -> Result<Self> {
        interruptible(py, move |progress| {
            let lists =
                edges.iter().map(|(of, sources, destinations)| Ok((of, sources.integers()?, destinations.integers()?)));
            let lists = lists.collect::<Result<Vec<_>>>()?;
            let mut graph = nodes.iter().fold(Graph::builder(), |graph, (name, count)| graph.nodes(name, *count));
            for ((source, relation, destination), sources, destinations) in &lists {
                graph = graph.edges((source, relation, destination), sources, destinations);
            }
            Ok(hivemem::Dataset::new(graph.progress(progress).build()?).into())
        })
    }

    #[staticmethod]
    fn open(py: Python, folder: PathBuf, given: Options) -> Result<Self> {
        let wanted = given.get::<Option<Vec<Key>>>("tensors")?.map(|keys| Vec::from_iter(keys.into_iter().map(inward)));
        let (on_disk, verifies): (Vec<String>, _) = (given.get("on_disk")?, given.flag("verify_on_disk")?);
        let (budget, is_for_the_machine): (Option<usize>, _) =
            (given.get("memory_budget")?, given.flag("for_the_machine")?);
        let sharding = given.get::<Option<(BTreeSet<String>, Py<Exchange>, f64)>>("sharding")?;
        let sharding = sharding.map(|(names, exchange, copies)| Sharding {
            names,
            machines: exchange.get().0.machines().clone(),
            copies,
        });
        interruptible(py, move |progress| {
            let options = on_disk.iter().map(String::as_str).fold(OpenOptions::new(), OpenOptions::on_disk);
            let mut options = wanted.into_iter().fold(options, OpenOptions::tensors).verify_on_disk(verifies);
            if is_for_the_machine {
                options = binding::for_the_machine(options, sharding);
            }
            Ok(options.memory_budget(budget).progress(progress).open(&folder)?.into())
        })
    }

    /// A copy whose tensors of these names reach the other machines, and a checksum for each of those.
    fn connected(
        &self,
        py: Python,
        names: BTreeSet<String>,
        exchange: &Exchange,
        token: u64,
    ) -> Result<(Self, Vec<(Key, u64)>)> {
        let mut data = hivemem::Dataset::clone(&self.now(py));
        let checksums = released(py, || Ok(binding::connect_shards(&mut data, &names, &exchange.0, token)?))?;
        Ok((data.into(), checksums.iter().map(|(key, checksum)| (outward(key), *checksum)).collect()))
    }

    #[staticmethod]
    fn union(py: Python, nodes: Vec<(String, usize)>, parts: Vec<Bound<Self>>) -> Result<Self> {
        let parts = Vec::from_iter(parts.iter().map(|part| part.get().now(py).graph().clone()));
        released(py, || Ok(hivemem::Dataset::new(binding::union(nodes, &parts)?).into()))
    }

    #[staticmethod]
    fn generate(py: Python, options: Options) -> Result<Self> {
        let graph = Communities::new().nodes(options.get("nodes")?).degree(options.get("degree")?);
        let graph = graph.features(options.get("features")?).communities(options.get("communities")?);
        let graph = graph.random_seed(options.get("random_seed")?);
        interruptible(py, move |_| Ok(graph.generate()?.into()))
    }

    fn save(&self, py: Python, folder: PathBuf, force: bool) -> Result<()> {
        let data = self.now(py);
        interruptible(py, move |progress| Ok(binding::save_dataset(&data, &folder, force, &progress)?))
            .map_err(Error::of_a_place)
    }

    fn copy(&self, py: Python) -> Self {
        Self(Mutex::new(self.now(py)))
    }

    fn origin(&self, py: Python) -> Result<Vec<u8>> {
        Ok(binding::origin(self.now(py).store())?)
    }

    fn set_origin(&self, py: Python, origin: &[u8]) -> Result<()> {
        Ok(binding::set_dataset_origin(Arc::make_mut(&mut self.lock(py)), origin)?)
    }

    #[getter]
    fn bytes(&self, py: Python) -> usize {
        self.now(py).bytes()
    }

    #[getter]
    fn is_homogeneous(&self, py: Python) -> bool {
        self.now(py).graph().schema().is_homogeneous()
    }

    fn node_types(&self, py: Python) -> Vec<(String, usize)> {
        convert::node_types(self.now(py).graph().schema())
    }

    fn edge_types(&self, py: Python) -> Vec<(EdgeType, usize)> {
        convert::edge_types(self.now(py).graph().schema())
    }

    fn tensors(&self, py: Python) -> Result<Vec<(Key, &'static str, Tensor)>> {
        let data = self.now(py);
        let entry = |TensorInfo { key, domain, .. }| {
            Ok((outward(&key), name_of(domain, &DOMAINS), Tensor(data.tensor(key)?.clone())))
        };
        data.store().tensors().map(entry).collect()
    }

    fn tensor(&self, py: Python, key: Key) -> Result<Tensor> {
        Ok(Tensor(self.now(py).tensor(inward(key))?.clone()))
    }

    /// This graph with other tensors, which are not held against it.
    fn bundle(&self, py: Python, tensors: Vec<(Key, Bound<Tensor>)>) -> Result<Self> {
        let mut store = hivemem::Store::new();
        tensors.into_iter().try_for_each(|(key, tensor)| store.insert(inward(key), tensor.get().0.clone()))?;
        Ok(binding::bundle(self.now(py).graph(), store).into())
    }

    /// Adds all of them or none.
    fn insert(&self, py: Python, entries: Vec<(Key, String, Bound<Tensor>)>) -> Result<()> {
        let entry = |(key, domain, tensor): (Key, String, Bound<Tensor>)| {
            Ok((inward(key), choose("the domain", &domain, &DOMAINS)?, tensor.get().0.clone()))
        };
        let entries = entries.into_iter().map(entry).collect::<Result<_>>()?;
        Ok(binding::insert_all(Arc::make_mut(&mut self.lock(py)), entries)?)
    }

    /// It gives the tensor, so that no handler of it is dropped under the lock.
    fn remove(&self, py: Python, key: Key) -> Result<Tensor> {
        Ok(Tensor(Arc::make_mut(&mut self.lock(py)).remove(inward(key))?))
    }

    fn destinations(&self, py: Python, edge_type: Option<&str>) -> Result<usize> {
        let [indptr, ..] = binding::csc(self.now(py).graph(), edge_type)?;
        Ok(indptr.rows() - 1)
    }

    fn edge_index(&self, py: Python, edge_type: Option<&str>) -> Result<Array> {
        let data = self.now(py);
        released(py, || Ok(binding::edge_index(data.graph(), edge_type)?.into()))
    }

    fn in_edges(&self, py: Python, edge_type: Option<&str>, node: i64) -> Result<Array> {
        let (sources, ids): (Vec<_>, Vec<_>) = self.now(py).graph().in_edges(edge_type, node)?.unzip();
        Array::shaped([&sources[..], &ids].concat(), &[2, ids.len()])
    }

    fn degrees(&self, py: Python, edge_type: Option<&str>, outgoing: bool) -> Result<Array> {
        let graph = self.now(py).graph().clone();
        released(py, || Ok(if outgoing { graph.out_degrees(edge_type)? } else { graph.in_degrees(edge_type)? }.into()))
    }

    fn subgraph(&self, py: Python, nodes: Vec<(Option<String>, Lent)>) -> Result<Self> {
        let data = self.now(py);
        interruptible(py, move |_| {
            let ids = nodes.iter().map(|(_, ids)| ids.integers()).collect::<Result<Vec<_>>>()?;
            let nodes =
                Vec::from_iter(nodes.iter().zip(&ids).map(|((node_type, _), ids)| (node_type.as_deref(), &**ids)));
            Ok(data.subgraph(&nodes)?.into())
        })
    }

    fn aggregate_into(
        &self,
        py: Python,
        edge_type: Option<&str>,
        tensor: &Tensor,
        nodes: (i64, i64),
        how: &str,
        mut out: Lent,
    ) -> Result<()> {
        let (job, dtype) = ((nodes.0..nodes.1, choose("how", how, &AGGREGATES)?), out.dtype);
        let data = self.now(py);
        released(py, || Ok(binding::aggregate_into(data.graph(), edge_type, &tensor.0, job, dtype, out.bytes_mut()?)?))
    }

    fn original_ids(&self, py: Python, node_type: Option<String>) -> Result<Option<Names>> {
        Names::of(self.now(py), Of::Nodes(node_type))
    }

    fn class_names(&self, py: Python, key: Key) -> Result<Option<Names>> {
        Names::of(self.now(py), Of::Classes(inward(key)))
    }

    fn partitioned(&self, py: Python, options: Options) -> Result<Partitioned> {
        let partitioner = Partitioner::new(options.get("parts")?).method(options.choice("method", &METHODS)?);
        let partitioner =
            options.get::<Vec<Key>>("balance")?.into_iter().map(inward).fold(partitioner, Partitioner::balance);
        let partitioner = partitioner.balance_edges(options.flag("balance_edges")?).threads(options.get("threads")?);
        let (partitioner, mut data) = (partitioner.random_seed(options.get("random_seed")?), self.now(py));
        interruptible(py, move |progress| {
            let made = partitioner.progress(progress).partition(Arc::make_mut(&mut data))?;
            let tensors = made.tensors.iter().map(|(key, counts)| (outward(key), balance(counts))).collect();
            let (method, nodes, edges) = (name_of(made.method, &METHODS), balance(&made.nodes), balance(&made.edges));
            Ok((Self(Mutex::new(data)), PartitionBook(made.book), method, made.cut, nodes, edges, tensors))
        })
    }

    fn partition_book(&self, py: Python) -> Result<Option<PartitionBook>> {
        let data = self.now(py);
        released(py, || Ok(data.partition_book()?.map(PartitionBook)))
    }
}

#[pyfunction]
pub fn size_in_bytes(text: &str) -> Result<usize> {
    Ok(binding::size_in_bytes(text)?)
}
