//! A dataset as a host hands it out: frozen segments, and where in them each array lies.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Dataset;
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::group::TensorStatus;
use crate::os::segment::Frozen;
use crate::random;
use crate::schema::{Domain, EdgeType, NodeType, Schema};
use crate::store::{self, Key, Store};
use crate::tensor::{DType, Layout, Tensor};

pub(super) struct Generation {
    pub contents: Contents,
    pub segments: Vec<Arc<Frozen>>,
    pub tensors: Vec<TensorStatus>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    pub number: u64,
    /// Tells it from the generation of the same number that an earlier host had.
    pub id: u64,
    pub segments: usize,
    node_types: Vec<NodeType>,
    edge_types: Vec<EdgeType>,
    csc: Vec<Place>,
    tensors: Vec<(Option<String>, String, Domain, Place)>,
}

#[derive(Serialize, Deserialize)]
struct Place {
    segment: usize,
    offset: usize,
    dtype: DType,
    shape: Vec<usize>,
}

impl Generation {
    /// Tensors that are not frozen are copied, into one segment between them.
    pub fn new(dataset: &Dataset, number: u64) -> Result<Self> {
        let entries = dataset
            .store
            .keys()
            .map(|key| dataset.store.entry(key).map(|entry| (key, entry)))
            .collect::<Result<Vec<_>>>()?;
        let all = || dataset.graph.tensors().iter().flatten().chain(entries.iter().map(|(_, (_, tensor))| tensor));
        let loose = Vec::from_iter(all().filter(|tensor| tensor.frozen_place().is_none()));
        let fill = |parts: Vec<&mut [u8]>| loose.iter().zip(parts).try_for_each(|(tensor, part)| tensor.copy_to(part));
        let copies =
            Tensor::pack("the hosted tensors", loose.iter().map(|tensor| tensor.layout().clone()).collect(), fill)?;

        let (mut segments, mut places) = (Vec::<Arc<Frozen>>::new(), Vec::new());
        let mut copies = copies.iter().filter_map(Tensor::frozen_place);
        for (tensor, (frozen, offset)) in
            all().filter_map(|tensor| Some((tensor, tensor.frozen_place().or_else(|| copies.next())?)))
        {
            let segment = segments.iter().take_while(|other| !Arc::ptr_eq(other, frozen)).count();
            if segment == segments.len() {
                segments.push(frozen.clone());
            }
            places.push(Place { segment, offset, dtype: tensor.dtype(), shape: tensor.shape().into() });
        }
        let tensors = entries.iter().zip(places.split_off(places.len() - entries.len()));
        let tensors = tensors
            .map(|((key, (domain, _)), place)| (key.group().map(String::from), key.name().into(), *domain, place));
        let schema = dataset.graph.schema();
        let contents = Contents {
            number,
            id: random::fresh(),
            segments: segments.len(),
            node_types: schema.node_types().into(),
            edge_types: schema.edge_types().into(),
            csc: places,
            tensors: tensors.collect(),
        };
        let tensors =
            entries.iter().map(|(key, (_, tensor))| TensorStatus { frozen: true, ..store::status(key, tensor) });
        Ok(Self { contents, segments, tensors: tensors.collect() })
    }
}

impl Contents {
    pub fn into_dataset(self, segments: &[Arc<Frozen>]) -> Result<Dataset> {
        let tensor = |label: &str, place: &Place| {
            let segment = segments
                .get(place.segment)
                .ok_or_else(|| Error::refused(format!("the segment of {label} did not come")))?;
            Tensor::within(Layout::new(label, place.dtype, &place.shape)?, segment.clone(), place.offset)
        };
        let csc = self.csc.iter().map(|place| tensor("the graph", place)).collect::<Result<Vec<_>>>()?;
        let graph =
            Graph::from_checked_csc(Schema::new(self.node_types, self.edge_types)?, csc.as_chunks().0.to_vec())?;
        let mut store = Store::new();
        for (group, name, domain, place) in self.tensors {
            let key = group.map_or_else(|| Key::from(&name), |group| (group, &name).into());
            store.insert_in(domain, key.clone(), tensor(&key.label(), &place)?)?;
        }
        Ok(Dataset { graph, store })
    }
}
