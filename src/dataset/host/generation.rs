//! A dataset as a host hands it out: frozen segments and files, and where in them each array lies.

use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::ipc::TensorStatus;
use crate::kernel::DType;
use crate::os::memory::segment::Unmapped;
use crate::random;
use crate::schema::{Domain, EdgeType, Key, NodeType, Schema};
use crate::store::{self, Entry, Store};
use crate::tensor::{Backing, Layout, Place, Tensor};

pub(super) struct Generation {
    pub description: Description,
    segments: Vec<Backing>,
    lent: Vec<Tensor>,
    pub tensors: Vec<TensorStatus>,
}

/// What a client is told of a generation, apart from its descriptors.
#[derive(Serialize, Deserialize)]
pub(super) struct Description {
    pub number: u64,
    /// Tells it from the generation of the same number that an earlier host had.
    pub id: u64,
    segments: usize,
    node_types: Vec<NodeType>,
    edge_types: Vec<EdgeType>,
    csc: Vec<Place>,
    tensors: Vec<PlacedTensor>,
    /// Mutable tensors, whose segments follow the frozen ones.
    lent: Vec<MutableTensor>,
}

/// A tensor's key and domain.
#[derive(Serialize, Deserialize)]
struct TensorName {
    group: Option<String>,
    name: String,
    domain: Domain,
}

impl TensorName {
    fn new(key: &Key, domain: Domain) -> Self {
        Self { group: key.group.clone(), name: key.name.clone(), domain }
    }

    fn key(&self) -> Key {
        Key::within(self.group.as_deref(), &self.name)
    }
}

#[derive(Serialize, Deserialize)]
struct PlacedTensor {
    name: TensorName,
    place: Place,
}

#[derive(Serialize, Deserialize)]
struct MutableTensor {
    name: TensorName,
    dtype: DType,
    shape: Vec<usize>,
}

impl MutableTensor {
    fn new(key: &Key, Entry { domain, tensor }: &Entry) -> Self {
        Self { name: TensorName::new(key, *domain), dtype: tensor.dtype(), shape: tensor.shape().into() }
    }
}

/// A client of a host that lends must see what the lender does, so a copy will not do for what may change.
pub(super) fn check_lendable(tensor: &Tensor) -> Result<()> {
    let handlers = tensor.handlers();
    if handlers.pull.is_some() || handlers.push.is_some() {
        return Err(Error::bad_argument(format!("{} has a handler, which cannot be sent", tensor.layout().label)));
    }
    if tensor.is_frozen() || tensor.descriptor().is_some() { Ok(()) } else { tensor.view().map(drop) }
}

impl Generation {
    /// Tensors that are not frozen are copied, into one segment between them, unless the host `lends` them.
    pub fn new(dataset: &Dataset, number: u64, lends: bool) -> Result<Self> {
        if lends {
            dataset.store.entries.iter().try_for_each(|(_, entry)| check_lendable(&entry.tensor))?;
        }
        let (lent, entries): (Vec<_>, Vec<_>) =
            dataset.store.entries.iter().partition(|(_, entry)| lends && !entry.tensor.is_frozen());
        let all = || dataset.graph.tensors().iter().flatten().chain(entries.iter().map(|(_, entry)| &entry.tensor));
        let loose = Vec::from_iter(all().filter(|tensor| tensor.backing().is_none()));
        let fill = |parts: Vec<&mut [u8]>| loose.iter().zip(parts).try_for_each(|(tensor, part)| tensor.copy_to(part));
        let copies =
            Tensor::pack("the hosted tensors", loose.iter().map(|tensor| tensor.layout().clone()).collect(), fill)?;

        let (mut segments, mut copies) = (Vec::new(), copies.iter());
        let place = |tensor| Place::of(tensor, &mut segments).or_else(|| Place::of(copies.next()?, &mut segments));
        let mut places = Vec::from_iter(all().filter_map(place));
        let tensors = entries.iter().zip(places.split_off(places.len() - entries.len()));
        let tensors =
            tensors.map(|((key, entry), place)| PlacedTensor { name: TensorName::new(key, entry.domain), place });
        let schema = dataset.graph.schema();
        let description = Description {
            number,
            id: random::fresh(),
            segments: segments.len(),
            node_types: schema.node_types().into(),
            edge_types: schema.edge_types().into(),
            csc: places,
            tensors: tensors.collect(),
            lent: lent.iter().map(|(key, entry)| MutableTensor::new(key, entry)).collect(),
        };
        let tensors =
            entries.iter().map(|(key, entry)| TensorStatus { frozen: true, ..store::status(key, &entry.tensor) });
        let tensors = tensors.chain(lent.iter().map(|(key, entry)| store::status(key, &entry.tensor))).collect();
        Ok(Self { description, segments, lent: lent.iter().map(|(_, entry)| entry.tensor.clone()).collect(), tensors })
    }

    /// Whether it lends the memory of this mutable tensor.
    pub fn lends(&self, tensor: &Tensor) -> bool {
        let number = |tensor: &Tensor| tensor.descriptor().map(|descriptor| descriptor.as_raw_fd());
        self.lent.iter().any(|lent| number(lent) == number(tensor))
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let frozen = self.segments.iter().map(|backing| match backing {
            Backing::Segment(segment) => segment.bytes().len(),
            Backing::File(_) => 0,
        });
        frozen.chain(self.lent.iter().map(Tensor::bytes)).sum()
    }

    /// The memory that nothing else in this process holds.
    pub fn unshared_bytes(&self) -> usize {
        let frozen = self.segments.iter().map(|backing| match backing {
            Backing::Segment(segment) if Arc::strong_count(segment) == 1 => segment.bytes().len(),
            _ => 0,
        });
        frozen.chain(self.lent.iter().filter(|tensor| !tensor.has_other_handles()).map(Tensor::bytes)).sum()
    }

    /// Each with whether it is a file.
    pub fn descriptors(&self) -> Vec<(bool, BorrowedFd<'_>)> {
        let frozen = self.segments.iter().map(|segment| (segment.is_file(), segment.descriptor()));
        frozen.chain(self.lent.iter().filter_map(|tensor| Some((false, tensor.descriptor()?)))).collect()
    }
}

impl Description {
    /// `fetch` gets the descriptor of a number, and whether it is a file.
    pub fn into_dataset(self, fetch: impl Fn(usize) -> Result<(bool, OwnedFd)>) -> Result<Dataset> {
        let backing = |number| fetch(number).and_then(|(is_file, descriptor)| Backing::open(is_file, Some(descriptor)));
        let segments = &(0..self.segments).map(backing).collect::<Result<Vec<_>>>()?;
        let csc = self.csc.iter().map(|place| place.tensor("the graph", segments)).collect::<Result<Vec<_>>>()?;
        let graph =
            Graph::from_checked_csc(Schema::new(self.node_types, self.edge_types)?, csc.as_chunks().0.to_vec())?;
        let mut store = Store::new();
        for PlacedTensor { name, place } in self.tensors {
            let key = name.key();
            store.insert_in(name.domain, key.clone(), place.tensor(&key.label(), segments)?)?;
        }
        for (number, MutableTensor { name, dtype, shape }) in (self.segments..).zip(self.lent) {
            let key = name.key();
            let tensor = Tensor::map(Layout::new(key.label(), dtype, &shape)?, Unmapped::new(fetch(number)?.1)?)?;
            store.insert_in(name.domain, key, tensor)?;
        }
        Ok(Dataset::with_store(graph, store))
    }
}
