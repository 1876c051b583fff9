//! What guides sampling besides the edges: times, weights, parts, and which edge types reverse each other.

use std::sync::Arc;

use super::reverses::Reverses;
use crate::error::{Error, Result};
use crate::graph::Graph;
use crate::graph::index::{Clock, Index};
use crate::schema::Domain;
use crate::tensor::Tensor;

/// The loader looks these up in its dataset. Each tensor lends its memory.
pub(crate) struct Guides {
    pub reverses: Reverses,
    pub times: Option<Times>,
    /// By edge type.
    pub weights: Option<Vec<Option<Tensor>>>,
    /// The nodes of each cluster.
    pub parts: Option<Arc<Index>>,
}

pub(crate) struct Times {
    /// By type.
    pub of_nodes: Vec<Option<Tensor>>,
    pub of_edges: Vec<Option<Tensor>>,
    pub clock: Clock,
}

impl Times {
    /// Errors call the tensors `name`.
    pub fn new(
        graph: &Graph,
        name: &str,
        of_nodes: Vec<Option<Tensor>>,
        of_edges: Vec<Option<Tensor>>,
        reverses: &Reverses,
    ) -> Result<Self> {
        let has_floats = of_nodes.iter().chain(&of_edges).flatten().any(|times| times.dtype().is_float());
        check_reverses(graph, name, &of_edges, reverses)?;
        Ok(Self { of_nodes, of_edges, clock: if has_floats { Clock::Fractional } else { Clock::Whole } })
    }

    /// Those of the node or edge type at this position.
    pub fn of(&self, domain: Domain, position: usize) -> Option<&Tensor> {
        let by_type = if domain == Domain::Node { &self.of_nodes } else { &self.of_edges };
        by_type[position].as_ref()
    }
}

/// An edge with no time is always allowed, so it would tell of its reverse before that has happened.
fn check_reverses(graph: &Graph, name: &str, of_edges: &[Option<Tensor>], reverses: &Reverses) -> Result<()> {
    let types = graph.schema().edge_types();
    let with_edges = (0..types.len()).filter(|&k| types[k].count > 0);
    let (timed, untimed): (Vec<usize>, Vec<usize>) = with_edges.partition(|&k| of_edges[k].is_some());
    let Some(found) = reverses.certain(graph, &timed, &untimed)?.into_iter().next() else { return Ok(()) };
    let (timed, untimed) = (types[found.of].name(), types[found.reverse].name());
    Err(Error::bad_argument(format!(
        "edge type {untimed:?} has no {name:?}, but its reverse {timed:?} has, so it would bring the future into a \
         batch; give each of its edges the time of the edge that it reverses"
    )))
}
