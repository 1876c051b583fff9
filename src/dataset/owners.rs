//! The parts of a partitioned dataset. Each node type has a tensor of its nodes' owners, and an edge
//! belongs to its destination's part.

use std::sync::OnceLock;

use super::Dataset;
use crate::error::{Error, Result};
use crate::graph::{Graph, Id, with_ids};
use crate::kernel::DType;
use crate::schema::{self, Domain, Key, NodeType, PartitionBook, Policy};
use crate::tensor::{Layout, Tensor};

impl Dataset {
    /// The name of the tensors in which a [`Partitioner`](crate::Partitioner) records each node's
    /// part. In a heterogeneous graph their group is the node type.
    pub const OWNERS: &str = schema::OWNERS;

    /// Which part owns each node and edge, or `None` if the dataset is not partitioned or its
    /// [owners](Self::OWNERS) were not loaded.
    ///
    /// The call reads each node's owner. An edge type's owners, of 2 bytes each, are worked out when
    /// the book is first asked for one.
    pub fn partition_book(&self) -> Result<Option<PartitionBook>> {
        let Some(nodes) = self.node_policies()? else { return Ok(None) };
        let schema = self.graph.schema();
        let edge_policy = |edge_type: usize| {
            let destinations = nodes[schema.ends(edge_type)[1]].clone();
            let (csc, mut sizes) = (self.graph.csc_at(edge_type)?, vec![0; destinations.parts()]);
            (0..destinations.len()).for_each(|node| sizes[destinations.owner_of(node)] += csc.column(node).len());
            let owners = EdgeOwners { graph: self.graph.clone(), edge_type, destinations, owners: OnceLock::new() };
            Policy::over_sizes(&sizes, owners)
        };
        let edges = (0..schema.edge_types().len()).map(edge_policy).collect::<Result<_>>()?;
        PartitionBook::new(schema, nodes, edges).map(Some)
    }

    /// The key of each node type's owners.
    pub(crate) fn owner_keys(&self) -> Vec<Key> {
        let schema = self.graph.schema();
        let key =
            |t: &NodeType| if schema.is_homogeneous() { Self::OWNERS.into() } else { (&t.name, Self::OWNERS).into() };
        schema.node_types().iter().map(key).collect()
    }

    /// The policy of each node type.
    pub(crate) fn node_policies(&self) -> Result<Option<Vec<Policy>>> {
        let keys = self.owner_keys();
        if !keys.iter().any(|key| self.store.contains(key)) {
            return Ok(None);
        }
        let mut all = Vec::new();
        // No part is empty, so the owners tell how many there are.
        let mut parts = 1;
        for (key, node_type) in keys.iter().zip(self.graph.schema().node_types()) {
            let tensor = self.tensor(key)?;
            if tensor.shape() != [node_type.count] {
                let expected = format!("the owners of {} nodes", node_type.count);
                return Err(Error::wrong_shape(key.label(), expected, format!("shape {:?}", tensor.shape())));
            }
            parts = tensor.as_slice::<i16>()?.iter().fold(parts, |parts, &owner| parts.max(owner.max(0) as usize + 1));
            all.push(NodeOwners(tensor.clone()));
        }
        let policy = |owners: NodeOwners| {
            let (is_ranges, policy) = (owners.as_ref().is_sorted(), Policy::over(parts, owners)?);
            if is_ranges {
                Policy::from_sizes(&Vec::from_iter((0..parts).map(|part| policy.size_of(part))))
            } else {
                Ok(policy)
            }
        };
        all.into_iter().map(policy).collect::<Result<_>>().map(Some)
    }

    /// Records the owners of the nodes, which come type after type, in place of any earlier ones.
    pub(crate) fn set_owners(&mut self, mut owners: impl Iterator<Item = i16>) -> Result<()> {
        let keys = self.owner_keys();
        keys.iter().try_for_each(Key::check)?;
        let layout = |(key, t): (&Key, &NodeType)| Layout::new(key.label(), DType::I16, &[t.count]);
        let layouts = keys.iter().zip(self.graph.schema().node_types()).map(layout).collect::<Result<_>>()?;
        let tensors = Tensor::pack("the owners", layouts, |parts| {
            let places = parts.into_iter().flat_map(|bytes| bytes.as_chunks_mut().0);
            places.zip(&mut owners).for_each(|(to, owner)| *to = owner.to_le_bytes());
            Ok(())
        })?;
        for (key, tensor) in keys.into_iter().zip(tensors) {
            if self.store.contains(&key) {
                self.remove(&key)?;
            }
            // As node tensors, they would be gathered into every batch.
            self.insert(key, Domain::Other, tensor)?;
        }
        Ok(())
    }
}

/// A frozen tensor of `i16`.
struct NodeOwners(Tensor);

impl AsRef<[i16]> for NodeOwners {
    fn as_ref(&self) -> &[i16] {
        self.0.as_slice().expect("the tensor has lent this slice before")
    }
}

/// Storing these would add a quarter to the graph, and sampling needs none of them.
struct EdgeOwners {
    graph: Graph,
    edge_type: usize,
    destinations: Policy,
    owners: OnceLock<Vec<i16>>,
}

impl AsRef<[i16]> for EdgeOwners {
    fn as_ref(&self) -> &[i16] {
        self.owners.get_or_init(|| {
            let csc = self.graph.csc_at(self.edge_type).expect("the graph has lent these arrays before");
            let mut owners = vec![0; csc.edge_ids.len()];
            for node in 0..csc.destinations() {
                let owner = self.destinations.owner_of(node) as i16;
                with_ids!(csc.edge_ids, |ids| ids[csc.column(node)].iter().for_each(|id| owners[id.get()] = owner));
            }
            owners
        })
    }
}
