//! The loaders on real heterogeneous and temporal graphs, against the lists in their files.

use crate::common;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fs::{self, File};
use std::io::BufReader;
use std::path::Path;

use common::real_data;
use hivemem::{
    Batch, Dataset, Domain, Exclude, Graph, Key, LinkNeighborLoader, Negatives, NeighborLoader, SubgraphType,
    TemporalStrategy, Tensor,
};

type Ends = [Vec<i64>; 2];
type Line = (Vec<String>, [i64; 2]);

/// A graph as its files list it. Each node has a made-up feature `h`.
struct Lists {
    nodes: Vec<(&'static str, usize)>,
    /// The relation, and the node types and the lists of its two ends.
    edges: Vec<(String, [usize; 2], Ends)>,
}

impl Lists {
    fn key(&self, node_type: usize) -> Key {
        if self.edges.len() == 1 { "h".into() } else { (self.nodes[node_type].0, "h").into() }
    }

    fn features(&self) -> Vec<Vec<f64>> {
        let mut rng = fastrand::Rng::with_seed(0);
        self.nodes.iter().map(|&(_, count)| (0..count).map(|_| rng.f64()).collect()).collect()
    }

    fn dataset(&self) -> Dataset {
        let mut graph = self.nodes.iter().fold(Graph::builder(), |graph, &(name, count)| graph.nodes(name, count));
        for (relation, [from, to], [sources, destinations]) in &self.edges {
            graph = graph.edges((self.nodes[*from].0, relation, self.nodes[*to].0), sources, destinations);
        }
        let mut data = Dataset::new(graph.build().unwrap());
        for (k, h) in self.features().iter().enumerate() {
            data.insert(self.key(k), Domain::Node, Tensor::frozen(&[h.len()], h).unwrap()).unwrap();
        }
        data
    }

    /// Two layers, each of which adds to a node the mean of its neighbours in each edge type.
    fn aggregate(&self, mut h: Vec<Vec<f64>>, edges: &[[&[i64]; 2]]) -> Vec<Vec<f64>> {
        for _ in 0..2 {
            let before = h.clone();
            for ((_, [from, to], _), [sources, destinations]) in self.edges.iter().zip(edges) {
                let mut degrees = vec![0.0; h[*to].len()];
                destinations.iter().for_each(|&node| degrees[node as usize] += 1.0);
                for (&source, &node) in sources.iter().zip(*destinations) {
                    h[*to][node as usize] += before[*from][source as usize] / degrees[node as usize];
                }
            }
        }
        h
    }

    fn assert_edges_are_the_files(&self, batch: &Batch) {
        let n_id = Vec::from_iter(batch.all_nodes().map(|nodes| nodes.n_id()));
        for ((_, types, ends), edges) in self.edges.iter().zip(batch.all_edges()) {
            for end in [0, 1] {
                let found = edges.edge_index()[end].iter().map(|&at| n_id[types[end]][at as usize]);
                assert!(found.eq(edges.e_id().iter().map(|&edge| ends[end][edge as usize])), "{}", edges.name());
            }
        }
    }

    /// The seeds are of the first type, and `stride` apart.
    fn assert_full_fanout_aggregates_as_the_whole_graph(&self, stride: usize) {
        let all_edges = Vec::from_iter(self.edges.iter().map(|(.., ends)| ends.each_ref().map(Vec::as_slice)));
        let (data, whole) = (self.dataset(), self.aggregate(self.features(), &all_edges));
        let (name, count) = self.nodes[0];
        let loader = NeighborLoader::builder(&data).seed_type(name).fanout([-1, -1]).shuffle(true);
        let some = loader.clone().seeds(Vec::from_iter((0..count as i64).step_by(stride))).batch_size(16);
        for loader in [loader.clone(), loader.subgraph_type(SubgraphType::Induced), some.disjoint(true)] {
            let loader = loader.build().unwrap();
            assert!(loader.len() > 1);
            for batch in loader.epoch(0).map(Result::unwrap) {
                self.assert_edges_are_the_files(&batch);
                let h = (0..self.nodes.len()).map(|k| batch.rows::<f64>(self.key(k)).unwrap().into()).collect();
                let h = self.aggregate(h, &Vec::from_iter(batch.all_edges().map(|edges| edges.edge_index())));
                for (&seed, value) in batch.n_id()[..batch.batch_size()].iter().zip(&h[0]) {
                    assert!((value - whole[0][seed as usize]).abs() < 1e-9, "node {seed}");
                }
            }
        }
    }

    fn assert_each_type_keeps_to_its_fanout(&self) {
        let (data, fanout) = (self.dataset(), |k: usize| k % 3 + 1);
        let names = data.graph().schema().edge_types().iter().map(|edge_type| edge_type.name()).enumerate();
        let loader = NeighborLoader::builder(&data).seed_type(self.nodes[0].0);
        let loader = names.fold(loader, |loader, (k, name)| loader.fanout_of(&name, [fanout(k) as i64; 2]));
        let degrees = Vec::from_iter(self.edges.iter().map(|(.., ends)| counts(&ends[1])));
        for batch in loader.build().unwrap().epoch(0).map(Result::unwrap) {
            self.assert_edges_are_the_files(&batch);
            for (k, edges) in batch.all_edges().enumerate() {
                let (nodes, taken) =
                    (batch.all_nodes().nth(self.edges[k].1[1]).unwrap(), counts(edges.edge_index()[1]));
                for (at, node) in (0..).zip(&nodes.n_id()[..nodes.num_sampled_nodes()[..2].iter().sum()]) {
                    assert_eq!(*taken.get(&at).unwrap_or(&0), fanout(k).min(*degrees[k].get(node).unwrap_or(&0)));
                }
            }
        }
    }
}

fn counts(ids: &[i64]) -> HashMap<i64, usize> {
    let mut counts = HashMap::new();
    ids.iter().for_each(|&id| *counts.entry(id).or_default() += 1);
    counts
}

/// The fields of each line that is no comment, and its ends: the `first` field and the `second`,
/// numbered as they appear.
fn read_text(path: &Path, [first, second]: [usize; 2]) -> (usize, Vec<Line>) {
    let (text, mut numbers) = (fs::read_to_string(path).unwrap(), HashMap::new());
    let lines = Vec::from_iter(text.lines().filter(|line| !line.starts_with('%')).map(|line| {
        let fields = Vec::from_iter(line.split([' ', '\t', ',']).map(String::from));
        let ends = [first, second].map(|field| {
            let next = numbers.len() as i64;
            *numbers.entry(fields[field].clone()).or_insert(next)
        });
        (fields, ends)
    }));
    (numbers.len(), lines)
}

#[test]
fn acm_is_sampled_type_by_type() {
    let Some(acm) = real_data("acm") else { return };
    let mut lists = Lists { nodes: vec![("paper", 4019), ("author", 7167), ("subject", 60)], edges: Vec::new() };
    for k in [1, 2] {
        let file = File::open(acm.join(format!("edge_index__paper__to__{}.npy", lists.nodes[k].0))).unwrap();
        let ends: Vec<i64> = npyz::NpyFile::new(BufReader::new(file)).unwrap().into_vec().unwrap();
        let (papers, others) = ends.split_at(ends.len() / 2);
        lists.edges.push(("to".into(), [0, k], [papers.into(), others.into()]));
        lists.edges.push(("rev_to".into(), [k, 0], [others.into(), papers.into()]));
    }
    lists.assert_full_fanout_aggregates_as_the_whole_graph(50);
    lists.assert_each_type_keeps_to_its_fanout();

    // Every edge has its reverse, so those that a bidirectional batch adds have true IDs too.
    let data = lists.dataset();
    let loader = NeighborLoader::builder(&data).seed_type("author").fanout([2, 2]);
    for batch in loader.subgraph_type(SubgraphType::Bidirectional).build().unwrap().epoch(0).map(Result::unwrap) {
        lists.assert_edges_are_the_files(&batch);
        let ids = |name| HashSet::<&i64>::from_iter(batch.edges(name).unwrap().e_id());
        assert!(ids("paper:to:author") == ids("author:rev_to:paper") && !ids("paper:to:author").is_empty());
    }
}

#[test]
fn wn18rr_is_sampled_in_its_eleven_relations() {
    let Some(wn18rr) = real_data("wn18rr") else { return };
    let ((nodes, lines), mut relations) = (read_text(&wn18rr.join("train.txt"), [0, 2]), BTreeMap::<_, Ends>::new());
    for (fields, ends) in lines {
        relations.entry(fields[1].clone()).or_default().iter_mut().zip(ends).for_each(|(list, end)| list.push(end));
    }
    assert_eq!((nodes, relations.len()), (40_559, 11));
    let edges = relations.into_iter().map(|(relation, ends)| (relation, [0, 0], ends)).collect();
    let lists = Lists { nodes: vec![("synset", nodes)], edges };
    lists.assert_full_fanout_aggregates_as_the_whole_graph(20);
    lists.assert_each_type_keeps_to_its_fanout();
}

fn check_temporal(path: &Path, edges: usize, tensor: impl Fn(&[f64]) -> Tensor) {
    let (nodes, lines) = read_text(path, [0, 1]);
    let times = Vec::from_iter(lines.iter().map(|(fields, _)| fields[3].parse::<f64>().unwrap()));
    let ends = [0, 1].map(|end| Vec::from_iter(lines.iter().map(|(_, ends)| ends[end])));
    let lists = Lists { nodes: vec![("user", nodes)], edges: vec![("to".into(), [0, 0], ends.clone())] };
    lists.assert_full_fanout_aggregates_as_the_whole_graph(20);
    let mut data = lists.dataset();
    data.insert("time", Domain::Edge, tensor(&times)).unwrap();
    // How much earlier each edge of a batch is than the edge whose time its seed has.
    let leads = |batch: &Batch| {
        lists.assert_edges_are_the_files(batch);
        let seed_of = |at: &i64| batch.input_id()[batch.batch().unwrap()[*at as usize] as usize] as usize;
        let [sources, destinations] = batch.edge_index();
        assert!(sources.iter().map(seed_of).eq(destinations.iter().map(seed_of)));
        Vec::from_iter(
            destinations.iter().zip(batch.e_id()).map(|(at, &edge)| times[seed_of(at)] - times[edge as usize]),
        )
    };

    // Each receiver at the time of each message, whose latest edge is therefore at that very time.
    let receivers = NeighborLoader::builder(&data).seeds(&ends[1]).time("time").seed_times(tensor(&times));
    let mut sampled = 0;
    for batch in receivers.clone().fanout([5, 5]).shuffle(true).build().unwrap().epoch(0).map(Result::unwrap) {
        assert!(leads(&batch).iter().all(|&lead| lead >= 0.0));
        sampled += batch.e_id().len();
    }
    assert!(times.len() == edges && sampled > 10 * edges);
    for batch in receivers.fanout([1]).temporal_strategy(TemporalStrategy::Last).build().unwrap().epoch(0) {
        assert!(batch.is_ok_and(|batch| leads(&batch) == vec![0.0; batch.batch_size()]));
    }

    let links = LinkNeighborLoader::builder(&data).fanout([4, 2]).time("time").strictly_before(true).shuffle(true);
    let links = links.negatives(Negatives::binary(1.0).reject_true_edges(true)).exclude(Exclude::SeedsAndReverses);
    let pair = |edge: &i64| [0, 1].map(|end| ends[end][*edge as usize]);
    let true_edges = HashSet::<[i64; 2]>::from_iter((0..edges as i64).map(|edge| pair(&edge)));
    for batch in links.build().unwrap().epoch(0).map(Result::unwrap) {
        assert!(leads(&batch).iter().all(|&lead| lead > 0.0));
        let seeds = HashSet::<[i64; 2]>::from_iter(batch.input_id().iter().map(pair));
        assert!(
            batch
                .e_id()
                .iter()
                .map(pair)
                .all(|[from, to]| !seeds.contains(&[from, to]) && !seeds.contains(&[to, from]))
        );
        let link = |i: usize| batch.edge_label_index().unwrap().map(|end| batch.n_id()[end[i] as usize]);
        assert!((0..2 * batch.batch_size()).all(|i| true_edges.contains(&link(i)) == (i < batch.batch_size())));
    }
}

#[test]
fn no_uci_message_is_later_than_its_seed() {
    let Some(folder) = real_data("uci-messages") else { return };
    let whole = |times: &[f64]| Tensor::frozen(&[times.len()], &Vec::from_iter(times.iter().map(|&time| time as i64)));
    check_temporal(&folder.join("uci"), 59_835, |times| whole(times).unwrap());
}

#[test]
fn no_bitcoin_rating_is_later_than_its_seed_by_even_a_fraction() {
    let Some(folder) = real_data("bitcoin-otc") else { return };
    let path = folder.join("soc-sign-bitcoinotc.csv");
    check_temporal(&path, 35_592, |times| Tensor::frozen(&[times.len()], times).unwrap());
}
