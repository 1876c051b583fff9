//! Parts of a dataset for training and evaluation: splits of its nodes or links, and subgraphs.
//!
//! Each result keeps its nodes' original IDs.

mod edges;
mod links;
mod negatives;
mod sides;
mod subgraph;

use self::links::LinkOptions;
pub use self::sides::Split;
use self::sides::{Rule, Side};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::index::Numbers;
use crate::loader::guides;
use crate::random::{self, Rng};
use crate::sample::Reverses;

/// Divides nodes or links into those for training, for validation and for testing.
///
/// ```
/// use hivemem::{Communities, Splitter};
///
/// let data = Communities::new().nodes(100).generate()?;
/// let nodes = Splitter::random(0.1, 0.2).nodes(&data, None)?;
/// assert_eq!([nodes.train.len(), nodes.val.len(), nodes.test.len()], [70, 10, 20]);
///
/// let links = Splitter::random(0.1, 0.2).links(&data, None)?;
/// assert!(links.train.graph().num_edges() < links.test.graph().num_edges());
/// assert_eq!(links.test.tensor("edge_label_index")?.rows(), 2);
/// # Ok::<(), hivemem::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Splitter {
    rule: Rule,
    random_seed: u64,
    links: LinkOptions,
}

impl Splitter {
    fn new(rule: Rule) -> Self {
        Self { rule, random_seed: 0, links: LinkOptions { negatives: [0.0, 1.0, 1.0], reverse_type: None } }
    }

    /// Takes these shares at random for validation and for testing.
    pub fn random(val: f64, test: f64) -> Self {
        Self::new(Rule::Random([val, test]))
    }

    /// Takes the latest share for testing and the one before it for validation, by the tensors named `time`. Members
    /// that have one time stay together.
    pub fn latest(time: &str, val: f64, test: f64) -> Self {
        Self::new(Rule::Latest(time.into(), [val, test]))
    }

    /// Has validation and testing begin at these times, by the tensors named `time`.
    pub fn at_times(time: &str, val_from: f64, test_from: f64) -> Self {
        Self::new(Rule::AtTimes(time.into(), [val_from, test_from]))
    }

    /// What the random choices follow from. The default is 0.
    pub fn random_seed(self, random_seed: u64) -> Self {
        Self { random_seed, ..self }
    }

    /// How many negatives there are for each link of validation and testing. The default is 1.
    pub fn negatives(mut self, ratio: f64) -> Self {
        self.links.negatives[1..].fill(ratio);
        self
    }

    /// The same for training. The default is 0, since a loader draws new ones for each batch.
    pub fn train_negatives(mut self, ratio: f64) -> Self {
        self.links.negatives[0] = ratio;
        self
    }

    /// Says which other edge type has the reverses of the links, or that none has. The default tells it as loaders do.
    pub fn reverse_type<'t>(mut self, edge_type: impl Into<Option<&'t str>>) -> Self {
        self.links.reverse_type = Some(edge_type.into().map(String::from));
        self
    }

    fn rng(&self) -> Rng {
        Rng::new(random::key([self.random_seed]))
    }

    /// The nodes of each side, in rising order. `node_type` may be `None` in a graph that has only one.
    pub fn nodes<'t>(&self, data: &Dataset, node_type: impl Into<Option<&'t str>>) -> Result<Split<Vec<i64>>> {
        self.rule.check()?;
        let schema = data.graph().schema();
        let position = schema.named_or_only_node_type(node_type.into())?;
        let nodes = &schema.node_types()[position];
        let sides: Vec<Side> = match &self.rule {
            Rule::Random(shares) => sides::at_random(nodes.count, *shares, &mut self.rng()).collect(),
            Rule::Latest(name, _) | Rule::AtTimes(name, _) => {
                let times = guides::times(data, name, &Reverses::new(schema, &[])?)?;
                let Some(own) = times.of_nodes[position].as_ref().map(Numbers::new).transpose()? else {
                    return Err(Error::bad_argument(format!("the nodes of type {:?} have no {name:?}", nodes.name)));
                };
                times.clock.check(own)?;
                let ticks = || own.iter().map(|time| times.clock.tick(time));
                let cuts = self.rule.cuts(times.clock, ticks())?;
                ticks().map(|tick| cuts.side(tick)).collect()
            }
        };
        Split::try_from_fn(|side| {
            Ok((0..).zip(&sides).filter(|&(_, &own)| own == side).map(|(node, _)| node).collect())
        })
    }

    /// A dataset for each side, with all the nodes under their numbers. `edge_type` may be `None` in a graph that has
    /// only one.
    ///
    /// The graphs for training and validation have the training links, and the one for testing also those of
    /// validation. Each has its own links and then its negatives in the tensors `edge_label_index`, `edge_label` and, by
    /// time, `edge_label_time`, in the edge type's group.
    ///
    /// At random, all the edges between two nodes and their reverses are on one side. By time, an edge's time is the
    /// latest of its own and its ends', and the edges of every type are cut at the same times.
    pub fn links<'t>(&self, data: &Dataset, edge_type: impl Into<Option<&'t str>>) -> Result<Split<Dataset>> {
        self.rule.check()?;
        let edge_type = data.graph().schema().named_or_only_edge_type(edge_type.into())?;
        links::split(data, edge_type, &self.rule, &self.links, &mut self.rng())
    }
}
