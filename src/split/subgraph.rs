//! The part of a dataset that some nodes induce, and the part that has only some edges.

use super::edges::{EdgeList, copy_rows};
use crate::dataset::{Dataset, Name, Names};
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::graph::index::{Numbers, readable};
use crate::schema::{Domain, Key, NodeType, Schema};
use crate::store::{Entry, Store};
use crate::tensor::Tensor;

impl Dataset {
    /// The dataset of these nodes and of the edges between them. A node type that is not listed keeps all its nodes, and
    /// `None` stands for the only one.
    ///
    /// The nodes are numbered in the order given, and keep their [original IDs](Self::original_ids). Where they had none,
    /// those are their numbers in this dataset. Node and edge tensors are copied, and lists such as `train_idx` keep the
    /// nodes that stay. A partition and any other tensor are left out, since their rows or values may no longer fit.
    ///
    /// ```
    /// use hivemem::{Dataset, Graph, Name};
    ///
    /// let data = Dataset::new(Graph::from_edges(3, &[0, 1], &[1, 2])?);
    /// let part = data.subgraph(&[(None, &[2, 1])])?;
    /// assert_eq!(Vec::from_iter(part.graph().in_edges(None, 0)?), [(1, 0)]);
    /// assert_eq!(part.original_ids(None)?.unwrap().get(0)?, Name::Number(2));
    /// # Ok::<(), hivemem::Error>(())
    /// ```
    pub fn subgraph(&self, nodes: &[(Option<&str>, &[i64])]) -> Result<Dataset> {
        let schema = self.graph().schema();
        let mut chosen = Vec::from_iter(schema.node_types().iter().map(|_| None::<Chosen>));
        for &(node_type, ids) in nodes {
            let position = schema.named_or_only_node_type(node_type)?;
            let of_type = &schema.node_types()[position];
            if chosen[position].replace(Chosen::new(of_type, ids)?).is_some() {
                return Err(Error::bad_argument(format!("the nodes of type {:?} are given twice", of_type.name)));
            }
        }
        let new_number =
            |node_type: usize, node: i64| chosen[node_type].as_ref().map_or(node, |c| c.numbers[node as usize]);
        let mut kept = Vec::new();
        for edge_type in 0..schema.edge_types().len() {
            let (list, types) = (EdgeList::of(self.graph(), edge_type)?, schema.ends(edge_type));
            let stays = |&edge: &i64| (0..2).all(|end| new_number(types[end], list.ends(edge as usize)[end]) >= 0);
            let ids = Vec::from_iter((0..list.len() as i64).filter(stays));
            let mut ends = list.ends_of(&ids);
            for (ends, node_type) in ends.iter_mut().zip(types) {
                ends.iter_mut().for_each(|node| *node = new_number(node_type, *node));
            }
            kept.push(Some(KeptEdges { ids, ends }));
        }
        let rows = Vec::from_iter(chosen.iter().map(|chosen| chosen.as_ref().map(|chosen| chosen.ids)));
        let graph = graph_of(self.graph(), &rows, &kept)?;
        let mut store = self.rows_of(&rows, &kept)?;

        for key in self.store().keys() {
            let Entry { domain: Domain::Other, tensor } = self.store().entry(key)? else { continue };
            let node_type = schema.named_or_only_node_type(key.group()).ok();
            let of_type = node_type.and_then(|node_type| chosen[node_type].as_ref());
            let is_list = node_type.is_some() && key.is_of_a_node_list() && tensor.dtype().is_integer();
            let is_ragged = key.ragged_bounds().is_some_and(|bounds| self.store().contains(bounds));
            let is_description = key.name().ends_with(".json");
            match of_type {
                Some(chosen) if is_list && tensor.shape().len() == 1 => {
                    store.insert(key, chosen.renumbered(key, tensor)?)?
                }
                Some(_) if is_list || key.is_reserved() => {}
                _ if is_list || is_ragged || is_description || Names::is_part(key) => {
                    store.insert(key, tensor.clone())?
                }
                _ => {}
            }
        }
        let mut part = Dataset::with_store(graph, store);
        for (NodeType { name, .. }, ids) in schema.node_types().iter().zip(rows) {
            let (Some(ids), names) = (ids, self.original_ids(name.as_str())?) else { continue };
            let names = ids.iter().map(|&id| names.map_or(Ok(Name::Number(id)), |names| names.get(id)));
            part.set_original_ids(name.as_str(), names.collect::<Result<Vec<_>>>()?)?;
        }
        Ok(part)
    }

    /// The node and edge tensors, with these rows in each type that does not keep all.
    fn rows_of(&self, nodes: &[Option<&[i64]>], edges: &[Option<KeptEdges>]) -> Result<Store> {
        let (schema, mut store) = (self.graph().schema(), Store::new());
        let (mut keys, mut wanted) = (Vec::new(), Vec::new());
        for key in self.store().keys() {
            let Entry { domain, tensor } = self.store().entry(key)?;
            let rows = match domain {
                Domain::Node => nodes[schema.named_or_only_node_type(key.group())?],
                Domain::Edge => edges[schema.named_or_only_edge_type(key.group())?].as_ref().map(|kept| &kept.ids[..]),
                _ => continue,
            };
            match rows {
                Some(rows) => {
                    keys.push((*domain, key.clone()));
                    wanted.push((tensor, rows));
                }
                None => store.insert_in(*domain, key.clone(), tensor.clone())?,
            }
        }
        for ((domain, key), tensor) in keys.into_iter().zip(copy_rows(&wanted)?) {
            store.insert_in(domain, key, tensor)?;
        }
        Ok(store)
    }

    /// The graph and the tensors with only these edges of each type that does not keep all. A tensor that is about one of
    /// those types is left out, since it may list edges.
    pub(super) fn with_edges(&self, kept: &[Option<KeptEdges>]) -> Result<(Graph, Store)> {
        let (schema, all_nodes) = (self.graph().schema(), vec![None; self.graph().schema().node_types().len()]);
        let mut store = self.rows_of(&all_nodes, kept)?;
        for key in self.store().keys() {
            let Entry { domain: Domain::Other, tensor } = self.store().entry(key)? else { continue };
            let edge_type = key.group().and_then(|group| schema.find(Domain::Edge, group));
            if Names::is_part(key) || edge_type.is_none_or(|edge_type| kept[edge_type].is_none()) {
                store.insert(key, tensor.clone())?;
            }
        }
        Ok((graph_of(self.graph(), &all_nodes, kept)?, store))
    }
}

/// The edges of one type that stay.
pub(super) struct KeptEdges {
    pub ids: Vec<i64>,
    /// Their sources and destinations, as the new graph numbers them.
    pub ends: [Vec<i64>; 2],
}

/// The nodes of one type that stay.
struct Chosen<'a> {
    ids: &'a [i64],
    /// The new number of each node, or -1.
    numbers: Vec<i64>,
}

impl<'a> Chosen<'a> {
    fn new(of_type: &NodeType, ids: &'a [i64]) -> Result<Self> {
        let mut numbers = vec![-1; of_type.count];
        for (&id, number) in ids.iter().zip(0..) {
            let Some(place) = numbers.get_mut(id as usize) else {
                let (place, owner) = (format!("node {number} of the subgraph"), format!("type {:?}", of_type.name));
                return Err(Error::out_of_range(place, id, owner, of_type.count, "nodes"));
            };
            if std::mem::replace(place, number) >= 0 {
                return Err(Error::bad_argument(format!(
                    "node {id} is given twice, and a subgraph has each node once"
                )));
            }
        }
        Ok(Self { ids, numbers })
    }

    /// Those of a list of nodes that stay.
    fn renumbered(&self, key: &Key, list: &Tensor) -> Result<Tensor> {
        let (list, mut kept) = (readable(list)?, Vec::new());
        for node in Numbers::new(&list)?.iter().map(|node| node.to_f64() as i64) {
            let beyond = || Error::out_of_range(key.label(), node, "its type", self.numbers.len(), "nodes");
            kept.extend(Some(*self.numbers.get(node as usize).ok_or_else(beyond)?).filter(|&number| number >= 0));
        }
        Tensor::frozen(&[kept.len()], &kept)
    }
}

/// The types that keep all their edges share the old graph's memory.
fn graph_of(old: &Graph, nodes: &[Option<&[i64]>], edges: &[Option<KeptEdges>]) -> Result<Graph> {
    let (schema, mut builder) = (old.schema(), Graph::builder());
    for (of_type, ids) in schema.node_types().iter().zip(nodes) {
        builder = builder.nodes(&of_type.name, ids.map_or(of_type.count, <[i64]>::len));
    }
    for (of_type, kept) in schema.edge_types().iter().zip(edges) {
        let [sources, destinations] = kept.as_ref().map_or([&[][..]; 2], |kept| [&kept.ends[0], &kept.ends[1]]);
        builder = builder.edges((&of_type.source, &of_type.relation, &of_type.destination), sources, destinations);
    }
    let new = builder.build()?;
    let from = |edge_type: usize| if edges[edge_type].is_some() { &new } else { old };
    let edge_types = (0..edges.len()).map(|edge_type| from(edge_type).schema().edge_types()[edge_type].clone());
    let schema = Schema::new(new.schema().node_types().into(), edge_types.collect())?;
    Graph::from_checked_csc(
        schema,
        (0..edges.len()).map(|edge_type| from(edge_type).tensors()[edge_type].clone()).collect(),
    )
}
