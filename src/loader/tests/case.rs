//! Small random graphs and options, as plain lists.

use fastrand::Rng;

use crate::{Dataset, Direction, Domain, Element, Graph, Key, LoaderBuilder, SubgraphType, TemporalStrategy, Tensor};

#[derive(Debug)]
pub struct NodeList {
    pub name: String,
    pub count: usize,
    pub times: Option<Vec<f64>>,
}

#[derive(Debug)]
pub struct EdgeList {
    pub name: String,
    /// The node types of the sources and of the destinations.
    pub types: [usize; 2],
    pub ends: [Vec<i64>; 2],
    pub times: Option<Vec<f64>>,
    pub weights: Option<Vec<f64>>,
    pub fanout: Vec<i64>,
    pub reverse: Option<usize>,
}

/// What decides which edges are likely, or allowed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Bias {
    None,
    Weights,
    NodeTime,
    EdgeTime,
    BothTimes,
}

impl Bias {
    fn is_temporal(self) -> bool {
        matches!(self, Self::NodeTime | Self::EdgeTime | Self::BothTimes)
    }
}

#[derive(Debug)]
pub struct Case {
    pub nodes: Vec<NodeList>,
    pub edges: Vec<EdgeList>,
    pub bias: Bias,
    pub hops: usize,
    pub direction: Direction,
    pub replace: bool,
    pub labor: bool,
    pub disjoint: bool,
    pub last: bool,
    pub strictly_before: bool,
    pub window: Option<f64>,
}

/// Some IDs are far more likely than others, which makes for hubs, loops, repeats and isolated nodes.
pub fn ids(rng: &mut Rng, len: usize, count: usize) -> Vec<i64> {
    (0..len).map(|_| (rng.f64().powi(3) * count as f64) as i64).collect()
}

/// Few enough that many are equal. They are whole, in quarters, or too large for 32 bits.
pub fn times(rng: &mut Rng, len: usize, unit: f64) -> Vec<f64> {
    (0..len).map(|_| f64::from(rng.i32(-5..6)) * unit).collect()
}

impl Case {
    /// The first node type and the first edge type have members. Any other may be empty.
    pub fn new(rng: &mut Rng, bias: Bias) -> (Self, f64) {
        let (homogeneous, hops) = (rng.u8(..3) == 0, rng.usize(..4));
        let unit = [1.0, 0.25, 1e10][rng.usize(..3)];
        let nodes = Vec::from_iter((0..if homogeneous { 1 } else { rng.usize(1..4) }).map(|k| {
            let count = if k > 0 && rng.u8(..5) == 0 { 0 } else { rng.usize(1..25) };
            let timed = matches!(bias, Bias::NodeTime | Bias::BothTimes) && (k == 0 || rng.bool());
            NodeList { name: format!("n{k}"), count, times: timed.then(|| times(rng, count, unit)) }
        }));

        let mut edges: Vec<EdgeList> = Vec::new();
        while edges.len() < if homogeneous { 1 } else { 4 } {
            let (k, one, other) = (edges.len(), rng.usize(..nodes.len()), rng.usize(..nodes.len()));
            let types = if k == 0 && nodes[one].count * nodes[other].count == 0 { [0, 0] } else { [one, other] };
            if !homogeneous && (types[0] != types[1] || rng.bool()) {
                edges.push(EdgeList::new(rng, &nodes, (format!("r{k}"), types), Some(k + 1), k == 0));
                edges.push(EdgeList::new(rng, &nodes, (format!("rev_r{k}"), [types[1], types[0]]), Some(k), false));
            } else {
                edges.push(EdgeList::new(rng, &nodes, (format!("r{k}"), types), Some(k), k == 0));
            }
        }
        if nodes.len() > 1 && rng.bool() {
            edges.push(EdgeList::new(rng, &nodes, ("one_way".into(), [0, 1]), None, false));
        }
        let mut timed = Vec::new();
        for (k, list) in edges.iter_mut().enumerate() {
            let (len, has_tensor) = (list.ends[0].len(), k == 0 || rng.bool());
            list.fanout = (0..hops).map(|_| [-1, 0, 1, 2, 2, 3, 5, 20, 70][rng.usize(..9)]).collect();
            // A type has times if its reverse has.
            timed.push(list.reverse.filter(|&reverse| reverse < k).map_or(has_tensor, |reverse| timed[reverse]));
            list.times = (matches!(bias, Bias::EdgeTime | Bias::BothTimes) && timed[k]).then(|| times(rng, len, unit));
            let weight = |_| [0.0, 0.0, 1e-300, 1e-12, 0.5, 1.0, 1.0, 3.0, 1e300][rng.usize(..9)];
            list.weights = (bias == Bias::Weights && has_tensor).then(|| (0..len).map(weight).collect());
        }

        let (temporal, replace) = (bias.is_temporal(), rng.u8(..4) == 0);
        let case = Self {
            nodes,
            edges,
            bias,
            hops,
            direction: if rng.bool() { Direction::In } else { Direction::Out },
            replace,
            labor: !replace && rng.u8(..3) == 0,
            disjoint: temporal || rng.u8(..3) == 0,
            last: temporal && rng.bool(),
            strictly_before: temporal && rng.bool(),
            window: (temporal && rng.u8(..3) == 0).then(|| f64::from(rng.u8(..12)) / 2.0 * unit),
        };
        (case, unit)
    }

    pub fn is_temporal(&self) -> bool {
        self.bias.is_temporal()
    }

    pub fn key(&self, group: &str, name: &str) -> Key {
        if self.nodes.len() == 1 && self.edges.len() == 1 { name.into() } else { (group, name).into() }
    }

    /// Every type has a tensor `node number` or `edge number`, whose rows are one more than their IDs.
    pub fn dataset(&self, rng: &mut Rng) -> Dataset {
        let mut graph = self.nodes.iter().fold(Graph::builder(), |graph, list| graph.nodes(&list.name, list.count));
        for EdgeList { name, ends, .. } in &self.edges {
            let parts = Vec::from_iter(name.split(':'));
            graph = graph.edges((parts[0], parts[1], parts[2]), &ends[0], &ends[1]);
        }
        graph.wide = [rng.bool(), rng.bool()];
        let mut data = Dataset::new(graph.build().unwrap());
        let is_homogeneous = data.graph().schema().is_homogeneous();
        let nodes = self.nodes.iter().map(|list| (Domain::Node, &list.name, list.count, &list.times, &None));
        let edges =
            self.edges.iter().map(|list| (Domain::Edge, &list.name, list.ends[0].len(), &list.times, &list.weights));
        for (domain, group, count, times, weights) in nodes.chain(edges) {
            let mut insert = |name: &str, tensor| data.insert(self.key(group, name), domain, tensor).unwrap();
            insert(&format!("{domain} number"), tensor(&Vec::from_iter(1..=count as i64)));
            let is_prefixed = domain == Domain::Node && self.bias == Bias::BothTimes && (is_homogeneous || rng.bool());
            times.iter().for_each(|times| insert(if is_prefixed { "node_t" } else { "t" }, time_tensor(times)));
            weights.iter().for_each(|weights| insert("w", tensor(weights)));
        }
        data
    }

    pub fn configure<'a, K>(&self, mut loader: LoaderBuilder<'a, K>, shape: SubgraphType) -> LoaderBuilder<'a, K> {
        loader = loader.fanout(self.edges[0].fanout.clone());
        loader = self.edges[1..].iter().fold(loader, |loader, list| loader.fanout_of(&list.name, list.fanout.clone()));
        // A few random edges may happen to look like the reverses of another type's, unless theirs is declared.
        let is_own_reverse = |&(k, list): &(usize, &EdgeList)| list.reverse == Some(k);
        if let [(0, first), _, ..] = Vec::from_iter(self.edges.iter().enumerate().filter(is_own_reverse))[..] {
            loader = loader.reverse_types(&first.name, &first.name);
        }
        loader = loader.direction(self.direction).replace(self.replace).labor(self.labor).subgraph_type(shape);
        let strategy = if self.last { TemporalStrategy::Last } else { TemporalStrategy::Uniform };
        loader = loader.temporal_strategy(strategy).strictly_before(self.strictly_before).batch_size(5).workers(0);
        match self.bias {
            Bias::None => loader.disjoint(self.disjoint),
            Bias::Weights => loader.disjoint(self.disjoint).weights("w"),
            Bias::NodeTime | Bias::EdgeTime | Bias::BothTimes => loader.time("t").time_window(self.window),
        }
    }
}

impl EdgeList {
    fn new(
        rng: &mut Rng,
        nodes: &[NodeList],
        (relation, types): (String, [usize; 2]),
        reverse: Option<usize>,
        filled: bool,
    ) -> Self {
        let [from, to] = types.map(|k| &nodes[k]);
        let empty = from.count * to.count == 0 || !filled && rng.u8(..6) == 0;
        let most = if rng.u8(..4) == 0 { 250 } else { 50 };
        let len = if empty { 0 } else { rng.usize(1..most) };
        let (name, ends) =
            (format!("{}:{relation}:{}", from.name, to.name), [from, to].map(|end| ids(rng, len, end.count)));
        Self { name, types, ends, times: None, weights: None, fanout: Vec::new(), reverse }
    }
}

pub fn tensor<T: Element>(values: &[T]) -> Tensor {
    Tensor::frozen(&[values.len()], values).unwrap()
}

/// Integers, where the times are whole.
pub fn time_tensor(times: &[f64]) -> Tensor {
    if times.iter().any(|time| time.fract() != 0.0) {
        return tensor(times);
    }
    tensor(&Vec::from_iter(times.iter().map(|&time| time as i64)))
}
