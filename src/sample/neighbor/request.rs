//! One batch's work, as slices that every pass of the sampler reads.

use super::options::Mode;
use crate::error::{Error, Result};
use crate::graph::index::{HubColumn, Hubs, Limit, Weights};
use crate::graph::{Csc, Ids};
use crate::sample::stop::Stop;

pub(super) use crate::sample::sampler::{AHEAD, SCRATCH};

/// Keeps edges between two seed nodes out of a batch.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ban {
    pub near: i64,
    pub far: i64,
    /// Only the edges whose own time has this tick are banned. In one edge type, all bans have one or none does.
    pub tick: Option<i64>,
}

/// One edge type. The near end of an edge is the one that is expanded, and has a column in `csc`.
#[derive(Clone, Copy)]
pub(super) struct Relation<'a> {
    pub csc: Csc<'a>,
    /// Whether each edge's ID is known to be its position in `csc`.
    pub ids_are_positions: bool,
    /// Node types.
    pub near: usize,
    pub far: usize,
    /// The most edges to take for each node, hop by hop.
    pub fanout: &'a [usize],
    /// Each edge's tick, which rises within a column.
    pub ticks: Option<Ids<'a>>,
    /// Where that is the later of an edge's time and its neighbour's, the tick of the edge's alone.
    pub own_ticks: Option<Ids<'a>>,
    pub weights: Option<Weights<'a>>,
    /// They are indexed only where edges are looked for by their ends.
    pub hubs: Option<Hubs<'a>>,
    /// The edge type that has this one's reverses.
    pub reverse: Option<usize>,
    /// In order, and each once.
    pub banned: &'a [Ban],
}

impl<'a> Relation<'a> {
    /// [`Hubs::column`].
    pub(super) fn hub_column(&self, column: [usize; 2], searches: usize) -> Option<HubColumn<'a>> {
        self.hubs?.column(self.csc.indices, column, searches)
    }
}

pub(super) struct Request<'a> {
    /// One for each edge type.
    pub relations: &'a [Relation<'a>],
    pub mode: Mode,
    pub hops: usize,
    /// Runs of seeds that are in range, each with its node type. Trees are numbered through them.
    pub seeds: &'a [(usize, &'a [i64])],
    /// The last tick that each tree may see, where relations have ticks. The mode is then disjoint.
    pub limits: &'a [Limit],
    /// The last tick that is too old for each tree, if there is a window.
    pub too_old: &'a [Limit],
    /// What the random numbers follow from.
    pub key: u64,
    pub stop: &'a Stop,
}

/// How a node of the subgraph is named while the sampler works: by its ID in the low bits and, in
/// a disjoint subgraph, its tree in the rest. So one table relabels both kinds.
#[derive(Clone, Copy)]
pub(super) struct Naming {
    id_bits: u32,
}

impl Naming {
    /// For IDs below `nodes`.
    pub fn new(disjoint: bool, nodes: usize, trees: usize) -> Result<Self> {
        let bits = |count: usize| usize::BITS - count.leading_zeros();
        if disjoint && bits(nodes) + bits(trees) > 63 {
            let reason = format!("a disjoint batch of {trees} seeds is too large for a type of {nodes} nodes");
            return Err(Error::bad_argument(reason));
        }
        Ok(Self { id_bits: if disjoint { bits(nodes) } else { 63 } })
    }

    #[inline(always)]
    pub fn name(self, tree: usize, id: i64) -> i64 {
        (tree as i64) << self.id_bits & i64::MAX | id
    }

    #[inline(always)]
    pub fn id(self, name: i64) -> i64 {
        name & !(-1 << self.id_bits)
    }

    #[inline(always)]
    pub fn tree(self, name: i64) -> usize {
        (name >> self.id_bits) as usize
    }
}
