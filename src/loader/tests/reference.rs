//! A plain sampler that works one edge at a time, straight from the edge lists.
//!
//! Where chance has a part, it takes a batch's own choice, once it has checked that the choice is
//! one that the options allow. Whether choices are fair is tested apart.

use std::collections::{BTreeMap, HashSet};

use super::case::Case;
use crate::{Batch, Direction, SubgraphType};

/// A node's ID, and the seed that it was reached from if the subgraph is disjoint.
type Node = (i64, usize);
/// The positions of an edge's near and far ends, and its ID.
type Edge = (usize, usize, i64);

pub struct Reference<'a> {
    case: &'a Case,
    /// For each seed node, its time and the seed of the batch that it belongs to.
    trees: Vec<(f64, usize)>,
    banned: Vec<Banned>,
    nodes: Vec<Vec<Node>>,
    edges: Vec<Vec<Edge>>,
    node_counts: Vec<Vec<usize>>,
    edge_counts: Vec<Vec<usize>>,
}

/// The edges of one type between two nodes, at one time or at any.
pub struct Banned {
    pub edge_type: usize,
    pub ends: [i64; 2],
    pub time: Option<f64>,
}

pub struct Root {
    pub node_type: usize,
    pub id: i64,
    pub time: f64,
    pub seed: usize,
}

impl<'a> Reference<'a> {
    /// Samples as the directional `batch` did.
    pub fn follow(case: &'a Case, roots: &[Root], banned: Vec<Banned>, batch: &Batch) -> Self {
        let (node_types, edge_types) = (case.nodes.len(), case.edges.len());
        let mut this = Self {
            case,
            trees: roots.iter().map(|root| (root.time, root.seed)).collect(),
            banned,
            nodes: vec![Vec::new(); node_types],
            edges: vec![Vec::new(); edge_types],
            node_counts: vec![Vec::new(); node_types],
            edge_counts: vec![Vec::new(); edge_types],
        };
        for (tree, root) in roots.iter().enumerate() {
            this.nodes[root.node_type].push((root.id, if case.disjoint { tree } else { 0 }));
        }
        let mut frontiers = vec![0..0; node_types];
        for hop in 0..=case.hops {
            for (k, frontier) in frontiers.iter_mut().enumerate() {
                *frontier = frontier.end..this.nodes[k].len();
                this.node_counts[k].push(frontier.len());
            }
            for (k, sampled) in batch.all_edges().enumerate().filter(|_| hop < case.hops) {
                let (before, owners) = (this.edges[k].len(), sampled.edge_index()[this.near_end()]);
                for near in frontiers[this.types(k)[0]].clone() {
                    let chosen = owners.iter().zip(sampled.e_id()).filter(|(owner, _)| **owner == near as i64);
                    this.expand(k, near, case.edges[k].fanout[hop], chosen.map(|(_, &edge)| edge as usize).collect());
                }
                this.edge_counts[k].push(this.edges[k].len() - before);
            }
        }
        this
    }

    /// 0 for the source and 1 for the destination.
    fn near_end(&self) -> usize {
        usize::from(self.case.direction == Direction::In)
    }

    /// The node types of an edge type's near and far ends.
    fn types(&self, k: usize) -> [usize; 2] {
        [self.near_end(), 1 - self.near_end()].map(|end| self.case.edges[k].types[end])
    }

    fn own_time(&self, k: usize, edge: usize) -> f64 {
        self.case.edges[k].times.as_ref().map_or(f64::NEG_INFINITY, |times| times[edge])
    }

    /// The edges that a node may take, each with its far end, from the earliest on.
    fn allowed(&self, k: usize, near: usize) -> Vec<(usize, Node)> {
        let (list, [near_type, far_type]) = (&self.case.edges[k], self.types(k));
        let ((id, tree), far) = (self.nodes[near_type][near], &list.ends[1 - self.near_end()]);
        let of_node = |edge: usize| self.case.nodes[far_type].times.as_ref().map(|times| times[far[edge] as usize]);
        let time = |edge: usize| self.own_time(k, edge).max(of_node(edge).unwrap_or(f64::NEG_INFINITY));
        let in_time = |time: f64| time < self.trees[tree].0 || time == self.trees[tree].0 && !self.case.strictly_before;
        let in_window =
            |time: f64| time.is_infinite() || self.case.window.is_none_or(|window| time >= self.trees[tree].0 - window);
        let mut edges = Vec::from_iter((0..far.len()).filter(|&edge| {
            let is_banned = self.banned.iter().any(|banned| {
                (banned.edge_type, banned.ends) == (k, [list.ends[0][edge], list.ends[1][edge]])
                    && banned.time.is_none_or(|time| time == self.own_time(k, edge))
            });
            list.ends[self.near_end()][edge] == id && in_time(time(edge)) && in_window(time(edge)) && !is_banned
        }));
        let times = |edge: usize| (time(edge), self.own_time(k, edge));
        edges.sort_by(|&a, &b| times(a).partial_cmp(&times(b)).unwrap());
        edges.into_iter().map(|edge| (edge, (far[edge], tree))).collect()
    }

    fn expand(&mut self, k: usize, near: usize, fanout: i64, chosen: Vec<usize>) {
        let (case, far_type, mut allowed) = (self.case, self.types(k)[1], self.allowed(k, near));
        if let Ok(most) = usize::try_from(fanout) {
            allowed.retain(|(edge, _)| case.edges[k].weights.as_ref().is_none_or(|weights| weights[*edge] > 0.0));
            if case.last && (case.edges[k].times.is_some() || case.nodes[far_type].times.is_some()) {
                if let Some(times) = &case.edges[k].times {
                    allowed.sort_by(|(a, _), (b, _)| (times[*a], a).partial_cmp(&(times[*b], b)).unwrap());
                }
                allowed.drain(..allowed.len().saturating_sub(most));
            }
            assert_eq!(chosen.len(), if case.replace && !allowed.is_empty() { most } else { most.min(allowed.len()) });
            assert!(case.replace || HashSet::<&usize>::from_iter(&chosen).len() == chosen.len());
        } else {
            assert_eq!(chosen, Vec::from_iter(allowed.iter().map(|(edge, _)| *edge)));
        }
        for edge in chosen {
            let (_, node) = *allowed.iter().find(|(other, _)| *other == edge).expect("an edge that is not allowed");
            let nodes = &mut self.nodes[far_type];
            let far = nodes.iter().position(|&other| other == node).unwrap_or(nodes.len());
            nodes.extend((far == nodes.len()).then_some(node));
            self.edges[k].push((near, far, edge as i64));
        }
    }

    pub fn reshape(&mut self, shape: SubgraphType) {
        if shape != SubgraphType::Directional {
            let reshaped = |k| if shape == SubgraphType::Induced { self.induced(k) } else { self.mirrored(k) };
            self.edges = (0..self.edges.len()).map(reshaped).collect();
            self.edge_counts.iter_mut().for_each(Vec::clear);
        }
    }

    fn induced(&self, k: usize) -> Vec<Edge> {
        let [near_nodes, far_nodes] = self.types(k).map(|node_type| &self.nodes[node_type]);
        let all =
            (0..near_nodes.len()).flat_map(|near| self.allowed(k, near).into_iter().map(move |edge| (near, edge)));
        all.filter_map(|(near, (edge, node))| Some((near, far_nodes.iter().position(|&n| n == node)?, edge as i64)))
            .collect()
    }

    fn mirrored(&self, k: usize) -> Vec<Edge> {
        let by_id = |k: usize| {
            let mut edges = self.edges[k].clone();
            edges.sort_by_key(|&(.., edge)| edge);
            edges
        };
        let mut merged = BTreeMap::new();
        by_id(k).into_iter().for_each(|(near, far, edge)| _ = merged.entry((near, far)).or_insert(edge));
        let reverse = self.case.edges[k].reverse;
        for (far, near, edge) in reverse.map_or(Vec::new(), by_id) {
            let real = || {
                let wanted = self.nodes[self.types(k)[1]][far];
                self.allowed(k, near).into_iter().find(|&(_, node)| node == wanted).map_or(-1, |(edge, _)| edge as i64)
            };
            merged.entry((near, far)).or_insert_with(|| if reverse == Some(k) { edge } else { real() });
        }
        merged.into_iter().map(|((near, far), edge)| (near, far, edge)).collect()
    }

    pub fn assert_equals(&self, batch: &Batch) {
        let numbers = |group, name| batch.rows::<i64>(self.case.key(group, name)).unwrap();
        let numbered = |ids: &[i64]| Vec::from_iter(ids.iter().map(|id| id + 1));
        assert_eq!([batch.all_nodes().len(), batch.all_edges().len()], [self.nodes.len(), self.edges.len()]);
        for ((sampled, nodes), counts) in batch.all_nodes().zip(&self.nodes).zip(&self.node_counts) {
            assert_eq!(sampled.n_id(), Vec::from_iter(nodes.iter().map(|node| node.0)));
            let seeds = Vec::from_iter(nodes.iter().map(|node| self.trees[node.1].1 as i64));
            assert_eq!(sampled.batch(), self.case.disjoint.then_some(&seeds[..]));
            assert_eq!(sampled.num_sampled_nodes(), counts);
            assert_eq!(numbers(sampled.name(), "node number"), numbered(sampled.n_id()));
        }
        for ((sampled, edges), counts) in batch.all_edges().zip(&self.edges).zip(&self.edge_counts) {
            let [near, far] = [self.near_end(), 1 - self.near_end()].map(|end| sampled.edge_index()[end]);
            let found = (0..near.len()).map(|i| (near[i] as usize, far[i] as usize, sampled.e_id()[i]));
            assert_eq!(&Vec::from_iter(found), edges);
            assert_eq!(sampled.num_sampled_edges(), counts);
            assert_eq!(numbers(sampled.name(), "edge number"), numbered(sampled.e_id()));
        }
    }
}
