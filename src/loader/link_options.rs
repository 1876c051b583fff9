//! The options that only a link loader has, and their checks.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::links::{Drawing, Ends, Links};
use super::options::Options;
use super::seeds::{PerSeed, Row, SeedList, SeedType};
use super::table::Table;
use super::topology::{Topology, add_hubs, incoming, tensor_of};
use super::values::{Values, check_rows, widened};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::index;
use crate::sample::{Candidates, SubgraphType};
use crate::schema::Domain;
use crate::tensor::{DType, Element, Tensor, first_out_of_range};

/// Which edges a link loader keeps out of a batch. They are never candidates, so each node still
/// gets its fanout of the others.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Exclude {
    /// None, as in PyG.
    #[default]
    Nothing,
    /// Every edge of the seeds' type from the source to the destination of one of the batch's seeds.
    Seeds,
    /// Those, and the edges of the [reverse type](crate::LoaderBuilder::reverse_types) that run back.
    SeedsAndReverses,
}

/// How a link loader draws negative links. With node times, they are no later than their seed.
#[derive(Clone, Debug)]
#[must_use]
pub struct Negatives {
    amount: Amount,
    weights: [Option<Values>; 2],
    reject_true_edges: bool,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) enum Amount {
    Binary(f64),
    Triplet(usize),
}

impl Negatives {
    /// Random pairs of nodes, `ratio` times as many as the seeds, rounded up. They follow the seeds
    /// in [`edge_label_index`](crate::Batch::edge_label_index), and have the label 0.
    pub fn binary(ratio: f64) -> Self {
        Self { amount: Amount::Binary(ratio), weights: [None, None], reject_true_edges: false }
    }

    /// `count` random destinations for each seed's source. See [`triplets`](crate::Batch::triplets).
    pub fn triplet(count: usize) -> Self {
        Self { amount: Amount::Triplet(count), ..Self::binary(0.0) }
    }

    /// Draws sources in proportion to these weights, one for each node of their type.
    pub fn source_weights(mut self, weights: impl Into<Values>) -> Self {
        self.weights[0] = Some(weights.into());
        self
    }

    /// Draws destinations in proportion to these weights, one for each node of their type.
    pub fn destination_weights(mut self, weights: impl Into<Values>) -> Self {
        self.weights[1] = Some(weights.into());
        self
    }

    /// Whether to draw again where the graph has the pair as an edge of the seeds' type, at any time.
    pub fn reject_true_edges(self, reject_true_edges: bool) -> Self {
        Self { reject_true_edges, ..self }
    }
}

#[derive(Clone, Debug)]
pub(super) enum Pairs {
    Lists([Vec<i64>; 2]),
    Tensor(Values),
}

#[derive(Clone, Debug, Default)]
pub(super) struct LinkOptions {
    pub pairs: Option<Pairs>,
    pub labels: Option<Values>,
    pub negatives: Option<Negatives>,
    pub exclude: Exclude,
}

/// What the options of a link loader are resolved against.
pub(super) struct Context<'a> {
    pub data: &'a Dataset,
    pub options: &'a Options,
    pub seed_type: &'a SeedType,
    pub topology: &'a Topology,
}

impl LinkOptions {
    pub fn key(&self) -> Option<&crate::store::Key> {
        if let Some(Pairs::Tensor(values)) = &self.pairs { values.key() } else { None }
    }

    pub fn resolve(&self, context: &Context, table: &mut Table) -> Result<(SeedList, Links)> {
        let Context { data, options, seed_type, topology } = *context;
        let (schema, edge_type) = (data.graph().schema(), seed_type.position);
        let names = &schema.edge_types()[edge_type];
        let end_type = |name: &str| SeedType::new(schema, Domain::Node, Some(name), None);
        let end_types = [end_type(&names.source)?, end_type(&names.destination)?];
        let (seeds, ends) = match &self.pairs {
            Some(_) if options.seeds.is_some() => {
                return Err(Error::bad_argument(
                    "a link loader takes edge IDs as its seeds or pairs of nodes, not both",
                ));
            }
            Some(pairs) => {
                let pairs = pairs.resolve(data, &end_types)?;
                (SeedList::Range(0..pairs.row_len() as i64), Ends::Pairs(table.add([&pairs])))
            }
            None => {
                let seeds = SeedList::new(options.seeds.as_ref(), seed_type, data, table)?;
                let list = table.hold(index::edge_list(&incoming(data.graph())?[edge_type..=edge_type])?);
                (seeds, Ends::Edges(table.add(&list.arrays)))
            }
        };

        let (count, amount) = (seeds.len(table), self.negatives.as_ref().map(|negatives| negatives.amount));
        let of = self.pairs.is_none().then_some(seed_type);
        let labels =
            self.labels.as_ref().map(|labels| PerSeed::resolve(labels, "the list of labels", (of, count), data));
        let labels = match (labels.transpose()?, amount) {
            (Some(_), Some(Amount::Triplet(_))) => {
                return Err(Error::bad_argument("triplets have no labels; use binary negatives, or give no labels"));
            }
            (Some((labels, row)), Some(Amount::Binary(_))) => Some((above_zero(labels)?, row)),
            (None, Some(Amount::Binary(_))) => {
                Some((Tensor::frozen(&[1], &[1f32])?.labelled("the labels"), Row::First))
            }
            (labels, _) => labels,
        };

        // The reverse of a reverse would bring a seed edge back.
        let mirrored = options.sampling.mode.subgraph_type == SubgraphType::Bidirectional;
        let exclude = if self.exclude == Exclude::Seeds && mirrored { Exclude::SeedsAndReverses } else { self.exclude };
        let runs_back =
            schema.edge_types().iter().find(|t| t.source == names.destination && t.destination == names.source);
        if let (Exclude::SeedsAndReverses, None, Some(other)) = (self.exclude, topology.reverse(edge_type), runs_back) {
            let (name, other) = (names.name(), other.name());
            let reason =
                format!("the reverses of {name:?} may be in {other:?} or another type; declare the reverse types");
            return Err(Error::bad_argument(reason));
        }

        let links = Links {
            ends,
            edge_type,
            node_types: schema.ends(edge_type),
            labels: labels.map(|(labels, row)| PerSeed { tensor: table.add([&labels]), row }),
            drawing: self
                .negatives
                .as_ref()
                .map(|negatives| negatives.resolve(context, &end_types, table))
                .transpose()?,
            exclude,
        };
        Ok((seeds, links))
    }
}

impl Pairs {
    /// A tensor of sources and then destinations, in 64 bits and in range.
    fn resolve(&self, data: &Dataset, end_types: &[SeedType; 2]) -> Result<Tensor> {
        const WHAT: &str = "the list of pairs";
        let pairs = match self {
            Self::Lists([sources, destinations]) if sources.len() != destinations.len() => {
                let expected = format!("a destination for each of {} sources", sources.len());
                return Err(Error::wrong_shape(WHAT, expected, destinations.len()));
            }
            Self::Lists(lists) => Tensor::frozen(&[2, lists[0].len()], &lists.concat())?.labelled(WHAT),
            Self::Tensor(values) => widened(values.resolve(data, WHAT)?.1)?,
        };
        let label = &pairs.layout().label;
        let &[2, count] = pairs.shape() else {
            return Err(Error::wrong_shape(label, "shape [2, N]", format!("shape {:?}", pairs.shape())));
        };
        let lists = <[_; 2]>::from(pairs.as_slice::<i64>()?.split_at(count));
        for ((ids, of), end) in lists.into_iter().zip(end_types).zip(["source", "destination"]) {
            if let Some(at) = first_out_of_range(ids, of.count) {
                return Err(of.out_of_range(format!("the {end} of seed {at} in {label}"), ids[at]));
            }
        }
        Ok(pairs)
    }
}

impl Negatives {
    fn resolve(&self, context: &Context, end_types: &[SeedType; 2], table: &mut Table) -> Result<Drawing> {
        let Context { data, options, seed_type, topology } = *context;
        match self.amount {
            Amount::Binary(ratio) if !(ratio > 0.0 && ratio.is_finite()) => {
                return Err(Error::bad_argument(format!(
                    "the ratio of negatives must be finite and above 0, not {ratio}"
                )));
            }
            Amount::Triplet(0) => return Err(Error::bad_argument("each seed needs at least 1 negative for triplets")),
            Amount::Triplet(_) if self.weights[0].is_some() => {
                return Err(Error::bad_argument(
                    "triplets keep their seed's source, so they take no weights for sources",
                ));
            }
            _ => {}
        }
        let mut candidates = |end: usize, what: &str| {
            let of = &end_types[end];
            let weights = self.weights[end].as_ref().map(|values| {
                let (domain, weights) = values.resolve(data, what)?;
                of.check_owns(values.key(), domain).and_then(|()| check_rows(&weights, of.count, "node"))?;
                Ok::<_, Error>(weights)
            });
            let times = tensor_of(data, Domain::Node, of.group.as_deref(), options.sampling.time.as_deref())?;
            let index = Candidates::index(times.as_ref().zip(topology.clock), weights.transpose()?.as_ref())?;
            let index = table.hold(index);
            Ok::<_, Error>((of.count, table.add(&index.arrays)))
        };
        let candidates =
            [candidates(0, "the list of source weights")?, candidates(1, "the list of destination weights")?];
        let mut rejected = None;
        if self.reject_true_edges {
            let edges = &incoming(data.graph())?[seed_type.position..=seed_type.position];
            rejected = Some((table.add(&edges[0].tensors), add_hubs(edges, table)?[0]));
        }
        Ok(Drawing { amount: self.amount, candidates, rejected })
    }
}

/// The labels, plus one if the least is 0.
fn above_zero(labels: Tensor) -> Result<Tensor> {
    fn raise<T: Element + PartialOrd>(labels: Tensor, plus_one: impl Fn(T) -> Option<T>) -> Result<Tensor> {
        let (values, label, zero) = (labels.as_slice::<T>()?, &labels.layout().label, T::default());
        if !(values.contains(&zero) && values.iter().all(|value| *value >= zero)) {
            return Ok(labels);
        }
        let raised: Option<Vec<T>> = values.iter().map(|&value| plus_one(value)).collect();
        let full =
            || Error::bad_argument(format!("{label} takes every {} value, so none is left for negatives", T::DTYPE));
        Ok(Tensor::frozen(labels.shape(), &raised.ok_or_else(full)?)?.labelled(label))
    }
    match labels.dtype() {
        DType::Bool if labels.view()?.as_bytes().contains(&0) => above_zero(widened(labels)?),
        DType::Bool => Ok(labels),
        DType::U8 => raise(labels, |label: u8| label.checked_add(1)),
        DType::I8 => raise(labels, |label: i8| label.checked_add(1)),
        DType::I16 => raise(labels, |label: i16| label.checked_add(1)),
        DType::I32 => raise(labels, |label: i32| label.checked_add(1)),
        DType::I64 => raise(labels, |label: i64| label.checked_add(1)),
        DType::F16 => raise(labels, |label: f16| Some(label + f16::ONE)),
        DType::BF16 => raise(labels, |label: bf16| Some(label + bf16::ONE)),
        DType::F32 => raise(labels, |label: f32| Some(label + 1.0)),
        DType::F64 => raise(labels, |label: f64| Some(label + 1.0)),
    }
}
