//! A dataset as a host hands it out: frozen segments and files, and where in them each array lies.

use serde::{Deserialize, Serialize};

use super::Dataset;
use crate::error::Result;
use crate::graph::Graph;
use crate::group::TensorStatus;
use crate::random;
use crate::schema::{Domain, EdgeType, NodeType, Schema};
use crate::store::{self, Key, Store};
use crate::tensor::{Backing, Place, Tensor};

pub(super) struct Generation {
    pub contents: Contents,
    pub segments: Vec<Backing>,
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

impl Generation {
    /// Tensors that are not frozen are copied, into one segment between them.
    pub fn new(dataset: &Dataset, number: u64) -> Result<Self> {
        let entries = dataset
            .store
            .keys()
            .map(|key| dataset.store.entry(key).map(|entry| (key, entry)))
            .collect::<Result<Vec<_>>>()?;
        let all = || dataset.graph.tensors().iter().flatten().chain(entries.iter().map(|(_, (_, tensor))| tensor));
        let loose = Vec::from_iter(all().filter(|tensor| tensor.backing().is_none()));
        let fill = |parts: Vec<&mut [u8]>| loose.iter().zip(parts).try_for_each(|(tensor, part)| tensor.copy_to(part));
        let copies =
            Tensor::pack("the hosted tensors", loose.iter().map(|tensor| tensor.layout().clone()).collect(), fill)?;

        let (mut segments, mut copies) = (Vec::new(), copies.iter());
        let place = |tensor| Place::of(tensor, &mut segments).or_else(|| Place::of(copies.next()?, &mut segments));
        let mut places = Vec::from_iter(all().filter_map(place));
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
    pub fn into_dataset(self, segments: &[Backing]) -> Result<Dataset> {
        let csc = self.csc.iter().map(|place| place.tensor("the graph", segments)).collect::<Result<Vec<_>>>()?;
        let graph =
            Graph::from_checked_csc(Schema::new(self.node_types, self.edge_types)?, csc.as_chunks().0.to_vec())?;
        let mut store = Store::new();
        for (group, name, domain, place) in self.tensors {
            let key = group.map_or_else(|| Key::from(&name), |group| (group, &name).into());
            store.insert_in(domain, key.clone(), place.tensor(&key.label(), segments)?)?;
        }
        Ok(Dataset { graph, store })
    }
}
