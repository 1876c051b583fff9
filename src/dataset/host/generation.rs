//! A dataset as a host hands it out: segments and files, and where in them each array lies.

use std::collections::{BTreeMap, BTreeSet};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::live::{Live, LiveTensor, refuse_sharded};
use crate::dataset::Dataset;
use crate::error::{Error, List, Result};
use crate::graph::Graph;
use crate::ipc::TensorStatus;
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::os::memory::segment::{Unmapped, inode_of};
use crate::random;
use crate::schema::{Domain, EdgeType, Key, NodeType, Schema};
use crate::store::{self, Entry, Store};
use crate::tensor::{AskOwner, Backing, Layout, Place, Tensor};

pub(super) struct Generation {
    pub description: Description,
    segments: Vec<Backing>,
    live: Vec<LiveTensor>,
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
    live: Vec<MutableTensor>,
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

/// For a client that has named no tensor of those with these `keys`.
pub(super) fn only_key(mut keys: Vec<Key>) -> Result<Key> {
    match keys.len() {
        0 => Err(Error::bad_argument("the host has no tensors")),
        1 => Ok(keys.remove(0)),
        _ => Err(Error::bad_argument(format!("the host has the tensors {}, so one must be named", List(&keys)))),
    }
}

impl Generation {
    /// For a host. Mutable tensors are copied, into one segment between them, unless they are `live`.
    pub fn hosted(dataset: &Dataset, number: u64, live: &BTreeMap<Key, Live>) -> Result<Self> {
        dataset.store.entries.iter().try_for_each(|(_, entry)| refuse_sharded(&entry.tensor))?;
        let live = live.iter().map(|(key, &access)| LiveTensor::new(key, dataset.tensor(key)?, access));
        Self::new(dataset, number, live.filter_map(Result::transpose).collect::<Result<_>>()?)
    }

    /// For a lender, whose borrowers may do with each tensor what the lender may.
    pub fn lent(dataset: &Dataset, number: u64) -> Result<Self> {
        let live = dataset.store.entries.iter().map(|(key, Entry { tensor, .. })| {
            LiveTensor::new(key, tensor, if tensor.is_writable() { Live::Writable } else { Live::ReadOnly })
        });
        Self::new(dataset, number, live.filter_map(Result::transpose).collect::<Result<_>>()?)
    }

    fn new(dataset: &Dataset, number: u64, live: Vec<LiveTensor>) -> Result<Self> {
        let live_keys = BTreeSet::from_iter(live.iter().map(|live| &live.key));
        let entries = Vec::from_iter(dataset.store.entries.iter().filter(|(key, _)| !live_keys.contains(key)));
        let describe = |live: &LiveTensor| Ok(MutableTensor::new(&live.key, dataset.store.entry(&live.key)?));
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
            live: live.iter().map(describe).collect::<Result<_>>()?,
        };
        let tensors =
            entries.iter().map(|(key, entry)| TensorStatus { frozen: true, ..store::status(key, &entry.tensor) });
        let tensors = tensors.chain(live.iter().map(|live| store::status(&live.key, &live.tensor))).collect();
        Ok(Self { description, segments, live, tensors })
    }

    fn keys(&self) -> impl Iterator<Item = Key> {
        self.tensors.iter().map(|tensor| Key::within(tensor.group.as_deref(), &tensor.name))
    }

    pub fn only_key(&self) -> Result<Key> {
        only_key(self.keys().collect())
    }

    pub fn live(&self, key: &Key) -> Option<&LiveTensor> {
        self.live.iter().find(|live| live.key == *key)
    }

    /// A tensor that is not live.
    pub fn frozen(&self, key: &Key) -> Result<Tensor> {
        let found = self.description.tensors.iter().find(|tensor| tensor.name.key() == *key);
        found.ok_or_else(|| Error::not_found(key.label(), self.keys()))?.place.tensor(&key.label(), &self.segments)
    }

    /// A row of the live tensor whose segment has this inode.
    pub fn row(&self, inode: u64, id: i64) -> Result<Vec<u8>> {
        let found = self.live.iter().find(|live| inode_of(live.descriptor()) == Ok(inode));
        let tensor = &found.ok_or_else(|| Error::refused("the host no longer serves that tensor"))?.tensor;
        tensor.layout().check_ids(&[id])?;
        let mut row = Buffer::<u8>::zeroed(tensor.layout().row_bytes(), "a copy of a row")?;
        tensor.gather(&[id], &mut row).map(|()| row.to_vec())
    }

    /// Whether it lends the memory of this mutable tensor.
    pub fn lends(&self, tensor: &Tensor) -> bool {
        let number = |tensor: &Tensor| tensor.descriptor().map(|descriptor| descriptor.as_raw_fd());
        self.live.iter().any(|live| number(&live.tensor) == number(tensor))
    }

    /// The memory that it holds.
    pub fn bytes(&self) -> usize {
        let frozen = self.segments.iter().map(|backing| match backing {
            Backing::Segment(segment) => segment.bytes().len(),
            Backing::File(_) => 0,
        });
        frozen.chain(self.live.iter().map(|live| live.tensor.bytes())).sum()
    }

    /// The memory that nothing else in this process holds.
    pub fn unshared_bytes(&self) -> usize {
        let frozen = self.segments.iter().map(|backing| match backing {
            Backing::Segment(segment) if Arc::strong_count(segment) == 1 => segment.bytes().len(),
            _ => 0,
        });
        let live = self.live.iter().map(|live| &live.tensor);
        frozen.chain(live.filter(|tensor| !tensor.has_other_handles()).map(Tensor::bytes)).sum()
    }

    /// Each with whether it is a file.
    pub fn descriptors(&self) -> Vec<(bool, BorrowedFd<'_>)> {
        let frozen = self.segments.iter().map(|segment| (segment.is_file(), segment.descriptor()));
        frozen.chain(self.live.iter().map(|live| (false, live.descriptor()))).collect()
    }
}

impl Description {
    /// `fetch` gets the descriptor of a number, and whether it is a file. `owner_of` gets a live tensor's inode.
    pub fn into_dataset(
        self,
        fetch: impl Fn(usize) -> Result<(bool, OwnedFd)>,
        owner_of: impl Fn(u64) -> AskOwner,
    ) -> Result<Dataset> {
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
        for (number, MutableTensor { name, dtype, shape }) in (self.segments..).zip(self.live) {
            let (key, (_, descriptor)) = (name.key(), fetch(number)?);
            let (layout, owner) = (Layout::new(key.label(), dtype, &shape)?, owner_of(inode_of(descriptor.as_fd())?));
            let tensor = Tensor::map_live(layout, Unmapped::new(descriptor)?, Some(owner))?;
            store.insert_in(name.domain, key, tensor)?;
        }
        Ok(Dataset::with_store(graph, store))
    }
}
