//! Which edge type has the reverses of another's edges.

use std::collections::{HashMap, HashSet};

use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::random;
use crate::schema::{Domain, EdgeType, Schema};

pub(crate) struct Reverses {
    /// Each edge type's reverse type, whose reverse type it is in turn.
    types: Vec<Option<usize>>,
    /// Whether the user or a name with `rev_` says so.
    is_stated: Vec<bool>,
    /// The types of which nothing is stated, by the node types of their ends.
    unstated: HashMap<[usize; 2], Vec<usize>>,
}

/// The edge type `reverse` has the reverses of the type `of`.
pub(super) struct Reversal {
    pub of: usize,
    pub reverse: usize,
}

impl Reverses {
    pub fn new(schema: &Schema, declared: &[[String; 2]]) -> Result<Self> {
        let mut types = stated(schema, declared)?;
        let is_stated = Vec::from_iter(types.iter().map(Option::is_some));
        let mut unstated = HashMap::<_, Vec<_>>::new();
        for k in (0..types.len()).filter(|&k| !is_stated[k]) {
            unstated.entry(schema.ends(k)).or_default().push(k);
        }
        for (&[source, destination], forwards) in &unstated {
            if source == destination {
                forwards.iter().for_each(|&k| types[k] = Some(k));
            } else if let (&[k], Some(&[r])) = (&forwards[..], unstated.get(&[destination, source]).map(Vec::as_slice))
            {
                types[k] = Some(r);
            }
        }
        Ok(Self { types, is_stated, unstated })
    }

    pub(super) fn of(&self, edge_type: usize) -> Option<usize> {
        self.types[edge_type]
    }

    /// The reverse type, and any other whose edges are just the reverses of this type's.
    pub fn all_of(&self, graph: &Graph, edge_type: usize) -> Result<Vec<usize>> {
        let mut all = Vec::from_iter(self.of(edge_type));
        let others = Vec::from_iter(self.possible(graph.schema(), edge_type).filter(|other| !all.contains(other)));
        all.extend(self.certain(graph, &[edge_type], &others)?.iter().map(|found| found.reverse));
        Ok(all)
    }

    /// The quoted names of the other types that may have this one's reverses.
    pub fn in_doubt(&self, graph: &Graph, edge_type: usize) -> Result<Vec<String>> {
        let (types, mut others) = (graph.schema().edge_types(), Vec::new());
        // Within one node type, most other relations have nothing to do with this one.
        let is_own_reverse = self.of(edge_type) == Some(edge_type);
        for other in self.possible(graph.schema(), edge_type).filter(|&other| types[other].count > 0) {
            if !is_own_reverse || mostly_runs_back(graph, edge_type, other)? {
                others.push(format!("{:?}", types[other].name()));
            }
        }
        Ok(others)
    }

    /// The other types that run back between the ends of this one, where nothing is stated of either.
    fn possible(&self, schema: &Schema, edge_type: usize) -> impl Iterator<Item = usize> {
        let backwards = self.unstated.get(&swapped(schema, edge_type)).filter(|_| !self.is_stated[edge_type]);
        backwards.into_iter().flatten().copied().filter(move |&other| other != edge_type)
    }

    /// The types among `others` that surely reverse one of `ones`: that is stated, or their edges are just the reverses
    /// of its own. Only types whose ends and number of edges allow that are read to find out.
    pub(super) fn certain(&self, graph: &Graph, ones: &[usize], others: &[usize]) -> Result<Vec<Reversal>> {
        let (schema, mut found) = (graph.schema(), Vec::new());
        let count = |k: usize| schema.edge_types()[k].count;
        let is_open = |k: &usize| !self.is_stated[*k] && count(*k) > 0;
        let shape = |k: usize| (schema.ends(k), count(k));
        let reversed_shape = |k: usize| (swapped(schema, k), count(k));

        let shapes = HashSet::<_>::from_iter(others.iter().copied().filter(is_open).map(shape));
        let mut reversed = HashMap::<_, HashMap<u64, usize>>::new();
        for one in ones.iter().copied().filter(is_open).filter(|&one| shapes.contains(&reversed_shape(one))) {
            let edges = fingerprint(graph, one, |source, destination| [destination, source])?;
            reversed.entry(reversed_shape(one)).or_default().insert(edges, one);
        }
        let ones = HashSet::<usize>::from_iter(ones.iter().copied());
        for &reverse in others {
            if self.is_stated[reverse] {
                found.extend(self.of(reverse).filter(|of| ones.contains(of)).map(|of| Reversal { of, reverse }));
            } else if let Some(alike) = reversed.get(&shape(reverse)) {
                let edges = fingerprint(graph, reverse, |source, destination| [source, destination])?;
                found.extend(alike.get(&edges).map(|&of| Reversal { of, reverse }));
            }
        }
        Ok(found)
    }
}

/// Whether the type `other` has the reverses of most edges of `edge_type`, and not those edges themselves, as a
/// relation that goes both ways would. All their ends are of one node type. A spread of the edges is looked at.
fn mostly_runs_back(graph: &Graph, edge_type: usize, other: usize) -> Result<bool> {
    const LOOKED_AT: usize = 64;
    let (forwards, backwards) = (graph.csc_at(edge_type)?, graph.csc_at(other)?);
    let has =
        |source: usize, destination: usize| backwards.column(destination).any(|at| backwards.indices.get(at) == source);
    let count = graph.schema().edge_types()[edge_type].count;
    let (mut destination, mut looked_at, mut reversed) = (0, 0, 0);
    for at in (0..count).step_by(count.div_ceil(LOOKED_AT).max(1)) {
        // The edge is in the first column that ends beyond it.
        let mut last = forwards.destinations() - 1;
        while destination < last {
            let middle = destination.midpoint(last);
            if forwards.column(middle).end > at {
                last = middle;
            } else {
                destination = middle + 1;
            }
        }
        let source = forwards.indices.get(at);
        looked_at += 1;
        reversed += usize::from(has(destination, source) && !has(source, destination));
    }
    Ok(2 * reversed > looked_at)
}

/// A hash of the pairs that a type's edges give, which does not depend on their order.
fn fingerprint(graph: &Graph, edge_type: usize, pair: impl Fn(u64, u64) -> [u64; 2]) -> Result<u64> {
    let (csc, mut sum) = (graph.csc_at(edge_type)?, 0u64);
    for node in 0..csc.destinations() {
        for at in csc.column(node) {
            sum = sum.wrapping_add(random::key(pair(csc.indices.get(at) as u64, node as u64)));
        }
    }
    Ok(sum)
}

fn swapped(schema: &Schema, edge_type: usize) -> [usize; 2] {
    let [source, destination] = schema.ends(edge_type);
    [destination, source]
}

/// The reverse types that are `declared`, and then those that are named with `rev_`.
fn stated(schema: &Schema, declared: &[[String; 2]]) -> Result<Vec<Option<usize>>> {
    let mut reverses = vec![None; schema.edge_types().len()];
    for [one, other] in declared {
        let (k, r) = (schema.edge_type_position(one)?, schema.edge_type_position(other)?);
        if schema.ends(r) != swapped(schema, k) {
            return Err(Error::bad_argument(format!(
                "{other:?} cannot reverse {one:?}, as their ends are not swapped"
            )));
        }
        if reverses[k].is_some_and(|old| old != r) || reverses[r].is_some_and(|old| old != k) {
            return Err(Error::bad_argument(format!("{one:?} or {other:?} is declared to have two reverse types")));
        }
        (reverses[k], reverses[r]) = (Some(r), Some(k));
    }
    for (k, EdgeType { source, relation, destination, .. }) in schema.edge_types().iter().enumerate() {
        let named = schema.find(Domain::Edge, &format!("{destination}:rev_{relation}:{source}"));
        if let Some(r) = named.filter(|&r| reverses[k].is_none() && reverses[r].is_none()) {
            (reverses[k], reverses[r]) = (Some(r), Some(k));
        }
    }
    Ok(reverses)
}
