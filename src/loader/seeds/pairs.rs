//! The ends of seed links, which are edges or are given as pairs of nodes.

use std::sync::Arc;

use super::seed_type::SeedType;
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::index::{self, Index};
use crate::graph::{Csc, Graph, Ids};
use crate::loader::values::Values;
use crate::os::memory::buffer::Buffer;
use crate::sample::incoming;
use crate::tensor::{Tensor, first_out_of_range, widened};

const WHAT: &str = "the list of pairs";
const NO_EDGE: i64 = -1;
const SEVERAL_EDGES: i64 = -2;

#[derive(Clone, Debug)]
pub(crate) enum Pairs {
    Lists([Vec<i64>; 2]),
    Tensor(Values),
}

impl Pairs {
    /// A tensor of sources and then destinations, in 64 bits and in range.
    pub(super) fn resolve(&self, data: &Dataset, end_types: &[SeedType; 2]) -> Result<Tensor> {
        let pairs = match self {
            Self::Lists([sources, destinations]) => {
                check_pairs([sources, destinations], end_types, WHAT)?;
                return Ok(Tensor::frozen(&[2, sources.len()], &[&sources[..], destinations].concat())?.labelled(WHAT));
            }
            Self::Tensor(values) => widened(values.resolve(data, WHAT)?.1)?,
        };
        let label = &pairs.layout().label;
        let &[2, count] = pairs.shape() else {
            return Err(Error::wrong_shape(label, "shape [2, N]", format!("shape {:?}", pairs.shape())));
        };
        check_pairs(pairs.as_slice::<i64>()?.split_at(count).into(), end_types, label)?;
        Ok(pairs)
    }
}

/// Checks that there are as many sources as destinations, and that all are in range. Errors call them `what`.
pub(super) fn check_pairs(ends: [&[i64]; 2], end_types: &[SeedType; 2], what: &str) -> Result<()> {
    let [sources, destinations] = ends.map(<[i64]>::len);
    if sources != destinations {
        return Err(Error::wrong_shape(what, format!("a destination for each of {sources} sources"), destinations));
    }
    for ((ids, of), end) in ends.into_iter().zip(end_types).zip(["source", "destination"]) {
        if let Some(at) = first_out_of_range(ids, of.count) {
            return Err(of.out_of_range(format!("the {end} of seed {at} in {what}"), ids[at]));
        }
    }
    Ok(())
}

/// Where a seed link's ID finds its source and destination.
pub(super) enum Ends {
    /// The edge list of the seeds' type.
    Edges(Arc<Index>),
    /// A tensor of shape `[2, N]`.
    Pairs(Tensor),
}

impl Ends {
    pub fn of_edges(graph: &Graph, edge_type: usize) -> Result<Self> {
        index::edge_list(&incoming(graph)?[edge_type..=edge_type]).map(Self::Edges)
    }

    pub fn tensors(&self) -> &[Tensor] {
        match self {
            Self::Edges(list) => &list.arrays,
            Self::Pairs(pairs) => std::slice::from_ref(pairs),
        }
    }

    pub fn pairs(&self) -> Option<&Tensor> {
        if let Self::Pairs(pairs) = self { Some(pairs) } else { None }
    }

    /// The sources and the destinations of these seeds.
    pub fn of(&self, ids: &[i64]) -> Result<[Vec<i64>; 2]> {
        let ends = match self {
            Self::Edges(list) => {
                let (sources, destinations) = (&list.arrays[0], &list.arrays[1]);
                [Ids::of(sources, sources.rows())?, Ids::of(destinations, sources.rows())?]
            }
            Self::Pairs(pairs) => <[_; 2]>::from(pairs.as_slice()?.split_at(pairs.row_len())).map(Ids::Wide),
        };
        Ok(ends.map(|end| ids.iter().map(|&id| end.get(id as usize) as i64).collect()))
    }
}

/// The ID of each pair's edge, by which it finds its row of the edge tensor `label`.
///
/// A pair must have just one edge, unless the pairs are all the edges in their own order.
pub(super) fn edge_ids(pairs: &Tensor, csc: Csc, label: &str) -> Result<Tensor> {
    let (sources, destinations) = pairs.as_slice::<i64>()?.split_at(pairs.row_len());
    let is_in_order = sources.len() == csc.indices.len()
        && (0..csc.destinations()).all(|node| {
            csc.column(node).all(|at| {
                let edge = csc.edge_ids.get(at);
                [sources[edge], destinations[edge]] == [csc.indices.get(at) as i64, node as i64]
            })
        });
    if is_in_order {
        return Tensor::frozen_with(&[sources.len()], |ids: &mut [i64]| {
            ids.iter_mut().zip(0..).for_each(|(to, id)| *to = id);
        });
    }

    let mut seeds = Buffer::<usize>::zeroed(sources.len(), WHAT)?;
    seeds.iter_mut().zip(0..).for_each(|(to, seed)| *to = seed);
    seeds.sort_unstable_by_key(|&seed| (destinations[seed], sources[seed]));
    let found = Tensor::frozen_with(&[sources.len()], |ids: &mut [i64]| {
        ids.fill(NO_EDGE);
        for seeds in seeds.chunk_by(|&one, &other| destinations[one] == destinations[other]) {
            for at in csc.column(destinations[seeds[0]] as usize) {
                let source = csc.indices.get(at) as i64;
                let first = seeds.get(seeds.partition_point(|&seed| sources[seed] < source));
                if let Some(&seed) = first.filter(|&&seed| sources[seed] == source) {
                    ids[seed] = if ids[seed] == NO_EDGE { csc.edge_ids.get(at) as i64 } else { SEVERAL_EDGES };
                }
            }
            for equal in seeds.windows(2).filter(|two| sources[two[0]] == sources[two[1]]) {
                ids[equal[1]] = ids[equal[0]];
            }
        }
    })?;
    let ids = found.as_slice::<i64>()?;
    if let Some(seed) = ids.iter().position(|&id| id < 0) {
        let edges = if ids[seed] == NO_EDGE { "no edge" } else { "several edges" };
        return Err(Error::bad_argument(format!(
            "{label} has a row for each edge, and seed {seed} has {edges} from node {} to node {}; give the seeds as \
             edge IDs, or give a list with a row for each pair",
            sources[seed], destinations[seed]
        )));
    }
    Ok(found)
}
