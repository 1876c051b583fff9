//! The loop over the hops.

use super::expand::{Expander, Walk};
use super::last_hop;
use super::options::{Direction, LastHop, SubgraphType};
use super::pick::Rule;
use super::request::{Naming, Request};
use super::reshape::Reshaper;
use super::subgraph::{EdgeSlices, Subgraph};
use crate::error::Result;
use crate::random::{self, Rng};
use crate::sample::relabel::Relabeller;

/// One thread's scratch space. Nothing in it carries over from one sample to the next.
pub(super) struct NeighborScratch {
    /// The size of each node type.
    nodes: Vec<usize>,
    disjoint: bool,
    expander: Expander,
    /// One for each node type.
    pub relabellers: Vec<Relabeller>,
    reshaper: Reshaper,
}

impl NeighborScratch {
    /// For node types of these sizes, and requests that are all disjoint or all not.
    pub fn new(nodes: &[usize], disjoint: bool) -> Self {
        Self {
            nodes: nodes.into(),
            disjoint,
            expander: Expander::new(),
            relabellers: Relabeller::for_types(nodes, disjoint),
            reshaper: Reshaper::new(),
        }
    }

    pub fn suits(&self, nodes: &[usize], disjoint: bool) -> bool {
        self.nodes == nodes && self.disjoint == disjoint
    }

    /// Samples edges at the seeds, then at the nodes that this finds, and so on.
    ///
    /// A repeated seed is expanded each time. Unless the subgraph is disjoint, edges that lead to
    /// it lead to its first position.
    pub fn sample(&mut self, request: &Request, out: &mut Subgraph) -> Result<()> {
        let Request { mode, relations, .. } = *request;
        let trees = request.seeds.iter().map(|(_, seeds)| seeds.len()).sum();
        let naming = Naming::new(mode.disjoint, self.nodes.iter().copied().fold(0, usize::max), trees)?;
        let mut walk = Walk { request, naming, rng: Rng::new(request.key), reads_edge_ids: mode.edge_ids };
        out.clear();
        self.relabellers.iter_mut().for_each(Relabeller::restart);
        let mut trees = 0..;
        for &(node_type, seeds) in request.seeds {
            let n_id = &mut out.nodes[node_type].n_id;
            let first = n_id.len();
            n_id.resize(first + seeds.len())?;
            for ((name, &seed), tree) in n_id[first..].iter_mut().zip(seeds).zip(&mut trees) {
                *name = naming.name(tree, seed);
            }
        }

        let mut frontiers = vec![0..0; out.nodes.len()];
        for hop in 0..=request.hops {
            for (frontier, nodes) in frontiers.iter_mut().zip(&mut out.nodes) {
                *frontier = frontier.end..nodes.n_id.len();
                nodes.counts.push(frontier.len());
            }
            if hop == request.hops {
                break;
            }
            let is_listed = hop + 1 < request.hops || mode.last_hop == LastHop::Listed;
            walk.reads_edge_ids &= is_listed || mode.last_hop == LastHop::Places;
            for (relation, edges) in relations.iter().zip(&mut out.edges) {
                let (first, frontier, most) = (edges.len(), frontiers[relation.near].clone(), relation.fanout[hop]);
                if most > 0 && !frontier.is_empty() {
                    let labor_key = random::key([request.key, hop as u64, relation.far as u64]);
                    let mut rule = Rule::new(relation, mode, most, labor_key);
                    if hop > 0 && !mode.disjoint {
                        rule.banned.clear();
                    }
                    self.expander.expand(
                        &mut walk,
                        relation,
                        &rule,
                        &out.nodes[relation.near].n_id,
                        frontier,
                        edges,
                    )?;
                    if is_listed {
                        let n_id = &mut out.nodes[relation.far].n_id;
                        self.relabellers[relation.far].relabel(edges.tail(first).far, n_id)?;
                    }
                }
                edges.counts.push(edges.len() - first);
            }
        }

        match mode.last_hop {
            LastHop::Listed => {}
            LastHop::Ids => last_hop::set_aside(relations, naming, None, out)?,
            LastHop::Places => last_hop::set_aside(relations, naming, Some(&mut self.relabellers), out)?,
        }
        match mode.subgraph_type {
            SubgraphType::Directional => {}
            SubgraphType::Bidirectional => self.reshaper.mirror(&walk, &mut self.expander.columns, out)?,
            SubgraphType::Induced => self.reshaper.induce(&mut walk, &mut self.expander, &mut self.relabellers, out)?,
        }
        if mode.direction == Direction::Out {
            for EdgeSlices { far, near, .. } in out.edges.iter_mut().map(|edges| edges.tail(0)) {
                far.swap_with_slice(near);
            }
        }
        if !mode.edge_ids {
            out.edges.iter_mut().for_each(|edges| edges.e_id.truncate(0));
        }
        if mode.disjoint {
            for nodes in &mut out.nodes {
                nodes.tree.resize(nodes.n_id.len())?;
                for (node, tree) in nodes.n_id.iter_mut().zip(&mut *nodes.tree) {
                    (*node, *tree) = (naming.id(*node), naming.tree(*node) as i64);
                }
            }
        }
        Ok(())
    }
}
