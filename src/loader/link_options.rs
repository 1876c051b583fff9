//! The options that only a link loader has, and their checks.

use half::{bf16, f16};
use serde::{Deserialize, Serialize};

use super::exclusion::{Exclude, Exclusion};
use super::links::{Drawing, Ends, Links};
use super::options::Options;
use super::pairs::Pairs;
use super::seeds::{PerSeed, Row, SeedList, SeedRows, SeedType};
use super::table::Table;
use super::times::Times;
use super::topology::{add_hubs, incoming};
use super::values::{Values, check_rows, widened};
use crate::dataset::Dataset;
use crate::error::{Error, Result};
use crate::graph::index;
use crate::kernel::{DType, Element};
use crate::sample::Candidates;
use crate::schema::Domain;
use crate::tensor::Tensor;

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
    pub times: Option<&'a Times>,
}

impl LinkOptions {
    pub fn key(&self) -> Option<&crate::schema::Key> {
        if let Some(Pairs::Tensor(values)) = &self.pairs { values.key() } else { None }
    }

    pub fn resolve(&self, context: &Context, exclusion: Exclusion, table: &mut Table) -> Result<(SeedList, Links)> {
        let Context { data, options, seed_type, times } = *context;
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

        let amount = self.negatives.as_ref().map(|negatives| negatives.amount);
        let rows = SeedRows { of: seed_type, count: seeds.len(table), pairs: ends.pairs(table) };
        let labels = self.labels.as_ref().map(|labels| rows.resolve(labels, "the list of labels", data, table));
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

        let own_times = times.and_then(|times| times.of(seed_type)).filter(|_| self.pairs.is_none());
        let links = Links {
            ends,
            node_types: schema.ends(edge_type),
            labels: labels.map(|(labels, row)| PerSeed { tensor: table.add([&labels]), row }),
            drawing: self
                .negatives
                .as_ref()
                .map(|negatives| negatives.resolve(context, &end_types, table))
                .transpose()?,
            exclusion,
            own_times: own_times.map(|times| table.add([times])),
        };
        Ok((seeds, links))
    }
}

impl Negatives {
    fn resolve(&self, context: &Context, end_types: &[SeedType; 2], table: &mut Table) -> Result<Drawing> {
        let Context { data, seed_type, times, .. } = *context;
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
            let timed = times.and_then(|times| Some((times.of(of)?, times.clock)));
            let index = Candidates::index(timed, weights.transpose()?.as_ref())?;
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
