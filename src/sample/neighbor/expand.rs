//! Sampling the edges of one type at some nodes.

use std::ops::Range;

use super::columns::Columns;
use super::pick::{Picker, Rule};
use super::request::{AHEAD, Naming, Relation, Request};
use super::subgraph::{EdgeSlices, Edges};
use crate::error::Result;
use crate::graph::{Id, with_ids};
use crate::os::cpu::prefetch_item;
use crate::random::Rng;

/// A request that is under way.
pub(super) struct Walk<'a> {
    pub request: &'a Request<'a>,
    pub naming: Naming,
    pub rng: Rng,
    /// Whether the edges of the hop in hand need their IDs.
    pub reads_edge_ids: bool,
}

pub(super) struct Expander {
    pub columns: Columns,
    picker: Picker,
}

impl Expander {
    pub fn new() -> Self {
        Self { columns: Columns::new(), picker: Picker::new() }
    }

    /// Appends edges at the nodes `n_id[frontier]`. Their far ends are left as names.
    pub fn expand(
        &mut self,
        walk: &mut Walk,
        relation: &Relation,
        rule: &Rule,
        n_id: &[i64],
        frontier: Range<usize>,
        edges: &mut Edges,
    ) -> Result<()> {
        let Walk { request, naming, rng, .. } = walk;
        let (first, nodes) = (edges.len(), &n_id[frontier.clone()]);
        let columns = self.columns.find(relation, nodes, *naming, request)?;
        request.stop.check()?;
        edges.resize(columns.iter().map(|&[_, len]| rule.count(len)).fold(first, usize::saturating_add))?;

        // Until the edges are read, `e_id` holds their positions in the CSC.
        let EdgeSlices { near, e_id, .. } = edges.tail(first);
        let picked = self.picker.pick(rule, (columns, nodes, *naming), frontier.start, rng, [e_id, near])?;
        request.stop.check()?;
        edges.resize(first + picked)?;

        read_picks(walk, relation, n_id, edges.tail(first))
    }
}

/// Reads the edges at the positions in `e_id`, whose near ends are set. Their far ends are left as names.
#[inline(always)]
pub(super) fn read_picks(walk: &Walk, relation: &Relation, n_id: &[i64], edges: EdgeSlices) -> Result<()> {
    let Walk { request, naming, reads_edge_ids, .. } = *walk;
    let (EdgeSlices { far, near, e_id }, csc) = (edges, relation.csc);
    with_ids!(csc.indices, |indices| match !reads_edge_ids || relation.ids_are_positions {
        true => read_ends(indices, e_id, far),
        false => with_ids!(csc.edge_ids, |ids| read_edges(indices, ids, e_id, far)),
    });
    if request.mode.disjoint {
        for (far, &near) in far.iter_mut().zip(&*near) {
            *far = naming.name(naming.tree(n_id[near as usize]), *far);
        }
    }
    request.stop.check()
}

/// Writes the far end of the edge at each position in `picks`.
fn read_ends<N: Id>(indices: &[N], picks: &[i64], far: &mut [i64]) {
    for (i, (far, &at)) in far.iter_mut().zip(picks).enumerate() {
        if let Some(&later) = picks.get(i + AHEAD) {
            prefetch_item(indices, later as usize);
        }
        *far = indices[at as usize].into();
    }
}

/// Replaces each position in `picks` by its edge's ID, and writes that edge's far end.
fn read_edges<N: Id, E: Id>(indices: &[N], edge_ids: &[E], picks: &mut [i64], far: &mut [i64]) {
    for (i, far) in far.iter_mut().enumerate() {
        if let Some(&later) = picks.get(i + AHEAD) {
            prefetch_item(indices, later as usize);
            prefetch_item(edge_ids, later as usize);
        }
        let at = picks[i] as usize;
        (*far, picks[i]) = (indices[at].into(), edge_ids[at].into());
    }
}
