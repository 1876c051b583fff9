//! The graph as a loader samples it: each edge type's fanout, and its edges in the order that is needed.

use serde::{Deserialize, Serialize};

use super::exclusion::Exclusion;
use super::options::Sampling;
use super::reverses::Reverses;
use super::table::{At, Table};
use super::times::Times;
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::index::{self, Adjacency, Clock, Hubs, Timed, Weights, readable};
use crate::graph::{Csc, Graph, Ids};
use crate::sample::{ALL, Direction, Mode, Relation, SubgraphType, TemporalStrategy};
use crate::schema::{Domain, EdgeType, Key, Schema};
use crate::tensor::Tensor;

#[derive(Serialize, Deserialize)]
pub(super) struct Topology {
    /// The size of each node type.
    pub nodes: Vec<usize>,
    pub hops: usize,
    pub mode: Mode,
    /// Only temporal sampling has one.
    pub clock: Option<Clock>,
    types: Vec<Type>,
}

/// A [`Relation`], with its arrays in a table.
#[derive(Serialize, Deserialize)]
struct Type {
    csc: At,
    ids_are_positions: bool,
    near: usize,
    far: usize,
    fanout: Vec<usize>,
    ticks: Option<At>,
    own_ticks: Option<At>,
    weights: Option<At>,
    hubs: Option<At>,
    reverse: Option<usize>,
}

impl Topology {
    pub fn new(
        data: &Dataset,
        options: &Sampling,
        reverses: &Reverses,
        times: Option<&Times>,
        exclusion: &Exclusion,
        table: &mut Table,
    ) -> Result<Self> {
        let (schema, mode) = (data.graph().schema(), checked_mode(options)?);
        let (hops, fanouts) = fanouts(schema, options)?;
        let ends = |edge_type: usize| {
            let [source, destination] = schema.ends(edge_type);
            if mode.direction == Direction::In { (destination, source) } else { (source, destination) }
        };
        let (near, far): (Vec<usize>, Vec<usize>) = (0..schema.edge_types().len()).map(ends).unzip();
        let nodes = Vec::from_iter(schema.node_types().iter().map(|t| t.count));
        let weights = options.weights.as_deref().map(|name| weights(data, name)).transpose()?;

        let mut edges = incoming(data.graph())?;
        if mode.direction == Direction::Out {
            let outgoing = table.hold(index::outgoing(&edges)?);
            let reversed = outgoing.arrays.as_chunks().0.iter().zip(&far);
            edges = reversed
                .map(|(tensors, &far)| Adjacency { tensors: tensors.clone(), neighbours: nodes[far] })
                .collect();
        }
        let [mut ticks, mut own_ticks, mut sums, mut hubs] = [(); 4].map(|()| vec![None; edges.len()]);
        if let Some(times) = times {
            let timed = |k: usize| Timed {
                edges: &edges[k],
                of_edges: times.of_edges[k].as_ref(),
                of_neighbours: times.of_nodes[far[k]].as_ref(),
            };
            let types = Vec::from_iter((0..edges.len()).filter(|&k| timed(k).times().next().is_some()));
            let sorted = table.hold(index::by_time(&Vec::from_iter(types.iter().map(|&k| timed(k))), times.clock)?);
            for (k, [neighbours, ids, in_order, own]) in types.into_iter().zip(sorted.arrays.as_chunks().0) {
                (edges[k].tensors[1], edges[k].tensors[2]) = (neighbours.clone(), ids.clone());
                ticks[k] = Some(table.add([in_order]));
                own_ticks[k] = (own.rows() > 0).then(|| table.add([own]));
            }
        }
        if let Some(weights) = &weights {
            let (types, inputs) = those_with(&edges, weights);
            let summed = table.hold(index::by_weight(&inputs)?);
            types.into_iter().zip(summed.arrays.chunks(2)).for_each(|(k, arrays)| sums[k] = Some(table.add(arrays)));
        }
        let finds_edges = |&k: &usize| match mode.subgraph_type {
            SubgraphType::Directional => exclusion.has(k),
            SubgraphType::Bidirectional => exclusion.has(k) || reverses.of(k).is_some_and(|reverse| reverse != k),
            SubgraphType::Induced => true,
        };
        let searched = Vec::from_iter((0..edges.len()).filter(finds_edges));
        if !searched.is_empty() {
            let indexed = add_hubs(&Vec::from_iter(searched.iter().map(|&k| edges[k].clone())), table)?;
            searched.into_iter().zip(indexed).for_each(|(k, at)| hubs[k] = at);
        }

        let mut ids_are_positions = vec![false; edges.len()];
        for (k, found) in ids_are_positions.iter_mut().enumerate() {
            let is_graphs_own = mode.direction == Direction::In && ticks[k].is_none();
            *found = is_graphs_own && !mode.no_edge_ids && data.graph().ids_are_positions(k)?;
        }

        let types = fanouts.into_iter().enumerate().map(|(k, fanout)| Type {
            csc: table.add(&edges[k].tensors),
            ids_are_positions: ids_are_positions[k],
            near: near[k],
            far: far[k],
            fanout,
            ticks: ticks[k],
            own_ticks: own_ticks[k],
            weights: sums[k],
            hubs: hubs[k],
            reverse: reverses.of(k),
        });
        Ok(Self { types: types.collect(), nodes, hops, mode, clock: times.map(|times| times.clock) })
    }

    pub fn edge_types(&self) -> usize {
        self.types.len()
    }

    pub fn relations<'a>(&'a self, table: &'a Table) -> Result<Vec<Relation<'a>>> {
        let ticks = |at: Option<At>| at.map(|at| Ids::of(table.one(at), table.one(at).rows())).transpose();
        let relation = |of: &'a Type| {
            Ok(Relation {
                csc: csc(table, of.csc, self.nodes[of.far])?,
                ids_are_positions: of.ids_are_positions,
                near: of.near,
                far: of.far,
                fanout: &of.fanout,
                ticks: ticks(of.ticks)?,
                own_ticks: ticks(of.own_ticks)?,
                weights: of.weights.map(|at| Weights::new(table.several(at))).transpose()?,
                hubs: hubs(table, of.hubs)?,
                reverse: of.reverse,
                banned: &[],
            })
        };
        self.types.iter().map(relation).collect()
    }
}

pub(super) fn csc(table: &Table, at: At, neighbours: usize) -> Result<Csc<'_>> {
    Adjacency::csc_of(table.several(at), neighbours)
}

/// The edges of each type, by their destinations.
pub(super) fn incoming(graph: &Graph) -> Result<Vec<Adjacency>> {
    let adjacency = |(edge_type, tensors): (_, &[Tensor; 3])| {
        Ok(Adjacency { tensors: tensors.clone(), neighbours: graph.schema().endpoints(edge_type)?[0].count })
    };
    graph.schema().edge_types().iter().zip(graph.tensors()).map(adjacency).collect()
}

/// Indexes the hubs of each type that has any.
pub(super) fn add_hubs(edges: &[Adjacency], table: &mut Table) -> Result<Vec<Option<At>>> {
    let index = table.hold(index::by_neighbour(edges)?);
    let of_type = |k: usize| index.arrays.as_chunks::<3>().0.get(k).filter(|[starts, ..]| starts.rows() > 0);
    Ok((0..edges.len()).map(|k| of_type(k).map(|arrays| table.add(arrays))).collect())
}

pub(super) fn hubs(table: &Table, at: Option<At>) -> Result<Option<Hubs<'_>>> {
    at.map(|at| Hubs::new(table.several(at))).transpose()
}

/// The node or edge tensor of this name in one type, if there is one, as it is now.
fn tensor_of(data: &Dataset, domain: Domain, group: Option<&str>, name: &str) -> Result<Option<Tensor>> {
    let key = group.map_or(Key::from(name), |group| (group, name).into());
    let entry = data.store().contains(&key).then(|| data.store().entry(&key)).transpose()?;
    entry.filter(|entry| entry.domain == domain).map(|entry| readable(&entry.tensor)).transpose()
}

/// The tensor of this name in each node type, or in each edge type.
pub(super) fn tensors_of(data: &Dataset, domain: Domain, name: &str) -> Result<Vec<Option<Tensor>>> {
    let schema = data.graph().schema();
    let groups: Vec<String> = match domain {
        Domain::Node => schema.node_types().iter().map(|t| t.name.clone()).collect(),
        _ => schema.edge_types().iter().map(EdgeType::name).collect(),
    };
    let group = |name| (!schema.is_homogeneous()).then_some(name);
    groups.iter().map(|type_name| tensor_of(data, domain, group(type_name.as_str()), name)).collect()
}

pub(super) fn missing(data: &Dataset, what: String, domains: &[Domain]) -> Error {
    Error::not_found(what, data.store().tensors().filter(|info| domains.contains(&info.domain)).map(|info| info.key))
}

fn weights(data: &Dataset, name: &str) -> Result<Vec<Option<Tensor>>> {
    let weights = tensors_of(data, Domain::Edge, name)?;
    if weights.iter().all(Option::is_none) {
        return Err(missing(data, format!("edge tensor {name:?} of weights"), &[Domain::Edge]));
    }
    Ok(weights)
}

/// The edge types that have a tensor, and their edges with it.
fn those_with<'a>(
    edges: &'a [Adjacency],
    tensors: &'a [Option<Tensor>],
) -> (Vec<usize>, Vec<(&'a Adjacency, &'a Tensor)>) {
    (0..edges.len()).filter_map(|k| Some((k, (&edges[k], tensors[k].as_ref()?)))).unzip()
}

fn checked_mode(options: &Sampling) -> Result<Mode> {
    let (mode, temporal) = (options.mode, options.time.is_some());
    let conflicts = [
        (temporal && options.weights.is_some(), "sampling may follow weights or time, not both"),
        (mode.labor && mode.replace, "LABOR samples without replacement"),
        (mode.strategy == TemporalStrategy::Last && !temporal, "taking the last edges needs the name of their times"),
    ];
    match conflicts.into_iter().find(|&(conflict, _)| conflict) {
        Some((_, reason)) => Err(Error::bad_argument(reason)),
        None => Ok(Mode { disjoint: mode.disjoint || temporal, ..mode }),
    }
}

/// The number of hops, and each edge type's fanout.
fn fanouts(schema: &Schema, options: &Sampling) -> Result<(usize, Vec<Vec<usize>>)> {
    let default = options.fanout.iter().map(|fanout| ("the default fanout".to_owned(), fanout));
    let mut all =
        default.chain(options.fanouts.iter().map(|(name, fanout)| (format!("the fanout of {name:?}"), fanout)));
    let (first, hops) = match all.clone().next() {
        Some((name, fanout)) => (name, fanout.len()),
        None => return Err(Error::bad_argument("a loader needs a fanout, such as [15, 10]")),
    };
    if let Some(most) = all.clone().flat_map(|(_, fanout)| fanout).find(|&&most| most < -1) {
        return Err(Error::bad_argument(format!("a fanout is a number of neighbours, or -1 for all, and not {most}")));
    }
    let mut chosen = vec![options.fanout.as_ref(); schema.edge_types().len()];
    for (name, fanout) in &options.fanouts {
        chosen[schema.edge_type_position(name)?] = Some(fanout);
    }
    if let Some((other, fanout)) = all.find(|(_, fanout)| fanout.len() != hops) {
        let len = fanout.len();
        return Err(Error::bad_argument(format!(
            "{first} has length {hops} and {other} has {len}; all need one number a hop"
        )));
    }
    let counts = |(fanout, edge_type): (Option<&Vec<i64>>, &EdgeType)| match fanout {
        Some(fanout) => Ok(fanout.iter().map(|&most| usize::try_from(most).unwrap_or(ALL)).collect()),
        None => {
            Err(Error::bad_argument(format!("edge type {:?} has no fanout, and there is no default", edge_type.name())))
        }
    };
    Ok((hops, chosen.into_iter().zip(schema.edge_types()).map(counts).collect::<Result<_>>()?))
}
