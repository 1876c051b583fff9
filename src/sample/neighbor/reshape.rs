//! Turning the sampled edges into those of a bidirectional or an induced subgraph.

use std::ops::Range;

use super::bans::Bans;
use super::columns::{Column, Columns};
use super::expand::{Expander, Walk, read_picks};
use super::options::ALL;
use super::pick::Rule;
use super::request::{Naming, Relation, SCRATCH};
use super::subgraph::{EdgeSlices, Edges, Subgraph};
use crate::error::Result;
use crate::graph::index::HubColumn;
use crate::os::memory::buffer::Buffer;
use crate::sample::relabel::Relabeller;

/// An induced subgraph reads all the edges of so many nodes at a time.
const NODES_AT_ONCE: usize = if cfg!(test) { 3 } else { 256 };
/// The ID of a reverse edge that the graph lacks.
const NO_EDGE: i64 = -1;

/// The near end in the upper half of the first word and the far end in the lower, and the edge's ID.
type Listed = [i64; 2];

fn listed(near: i64, far: i64, e_id: i64) -> Listed {
    [near << 32 | far, e_id]
}

fn ends([ends, _]: &Listed) -> (usize, usize) {
    ((ends >> 32) as usize, *ends as u32 as usize)
}

/// For each node type that has been asked for, the names of the subgraph's nodes, sorted and each once.
#[derive(Default)]
struct Members(Vec<Vec<i64>>);

impl Members {
    fn restart(&mut self, types: usize) {
        self.0.resize_with(types, Vec::new);
        self.0.iter_mut().for_each(Vec::clear);
    }

    /// Those of one type that are in the same tree as the node `name`. Unless the subgraph is disjoint, all are.
    fn beside(&mut self, name: i64, node_type: usize, naming: Naming, out: &Subgraph) -> &[i64] {
        let names = &mut self.0[node_type];
        if names.is_empty() {
            names.extend_from_slice(&out.nodes[node_type].n_id);
            names.sort_unstable();
            names.dedup();
        }
        let start = |tree: usize| names.partition_point(|&other| naming.tree(other) < tree);
        &names[start(naming.tree(name))..start(naming.tree(name) + 1)]
    }
}

pub(super) struct Reshaper {
    /// The new edges of each type.
    lists: Vec<Buffer<Listed>>,
    read: Edges,
    members: Members,
    /// Neighbours' IDs, each with the place in a list of an edge from it.
    wanted: Vec<(usize, usize)>,
}

impl Reshaper {
    pub fn new() -> Self {
        Self { lists: Vec::new(), read: Edges::new(), members: Members::default(), wanted: Vec::new() }
    }

    fn restart(&mut self, types: usize) {
        self.lists.resize_with(types, || Buffer::new(SCRATCH));
        self.lists.iter_mut().for_each(|list| list.truncate(0));
    }

    fn replace_edges(&self, out: &mut Subgraph) -> Result<()> {
        for (list, edges) in self.lists.iter().zip(&mut out.edges) {
            edges.clear();
            edges.resize(list.len())?;
            let EdgeSlices { far, near, e_id } = edges.tail(0);
            for (i, edge) in list.iter().enumerate() {
                (near[i], far[i], e_id[i]) = (ends(edge).0 as i64, ends(edge).1 as i64, edge[1]);
            }
        }
        Ok(())
    }

    /// Gives the subgraph every edge that one of its nodes could have picked, and that leads to another.
    pub fn induce(
        &mut self,
        walk: &mut Walk,
        expander: &mut Expander,
        relabellers: &mut [Relabeller],
        out: &mut Subgraph,
    ) -> Result<()> {
        self.restart(out.edges.len());
        self.members.restart(out.nodes.len());
        for (k, relation) in walk.request.relations.iter().enumerate() {
            let rule = Rule::new(relation, walk.request.mode, ALL, 0);
            let (n_id, far_nodes) = (&out.nodes[relation.near].n_id, &out.nodes[relation.far].n_id);
            for first in (0..n_id.len()).step_by(NODES_AT_ONCE) {
                let mut unread = first..n_id.len().min(first + NODES_AT_ONCE);
                self.read.clear();
                for (near, hub) in self.hubs_among(unread.clone(), walk, relation, &mut expander.columns, out)? {
                    expander.expand(walk, relation, &rule, n_id, unread.start..near, &mut self.read)?;
                    self.search(near, hub, walk, relation, &rule, out)?;
                    unread.start = near + 1;
                }
                expander.expand(walk, relation, &rule, n_id, unread, &mut self.read)?;
                let (EdgeSlices { far, near, e_id }, list) = (self.read.tail(0), &mut self.lists[k]);
                relabellers[relation.far].look_up(far, far_nodes)?;
                let old = list.len();
                list.resize(old + far.len())?;
                // Whether an edge stays inside cannot be predicted, so nothing branches on it.
                let (added, mut kept) = (&mut list[old..], 0);
                for i in 0..far.len() {
                    added[kept] = listed(near[i], far[i], e_id[i]);
                    kept += usize::from(far[i] >= 0);
                }
                list.truncate(old + kept);
            }
        }
        self.replace_edges(out)
    }

    /// Those of `nodes` that have far more edges than there are nodes for those to lead to, with their columns.
    fn hubs_among<'a>(
        &mut self,
        nodes: Range<usize>,
        walk: &Walk,
        relation: &Relation<'a>,
        columns: &mut Columns,
        out: &Subgraph,
    ) -> Result<Vec<(usize, HubColumn<'a>)>> {
        if relation.hubs.is_none() {
            return Ok(Vec::new());
        }
        let n_id = &out.nodes[relation.near].n_id;
        let columns = columns.find(relation, &n_id[nodes.clone()], walk.naming, walk.request)?;
        let hub = |(near, &column): (usize, &Column)| {
            let searches = if walk.request.mode.disjoint {
                // The nodes are not sorted into their trees until a column is long enough for that to matter.
                relation.hub_column(column, 1)?;
                self.members.beside(n_id[near], relation.far, walk.naming, out).len()
            } else {
                out.nodes[relation.far].n_id.len()
            };
            Some((near, relation.hub_column(column, searches)?))
        };
        Ok(nodes.zip(columns).filter_map(hub).collect())
    }

    /// Reads the edges of the hub at position `near` that lead to a node of its subgraph, in the column's order.
    fn search(
        &mut self,
        near: usize,
        hub: HubColumn,
        walk: &Walk,
        relation: &Relation,
        rule: &Rule,
        out: &Subgraph,
    ) -> Result<()> {
        let (n_id, naming, first) = (&out.nodes[relation.near].n_id, walk.naming, self.read.len());
        let banned = rule.banned.at(naming.id(n_id[near]));
        let members = self.members.beside(n_id[near], relation.far, naming, out).iter().map(|&name| naming.id(name));
        let allowed = members.flat_map(|id| hub.positions(id as usize)).filter(|&at| !banned.has(at));
        let mut positions = Vec::from_iter(allowed.map(|at| at as i64));
        positions.sort_unstable();
        self.read.resize(first + positions.len())?;
        let edges = self.read.tail(first);
        edges.e_id.copy_from_slice(&positions);
        edges.near.fill(near as i64);
        read_picks(walk, relation, n_id, edges)
    }

    /// Adds each edge's reverse to the reverse type, sorts by near and then far end, and keeps one
    /// edge for each pair: the sampled one with the least ID, if there is any.
    ///
    /// A reverse within one type has the ID of the edge that it reverses. In another type that ID
    /// would mean nothing, so it is looked for in the graph.
    pub fn mirror(&mut self, walk: &Walk, columns: &mut Columns, out: &mut Subgraph) -> Result<()> {
        /// Marks the ID of a reverse while the list is sorted, which puts it after all others.
        const REVERSED: i64 = i64::MIN;
        self.restart(out.edges.len());
        for (k, relation) in walk.request.relations.iter().enumerate() {
            walk.request.stop.check()?;
            let list = &mut self.lists[k];
            let own = out.edges[k].len();
            list.resize(own + relation.reverse.map_or(0, |reverse| out.edges[reverse].len()))?;
            let EdgeSlices { far, near, e_id } = out.edges[k].tail(0);
            (0..own).for_each(|i| list[i] = listed(near[i], far[i], e_id[i]));
            if let Some(reverse) = relation.reverse {
                let EdgeSlices { far, near, e_id } = out.edges[reverse].tail(0);
                (0..far.len()).for_each(|i| list[own + i] = listed(far[i], near[i], e_id[i] | REVERSED));
            }
            list.sort_unstable_by_key(|&[ends, e_id]| (ends as u128) << 64 | u128::from(e_id as u64));
            let mut kept = 0;
            for i in 0..list.len() {
                let [ends, e_id] = list[i];
                if kept == 0 || list[kept - 1][0] != ends {
                    list[kept] =
                        [ends, if e_id >= 0 || relation.reverse == Some(k) { e_id & !REVERSED } else { NO_EDGE }];
                    kept += 1;
                }
            }
            list.truncate(kept);
            if relation.reverse.is_some_and(|reverse| reverse != k) {
                self.find_ids(walk, k, columns, out)?;
            }
        }
        self.replace_edges(out)
    }

    /// Gives each edge of type `k` that has no ID that of the first such edge in the graph that is not banned.
    fn find_ids(&mut self, walk: &Walk, k: usize, columns: &mut Columns, out: &Subgraph) -> Result<()> {
        let (relation, naming) = (&walk.request.relations[k], walk.naming);
        let columns = columns.find(relation, &out.nodes[relation.near].n_id, naming, walk.request)?;
        let neighbour = |edge: &Listed| naming.id(out.nodes[relation.far].n_id[ends(edge).1]) as usize;
        for edges in self.lists[k].chunk_by_mut(|a, b| ends(a).0 == ends(b).0) {
            self.wanted.clear();
            let lacking = edges.iter().enumerate().filter(|(_, edge)| edge[1] == NO_EDGE);
            self.wanted.extend(lacking.map(|(i, edge)| (neighbour(edge), i)));
            self.wanted.sort_unstable();
            let near = ends(&edges[0]).0;
            let [start, len] = columns[near];
            let banned = Bans::of(relation).at(naming.id(out.nodes[relation.near].n_id[near]));
            if let Some(hub) = relation.hub_column([start, len], self.wanted.len()) {
                for &(far, i) in &self.wanted {
                    let first = hub.positions(far).find(|&at| !banned.has(at));
                    edges[i][1] = first.map_or(NO_EDGE, |at| relation.csc.edge_ids.get(at) as i64);
                }
                continue;
            }
            for at in (start..start + if self.wanted.is_empty() { 0 } else { len }).rev().filter(|&at| !banned.has(at))
            {
                let far = relation.csc.indices.get(at);
                let from = &self.wanted[self.wanted.partition_point(|&(id, _)| id < far)..];
                for &(_, i) in from.iter().take_while(|&&(id, _)| id == far) {
                    edges[i][1] = relation.csc.edge_ids.get(at) as i64;
                }
            }
        }
        Ok(())
    }
}
