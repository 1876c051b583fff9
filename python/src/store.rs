//! Named tensors, and the collectives that make and change them.

use std::path::PathBuf;

use hivemem::binding::{self, Elements};
use hivemem::{DType, NewTensor};
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::{Exclusive, call_back, interruptible};
use crate::convert::{self, Key, inward, outward};
use crate::error::{Error, Result};
use crate::lent::Lent;
use crate::partition::Policy;
use crate::rank::Rank;
use crate::shards::Shards;
use crate::tensor::Tensor;

/// What the rows of a new tensor start as.
#[derive(FromPyObject)]
pub enum Init {
    Named(String, f64, f64, u64),
    Function(Py<PyAny>),
}

impl Init {
    pub fn for_dtype(&self, dtype: DType) -> hivemem::Init<'_> {
        match self {
            Self::Named(name, mean, deviation, seed) if name == "normal" => {
                hivemem::Init::normal(*mean, *deviation, *seed)
            }
            Self::Named(name, low, high, seed) if name == "uniform" => hivemem::Init::uniform(*low, *high, *seed),
            Self::Named(_, value, ..) => hivemem::Init::constant(*value),
            Self::Function(rows_of) => binding::init_with(dtype, move |ids, rows| {
                call_back(|py| fill(rows, dtype, rows_of.bind(py).call1((Array::from(ids.to_vec()),))?))
            }),
        }
    }
}

/// Who has the rows of a new tensor.
#[derive(FromPyObject)]
pub enum Owners {
    Ranks(Py<Policy>),
    Machines(Py<Shards>),
}

/// Copies what a function gave into the rows that it was asked for.
fn fill(rows: &mut [u8], dtype: DType, given: Bound<PyAny>) -> Result<()> {
    let given: Lent = given.extract()?;
    let bytes = given.elements().bytes;
    if (given.dtype, bytes.len()) != (dtype, rows.len()) {
        let (expected, found) = (rows.len() / dtype.size(), format!("{} {:?}", given.dtype, given.shape));
        return Err(binding::wrong_shape("a function's rows", format!("{expected} {dtype} values"), found).into());
    }
    rows.copy_from_slice(bytes);
    Ok(())
}

#[pyclass(frozen, module = "hivemem._native")]
pub struct Store(Exclusive<hivemem::Store>);

impl From<hivemem::Store> for Store {
    fn from(store: hivemem::Store) -> Self {
        Self(Exclusive::new("the store", store))
    }
}

impl Store {
    pub fn collective<T: Send>(
        &self,
        py: Python,
        rank: &Rank,
        work: impl FnOnce(&mut hivemem::Store, &hivemem::Rank) -> hivemem::Result<T> + Send,
    ) -> Result<T> {
        self.0.with(|store| rank.run(py, |rank| work(store, rank)))
    }
}

#[pymethods]
impl Store {
    #[new]
    fn new() -> Self {
        hivemem::Store::new().into()
    }

    #[staticmethod]
    fn open(py: Python, folder: PathBuf) -> Result<Self> {
        interruptible(py, |_| Ok(hivemem::Store::open(folder)?)).map(Self::from)
    }

    fn save(&self, py: Python, folder: PathBuf, force: bool) -> Result<()> {
        let store = self.0.with(|store| Ok(store.clone()))?;
        interruptible(py, move |progress| Ok(binding::save_store(&store, &folder, force, &progress)?))
            .map_err(Error::of_a_place)
    }

    fn origin(&self) -> Result<Vec<u8>> {
        self.0.with(|store| Ok(binding::origin(store)?))
    }

    fn set_origin(&self, origin: &[u8]) -> Result<()> {
        self.0.with(|store| Ok(binding::set_store_origin(store, origin)?))
    }

    fn contains(&self, key: Key) -> Result<bool> {
        self.0.with(|store| Ok(store.contains(inward(key))))
    }

    fn keys(&self) -> Result<Vec<Key>> {
        self.0.with(|store| Ok(store.keys().map(outward).collect()))
    }

    fn graph_data_keys(&self) -> Result<Vec<Key>> {
        self.0.with(|store| Ok(store.graph_data_keys().map(outward).collect()))
    }

    fn tensor(&self, key: Key) -> Result<Tensor> {
        self.0.with(|store| Ok(Tensor(store.tensor(inward(key))?.clone())))
    }

    fn policy(&self, key: Key) -> Result<Policy> {
        self.0.with(|store| Ok(Policy(store.policy(inward(key))?.clone())))
    }

    fn insert(&self, key: Key, tensor: &Tensor) -> Result<()> {
        self.0.with(|store| Ok(store.insert(inward(key), tensor.0.clone())?))
    }

    fn remove(&self, key: Key) -> Result<()> {
        self.0.with(|store| Ok(store.remove(inward(key)).map(drop)?))
    }

    fn give_up(&self, py: Python, maker: Option<&Rank>, keys: Vec<Key>) -> Result<()> {
        let keys = Vec::from_iter(keys.into_iter().map(inward));
        match maker {
            Some(maker) => self.collective(py, maker, |store, rank| binding::give_up_tensors(store, Some(rank), &keys)),
            None => self.0.with(|store| Ok(binding::give_up_tensors(store, None, &keys)?)),
        }
    }

    /// `layout` is the dtype, the shape, and whether the tensor is graph data.
    fn init_data(
        &self,
        py: Python,
        rank: &Rank,
        key: Key,
        layout: (String, Vec<usize>, bool),
        init: Option<Init>,
        owners: Option<Owners>,
    ) -> Result<()> {
        let (dtype, shape, graph_data) = (convert::dtype(&layout.0)?, layout.1, layout.2);
        self.collective(py, rank, |store, rank| {
            let mut new = NewTensor::new(dtype, &shape).graph_data(graph_data);
            new = init.iter().fold(new, |new, init| new.init(init.for_dtype(dtype)));
            new = match &owners {
                Some(Owners::Ranks(policy)) => new.policy(&policy.get().0),
                Some(Owners::Machines(shards)) => binding::sharded_tensor(new, shards.get().0.clone()),
                None => new,
            };
            store.init_data(rank, inward(key), new)
        })
    }

    fn put(&self, py: Python, rank: &Rank, key: Key, values: Lent) -> Result<()> {
        self.collective(py, rank, |store, rank| {
            binding::put(store, rank, inward(key), &values.shape, values.elements())
        })
    }

    fn freeze(&self, py: Python, rank: &Rank, key: Key) -> Result<()> {
        self.collective(py, rank, |store, rank| store.freeze(rank, inward(key)))
    }

    fn delete_data(&self, py: Python, rank: &Rank, key: Key) -> Result<()> {
        self.collective(py, rank, |store, rank| store.delete_data(rank, inward(key)))
    }

    fn map_shared_data(&self, py: Python, rank: &Rank) -> Result<()> {
        self.collective(py, rank, hivemem::Store::map_shared_data)
    }

    fn union(&self, py: Python, rank: &Rank, a: Key, b: Key, out: Key) -> Result<()> {
        self.collective(py, rank, |store, rank| store.union(rank, inward(a), inward(b), inward(out)))
    }

    fn set_pull_handler(&self, py: Python, rank: &Rank, key: Key, handler: Py<PyAny>) -> Result<()> {
        let pull = move |tensor: &hivemem::Tensor, ids: &[i64], rows: &mut [u8]| {
            let arguments = (Tensor(tensor.clone()), Array::from(ids.to_vec()));
            call_back(|py| fill(rows, tensor.dtype(), handler.bind(py).call1(arguments)?))
        };
        self.collective(py, rank, |store, rank| binding::set_pull_handler(store, rank, inward(key), pull))
    }

    fn set_push_handler(&self, py: Python, rank: &Rank, key: Key, handler: Py<PyAny>) -> Result<()> {
        let push = move |tensor: &hivemem::Tensor, ids: &[i64], bytes: &[u8]| {
            let shape = Vec::from_iter([ids.len()].into_iter().chain(tensor.shape().iter().skip(1).copied()));
            call_back(|py| {
                let rows = Array::copy_of(Elements { dtype: tensor.dtype(), bytes }, &shape)?;
                Ok(handler.call1(py, (Tensor(tensor.clone()), Array::from(ids.to_vec()), rows)).map(drop)?)
            })
        };
        self.collective(py, rank, |store, rank| binding::set_push_handler(store, rank, inward(key), push))
    }

    fn checkpoint(&self, py: Python, rank: &Rank, folder: PathBuf, force: bool) -> Result<()> {
        let checkpoint = if force { hivemem::Store::force_checkpoint } else { hivemem::Store::checkpoint };
        self.collective(py, rank, |store, rank| checkpoint(store, rank, folder)).map_err(Error::of_a_place)
    }

    fn restore(&self, py: Python, rank: &Rank, folder: PathBuf) -> Result<()> {
        self.collective(py, rank, |store, rank| store.restore(rank, folder))
    }
}
