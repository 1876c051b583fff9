//! Splitting the edges of one type, with their reverses, into three datasets.

use super::edges::EdgeList;
use super::negatives::{Candidates, Negatives, pair_key};
use super::sides::{self, Rule, Side, Split};
use super::subgraph::KeptEdges;
use crate::dataset::Dataset;
use crate::error::{Error, List, Result};
use crate::graph::Graph;
use crate::graph::index::{Clock, Number, Numbers};
use crate::loader::guides;
use crate::os::memory::buffer::Buffer;
use crate::random::Rng;
use crate::sample::{Reverses, Times};
use crate::schema::{Domain, Key};
use crate::store::Store;
use crate::tensor::Tensor;

const LABEL_TENSORS: [&str; 3] = ["edge_label_index", "edge_label", "edge_label_time"];

#[derive(Clone, Debug)]
pub(super) struct LinkOptions {
    /// For each link of each side.
    pub negatives: [f64; 3],
    /// What the user says, which may be that there is none.
    pub reverse_type: Option<Option<String>>,
}

/// The edges of the type that is split.
struct Links {
    list: EdgeList,
    is_within_one_type: bool,
    /// The [`pair_key`] of each edge and then its ID, in order.
    by_pair: Buffer<[i64; 3]>,
    /// Whether each edge has its reverse in the same type, so that the two are one link.
    is_undirected: bool,
}

/// The times that bear on an edge of one type.
struct EdgeTimes<'a> {
    own: Option<Numbers<'a>>,
    of_ends: [Option<Numbers<'a>>; 2],
    clock: Clock,
}

pub(super) fn split(
    data: &Dataset,
    edge_type: usize,
    rule: &Rule,
    options: &LinkOptions,
    rng: &mut Rng,
) -> Result<Split<Dataset>> {
    if let Some(ratio) = options.negatives.iter().find(|ratio| !(**ratio >= 0.0 && ratio.is_finite())) {
        return Err(Error::bad_argument(format!("the ratio of negatives is finite and not below 0, unlike {ratio}")));
    }
    let (graph, schema) = (data.graph(), data.graph().schema());
    let type_name = schema.edge_types()[edge_type].name();
    let declared =
        Vec::from_iter(options.reverse_type.iter().flatten().map(|other| [type_name.clone(), other.clone()]));
    let (reverses, links) = (Reverses::new(schema, &declared)?, Links::new(graph, edge_type)?);

    let (times, sides) = match rule {
        Rule::Random(shares) => {
            let reverse_types = reverse_types(graph, edge_type, &reverses, options)?;
            (None, sides_at_random(graph, (edge_type, &links), &reverse_types, *shares, rng)?)
        }
        Rule::Latest(name, _) | Rule::AtTimes(name, _) => {
            let times = guides::times(data, name, &reverses)?;
            let sides = sides_by_time(graph, (edge_type, &links), &times, rule)?;
            (Some(times), sides)
        }
    };
    let Some(own_sides) = &sides[edge_type] else {
        return Err(Error::bad_argument(format!("neither the edges of {type_name:?} nor their ends have those times")));
    };
    let times = times.as_ref().map(|times| EdgeTimes::new(graph, edge_type, times)).transpose()?;
    let mut negatives = Negatives {
        ends: [0, 1].map(|end| candidates(graph, edge_type, end, times.as_ref())),
        is_within_one_type: links.is_within_one_type,
        is_link: |pair| links.edge_between(pair).is_some(),
        drawn: Default::default(),
    };

    let before_val = data.with_edges(&edges_up_to(graph, &sides, Side::Train)?)?;
    let before_test = data.with_edges(&edges_up_to(graph, &sides, Side::Val)?)?;
    Split::try_from_fn(|side| {
        let positives = Vec::from_iter(links.listed().filter(|&edge| own_sides[edge] == side).map(|edge| edge as i64));
        let count = (positives.len() as f64 * options.negatives[side as usize]).ceil() as usize;
        // A negative has the time of the link that it follows from.
        let time_of = |at: usize| Some(times.as_ref()?.of(&links.list, positives[at % positives.len()] as usize));
        let tick_of = |at: usize| time_of(at).zip(times.as_ref()).map_or(0, |(time, times)| times.clock.tick(time));
        let mut ends = links.list.ends_of(&positives);
        negatives.draw((0..count).map(tick_of), rng, &mut ends)?;

        let all = ends[0].len();
        let labels = Vec::from_iter((0..all).map(|at| f32::from(at < positives.len())));
        let mut tensors = vec![Tensor::frozen(&[2, all], &ends.concat())?, Tensor::frozen(&[all], &labels)?];
        tensors.extend(times.as_ref().map(|times| tensor_of(times.clock, (0..all).filter_map(time_of))).transpose()?);
        let group = (!schema.is_homogeneous()).then_some(type_name.as_str());
        labelled(if side == Side::Test { &before_test } else { &before_val }, group, tensors)
    })
}

impl Links {
    fn new(graph: &Graph, edge_type: usize) -> Result<Self> {
        let (list, [source_type, destination_type]) = (EdgeList::of(graph, edge_type)?, graph.schema().ends(edge_type));
        let is_within_one_type = source_type == destination_type;
        let mut by_pair = Buffer::<[i64; 3]>::zeroed(list.len(), "splitting links")?;
        for (edge, entry) in by_pair.iter_mut().enumerate() {
            let [first, second] = pair_key(list.ends(edge), is_within_one_type);
            *entry = [first, second, edge as i64];
        }
        by_pair.sort_unstable();
        let mut links = Self { list, is_within_one_type, by_pair, is_undirected: false };
        let direction = |&[_, _, edge]: &[i64; 3]| {
            let [source, destination] = links.list.ends(edge as usize);
            (destination - source).signum()
        };
        links.is_undirected =
            is_within_one_type && links.pairs().all(|pair| pair.iter().map(direction).sum::<i64>() == 0);
        Ok(links)
    }

    fn pairs(&self) -> impl Iterator<Item = &[[i64; 3]]> {
        self.by_pair.chunk_by(|a, b| a[..2] == b[..2])
    }

    /// The IDs of the edges that are links to predict.
    fn listed(&self) -> impl Iterator<Item = usize> {
        (0..self.list.len()).filter(|&edge| !self.is_undirected || self.list.ends(edge).is_sorted())
    }

    /// The ID of an edge that has this [`pair_key`].
    fn edge_between(&self, pair: [i64; 2]) -> Option<usize> {
        let at = self.by_pair.binary_search_by_key(&pair, |&[first, second, _]| [first, second]).ok()?;
        Some(self.by_pair[at][2] as usize)
    }
}

impl<'a> EdgeTimes<'a> {
    fn new(graph: &Graph, edge_type: usize, times: &'a Times) -> Result<Self> {
        let numbers = |tensor: &'a Option<Tensor>| tensor.as_ref().map(Numbers::new).transpose();
        let [sources, destinations] =
            graph.schema().ends(edge_type).map(|node_type| numbers(&times.of_nodes[node_type]));
        Ok(Self { own: numbers(&times.of_edges[edge_type])?, of_ends: [sources?, destinations?], clock: times.clock })
    }

    fn exist(&self) -> bool {
        self.own.is_some() || self.of_ends.iter().any(Option::is_some)
    }

    /// The latest of an edge's times.
    fn of(&self, list: &EdgeList, edge: usize) -> Number {
        let of_ends =
            self.of_ends.iter().zip(list.ends(edge)).filter_map(|(times, node)| Some((*times)?.get(node as usize)));
        let all = of_ends.chain(self.own.map(|times| times.get(edge)));
        all.max_by_key(|&time| self.clock.tick(time)).unwrap_or(Number::Integer(i64::MIN))
    }
}

/// The other types that have the links' reverses.
fn reverse_types(graph: &Graph, edge_type: usize, reverses: &Reverses, options: &LinkOptions) -> Result<Vec<usize>> {
    if options.reverse_type == Some(None) {
        return Ok(Vec::new());
    }
    let mut found = reverses.all_of(graph, edge_type)?;
    found.retain(|&other| other != edge_type);
    let in_doubt = if found.is_empty() { reverses.in_doubt(graph, edge_type)? } else { Vec::new() };
    if in_doubt.is_empty() {
        return Ok(found);
    }
    Err(Error::bad_argument(format!(
        "a link's reverse must be on its side of the split, and those of {:?} may be among {}; give the reverse type, or \
         say that there is none",
        graph.schema().edge_types()[edge_type].name(),
        List(&in_doubt)
    )))
}

/// For each edge type that is divided, the side of each edge.
type Sides = Vec<Option<Vec<Side>>>;

fn sides_at_random(
    graph: &Graph,
    (edge_type, links): (usize, &Links),
    reverse_types: &[usize],
    shares: [f64; 2],
    rng: &mut Rng,
) -> Result<Sides> {
    let (mut sides, mut own) = (vec![None; graph.schema().edge_types().len()], vec![Side::Train; links.list.len()]);
    for (pair, side) in links.pairs().zip(sides::at_random(links.pairs().count(), shares, rng)) {
        pair.iter().for_each(|&[_, _, edge]| own[edge as usize] = side);
    }
    for &reverse in reverse_types {
        let list = EdgeList::of(graph, reverse)?;
        let side = |edge: usize| {
            let [source, destination] = list.ends(edge);
            let reversed = links.edge_between(pair_key([destination, source], links.is_within_one_type));
            reversed.map_or(Side::Train, |edge| own[edge])
        };
        sides[reverse] = Some((0..list.len()).map(side).collect());
    }
    sides[edge_type] = Some(own);
    Ok(sides)
}

fn sides_by_time(graph: &Graph, (edge_type, links): (usize, &Links), times: &Times, rule: &Rule) -> Result<Sides> {
    let (clock, mut sides) = (times.clock, vec![None; graph.schema().edge_types().len()]);
    times.of_nodes.iter().chain(&times.of_edges).flatten().try_for_each(|times| clock.check(Numbers::new(times)?))?;
    let own = EdgeTimes::new(graph, edge_type, times)?;
    if !own.exist() {
        return Ok(sides);
    }
    let cuts = rule.cuts(clock, links.listed().map(|edge| clock.tick(own.of(&links.list, edge))))?;
    for (edge_type, sides) in sides.iter_mut().enumerate() {
        let times = EdgeTimes::new(graph, edge_type, times)?;
        if times.exist() {
            let list = EdgeList::of(graph, edge_type)?;
            *sides = Some((0..list.len()).map(|edge| cuts.side(clock.tick(times.of(&list, edge)))).collect());
        }
    }
    Ok(sides)
}

fn candidates(graph: &Graph, edge_type: usize, end: usize, times: Option<&EdgeTimes>) -> Candidates {
    let Some((of_nodes, clock)) = times.and_then(|times| Some((times.of_ends[end]?, times.clock))) else {
        return Candidates::All(graph.schema().node_types()[graph.schema().ends(edge_type)[end]].count);
    };
    let mut nodes = Vec::from_iter(of_nodes.iter().map(|time| clock.tick(time)).zip(0..));
    nodes.sort_unstable();
    Candidates::ByTime(nodes)
}

fn edges_up_to(graph: &Graph, sides: &Sides, last: Side) -> Result<Vec<Option<KeptEdges>>> {
    let kept = |edge_type: usize, sides: &[Side]| {
        let ids = Vec::from_iter((0..).zip(sides).filter(|&(_, &side)| side <= last).map(|(edge, _)| edge));
        Ok(KeptEdges { ends: EdgeList::of(graph, edge_type)?.ends_of(&ids), ids })
    };
    sides
        .iter()
        .enumerate()
        .map(|(edge_type, sides)| sides.as_ref().map(|sides| kept(edge_type, sides)).transpose())
        .collect()
}

fn tensor_of(clock: Clock, times: impl Iterator<Item = Number>) -> Result<Tensor> {
    if clock == Clock::Whole {
        let times = Vec::from_iter(times.map(|time| clock.tick(time)));
        return Tensor::frozen(&[times.len()], &times);
    }
    let times = Vec::from_iter(times.map(Number::to_f64));
    Tensor::frozen(&[times.len()], &times)
}

/// A dataset of its own over these tensors, with `labels` in place of any from an earlier split.
fn labelled((graph, tensors): &(Graph, Store), group: Option<&str>, labels: Vec<Tensor>) -> Result<Dataset> {
    let (keys, mut store) = (LABEL_TENSORS.map(|name| Key::within(group, name)), Store::new());
    for key in tensors.keys() {
        let entry = tensors.entry(key)?;
        if !keys.contains(key) {
            store.insert_in(entry.domain, key.clone(), entry.tensor.clone())?;
        } else if entry.domain != Domain::Other {
            return Err(Error::bad_argument(format!("a split needs the name of {}; rename it", key.label())));
        }
    }
    keys.iter().zip(labels).try_for_each(|(key, tensor)| store.insert(key, tensor))?;
    Ok(Dataset::with_store(graph.clone(), store))
}
