//! The methods other than neighbour sampling: what their batches hold, and what they refuse.

use crate::common;

use std::collections::BTreeSet;
use std::fs;

use common::shop::shop;
use common::{file_names, hivemem, run};
use hivemem::{
    Batch, Clusters, Communities, Dataset, Domain, Graph, GraphSaint, Hgt, MetaPath2Vec, NeighborLoader,
    NeighborLoaderBuilder, Node2Vec, OpenOptions, Partitioner, SamplerProgram, SamplingMethod, Shadow, Tensor, Walks,
};
use safetensors::SafeTensors;

const THERE_AND_BACK: [&str; 2] = ["user:buys:item", "item:rev_buys:user"];

pub fn ids<'a>(batch: &'a Batch, name: &str) -> &'a [i64] {
    batch.array(name).unwrap().as_slice().unwrap()
}

fn loader(data: &Dataset, method: impl Into<SamplingMethod>) -> NeighborLoaderBuilder<'_> {
    NeighborLoader::builder(data).method(method)
}

fn epoch(loader: NeighborLoaderBuilder) -> Vec<Batch> {
    loader.build().unwrap().epoch(0).map(Result::unwrap).collect()
}

/// A partitioned graph with loops, repeated edges, dead ends and a hub, and its sources and destinations.
fn rough_graph() -> (Dataset, [Vec<i64>; 2]) {
    const NODES: i64 = 3000;
    let mut rng = fastrand::Rng::with_seed(3);
    let sources = Vec::from_iter((0..30_000).map(|_| rng.i64(0..NODES - 100)));
    let destinations = Vec::from_iter((0..30_000).map(|edge| if edge % 3 == 0 { 7 } else { rng.i64(0..NODES) }));
    let mut data = Dataset::new(Graph::from_edges(NODES as usize, &sources, &destinations).unwrap());
    data.insert("x", Domain::Node, Tensor::frozen(&[NODES as usize], &Vec::from_iter(0..NODES)).unwrap()).unwrap();
    Partitioner::new(40).partition(&mut data).unwrap();
    (data, [sources, destinations])
}

/// The places and IDs of every edge among these nodes, in order. The first node has the place `first`.
fn edges_among(nodes: &[i64], first: usize, [sources, destinations]: &[Vec<i64>; 2]) -> Vec<[i64; 3]> {
    let mut places = vec![None; 3000];
    nodes.iter().zip(first as i64..).for_each(|(&node, place)| places[node as usize] = Some(place));
    let placed =
        |edge: usize| Some([places[sources[edge] as usize]?, places[destinations[edge] as usize]?, edge as i64]);
    Vec::from_iter(BTreeSet::from_iter((0..sources.len()).filter_map(placed)))
}

fn edges_of(batch: &Batch) -> Vec<[i64; 3]> {
    let [sources, destinations] = batch.edge_index();
    (0..sources.len()).map(|i| [sources[i], destinations[i], batch.e_id()[i]]).collect()
}

#[test]
fn clusters_have_every_node_once_with_all_the_edges_among_their_parts() {
    let (data, lists) = rough_graph();
    let owners = data.tensor(Dataset::OWNERS).unwrap().as_slice::<i16>().unwrap();
    let mut seen = Vec::new();
    for shard in 0..2 {
        for batch in epoch(loader(&data, Clusters::new()).batch_size(3).shuffle(true).shard_of(shard, 2)) {
            let of_part = |&part: &i64| (0..3000).filter(move |&node| i64::from(owners[node as usize]) == part);
            assert_eq!(batch.n_id(), Vec::from_iter(batch.input_id().iter().flat_map(of_part)));
            assert_eq!(edges_of(&batch), edges_among(batch.n_id(), 0, &lists));
            assert_eq!(batch.rows::<i64>("x").unwrap(), batch.n_id());
            seen.extend_from_slice(batch.n_id());
        }
    }
    seen.sort_unstable();
    assert!(seen.into_iter().eq(0..3000));

    let by_destination = loader(&data, Clusters::new().by_destination(true)).build().unwrap();
    let batch = by_destination.sample([5, 2, 5]).unwrap();
    assert_eq!(batch.n_id(), by_destination.sample([5, 2]).unwrap().n_id());
    let mut expected = edges_among(batch.n_id(), 0, &lists);
    expected.sort_by_key(|edge| edge[1]);
    assert_eq!(edges_of(&batch), expected);
}

#[test]
fn graph_saint_gives_induced_subgraphs_in_as_many_steps_for_each_shard() {
    let (data, lists) = rough_graph();
    for (method, most) in [(GraphSaint::nodes(), 1), (GraphSaint::edges(), 2), (GraphSaint::walks(3), 4)] {
        for draws in [2, 200] {
            let share = |shard| epoch(loader(&data, method.steps(5)).batch_size(draws).shard_of(shard, 2));
            let batches = Vec::from_iter((0..2).flat_map(share));
            assert_eq!(BTreeSet::from_iter(batches.iter().map(Batch::n_id)).len(), 6);
            for batch in batches {
                assert!(batch.n_id().is_sorted_by(|one, next| one < next) && batch.n_id().len() <= most * draws);
                assert_eq!(edges_of(&batch), edges_among(batch.n_id(), 0, &lists));
            }
        }
    }
}

#[test]
fn shadow_gives_each_seed_the_subgraph_among_the_nodes_that_it_reaches() {
    let (data, lists) = rough_graph();
    let seeds = [7, 20, 2999, 20];
    for (depth, neighbors) in [(0, 5), (1, 3), (2, 4), (2, -1)] {
        let batch = loader(&data, Shadow::new(depth, neighbors)).build().unwrap().sample(seeds).unwrap();
        let mut expected = Vec::new();
        for (number, (bounds, &seed)) in ids(&batch, "ptr").windows(2).zip(&seeds).enumerate() {
            let range = bounds[0] as usize..bounds[1] as usize;
            let (nodes, mut near) = (&batch.n_id()[range.clone()], BTreeSet::from([seed]));
            for _ in 0..depth {
                let entering = (0..30_000).filter(|&edge| near.contains(&lists[1][edge]));
                near.extend(Vec::from_iter(entering.map(|edge| lists[0][edge])));
            }
            assert!(nodes.is_sorted_by(|one, next| one < next) && nodes.iter().all(|node| near.contains(node)));
            assert!(if neighbors < 0 { nodes.len() == near.len() } else { nodes.len() <= 21 });
            assert_eq!(batch.n_id()[ids(&batch, "root_n_id")[number] as usize], seed);
            assert!(batch.batch().unwrap()[range.clone()].iter().all(|&of| of == number as i64));
            expected.extend(edges_among(nodes, range.start, &lists));
        }
        assert_eq!(edges_of(&batch), expected);
    }
}

#[test]
fn hgt_adds_so_many_nodes_of_each_type_and_the_edges_among_them() {
    let data = shop();
    let method = Hgt::new([30, 20]).samples_of("item", [0, 50]);
    let batch = loader(&data, method).seed_type("user").build().unwrap().sample(Vec::from_iter(0..10)).unwrap();
    let [users, items] = ["user", "item"].map(|name| batch.nodes(name).unwrap());
    assert_eq!([users.num_sampled_nodes(), items.num_sampled_nodes()], [[10, 30, 20], [0, 0, 50]]);
    assert_eq!(users.n_id()[..10], Vec::from_iter(0..10));
    assert_eq!([users, items].map(|nodes| BTreeSet::from_iter(nodes.n_id()).len()), [60, 50]);
    // A neighbour loader with no hops gives all the edges among its seeds, and no node here has 50.
    let induced = NeighborLoader::builder(&data).fanout([]).subgraph_type(hivemem::SubgraphType::Induced);
    let all = induced.seed_type("user").build().unwrap().sample(users.n_id()).unwrap();
    let [ours, expected] = [&batch, &all].map(|batch| batch.edges("user:knows:user").unwrap());
    assert_eq!((ours.e_id(), ours.edge_index()), (expected.e_id(), expected.edge_index()));

    let (rough, lists) = rough_graph();
    let batch = loader(&rough, Hgt::new([3000, 3000, 3000])).build().unwrap().sample([7]).unwrap();
    let all = BTreeSet::from_iter(edges_among(batch.n_id(), 0, &lists));
    assert!(edges_of(&batch).iter().all(|edge| all.contains(edge)));
    assert!((1..=50).contains(&batch.edge_index()[1].iter().filter(|&&place| place == 0).count()));
}

#[test]
fn walks_come_as_windows_in_the_order_of_their_offsets() {
    let path = Dataset::new(Graph::from_edges(5, &[0, 1, 2, 3], &[1, 2, 3, 4]).unwrap());
    let walks = Walks::new(3).context_size(3).walks_per_node(2).negative_walks(3);
    for method in [Node2Vec::new(walks), Node2Vec::new(walks).bias(0.1, 3.0)] {
        let batch = loader(&path, method).build().unwrap().sample([0, 3]).unwrap();
        let windows = [[0, 1, 2, 3, 4, 4].repeat(2), [1, 2, 3, 4, 4, 4].repeat(2)].concat();
        assert_eq!((ids(&batch, "walks"), batch.n_id()), (&windows[..], &[0, 3][..]));
        let (first, second) = ids(&batch, "negative_walks").split_at(12 * 3);
        assert!(first.iter().step_by(3).eq([0, 3].repeat(6).iter()));
        assert!(first.chunks(3).zip(second.chunks(3)).all(|(first, second)| first[1..] == second[..2]));
    }
}

#[test]
fn a_metapath_numbers_types_by_their_names_and_fills_dead_ends() {
    let graph = Graph::builder().nodes("user", 3).nodes("other", 9).nodes("item", 2);
    let graph = graph.edges(("user", "buys", "item"), &[0, 1], &[0, 1]).edges(("item", "rev_buys", "user"), &[0], &[1]);
    let data = Dataset::new(graph.build().unwrap());
    let method = MetaPath2Vec::new(THERE_AND_BACK, Walks::new(4).negative_walks(50));
    let [batch] = &epoch(loader(&data, method))[..] else { panic!() };
    assert_eq!(ids(batch, "walks"), [[2, 0, 3, 1, 5], [3, 1, 5, 5, 5], [4, 5, 5, 5, 5]].concat());
    for place in 0..5 {
        let nodes = BTreeSet::from_iter(ids(batch, "negative_walks")[place..].iter().step_by(5).copied());
        assert!(nodes.into_iter().eq(if place % 2 == 0 { 2..5 } else { 0..2 }));
    }
}

/// Each method, with the flags that choose it.
fn methods() -> Vec<(SamplingMethod, &'static str)> {
    let walks = Walks::new(5).context_size(3).walks_per_node(2).negative_walks(2);
    vec![
        (Clusters::new().into(), "clusters"),
        (GraphSaint::nodes().steps(4).coverage(2).into(), "graph-saint --steps 4 --coverage 2"),
        (GraphSaint::edges().steps(4).into(), "graph-saint --steps 4 --draw edges"),
        (GraphSaint::walks(2).steps(4).into(), "graph-saint --steps 4 --draw walks --walk-length 2"),
        (Shadow::new(2, 3).replace(true).into(), "shadow --depth 2 --neighbors 3 --replace"),
        (Hgt::new([9, 9]).into(), "hgt --samples 1,1 --samples-of _N=9,9"),
        (
            Node2Vec::new(walks).bias(0.5, 2.0).into(),
            "node2vec --walk-length 5 --context-size 3 --walks-per-node 2 --negative-walks 2 --p 0.5 --q 2",
        ),
        (MetaPath2Vec::new(["_N:_E:_N"], Walks::new(4)).into(), "metapath2vec --metapath _N:_E:_N --walk-length 4"),
    ]
}

fn contents(batch: &Batch) -> Vec<(String, Vec<u8>)> {
    batch.arrays().chain(batch.tensors()).map(|(key, view)| (key.name().into(), view.as_bytes().into())).collect()
}

#[test]
fn batches_are_the_same_from_any_workers_from_disk_and_from_the_command() {
    let (mut data, folder) = (Communities::new().nodes(200).generate().unwrap(), tempfile::tempdir().unwrap());
    Partitioner::new(100).partition(&mut data).unwrap();
    data.save(&folder).unwrap();
    let on_disk = OpenOptions::new().on_disk("x").memory_budget(20_000).open(&folder).unwrap();
    for (method, flags) in methods() {
        let options = |data| loader(data, method.clone()).batch_size(50).shuffle(true).random_seed(5);
        let all = |loader| Vec::from_iter(epoch(loader).iter().map(contents));
        let expected = all(options(&data).workers(0));
        assert!(expected.len() > 1 && expected != all(options(&data).random_seed(6)), "{flags}");
        assert!(expected == all(options(&on_disk).workers(3)), "{flags}");
        let samplers = SamplerProgram::new(env!("CARGO_BIN_EXE_hivemem"));
        assert!(expected == all(options(&data).workers(1).processes(samplers)), "{flags}");

        let out = tempfile::tempdir().unwrap();
        let line = format!("sample {{}} --out {{}} --batch-size 50 --seed 5 --method {flags}");
        run(hivemem(&line, &[folder.path(), out.path()])).text();
        let file = fs::read(out.path().join(&file_names(out.path())[0])).unwrap();
        let file = SafeTensors::deserialize(&file).unwrap();
        assert!(expected[0].iter().all(|(name, bytes)| file.tensor(name).unwrap().data() == bytes), "{flags}");
    }
}

#[test]
fn options_that_do_not_suit_a_method_are_refused_by_name() {
    let (mut data, typed) = (Communities::new().nodes(50).generate().unwrap(), shop());
    data.insert("negative", Domain::Node, Tensor::frozen(&[50], &[-1_i32; 50]).unwrap()).unwrap();
    let edgeless = Dataset::new(Graph::from_edges(3, &[], &[]).unwrap());
    let (shadow, walks) = (Shadow::new(2, 3), Walks::new(3));
    let cases = [
        (loader(&data, shadow).fanout([2]), "a fanout is an option of neighbour sampling"),
        (NeighborLoader::builder(&data).labor(true).method(shadow), "LABOR is an option"),
        (loader(&data, shadow).time("y"), "ShaDow cannot follow times"),
        (loader(&data, shadow).weights("y"), "cannot follow weights"),
        (loader(&data, shadow).aggregate("x", hivemem::Aggregate::Sum), "cannot aggregate"),
        (loader(&data, Shadow::new(2, -2)), "not -2"),
        (loader(&data, Shadow::new(usize::MAX, 2)), "the depth may be up to"),
        (loader(&typed, shadow), "one node type and one edge type"),
        (loader(&data, Clusters::new()), "need a partitioned dataset"),
        (loader(&data, Clusters::of("negative")), "puts node 0 in part -1"),
        (loader(&data, Clusters::of("x")), "must number the parts"),
        (loader(&data, Clusters::of("y")).seeds([8]), "8 parts"),
        (loader(&data, Clusters::of("y")).local_seeds(true), "cannot be local"),
        (loader(&data, GraphSaint::nodes()).seeds([0]), "takes no seeds"),
        (loader(&data, GraphSaint::nodes().coverage(1)).batch_size(0), "at least 1"),
        (loader(&data, GraphSaint::nodes().coverage(usize::MAX)), "the coverage may be up to"),
        (loader(&edgeless, GraphSaint::edges()), "the graph has none"),
        (loader(&data, Node2Vec::new(walks).bias(0.0, 1.0)), "p must be a finite number above 0"),
        (loader(&data, Node2Vec::new(walks).bias(1.0, f64::NAN)), "q must be"),
        (loader(&data, Node2Vec::new(walks.context_size(5))), "a walk has 4 nodes"),
        (loader(&data, Node2Vec::new(Walks::new(usize::MAX))), "a walk may have up to"),
        (loader(&typed, Hgt::new([1]).samples_of("item", [1, 2])).seed_type("user"), "one number a hop"),
        (loader(&typed, Hgt::default().samples_of("item", [1])).seed_type("user"), "\"user\" has no numbers"),
        (loader(&typed, MetaPath2Vec::new([THERE_AND_BACK[0]], walks)), "longer than the metapath"),
        (loader(&typed, MetaPath2Vec::new([THERE_AND_BACK[0]; 2], walks)), "in the metapath"),
        (loader(&typed, MetaPath2Vec::new(THERE_AND_BACK, walks)).seed_type("item"), "start at type \"user\""),
    ];
    for (loader, words) in cases {
        let error = loader.build().unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    let huge = Node2Vec::new(walks.walks_per_node(usize::MAX));
    assert!(matches!(loader(&data, huge).build().unwrap().sample([1, 2]), Err(hivemem::Error::OutOfMemory { .. })));
}
