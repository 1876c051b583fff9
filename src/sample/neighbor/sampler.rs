//! The neighbour sampler: each edge type's fanout, and its edges in the order that the mode needs.

use bytemuck::cast_slice;
use serde::{Deserialize, Serialize};

use super::hops::NeighborScratch;
use super::options::{Direction, LastHop, Mode, NeighborOptions, SubgraphType};
use super::request::{Ban, Relation, Request};
use super::subgraph::{Neighbors, Subgraph};
use crate::batch::{Columns, Owner, SampledArray, name};
use crate::error::Result;
use crate::graph::Ids;
use crate::graph::index::{self, Adjacency, Timed, Weights};
use crate::sample::adjacency::{add_hubs, csc, hubs, incoming};
use crate::sample::guides::Times;
use crate::sample::sampler::{ExcludedEdges, Roots, Sampler, SamplerInputs, Work};
use crate::sample::tensor_table::{TensorId, TensorTable};
use crate::tensor::Tensor;

const NEIGHBOR_PLACE: &str = "neighbor_place";
const NEIGHBOR_E_ID: &str = "neighbor_e_id";

#[derive(Serialize, Deserialize)]
pub(in crate::sample) struct NeighborSampler {
    /// The size of each node type.
    nodes: Vec<usize>,
    hops: usize,
    mode: Mode,
    /// One for each edge type.
    relations: Vec<StoredRelation>,
}

/// A [`Relation`], with its arrays in a table.
#[derive(Default, Serialize, Deserialize)]
struct StoredRelation {
    csc: TensorId,
    ids_are_positions: bool,
    near: usize,
    far: usize,
    fanout: Vec<usize>,
    ticks: Option<TensorId>,
    own_ticks: Option<TensorId>,
    weights: Option<TensorId>,
    hubs: Option<TensorId>,
    reverse: Option<usize>,
}

impl Sampler for NeighborSampler {
    fn arrays(&self) -> Vec<SampledArray> {
        let mut arrays = Vec::new();
        for owner in (0..self.nodes.len()).map(Owner::Nodes) {
            arrays.extend([(owner, name::N_ID), (owner, name::NUM_SAMPLED_NODES)]);
            if self.mode.disjoint {
                arrays.push((owner, name::BATCH));
            }
        }
        for owner in (0..self.relations.len()).map(Owner::Edges) {
            arrays.extend([(owner, name::EDGE_INDEX), (owner, name::E_ID), (owner, name::NUM_SAMPLED_EDGES)]);
            if self.mode.last_hop != LastHop::Listed {
                arrays.extend([(owner, name::NEIGHBOR_PTR), (owner, name::NEIGHBOR_ID)]);
            }
            if self.mode.last_hop == LastHop::Places {
                arrays.extend([(owner, NEIGHBOR_PLACE), (owner, NEIGHBOR_E_ID)]);
            }
        }
        arrays
    }

    fn follows_out_edges(&self) -> bool {
        self.mode.direction == Direction::Out
    }

    fn sample(&self, roots: &Roots, work: &mut Work, out: &mut Columns) -> Result<()> {
        let Self { mode, hops, .. } = *self;
        let bans = Vec::from_iter(roots.excluded.iter().map(|(edge_type, edges)| (*edge_type, self.bans(edges))));
        let mut relations = self.relations(work.tensors)?;
        for (edge_type, bans) in &bans {
            relations[*edge_type].banned = bans;
        }
        let seeds = Vec::from_iter(roots.nodes.iter().map(|(node_type, ids)| (*node_type, &ids[..])));
        let (limits, key, stop) = (&roots.limits, roots.key, work.stop);
        let request =
            Request { relations: &relations, mode, hops, seeds: &seeds, limits, too_old: &roots.too_old, key, stop };

        let mut subgraph = self.take_buffers(out)?;
        let suits = |scratch: &NeighborScratch| scratch.suits(&self.nodes, mode.disjoint);
        work.scratch.get(suits, || NeighborScratch::new(&self.nodes, mode.disjoint)).sample(&request, &mut subgraph)?;
        if let Some(seeds) = &roots.seeds {
            for tree in subgraph.nodes.iter_mut().flat_map(|nodes| nodes.tree.iter_mut()) {
                *tree = seeds[*tree as usize] as i64;
            }
        }
        self.write(subgraph, out)
    }
}

/// # One batch
impl NeighborSampler {
    fn relations<'a>(&'a self, tensors: &'a TensorTable) -> Result<Vec<Relation<'a>>> {
        let ticks = |id: Option<TensorId>| id.map(|id| Ids::of(tensors.one(id), tensors.one(id).rows())).transpose();
        let relation = |stored: &'a StoredRelation| {
            Ok(Relation {
                csc: csc(tensors, stored.csc, self.nodes[stored.far])?,
                ids_are_positions: stored.ids_are_positions,
                near: stored.near,
                far: stored.far,
                fanout: &stored.fanout,
                ticks: ticks(stored.ticks)?,
                own_ticks: ticks(stored.own_ticks)?,
                weights: stored.weights.map(|id| Weights::new(tensors.several(id))).transpose()?,
                hubs: hubs(tensors, stored.hubs)?,
                reverse: stored.reverse,
                banned: &[],
            })
        };
        self.relations.iter().map(relation).collect()
    }

    /// In order, and each once.
    fn bans(&self, excluded: &[ExcludedEdges]) -> Vec<Ban> {
        let ban = |&ExcludedEdges { source, destination, tick }: &ExcludedEdges| match self.mode.direction {
            Direction::In => Ban { near: destination, far: source, tick },
            Direction::Out => Ban { near: source, far: destination, tick },
        };
        let mut bans = Vec::from_iter(excluded.iter().map(ban));
        bans.sort_unstable();
        bans.dedup();
        bans
    }

    /// A subgraph in the memory that these columns had in an earlier batch.
    fn take_buffers(&self, out: &mut Columns) -> Result<Subgraph> {
        let mut subgraph = Subgraph::new(self.nodes.len(), self.relations.len());
        for (nodes, owner) in subgraph.nodes.iter_mut().zip((0..).map(Owner::Nodes)) {
            nodes.n_id = out.take_buffer(owner, name::N_ID)?;
            if self.mode.disjoint {
                nodes.tree = out.take_buffer(owner, name::BATCH)?;
            }
        }
        for (edges, owner) in subgraph.edges.iter_mut().zip((0..).map(Owner::Edges)) {
            edges.edge_index = out.take_buffer(owner, name::EDGE_INDEX)?;
            edges.e_id = out.take_buffer(owner, name::E_ID)?;
        }
        if self.mode.last_hop != LastHop::Listed {
            for owner in (0..self.relations.len()).map(Owner::Edges) {
                let mut neighbors = Neighbors { ids: out.take_buffer(owner, name::NEIGHBOR_ID)?, ..Neighbors::new() };
                if self.mode.last_hop == LastHop::Places {
                    neighbors.places = out.take_buffer(owner, NEIGHBOR_PLACE)?;
                    neighbors.e_id = out.take_buffer(owner, NEIGHBOR_E_ID)?;
                }
                subgraph.neighbors.push(neighbors);
            }
        }
        Ok(subgraph)
    }

    fn write(&self, subgraph: Subgraph, out: &mut Columns) -> Result<()> {
        for (nodes, owner) in subgraph.nodes.into_iter().zip((0..).map(Owner::Nodes)) {
            let count = nodes.n_id.len();
            out.put_ids(owner, name::N_ID, nodes.n_id, &[count])?;
            out.write_ids(owner, name::NUM_SAMPLED_NODES, cast_slice(&nodes.counts), &[nodes.counts.len()])?;
            if self.mode.disjoint {
                out.put_ids(owner, name::BATCH, nodes.tree, &[count])?;
            }
        }
        for (edges, owner) in subgraph.edges.into_iter().zip((0..).map(Owner::Edges)) {
            let (count, ids) = (edges.edge_index.len() / 2, edges.e_id.len());
            out.put_ids(owner, name::EDGE_INDEX, edges.edge_index, &[2, count])?;
            out.put_ids(owner, name::E_ID, edges.e_id, &[ids])?;
            out.write_ids(owner, name::NUM_SAMPLED_EDGES, cast_slice(&edges.counts), &[edges.counts.len()])?;
        }
        for (neighbors, owner) in subgraph.neighbors.into_iter().zip((0..).map(Owner::Edges)) {
            let count = neighbors.ids.len();
            out.write_ids(owner, name::NEIGHBOR_PTR, &neighbors.indptr, &[neighbors.indptr.len()])?;
            out.put_ids(owner, name::NEIGHBOR_ID, neighbors.ids, &[count])?;
            if self.mode.last_hop == LastHop::Places {
                out.put_ids(owner, NEIGHBOR_PLACE, neighbors.places, &[count])?;
                out.put_ids(owner, NEIGHBOR_E_ID, neighbors.e_id, &[count])?;
            }
        }
        Ok(())
    }
}

/// # Building
impl NeighborSampler {
    pub fn new(options: &NeighborOptions, inputs: &SamplerInputs, tensors: &mut TensorTable) -> Result<Self> {
        let (graph, guides, mode) = (inputs.graph, inputs.guides, options.checked_mode(inputs)?);
        let nodes = Vec::from_iter(graph.schema().node_types().iter().map(|node_type| node_type.count));
        let (hops, mut relations) = (options.hops()?, Vec::new());
        for (edge_type, fanout) in options.fanouts(graph.schema())?.into_iter().enumerate() {
            let [source, destination] = graph.schema().ends(edge_type);
            let (near, far) =
                if mode.direction == Direction::In { (destination, source) } else { (source, destination) };
            let reverse = guides.reverses.of(edge_type);
            relations.push(StoredRelation { near, far, fanout, reverse, ..Default::default() });
        }

        let mut sampler = Self { nodes, hops, mode, relations };
        let mut edges = sampler.edges_by_near_end(inputs, tensors)?;
        if let Some(times) = &guides.times {
            sampler.sort_by_time(&mut edges, times, tensors)?;
        }
        if let Some(weights) = &guides.weights {
            sampler.sum_weights(&edges, weights, tensors)?;
        }
        sampler.index_hubs(&edges, inputs.excluded_types, tensors)?;
        for (edge_type, (relation, edges)) in sampler.relations.iter_mut().zip(&edges).enumerate() {
            let is_graphs_own = mode.direction == Direction::In && relation.ticks.is_none();
            relation.ids_are_positions = is_graphs_own && mode.edge_ids && graph.ids_are_positions(edge_type)?;
            relation.csc = tensors.add(&edges.tensors);
        }
        Ok(sampler)
    }

    fn edges_by_near_end(&self, inputs: &SamplerInputs, tensors: &mut TensorTable) -> Result<Vec<Adjacency>> {
        let edges = incoming(inputs.graph)?;
        if self.mode.direction == Direction::In {
            return Ok(edges);
        }
        let outgoing = tensors.hold(index::outgoing(&edges)?);
        let of_types = outgoing.arrays.as_chunks().0.iter().zip(&self.relations);
        Ok(of_types.map(|(csc, of)| Adjacency { tensors: csc.clone(), neighbours: self.nodes[of.far] }).collect())
    }

    /// Sorts each column by time, in the types whose edges or neighbours have times.
    fn sort_by_time(&mut self, edges: &mut [Adjacency], times: &Times, tensors: &mut TensorTable) -> Result<()> {
        let timed = |k: usize| Timed {
            edges: &edges[k],
            of_edges: times.of_edges[k].as_ref(),
            of_neighbours: times.of_nodes[self.relations[k].far].as_ref(),
        };
        let types = Vec::from_iter((0..edges.len()).filter(|&k| timed(k).times().next().is_some()));
        let sorted = tensors.hold(index::by_time(&Vec::from_iter(types.iter().map(|&k| timed(k))), times.clock)?);
        for (k, [neighbours, ids, ticks, own_ticks]) in types.into_iter().zip(sorted.arrays.as_chunks().0) {
            (edges[k].tensors[1], edges[k].tensors[2]) = (neighbours.clone(), ids.clone());
            self.relations[k].ticks = Some(tensors.add([ticks]));
            self.relations[k].own_ticks = (own_ticks.rows() > 0).then(|| tensors.add([own_ticks]));
        }
        Ok(())
    }

    fn sum_weights(
        &mut self,
        edges: &[Adjacency],
        weights: &[Option<Tensor>],
        tensors: &mut TensorTable,
    ) -> Result<()> {
        let with_weights = (0..edges.len()).filter_map(|k| Some((k, (&edges[k], weights[k].as_ref()?))));
        let (types, inputs): (Vec<usize>, Vec<_>) = with_weights.unzip();
        let summed = tensors.hold(index::by_weight(&inputs)?);
        for (k, arrays) in types.into_iter().zip(summed.arrays.chunks(2)) {
            self.relations[k].weights = Some(tensors.add(arrays));
        }
        Ok(())
    }

    /// Indexes the hubs of the types in which edges are looked for by their ends.
    fn index_hubs(&mut self, edges: &[Adjacency], excluded: &[usize], tensors: &mut TensorTable) -> Result<()> {
        let is_searched = |k: &usize| match self.mode.subgraph_type {
            SubgraphType::Directional => excluded.contains(k),
            SubgraphType::Bidirectional => excluded.contains(k) || self.relations[*k].reverse.is_some_and(|r| r != *k),
            SubgraphType::Induced => true,
        };
        let searched = Vec::from_iter((0..edges.len()).filter(is_searched));
        if !searched.is_empty() {
            let indexed = add_hubs(&Vec::from_iter(searched.iter().map(|&k| edges[k].clone())), tensors)?;
            searched.into_iter().zip(indexed).for_each(|(k, hubs)| self.relations[k].hubs = hubs);
        }
        Ok(())
    }
}
