//! Partitioning, from the library and the command.

use std::fs;
use std::path::Path;

use fastrand::Rng;
use hivemem::{
    Communities, Dataset, Domain, Graph, Import, LinkNeighborLoader, LoaderBuilder, Method, NeighborLoader, Partition,
    PartitionBook, Partitioner, Policy, Tensor,
};
use serde_json::json;

use crate::common::{assert_says, file_names, hivemem, real_data, run};

const METHODS: [Method; 4] = [Method::Metis, Method::Clustered, Method::Random, Method::Range];

fn dataset(nodes: usize, edges: impl IntoIterator<Item = (i64, i64)>) -> Dataset {
    let (sources, destinations): (Vec<_>, Vec<_>) = edges.into_iter().unzip();
    Dataset::new(Graph::from_edges(nodes, &sources, &destinations).unwrap())
}

/// Three node types and five edge types, any of which may be empty, with hubs, loops and repeats.
fn mixed_graph(rng: &mut Rng, most: usize) -> Dataset {
    let counts = [1 + rng.usize(..most), rng.usize(..most), rng.usize(..2) * rng.usize(..most)];
    let ends = [(0, 0), (0, 1), (1, 0), (2, 1), (0, 1)];
    let lists = ends.map(|(from, to)| {
        let edges = rng.usize(..3).min(counts[from] * counts[to]) * rng.usize(..2 * most);
        [from, to].map(|t| Vec::from_iter((0..edges).map(|_| (rng.f64().powi(3) * counts[t] as f64) as i64)))
    });
    let names = ["a", "b", "c"];
    let mut builder = names.iter().zip(counts).fold(Graph::builder(), |builder, (name, n)| builder.nodes(name, n));
    for (i, ((from, to), [sources, destinations])) in ends.into_iter().zip(&lists).enumerate() {
        builder = builder.edges((names[from], &format!("r{i}"), names[to]), sources, destinations);
    }
    Dataset::new(builder.build().unwrap())
}

fn book(data: &Dataset) -> PartitionBook {
    data.partition_book().unwrap().unwrap()
}

/// Counts all that the report says from the recorded owners, and checks what always holds.
#[track_caller]
fn check(data: &Dataset, partition: &Partition, parts: usize) {
    let (book, schema) = (book(data), data.graph().schema());
    let policy = |domain: &str, name: &str| book.policy(&format!("{domain}~{name}")).unwrap();
    let (mut nodes, mut edges, mut cut) = (vec![0; parts], vec![0; parts], 0);
    for t in schema.node_types() {
        (0..t.count as i64).for_each(|node| nodes[policy("node", &t.name).owner(node).unwrap()] += 1);
    }
    for t in schema.edge_types() {
        let (from, to, own) = (policy("node", &t.source), policy("node", &t.destination), policy("edge", &t.name()));
        for node in 0..to.len() as i64 {
            let part = to.owner(node).unwrap();
            for (source, edge) in data.graph().in_edges(&*t.name(), node).unwrap() {
                assert_eq!(own.owner(edge).unwrap(), part);
                edges[part] += 1;
                cut += usize::from(from.owner(source).unwrap() != part);
            }
        }
    }
    assert_eq!((partition.nodes.counts(), partition.edges.counts(), partition.cut), (&nodes[..], &edges[..], cut));
    let mean = data.graph().num_nodes() as f64 / parts as f64;
    assert!(nodes.iter().all(|&count| count > 0 && count as f64 <= mean.ceil().max(1.03 * mean)), "{nodes:?}");
    assert!(book.parts() == parts && partition.nodes.is_balanced());
}

fn partition(data: &mut Dataset, parts: usize, options: impl Fn(Partitioner) -> Partitioner) -> Partition {
    let partition = options(Partitioner::new(parts)).partition(data).unwrap();
    check(data, &partition, parts);
    partition
}

fn saved(data: &Dataset) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    data.save(&folder).unwrap();
    folder
}

#[test]
fn every_method_balances_any_graph_and_reports_it_truly() {
    let mut rng = Rng::with_seed(0);
    for round in 0..120 {
        let mut data = mixed_graph(&mut rng, [3, 20, 300][round % 3]);
        let nodes = data.graph().num_nodes();
        let parts = [rng.usize(1..=nodes.min(5)), rng.usize(1..=nodes.min(40)), nodes.min(50)][rng.usize(..3)];
        for method in METHODS {
            let edges_too = method != Method::Range && rng.bool();
            assert_eq!(partition(&mut data, parts, |p| p.method(method).balance_edges(edges_too)).method, method);
        }
    }
}

#[test]
fn types_with_no_members_stay_empty_through_a_save() {
    let builder = Graph::builder().nodes("none", 0).nodes("user", 6).edges(("none", "to", "user"), &[], &[]);
    let graph = builder.edges(("user", "to", "none"), &[], &[]).edges(("user", "knows", "user"), &[0, 1], &[1, 2]);
    let folder = saved(&Dataset::new(graph.build().unwrap()));
    for method in METHODS {
        let partition = Partitioner::new(3).method(method).partition_folder(&folder).unwrap();
        let data = Dataset::open(&folder).unwrap();
        check(&data, &partition, 3);
        assert_eq!(Vec::from_iter(book(&data).policies().map(Policy::len)), [0, 6, 0, 0, 2]);
    }
}

#[test]
fn a_ring_of_one_way_cliques_is_cut_at_its_links() {
    let id = |clique: i64, member: i64| member * 8 + clique % 8;
    let inside = (0..8).flat_map(|c| (0..40).flat_map(move |i| (0..i).map(move |j| (id(c, i), id(c, j)))));
    let mut data = dataset(320, inside.chain((0..8).map(|c| (id(c, 0), id(c + 1, 1)))));
    for (method, parts) in [Method::Metis, Method::Clustered].into_iter().flat_map(|m| [(m, 2), (m, 4), (m, 8)]) {
        assert_eq!(partition(&mut data, parts, |p| p.method(method)).cut, parts, "{method}");
    }
}

#[test]
fn nodes_of_different_types_follow_their_edges() {
    // Each shop has its own ten customers, whose IDs are scattered.
    let (customers, shops) = (Vec::from_iter(0..400), Vec::from_iter((0..400).map(|customer| customer * 7 % 40)));
    let builder = Graph::builder().nodes("shop", 40).nodes("customer", 400);
    let mut data = Dataset::new(builder.edges(("customer", "visits", "shop"), &customers, &shops).build().unwrap());
    for method in [Method::Metis, Method::Clustered] {
        assert_eq!(partition(&mut data, 4, |p| p.method(method)).cut, 0, "{method}");
    }
}

/// METIS alone takes time with the square of the number of components, and the test has a timeout.
#[test]
fn a_million_nodes_in_tiny_components_are_cut_between_those() {
    hivemem::testing::run(1, |_| {
        let pairs = (0..10_000).map(|pair| (100 * pair, 100 * pair + 7));
        let ring = (0..100).map(|node| (100 * node + 1, 100 * ((node + 1) % 100) + 1));
        let partition = Partitioner::new(4).partition(&mut dataset(1_000_000, pairs.chain(ring)))?;
        assert!(partition.method == Method::Metis && partition.cut == 0 && partition.nodes.is_balanced());
        Ok(())
    });
}

#[test]
fn a_seed_gives_the_parts_that_it_always_has() {
    let mut data = Communities::new().nodes(3000).features(1).generate().unwrap();
    let partition = Partitioner::new(5).random_seed(1).partition(&mut data).unwrap();
    assert_eq!((partition.cut, partition.nodes.counts()), (15192, &[569, 618, 618, 577, 618][..]));
}

#[test]
fn auto_clusters_a_large_graph_and_finds_its_communities() {
    let mut data = Communities::new().nodes(100_000).degree(42).features(1).generate().unwrap();
    let partition = partition(&mut data, 4, |p| p);
    // A fifth of the edges are drawn across all communities, and three in four of those are cut.
    assert!(partition.method == Method::Clustered && (partition.cut as f64) < 0.152 * 4.2e6, "{partition:?}");
}

#[test]
fn range_and_random_share_out_each_type_evenly() {
    let mut data = Dataset::new(Graph::builder().nodes("a", 10).nodes("b", 1002).build().unwrap());
    let ranges = partition(&mut data, 4, |p| p.method(Method::Range)).book;
    assert_eq!(ranges.policy("node~a").unwrap(), &Policy::from_sizes(&[3, 3, 2, 2]).unwrap());
    assert_eq!(ranges.policy("node~b").unwrap(), &Policy::from_sizes(&[250, 250, 251, 251]).unwrap());
    let random = partition(&mut data, 4, |p| p.method(Method::Random)).book;
    let first_part = random.policy("node~b").unwrap().ids(0).unwrap();
    assert!(first_part.len() == 250 && (100..150).contains(&first_part.partition_point(|&id| id < 501)));
}

#[test]
fn training_nodes_training_edges_and_all_edges_are_balanced_on_request() {
    // A grid whose training members lie in one corner, and whose upper rows have each edge thrice.
    let links = (0..3600).flat_map(|node| [(node, node + 60), (node, node + 1)]).filter(|link| link.1 < 3600);
    let edges = Vec::from_iter(links.flat_map(|link| vec![link; if link.0 < 900 { 3 } else { 1 }]));
    let (mut data, in_corner) = (dataset(3600, edges.clone()), |node: i64| node < 1200 && node % 60 < 20);
    let ids = Vec::from_iter((0..3600).filter(|&node| in_corner(node)));
    let mask = Vec::from_iter((0..3600).map(|node| node > 3000));
    let edge_mask = Vec::from_iter(edges.iter().map(|edge| in_corner(3599 - edge.0)));
    data.insert("train_idx", Domain::Other, Tensor::frozen(&[ids.len()], &ids).unwrap()).unwrap();
    data.insert("val_mask", Domain::Node, Tensor::mutable(&[3600], &mask).unwrap()).unwrap();
    data.insert("edge_mask", Domain::Edge, Tensor::frozen(&[edges.len()], &edge_mask).unwrap()).unwrap();
    data.insert("nothing", Domain::Other, Tensor::frozen::<i64>(&[0], &[]).unwrap()).unwrap();
    let members = [
        ("train_idx", ids),
        ("val_mask", Vec::from_iter(3001..3600)),
        ("edge_mask", edges.iter().filter(|edge| in_corner(3599 - edge.0)).map(|edge| edge.1).collect()),
        ("nothing", vec![]),
    ];
    assert!(partition(&mut data, 4, |p| p).edges.imbalance() > 1.2);
    for method in [Method::Metis, Method::Clustered, Method::Random] {
        let options = |p: Partitioner| members.iter().fold(p.method(method), |p, (name, _)| p.balance(*name));
        let partition = partition(&mut data, 4, |p| options(p).balance_edges(true));
        assert!(partition.edges.imbalance() <= 1.03, "{method}: {:?}", partition.edges);
        assert!(method == Method::Random || partition.cut < edges.len() / 8, "{method}: {}", partition.cut);
        for ((name, nodes), (key, balance)) in members.iter().zip(&partition.tensors) {
            let owner = |node: &&i64| partition.book.policy("node").unwrap().owner(**node).unwrap();
            let counts = [0, 1, 2, 3].map(|part| nodes.iter().filter(|node| owner(node) == part).count());
            assert_eq!((key.name(), balance.counts()), (*name, &counts[..]));
            assert!(balance.imbalance() <= 1.03, "{method}, {name}: {counts:?}");
        }
    }
}

#[test]
fn a_hub_with_too_many_edges_is_reported_and_the_nodes_stay_balanced() {
    let folder = saved(&dataset(1000, (1..1000).map(|leaf| (leaf, 0))));
    for method in ["metis", "clustered", "random"] {
        let line = format!("partition {{}} --parts 16 --method {method} --balance-edges");
        let report = run(hivemem(&format!("{line} --json"), &[folder.path()])).json();
        assert_eq!((&report["nodes"]["balanced"], &report["edges"]["balanced"]), (&json!(true), &json!(false)));
        assert_says(run(hivemem(&line, &[folder.path()])).text(), &["16.000", "could not be brought within 3%"]);
    }
}

#[test]
fn metis_prints_nothing_into_the_report_however_small_the_parts() {
    let mut rng = Rng::with_seed(1);
    for most in [10, 30, 100, 300, 1000] {
        let data = mixed_graph(&mut rng, most);
        let (folder, nodes) = (saved(&data), data.graph().num_nodes());
        for parts in [1, 2, 8, 9, 20].map(|nodes_in_each| nodes.div_ceil(nodes_in_each)) {
            for options in ["", "--balance-edges", "--method clustered"] {
                let line = format!("partition {{}} --parts {parts} {options} --json");
                assert_eq!(run(hivemem(&line, &[folder.path()])).json()["parts"], parts);
            }
        }
    }
}

#[test]
fn thousands_of_parts_are_balanced_too() {
    let mut data = dataset(9000, (1..9000).map(|node| (node / 3, node)));
    for method in [Method::Metis, Method::Random] {
        assert!(partition(&mut data, 3000, |p| p.method(method).balance_edges(true)).edges.is_balanced());
    }
}

#[test]
fn the_command_adds_one_file_and_writes_the_same_owners_out() {
    let (folder, out) = (saved(&Communities::new().nodes(2000).generate().unwrap()), tempfile::tempdir().unwrap());
    let (before, owners) = (file_names(folder.path()), out.path().join("owners.npy"));
    for parts in [4, 2] {
        let line = format!("partition {{}} --parts {parts} --balance train_idx --owners {{}} --json");
        let report = run(hivemem(&line, &[folder.path(), &owners])).json();
        let after = file_names(folder.path());
        assert!(after.len() == before.len() + 1 && before.iter().all(|name| after.contains(name)), "{after:?}");

        let mut data = Dataset::open(&folder).unwrap();
        let written: Vec<i64> = npyz::NpyFile::new(fs::File::open(&owners).unwrap()).unwrap().into_vec().unwrap();
        assert_eq!(book(&data).policy("node").unwrap(), &Policy::from_owners(&written, parts).unwrap());
        let again = partition(&mut data, parts, |p| p.balance("train_idx"));
        assert_eq!((&report["cut"], &report["method"]), (&json!(again.cut), &json!("metis")));
        assert_eq!(report["nodes"]["counts"], json!(again.nodes.counts()));
        assert_eq!(report["tensors"][0]["imbalance"], json!(again.tensors[0].1.imbalance()));
    }
    assert_eq!(file_names(out.path()), ["owners.npy"]);
    run(hivemem("info {}", &[folder.path()])).text();
}

#[test]
fn bad_options_are_named_and_change_nothing() {
    let mut data = Communities::new().nodes(100).generate().unwrap();
    data.insert("far_idx", Domain::Other, Tensor::frozen(&[2], &[3i64, 100]).unwrap()).unwrap();
    data.insert("weights", Domain::Other, Tensor::frozen(&[2], &[3f32, 1.0]).unwrap()).unwrap();
    data.insert(("paper", "idx"), Domain::Other, Tensor::frozen(&[1], &[3i64]).unwrap()).unwrap();
    let (folder, out) = (saved(&data), tempfile::tempdir().unwrap());
    let (dir, before) = (folder.path(), file_names(folder.path()));
    for (options, says) in [
        ("--parts 101", &["more parts than nodes", "101 parts", "100 nodes"][..]),
        ("--parts 0", &["from 1 to 32767 parts, not 0"]),
        ("--parts -1", &["--parts", "-1"]),
        ("--parts 2 --method best", &["best", "clustered"]),
        ("--parts 2 --method range --balance-edges", &["range method balances the number of nodes alone"]),
        ("--parts 2 --balance train", &["no tensor \"train\"", "\"train_idx\""]),
        ("--parts 2 --balance y", &["\"y\" holds i64 values for each node"]),
        ("--parts 2 --balance weights", &["\"weights\" holds f32"]),
        ("--parts 2 --balance far_idx", &["\"far_idx\"", "ID 100 is out of range"]),
        ("--parts 2 --balance paper/idx", &["no node type \"paper\""]),
    ] {
        run(hivemem(&format!("partition {{}} {options} --owners {{}}"), &[dir, &out.path().join("o.npy")]))
            .refused(says);
    }
    for (file, says) in [("missing/o.npy", "No such file"), ("o.txt", "ends in .npy")] {
        run(hivemem("partition {} --parts 2 --owners {}", &[dir, &out.path().join(file)])).refused(&[file, says]);
    }
    run(hivemem("partition {} --parts 2", &[out.path()])).refused(&["not a dataset"]);
    run(hivemem("partition {} --parts 2", &[&out.path().join("absent")])).refused(&["absent"]);
    assert_eq!((file_names(dir), file_names(out.path())), (before, vec![]));
    assert!(Dataset::open(dir).unwrap().partition_book().unwrap().is_none());
    assert_says(Partitioner::new(1).partition(&mut dataset(0, [])).unwrap_err(), &["more parts than nodes"]);
}

#[test]
fn owners_that_no_partitioner_wrote_are_refused() {
    for (tensor, says) in [
        (Tensor::frozen(&[2], &[0i16, 1]), "expected shape [3]"),
        (Tensor::frozen(&[3], &[0i64, 1, 1]), "holds i64"),
        (Tensor::frozen(&[3], &[0i16, -1, 1]), "has the owner -1"),
        (Tensor::frozen(&[3], &[0i16, i16::MAX, 1]), "only 3 parts"),
    ] {
        let mut data = dataset(3, []);
        assert_says(data.insert(Dataset::OWNERS, Domain::Other, tensor.unwrap()).unwrap_err(), &["_owners", says]);
        assert!(data.partition_book().unwrap().is_none());
    }
}

#[test]
fn four_parts_give_the_same_batches_of_one_as_one_part() {
    let mut data = Communities::new().nodes(300).generate().unwrap();
    let batches = |data: &Dataset| {
        let loader = NeighborLoader::builder(data).fanout([3, 2]).batch_size(1).build().unwrap();
        Vec::from_iter(loader.epoch(0).map(Result::unwrap).map(|batch| {
            let tensors = Vec::from_iter(batch.tensors().map(|(key, view)| (key.clone(), view.as_bytes().to_vec())));
            (batch.n_id().to_vec(), batch.e_id().to_vec(), batch.edge_index().concat(), tensors)
        }))
    };
    let whole = batches(&data);
    for parts in [1, 4] {
        partition(&mut data, parts, |p| p);
        assert!(batches(&data) == whole);
    }

    let edges_of_each_seed = |loader: NeighborLoader| {
        loader.epoch(0).map(Result::unwrap).map(|batch| (batch.n_id().to_vec(), batch.e_id().to_vec()))
    };
    let options = NeighborLoader::builder(&data).fanout([-1, -1]).batch_size(1);
    let shards = (0..4).map(|rank| options.clone().local_seeds(true).shard_of(rank, 4).build().unwrap());
    let mut from_parts = Vec::from_iter(shards.flat_map(edges_of_each_seed));
    from_parts.sort();
    assert!(from_parts.into_iter().eq(edges_of_each_seed(options.build().unwrap())));
}

#[test]
fn shares_are_even_and_as_local_as_they_can_be() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..500 {
        let (parts, ranks) = (rng.usize(1..7), rng.usize(1..9));
        let owners = Vec::from_iter((0..30).map(|_| (rng.f64().powi(2) * parts as f64) as i64));
        let policy = Policy::from_owners(&owners, parts).unwrap();
        let mut ids = Vec::from_iter((0..rng.usize(..40)).map(|_| rng.i64(0..30)));
        ids.sort_unstable();
        let shares = Vec::from_iter((0..ranks).map(|rank| policy.split(&ids, rank, ranks).unwrap()));

        let mut all = shares.concat();
        all.sort_unstable();
        assert!(all == ids && shares.iter().all(|share| share.is_sorted()));
        assert!(shares.iter().map(Vec::len).eq((0..ranks).map(|rank| (ids.len() + ranks - 1 - rank) / ranks)));
        let teams = parts.min(ranks);
        for team in 0..teams {
            let own = |ids: &[i64]| ids.iter().filter(|&&id| owners[id as usize] as usize % teams == team).count();
            let taken = Vec::from_iter(shares.iter().skip(team).step_by(teams).flatten().copied());
            assert_eq!(own(&taken), own(&ids).min(taken.len()));
        }
    }
    let policy = Policy::even(4, 2).unwrap();
    assert_eq!(policy.split(&[3], 0, usize::MAX).unwrap(), [3]);
    assert_says(policy.split(&[4], 0, 2).unwrap_err(), &["ID 4 is out of range"]);
    assert_says(policy.split(&[0], 2, 2).unwrap_err(), &["no rank 2 of 2"]);
}

/// Each rank's batches, as the positions of their seeds.
fn dealt<K: Clone>(loader: &LoaderBuilder<K>, ranks: usize, epoch: u64) -> Vec<Vec<Vec<i64>>> {
    let batches = |rank: usize| {
        let loader = loader.clone().local_seeds(true).shard_of(rank, ranks).workers(0).build().unwrap();
        loader.epoch(epoch).map(|batch| batch.unwrap().input_id().to_vec()).collect()
    };
    (0..ranks).map(batches).collect()
}

fn sorted(mut ids: Vec<i64>) -> Vec<i64> {
    ids.sort_unstable();
    ids
}

#[test]
fn ranks_take_their_own_seeds_in_equally_many_batches() {
    let mut data = Communities::new().nodes(5000).degree(4).features(1).generate().unwrap();
    let unpartitioned = NeighborLoader::builder(&data).fanout([1]).local_seeds(true).build();
    assert_says(unpartitioned.unwrap_err(), &["need a partitioned dataset"]);
    let book = partition(&mut data, 4, |p| p).book;
    for (seeds, ranks, size) in [(4097, 4, 1024), (5000, 3, 100), (700, 6, 7), (3, 4, 1), (0, 2, 5), (50, 1, 8)] {
        let loader = NeighborLoader::builder(&data).fanout([1]).seeds(0..seeds).batch_size(size).shuffle(true);
        let (first, second) = (dealt(&loader, ranks, 0), dealt(&loader, ranks, 1));
        let full = dealt(&loader.drop_last(true), ranks, 0);
        for rank in 0..ranks {
            let share = book.policy("node").unwrap().split(&Vec::from_iter(0..seeds), rank, ranks).unwrap();
            assert_eq!(first[rank].len(), (seeds as usize).div_ceil(ranks * size));
            assert!(sorted(first[rank].concat()) == share && sorted(second[rank].concat()) == share);
            assert!(first[rank].iter().all(|batch| batch.len() <= size) && (seeds < 50 || first != second));
            assert_eq!(full[rank].len(), seeds as usize / (ranks * size));
            assert!(full[rank].iter().all(|batch| batch.len() == size && batch.iter().all(|id| share.contains(id))));
        }
    }
}

#[test]
fn a_seed_link_goes_with_its_destination() {
    let mut rng = Rng::with_seed(3);
    let [users, items] = [100, 30].map(|count| Vec::from_iter((0..500).map(|_| rng.i64(0..count))));
    let builder = Graph::builder().nodes("user", 100).nodes("item", 30);
    let mut data = Dataset::new(builder.edges(("user", "buys", "item"), &users, &items).build().unwrap());
    data.insert(("item", "train_idx"), Domain::Other, Tensor::frozen(&[3], &[0i64, 1, 2]).unwrap()).unwrap();
    let partition = partition(&mut data, 3, |p| p.method(Method::Random).balance("train_idx"));
    assert_eq!((partition.tensors[0].0.group(), partition.tensors[0].1.counts()), (Some("item"), &[1; 3][..]));

    let edges = LinkNeighborLoader::builder(&data).seed_type("user:buys:item").fanout([1]).batch_size(16);
    for loader in [edges.clone(), edges.pairs(&users, &items)] {
        for (rank, batches) in dealt(&loader, 3, 0).into_iter().enumerate() {
            let share = partition.book.policy("edge").unwrap().split(&Vec::from_iter(0..500), rank, 3).unwrap();
            assert_eq!((batches.len(), batches.concat()), (11, share));
        }
    }
}

#[test]
fn times_in_no_order_are_kept_to_in_a_partitioned_graph() {
    let (mut data, mut rng) = (Communities::new().nodes(400).generate().unwrap(), Rng::with_seed(4));
    let times = Vec::from_iter((0..data.graph().num_edges()).map(|_| rng.i64(0..100)));
    data.insert("time", Domain::Edge, Tensor::frozen(&[times.len()], &times).unwrap()).unwrap();
    let folder = saved(&data);
    Partitioner::new(4).partition_folder(&folder).unwrap();
    let data = Dataset::open(&folder).unwrap();
    let loader = NeighborLoader::builder(&data).fanout([-1]).time("time").seed_times(vec![40i64; 400]);
    let shard = |rank: usize| loader.clone().local_seeds(true).shard_of(rank, 4).build().unwrap().epoch(0);
    let sampled = (0..4).flat_map(shard).flat_map(|batch| batch.unwrap().e_id().to_vec()).collect();
    assert_eq!(sorted(sampled), Vec::from_iter((0..times.len() as i64).filter(|&edge| times[edge as usize] <= 40)));
}

#[test]
fn the_sample_command_gives_each_rank_its_own_part() {
    let (folder, out) = (saved(&Communities::new().nodes(400).generate().unwrap()), tempfile::tempdir().unwrap());
    run(hivemem("partition {} --parts 2 --method random", &[folder.path()])).text();
    let line = "sample {} --ranks 2 --fanout 0 --batch-size 64 --out {} --json";
    let report = run(hivemem(line, &[folder.path(), out.path()])).json();
    assert_eq!((&report["parts"], &report["batches"]), (&json!(2), &json!(8)));
    let mut seeds = [vec![], vec![]];
    for name in file_names(out.path()) {
        let bytes = fs::read(out.path().join(&name)).unwrap();
        let batch = safetensors::SafeTensors::deserialize(&bytes).unwrap();
        assert!(!batch.names().contains(&Dataset::OWNERS));
        let ids: Vec<i64> = bytemuck::pod_collect_to_vec(batch.tensor("n_id").unwrap().data());
        seeds[usize::from(name.contains("rank001"))].extend(ids);
    }
    let book = book(&Dataset::open(&folder).unwrap());
    assert_eq!(seeds.map(sorted), [0, 1].map(|part| book.policy("node").unwrap().ids(part).unwrap()));
}

fn imported(path: &Path) -> Dataset {
    let folder = tempfile::tempdir().unwrap();
    Import::new(path).run(folder.path()).unwrap();
    Dataset::open(&folder).unwrap()
}

#[test]
fn real_graphs_with_types_and_directions_are_cut_far_less_than_by_chance() {
    for name in ["acm", "wn18rr/train.txt", "snap-wiki-vote/wiki-Vote.txt"] {
        let Some(path) = real_data(name) else { return };
        let mut data = imported(&path);
        for method in [Method::Metis, Method::Clustered] {
            let partition = partition(&mut data, 4, |p| p.method(method).balance_edges(true));
            // Chance cuts three edges in four.
            assert!(partition.edges.is_balanced() && partition.cut < data.graph().num_edges() * 2 / 5, "{partition:?}");
        }
    }
}

#[test]
fn real_graphs_are_cut_as_well_as_by_gpmetis() {
    let Some(folder) = real_data("metis") else { return };
    // The mean cuts of gpmetis 5.1.0 into 8 parts over seeds 1 to 5, with each edge counted both ways.
    for (name, theirs) in [("4elt", 1238.0), ("PGPgiantcompo", 2496.0), ("hep-th", 2899.0), ("wing", 6079.0)] {
        let mut data = imported(&folder.join(format!("{name}.graph")));
        for method in [Method::Auto, Method::Clustered] {
            let cut = partition(&mut data, 8, |p| p.method(method)).cut;
            assert!(cut as f64 <= 1.05 * theirs, "{name}, {method}: {cut}");
        }
    }
}
