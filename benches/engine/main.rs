//! Criterion benchmarks of the hot paths, on a generated graph that is larger than the cache.
#![allow(missing_docs)]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use hivemem::{
    Communities, DType, Domain, Graph, LinkNeighborLoader, LoaderBuilder, Negatives, NeighborLoader, SubgraphType,
    Tensor, Update,
};

const NODES: usize = 1_000_000;
const WIDTH: usize = 100;

fn random_ids(count: usize, seed: u64) -> Vec<i64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| rng.i64(0..NODES as i64)).collect()
}

fn graph(c: &mut Criterion) {
    const EDGES: usize = 20_000_000;
    let (sources, destinations) = (random_ids(EDGES, 0), random_ids(EDGES, 1));
    let mut group = c.benchmark_group("graph");
    group.throughput(Throughput::Elements(EDGES as u64)).sample_size(10);
    group.bench_function("build", |b| b.iter(|| Graph::from_edges(NODES, &sources, &destinations).unwrap()));
}

fn loader(c: &mut Criterion) {
    let data = Communities::new().nodes(NODES).degree(50).features(WIDTH).generate().unwrap();
    let mut group = c.benchmark_group("loader");
    group.throughput(Throughput::Elements(1));
    for (size, fanout) in [(1024, &[15, 10, 5][..]), (128, &[15, 10])] {
        let options = NeighborLoader::builder(&data).fanout(fanout.to_vec()).batch_size(size).shuffle(true).workers(0);
        for (work, options) in [("sample", options.clone().no_tensors()), ("sample and gather", options)] {
            let loader = options.build().unwrap();
            let mut batches = (0..).flat_map(|epoch| loader.epoch(epoch));
            group.bench_function(format!("{work} {size} {fanout:?}"), |b| b.iter(|| batches.next().unwrap().unwrap()));
        }
    }
}

fn time_batches<K>(c: &mut Criterion, mode: &str, options: LoaderBuilder<K>) {
    let loader = options.fanout([15, 10]).shuffle(true).no_tensors().workers(0).build().unwrap();
    let mut batches = (0..).flat_map(|epoch| loader.epoch(epoch));
    c.bench_function(&format!("modes/{mode}"), |b| b.iter(|| batches.next().unwrap().unwrap()));
}

fn modes(c: &mut Criterion) {
    let mut data = Communities::new().nodes(NODES).degree(50).features(1).generate().unwrap();
    let edges = data.graph().num_edges();
    data.insert("v", Domain::Edge, Tensor::frozen(&[edges], &random_ids(edges, 3)).unwrap()).unwrap();
    let nodes = || NeighborLoader::builder(&data);
    time_batches(c, "plain", nodes());
    time_batches(c, "weighted", nodes().weights("v"));
    time_batches(c, "labor", nodes().labor(true));
    time_batches(c, "temporal", nodes().time("v").seed_times(random_ids(NODES, 4)));
    time_batches(c, "bidirectional", nodes().subgraph_type(SubgraphType::Bidirectional));
    time_batches(c, "induced", nodes().subgraph_type(SubgraphType::Induced));
    let links = LinkNeighborLoader::builder(&data).batch_size(256);
    time_batches(c, "links", links.negatives(Negatives::binary(1.0).reject_true_edges(true)));
}

fn tensor(c: &mut Criterion) {
    let mutable = Tensor::zeros(DType::F32, &[NODES, WIDTH]).unwrap();
    let (frozen, ids) = (mutable.to_frozen().unwrap(), random_ids(4 * NODES, 2));
    let mut group = c.benchmark_group("tensor");
    for rows in [1024, 500_000] {
        // Each call takes other rows, so that they come from memory and not from the cache.
        let (mut ids, mut values) = (ids.chunks_exact(rows).cycle(), vec![1f32; rows * WIDTH]);
        group.throughput(Throughput::Elements(rows as u64)).sample_size(20);
        for (kind, tensor) in [("frozen", &frozen), ("mutable", &mutable)] {
            let mut pull = || tensor.pull_into(ids.next().unwrap(), black_box(&mut values)).unwrap();
            group.bench_function(format!("pull {kind} {rows}"), |b| b.iter(&mut pull));
        }
        for update in [Update::Assign, Update::Add] {
            let mut push = || mutable.push_with(ids.next().unwrap(), &values, update).unwrap();
            group.bench_function(format!("push {update:?} {rows}"), |b| b.iter(&mut push));
        }
    }
}

criterion_group!(benches, graph, loader, modes, tensor);
criterion_main!(benches);
