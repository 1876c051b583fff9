//! The batches that a random seed gives, pinned by their hashes. Users repeat experiments by that seed, so a change of
//! one of these numbers needs a line in the changelog.

use hivemem::{
    Batch, DType, Dataset, Direction, Domain, Exclude, Graph, LinkNeighborLoader, LoaderBuilder, Method, Negatives,
    NeighborLoader, Partitioner, SamplerProgram, SubgraphType, TemporalStrategy, Tensor, View,
};

const NODES: usize = 500;
const EDGES: usize = 6000;

/// Numbers below `bound`, which depend on no other crate.
fn numbers(seed: u64, count: usize, bound: usize) -> Vec<i64> {
    let mut state = seed;
    let next = move || {
        state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        ((state >> 33) % bound as u64) as i64
    };
    std::iter::repeat_with(next).take(count).collect()
}

/// Sources and destinations. A tenth of the edges enter node 0.
fn edges(seed: u64) -> [Vec<i64>; 2] {
    let mut destinations = numbers(seed + 1, EDGES, NODES);
    destinations.iter_mut().step_by(10).for_each(|node| *node = 0);
    [numbers(seed, EDGES, NODES), destinations]
}

fn list(seed: u64, count: usize, bound: usize) -> Tensor {
    Tensor::frozen(&[count], &numbers(seed, count, bound)).unwrap()
}

fn features(seed: u64) -> Tensor {
    let values = Vec::from_iter(numbers(seed, 3 * NODES, 1000).into_iter().map(|value| value as f32 / 7.0));
    Tensor::frozen(&[NODES, 3], &values).unwrap()
}

fn homogeneous() -> Dataset {
    let [sources, destinations] = edges(1);
    let mut data = Dataset::new(Graph::from_edges(NODES, &sources, &destinations).unwrap());
    data.insert("x", Domain::Node, features(3)).unwrap();
    data.insert("born", Domain::Node, list(4, NODES, 100).to_mutable().unwrap()).unwrap();
    data.insert("time", Domain::Edge, list(5, EDGES, 100)).unwrap();
    data.insert("weight", Domain::Edge, list(6, EDGES, 5)).unwrap();
    data
}

fn heterogeneous() -> Dataset {
    let ([users, items], [ones, others]) = (edges(7), edges(9));
    let graph = Graph::builder().nodes("user", NODES).nodes("item", NODES);
    let graph =
        graph.edges(("user", "buys", "item"), &users, &items).edges(("item", "rev_buys", "user"), &items, &users);
    let mut data = Dataset::new(graph.edges(("user", "knows", "user"), &ones, &others).build().unwrap());
    data.insert(("item", "x"), Domain::Node, features(11)).unwrap();
    data.insert(("user:buys:item", "time"), Domain::Edge, list(12, EDGES, 100)).unwrap();
    data.insert(("item:rev_buys:user", "time"), Domain::Edge, list(12, EDGES, 100)).unwrap();
    data
}

/// FNV-1a.
struct Hash(u64);

impl Hash {
    fn add<T: bytemuck::Pod>(&mut self, values: &[T]) {
        for &byte in values.len().to_le_bytes().iter().chain(bytemuck::cast_slice::<T, u8>(values)) {
            self.0 = (self.0 ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        }
    }

    fn add_view(&mut self, view: View) {
        self.add(view.dtype().to_string().as_bytes());
        self.add(view.shape());
        self.add(view.as_bytes());
    }

    fn add_batch(&mut self, batch: &Batch) {
        self.add(&[batch.step()]);
        self.add(batch.input_id());
        for nodes in batch.all_nodes() {
            self.add(nodes.n_id());
            self.add(nodes.num_sampled_nodes());
            nodes.batch().into_iter().for_each(|seeds| self.add(seeds));
        }
        for edges in batch.all_edges() {
            self.add(edges.flat_edge_index());
            self.add(edges.e_id());
            self.add(edges.num_sampled_edges());
        }
        batch.edge_label_index().into_iter().flatten().for_each(|ends| self.add(ends));
        batch.triplets().into_iter().flatten().for_each(|ends| self.add(ends));
        batch.seed_time().into_iter().chain(batch.edge_label()).for_each(|view| self.add_view(view));
        batch.tensors().for_each(|(_, view)| self.add_view(view));
    }
}

/// The hash of two epochs, which is the same whoever makes the batches.
fn hash<K>(loader: LoaderBuilder<K>) -> u64 {
    let loader = loader.batch_size(37).random_seed(5);
    let program = SamplerProgram::new(env!("CARGO_BIN_EXE_hivemem"));
    let ways = [loader.clone().workers(0), loader.clone().workers(2), loader.workers(2).processes(program)];
    let [by_caller, by_threads, by_processes] = ways.map(|loader| {
        let (loader, mut hash) = (loader.build().unwrap(), Hash(0xcbf2_9ce4_8422_2325));
        loader.epoch(0).chain(loader.epoch(7)).for_each(|batch| hash.add_batch(&batch.unwrap()));
        hash.0
    });
    assert_eq!([by_threads, by_processes], [by_caller; 2]);
    by_caller
}

fn assert_pinned(found: &[(&str, u64, u64)]) {
    let changed = found.iter().filter(|(_, pinned, now)| pinned != now);
    let changed = Vec::from_iter(changed.map(|(mode, _, now)| format!("{mode} is now {now:#018x}")));
    assert!(changed.is_empty(), "{changed:#?}");
}

#[test]
fn batches_of_nodes_are_as_they_have_always_been() {
    let (data, typed, mut parted) = (homogeneous(), heterogeneous(), homogeneous());
    Partitioner::new(2).method(Method::Random).partition(&mut parted).unwrap();
    let plain = || NeighborLoader::builder(&data).fanout([4, 3]).seeds(0..150).shuffle(true);
    let timed = || plain().time("time").seed_times(numbers(20, 150, 100));
    let users = || NeighborLoader::builder(&typed).fanout([3, 2]).seed_type("user").seeds(0..150);
    let mask = Vec::from_iter(numbers(21, NODES, 4).into_iter().map(|number| number == 0));
    assert_pinned(&[
        ("uniform", 0x477689a2c3c08225, hash(plain())),
        ("all neighbours", 0x75434695aafb69d2, hash(plain().fanout([-1, 1]).shuffle(false))),
        ("listed seeds, some twice", 0xe9a8bed706fb72de, hash(plain().seeds(numbers(22, 150, NODES)))),
        ("mask", 0x12ab438739162441, hash(plain().seeds(Tensor::frozen(&[NODES], &mask).unwrap()))),
        ("shard", 0x261405368fd8c12f, hash(plain().shard_of(1, 3))),
        ("drop last", 0xfeeaea4aa9406fd8, hash(plain().drop_last(true))),
        (
            "local seeds",
            0x3b36ad26b7cf7431,
            hash(NeighborLoader::builder(&parted).fanout([2]).shard_of(1, 2).local_seeds(true)),
        ),
        ("no edge IDs", 0x373501d45a5a4654, hash(plain().tensors(["x"]).dtype("x", DType::F16).edge_ids(false))),
        ("out-edges", 0xf8caee9b44440922, hash(plain().direction(Direction::Out))),
        ("replace", 0x0582048922dda27a, hash(plain().replace(true))),
        ("weights", 0x4bd18c83417d9c29, hash(plain().weights("weight"))),
        ("weights, replace", 0x6b38a1791e4487c9, hash(plain().weights("weight").replace(true))),
        ("labor", 0x1d565590b2db6a58, hash(plain().labor(true))),
        ("labor, weights", 0xc9a8bf5ef44f8699, hash(plain().labor(true).weights("weight"))),
        ("disjoint", 0x7a19229656109203, hash(plain().disjoint(true))),
        ("bidirectional", 0x4198b1d330b725ad, hash(plain().subgraph_type(SubgraphType::Bidirectional))),
        ("induced", 0x03e52faf9fdf3656, hash(plain().subgraph_type(SubgraphType::Induced))),
        ("edge times", 0xe7bb916ca0d16944, hash(timed())),
        ("last", 0x790f1a34314b82c5, hash(timed().temporal_strategy(TemporalStrategy::Last).strictly_before(true))),
        ("node times", 0xc2d8852ee93256c9, hash(plain().time("born"))),
        ("typed", 0x7ddf3520d66c7286, hash(users().fanout_of("user:knows:user", [1, 0]))),
        ("typed, bidirectional", 0x0240160552a6cfc2, hash(users().subgraph_type(SubgraphType::Bidirectional))),
        ("typed, times", 0x6e4d8b3add303d00, hash(users().time("time").seed_times(numbers(23, 150, 100)))),
    ]);
}

#[test]
fn batches_of_links_are_as_they_have_always_been() {
    let (data, typed) = (homogeneous(), heterogeneous());
    let plain = || LinkNeighborLoader::builder(&data).fanout([3, 2]).seeds(0..150).shuffle(true);
    let pairs =
        || LinkNeighborLoader::builder(&data).fanout([3]).pairs(&numbers(30, 150, NODES), &numbers(31, 150, NODES));
    let buys = || LinkNeighborLoader::builder(&typed).fanout([2, 2]).seed_type("user:buys:item").seeds(0..150);
    let weighted = Negatives::binary(0.7).source_weights("born").destination_weights("born").reject_true_edges(true);
    assert_pinned(&[
        ("answers left out", 0x7d0bf54909d66def, hash(plain())),
        ("nothing left out", 0xbc9028891232b88b, hash(plain().exclude(Exclude::Nothing))),
        (
            "seeds left out, out-edges",
            0xc65168f489e2f83c,
            hash(plain().exclude(Exclude::Seeds).direction(Direction::Out)),
        ),
        ("binary", 0xe018aaaf31ef7ec9, hash(plain().negatives(Negatives::binary(1.5)))),
        ("weighted negatives, labels", 0x4e2b9df918cf5385, hash(plain().negatives(weighted).labels("weight"))),
        ("triplets", 0x7e0822582e539e37, hash(plain().negatives(Negatives::triplet(3)))),
        ("disjoint", 0x1383ec220ec702e6, hash(plain().negatives(Negatives::binary(1.0)).disjoint(true))),
        ("edge times", 0x8b34894421c19799, hash(plain().time("time").negatives(Negatives::binary(1.5)))),
        ("other seed times", 0x90d8e55ea17fc2d3, hash(plain().time("time").seed_times([99.5f32; 150]))),
        (
            "pairs, labels",
            0x28dae1d1dbec379a,
            hash(pairs().labels(Tensor::frozen(&[150, 2], &numbers(32, 300, 9)).unwrap())),
        ),
        (
            "pairs, node times",
            0xb15ed08e3d0dfeb9,
            hash(pairs().time("born").seed_times([50; 150]).negatives(Negatives::triplet(2))),
        ),
        (
            "empty batches",
            0xbfe061bbd6b958b9,
            hash(plain().seeds(0..1).shard_of(1, 2).negatives(Negatives::triplet(2))),
        ),
        ("typed", 0x93e1cf220c77f29e, hash(buys().negatives(Negatives::binary(1.0)))),
        (
            "typed, bidirectional",
            0x4dfe5a80ef7171c5,
            hash(buys().exclude(Exclude::Seeds).subgraph_type(SubgraphType::Bidirectional)),
        ),
        ("typed, times", 0x4c171e9ac5ff4c4c, hash(buys().time("time").negatives(Negatives::triplet(1)))),
    ]);
}
