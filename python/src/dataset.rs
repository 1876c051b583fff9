//! A graph with its tensors. One of these never changes, so a change gives a new one.

use std::path::PathBuf;

use hivemem::{Aggregate, Communities, Graph, Method, OpenOptions, Partitioner, TensorInfo, binding};
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::{interruptible, released};
use crate::convert::{self, DOMAINS, EdgeType, Key, Options, choose, inward, name_of, outward};
use crate::error::Result;
use crate::lent::Lent;
use crate::names::{Names, Of};
use crate::partition::PartitionBook;
use crate::tensor::Tensor;

const AGGREGATES: [(&str, Aggregate); 2] = [("mean", Aggregate::Mean), ("sum", Aggregate::Sum)];
const METHODS: [(&str, Method); 5] = [
    ("auto", Method::Auto),
    ("metis", Method::Metis),
    ("clustered", Method::Clustered),
    ("random", Method::Random),
    ("range", Method::Range),
];

type Balance = (Vec<usize>, f64, bool);
type Partitioned = (Dataset, PartitionBook, &'static str, usize, Balance, Balance, Vec<(Key, Balance)>);

#[pyclass(frozen, module = "hivemem._native")]
pub struct Dataset(pub hivemem::Dataset);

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
            Ok(Self(hivemem::Dataset::new(graph.progress(progress).build()?)))
        })
    }

    #[staticmethod]
    fn open(py: Python, folder: PathBuf, wanted: Option<Vec<Key>>, on_disk: Vec<String>) -> Result<Self> {
        let wanted = wanted.map(|keys| Vec::from_iter(keys.into_iter().map(inward)));
        interruptible(py, move |progress| {
            let options = on_disk.iter().map(String::as_str).fold(OpenOptions::new(), OpenOptions::on_disk);
            Ok(Self(wanted.into_iter().fold(options, OpenOptions::tensors).progress(progress).open(&folder)?))
        })
    }

    #[staticmethod]
    fn generate(py: Python, options: Options) -> Result<Self> {
        let graph = Communities::new().nodes(options.get("nodes")?).degree(options.get("degree")?);
        let graph = graph.features(options.get("features")?).communities(options.get("communities")?);
        let graph = graph.random_seed(options.get("random_seed")?);
        interruptible(py, move |_| Ok(Self(graph.generate()?)))
    }

    fn save(&self, py: Python, folder: PathBuf) -> Result<()> {
        let data = self.0.clone();
        interruptible(py, move |progress| Ok(binding::save_dataset(&data, &folder, &progress)?))
    }

    #[getter]
    fn bytes(&self) -> usize {
        self.0.bytes()
    }

    #[getter]
    fn is_homogeneous(&self) -> bool {
        self.0.graph().schema().is_homogeneous()
    }

    fn node_types(&self) -> Vec<(String, usize)> {
        convert::node_types(self.0.graph().schema())
    }

    fn edge_types(&self) -> Vec<(EdgeType, usize)> {
        convert::edge_types(self.0.graph().schema())
    }

    fn tensors(&self) -> Result<Vec<(Key, &'static str, Tensor)>> {
        let entry = |TensorInfo { key, domain, .. }| {
            Ok((outward(&key), name_of(domain, &DOMAINS), Tensor(self.0.tensor(key)?.clone())))
        };
        self.0.store().tensors().map(entry).collect()
    }

    fn with_tensors(&self, entries: Vec<(Key, String, Bound<Tensor>)>) -> Result<Self> {
        let mut data = self.0.clone();
        for (key, domain, tensor) in entries {
            data.insert(inward(key), choose("the domain", &domain, &DOMAINS)?, tensor.get().0.clone())?;
        }
        Ok(Self(data))
    }

    fn without(&self, key: Key) -> Result<Self> {
        let mut data = self.0.clone();
        data.remove(inward(key))?;
        Ok(Self(data))
    }

    fn without_tensors(&self) -> Self {
        Self(hivemem::Dataset::new(self.0.graph().clone()))
    }

    fn destinations(&self, edge_type: Option<&str>) -> Result<usize> {
        let [indptr, ..] = binding::csc(self.0.graph(), edge_type)?;
        Ok(indptr.rows() - 1)
    }

    fn edge_index(&self, py: Python, edge_type: Option<&str>) -> Result<Array> {
        released(py, || Ok(binding::edge_index(self.0.graph(), edge_type)?.into()))
    }

    fn in_edges(&self, edge_type: Option<&str>, node: i64) -> Result<Array> {
        let (sources, ids): (Vec<_>, Vec<_>) = self.0.graph().in_edges(edge_type, node)?.unzip();
        Array::shaped([&sources[..], &ids].concat(), &[2, ids.len()])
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
        released(py, || {
            Ok(binding::aggregate_into(self.0.graph(), edge_type, &tensor.0, job, dtype, out.bytes_mut()?)?)
        })
    }

    fn original_ids(&self, node_type: Option<String>) -> Result<Option<Names>> {
        Names::of(&self.0, Of::Nodes(node_type))
    }

    fn class_names(&self, key: Key) -> Result<Option<Names>> {
        Names::of(&self.0, Of::Classes(inward(key)))
    }

    fn partitioned(&self, py: Python, options: Options) -> Result<Partitioned> {
        let partitioner = Partitioner::new(options.get("parts")?).method(options.choice("method", &METHODS)?);
        let partitioner =
            options.get::<Vec<Key>>("balance")?.into_iter().map(inward).fold(partitioner, Partitioner::balance);
        let partitioner = partitioner.balance_edges(options.flag("balance_edges")?).threads(options.get("threads")?);
        let (partitioner, mut data) = (partitioner.random_seed(options.get("random_seed")?), self.0.clone());
        interruptible(py, move |progress| {
            let made = partitioner.progress(progress).partition(&mut data)?;
            let tensors = made.tensors.iter().map(|(key, counts)| (outward(key), balance(counts))).collect();
            let (method, nodes, edges) = (name_of(made.method, &METHODS), balance(&made.nodes), balance(&made.edges));
            Ok((Self(data), PartitionBook(made.book), method, made.cut, nodes, edges, tensors))
        })
    }

    fn partition_book(&self, py: Python) -> Result<Option<PartitionBook>> {
        released(py, || Ok(self.0.partition_book()?.map(PartitionBook)))
    }
}
