//! The options of neighbour sampling, with their defaults and their checks.

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::sample::sampler::SamplerInputs;
use crate::schema::Schema;

/// The fanout that takes every edge.
pub(super) const ALL: usize = usize::MAX;

/// Which of a node's edges lead to its neighbours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Direction {
    /// Those that enter it, along which messages reach it.
    #[default]
    In,
    /// Those that leave it.
    Out,
}

/// Which edges a batch has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum SubgraphType {
    /// Those that were sampled.
    #[default]
    Directional,
    /// Those that were sampled and their reverses, with no pair of nodes twice.
    Bidirectional,
    /// All the graph's edges between the sampled nodes.
    Induced,
}

/// How temporal sampling chooses among the edges that are early enough.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TemporalStrategy {
    /// At random.
    #[default]
    Uniform,
    /// The latest. Of edges at one time, those with greater IDs count as later.
    Last,
}

/// What becomes of the neighbours that the last hop finds.
///
/// A model's first layer often needs only the sum of their rows. They then need not be nodes of the batch, which is
/// otherwise one of a hop fewer. Each edge type gets arrays that list all the sampled neighbours of each of its
/// destinations: node `i` has the entries from `neighbor_ptr[i]` up to `neighbor_ptr[i + 1]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum LastHop {
    /// They are nodes of the batch, like those of the other hops.
    #[default]
    Listed,
    /// `neighbor_id` has their IDs in the graph.
    Ids,
    /// Besides that, `neighbor_place` has their positions among the batch's nodes or else -1, and `neighbor_e_id` the
    /// IDs of their edges.
    Places,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct NeighborOptions {
    pub fanout: Option<Vec<i64>>,
    /// For the edge types of these names, in place of `fanout`.
    pub fanout_of: Vec<(String, Vec<i64>)>,
    #[serde(flatten)]
    pub mode: Mode,
}

/// The options that hold for every type. Each pass of the sampler can see them.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Mode {
    pub direction: Direction,
    pub subgraph_type: SubgraphType,
    pub temporal_strategy: TemporalStrategy,
    pub last_hop: LastHop,
    pub replace: bool,
    pub disjoint: bool,
    pub labor: bool,
    /// Without them `e_id` is left empty.
    pub edge_ids: bool,
}

impl Default for Mode {
    fn default() -> Self {
        Self {
            direction: Direction::default(),
            subgraph_type: SubgraphType::default(),
            temporal_strategy: TemporalStrategy::default(),
            last_hop: LastHop::default(),
            replace: false,
            disjoint: false,
            labor: false,
            edge_ids: true,
        }
    }
}

impl NeighborOptions {
    /// The name of an option that differs from its default. Whether edge IDs are needed is only a hint.
    pub fn first_changed(&self) -> Option<&'static str> {
        let (mode, default) = (self.mode, Mode::default());
        let changes = [
            ("a fanout", self.fanout.is_some() || !self.fanout_of.is_empty()),
            ("the direction", mode.direction != default.direction),
            ("the subgraph type", mode.subgraph_type != default.subgraph_type),
            ("the temporal strategy", mode.temporal_strategy != default.temporal_strategy),
            ("the last hop", mode.last_hop != default.last_hop),
            ("the loader's `replace`", mode.replace),
            ("`disjoint`", mode.disjoint),
            ("LABOR", mode.labor),
        ];
        changes.into_iter().find(|(_, is_changed)| *is_changed).map(|(name, _)| name)
    }

    /// The mode, with what follows from the other options.
    pub(super) fn checked_mode(&self, inputs: &SamplerInputs) -> Result<Mode> {
        let (mode, is_temporal) = (self.mode, inputs.guides.times.is_some());
        if is_temporal && inputs.guides.weights.is_some() {
            return Err(Error::bad_argument("sampling may follow weights or time, not both"));
        }
        if mode.labor && mode.replace {
            return Err(Error::bad_argument("LABOR samples without replacement"));
        }
        if mode.temporal_strategy == TemporalStrategy::Last && !is_temporal {
            return Err(Error::bad_argument("taking the last edges needs the name of their times"));
        }
        let is_directional = mode.subgraph_type == SubgraphType::Directional;
        let last_hop = match mode.last_hop {
            LastHop::Listed if inputs.needs.neighbors => LastHop::Ids,
            chosen => chosen,
        };
        if last_hop != LastHop::Listed && !(is_directional && mode.direction == Direction::In && self.hops()? > 0) {
            return Err(Error::bad_argument(
                "aggregating neighbours, or leaving the last hop unlisted, needs a directional subgraph of in-edges \
                 with at least one hop",
            ));
        }
        let edge_ids = mode.edge_ids || inputs.needs.edge_ids || !is_directional || last_hop == LastHop::Places;
        Ok(Mode { disjoint: mode.disjoint || is_temporal, edge_ids, last_hop, ..mode })
    }

    /// The number of hops, on which all the fanouts must agree.
    pub(super) fn hops(&self) -> Result<usize> {
        let default = self.fanout.iter().map(|fanout| ("the default fanout".to_owned(), fanout));
        let of_types = self.fanout_of.iter().map(|(name, fanout)| (format!("the fanout of {name:?}"), fanout));
        let all = Vec::from_iter(default.chain(of_types));
        let Some((first, hops)) = all.first().map(|(name, fanout)| (name, fanout.len())) else {
            return Err(Error::bad_argument("a loader needs a fanout, such as [15, 10]"));
        };
        if let Some(most) = all.iter().flat_map(|(_, fanout)| *fanout).find(|&&most| most < -1) {
            let reason = format!("a fanout is a number of neighbours, or -1 for all, and not {most}");
            return Err(Error::bad_argument(reason));
        }
        if let Some((other, fanout)) = all.iter().find(|(_, fanout)| fanout.len() != hops) {
            let len = fanout.len();
            let reason = format!("{first} has length {hops} and {other} has {len}; all need one number a hop");
            return Err(Error::bad_argument(reason));
        }
        Ok(hops)
    }

    /// Each edge type's fanout.
    pub(super) fn fanouts(&self, schema: &Schema) -> Result<Vec<Vec<usize>>> {
        let mut chosen = vec![self.fanout.as_ref(); schema.edge_types().len()];
        for (name, fanout) in &self.fanout_of {
            chosen[schema.edge_type_position(name)?] = Some(fanout);
        }
        let mut fanouts = Vec::new();
        for (fanout, edge_type) in chosen.into_iter().zip(schema.edge_types()) {
            let Some(fanout) = fanout else {
                let reason = format!("edge type {:?} has no fanout, and there is no default", edge_type.name());
                return Err(Error::bad_argument(reason));
            };
            fanouts.push(fanout.iter().map(|&most| usize::try_from(most).unwrap_or(ALL)).collect());
        }
        Ok(fanouts)
    }
}
