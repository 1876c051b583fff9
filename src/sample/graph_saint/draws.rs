//! Drawing the nodes of one subgraph.

use bytemuck::cast_slice_mut;
use serde::{Deserialize, Serialize};

use super::options::{Draw, GraphSaint};
use crate::error::{Error, Result};
use crate::graph::index::Index;
use crate::graph::{Csc, Graph, with_ids};
use crate::kernel::DType;
use crate::os::memory::buffer::Buffer;
use crate::random::Rng;
use crate::sample::adjacency::{OnlyEdges, add_outgoing, csc};
use crate::sample::induced::Induced;
use crate::sample::picks::{Picks, read_at};
use crate::sample::sampler::SCRATCH;
use crate::sample::tensor_table::{TensorId, TensorTable};
use crate::sample::walks::check_length;
use crate::tensor::{Layout, Tensor};

#[derive(Serialize, Deserialize)]
pub(super) struct Draws {
    pub edges: OnlyEdges,
    kind: Kind,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Nodes,
    /// `with_edges` lists the nodes that have in-edges, and those that have out-edges.
    Edges {
        outgoing: TensorId,
        with_edges: TensorId,
    },
    Walks {
        outgoing: TensorId,
        steps: usize,
    },
}

pub(super) struct SaintScratch {
    drawn: Buffer<i64>,
    walkers: Buffer<i64>,
    picks: Picks,
    pub subgraph: Induced,
}

impl SaintScratch {
    pub fn new() -> Self {
        Self {
            drawn: Buffer::new(SCRATCH),
            walkers: Buffer::new(SCRATCH),
            picks: Picks::new(),
            subgraph: Induced::new(),
        }
    }
}

impl Draws {
    pub fn new(options: &GraphSaint, graph: &Graph, tensors: &mut TensorTable) -> Result<Self> {
        let kind = match (options.draw, options.walk_length) {
            (Draw::Walks, None) => return Err(Error::bad_argument("GraphSAINT's walks need a walk length")),
            (Draw::Nodes | Draw::Edges, Some(_)) => {
                return Err(Error::bad_argument("a walk length has no effect unless GraphSAINT draws walks"));
            }
            (Draw::Walks, _) if graph.num_nodes() == 0 => {
                return Err(Error::bad_argument("GraphSAINT cannot start a walk in a graph that has no nodes"));
            }
            (Draw::Nodes | Draw::Edges, _) if graph.num_edges() == 0 => {
                return Err(Error::bad_argument("GraphSAINT draws by the edges, and the graph has none"));
            }
            (Draw::Nodes, _) => Kind::Nodes,
            (Draw::Edges, _) => {
                let outgoing = add_outgoing(graph, tensors)?[0];
                let both = [graph.csc_at(0)?, csc(tensors, outgoing, graph.num_nodes())?];
                let index = Index::shared("nodes with edges".into(), &graph.tensors()[0], || nodes_with_edges(both))?;
                let index = tensors.hold(index);
                Kind::Edges { outgoing, with_edges: tensors.add(&index.arrays) }
            }
            (Draw::Walks, Some(steps)) => {
                check_length(steps)?;
                Kind::Walks { outgoing: add_outgoing(graph, tensors)?[0], steps }
            }
        };
        Ok(Self { edges: OnlyEdges::new(graph, tensors)?, kind })
    }

    /// Leaves the subgraph of so many draws in the scratch.
    pub fn subgraph(&self, count: usize, key: u64, tensors: &TensorTable, scratch: &mut SaintScratch) -> Result<()> {
        let SaintScratch { drawn, walkers, picks, subgraph } = scratch;
        let (incoming, rng) = (self.edges.csc(tensors)?, &mut Rng::new(key));
        drawn.truncate(0);
        match self.kind {
            Kind::Nodes => {
                drawn.resize(count)?;
                drawn.fill_with(|| rng.below(incoming.indices.len()) as i64);
                with_ids!(incoming.indices, |sources| read_at(sources, drawn));
            }
            // Each node shares a weight of 1 among its in-edges, and another among its out-edges.
            Kind::Edges { outgoing, with_edges } => {
                let [entered, left] = tensors.several(with_edges);
                let (entered, left) = (entered.as_slice::<i64>()?, left.as_slice::<i64>()?);
                drawn.reserve(count.saturating_mul(2))?;
                let inward = (0..count).filter(|_| rng.below(entered.len() + left.len()) < entered.len()).count();
                let outgoing = csc(tensors, outgoing, incoming.sources)?;
                for (edges, nodes, count) in [(incoming, entered, inward), (outgoing, left, count - inward)] {
                    walkers.resize(count)?;
                    walkers.fill_with(|| rng.below(nodes.len()) as i64);
                    read_at(nodes, walkers);
                    drawn.extend_from_slice(walkers)?;
                    picks.step(&edges, walkers, rng)?;
                    drawn.extend_from_slice(walkers)?;
                }
            }
            Kind::Walks { outgoing, steps } => {
                let outgoing = csc(tensors, outgoing, incoming.sources)?;
                drawn.reserve(count.saturating_mul(steps + 1))?;
                walkers.resize(count)?;
                walkers.fill_with(|| rng.below(incoming.sources) as i64);
                drawn.extend_from_slice(walkers)?;
                for _ in 0..steps {
                    picks.step(&outgoing, walkers, rng)?;
                    drawn.extend_from_slice(walkers)?;
                }
            }
        }
        drawn.sort_and_dedup();
        subgraph.clear();
        subgraph.add(&incoming, self.edges.hubs(tensors)?, drawn)
    }
}

fn nodes_with_edges(both: [Csc; 2]) -> Result<Vec<Tensor>> {
    const WHAT: &str = "the list of the nodes that have edges";
    let nodes = |end: usize| (0..both[end].destinations()).filter(move |&node| !both[end].column(node).is_empty());
    let layouts = (0..2).map(|end| Layout::new(WHAT, DType::I64, &[nodes(end).count()]));
    Tensor::pack(WHAT, layouts.collect::<Result<_>>()?, |lists| {
        for (end, list) in lists.into_iter().enumerate() {
            cast_slice_mut(list).iter_mut().zip(nodes(end)).for_each(|(entry, node)| *entry = node as i64);
        }
        Ok(())
    })
}
