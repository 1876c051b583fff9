//! Criterion benchmarks of neighbour aggregation, beside pulling the rows first and adding them up.
#![allow(missing_docs)]

use std::hint::black_box;

use criterion::{Criterion, Throughput, criterion_group, criterion_main};
use hivemem::{Aggregate, Graph, Tensor, f16};

const NODES: usize = 1_000_000;
const DEGREE: usize = 20;
const WIDTH: usize = 100;
/// The nodes of one call. Each call takes others, so that their rows come from memory.
const BLOCK: usize = 1000;

fn aggregate(c: &mut Criterion) {
    let mut rng = fastrand::Rng::with_seed(0);
    let sources = Vec::from_iter((0..NODES * DEGREE).map(|_| rng.i64(0..NODES as i64)));
    let destinations = Vec::from_iter((0..NODES * DEGREE).map(|edge| (edge / DEGREE) as i64));
    let graph = Graph::from_edges(NODES, &sources, &destinations).unwrap();
    let floats = Tensor::frozen_with(&[NODES, WIDTH], |x: &mut [f32]| x.fill(1.0)).unwrap();
    let halves = Tensor::frozen_with(&[NODES, WIDTH], |x: &mut [f16]| x.fill(f16::ONE)).unwrap();

    let (mut firsts, mut out) = ((0..NODES).step_by(BLOCK).cycle(), vec![0f32; BLOCK * WIDTH]);
    let mut group = c.benchmark_group("aggregate");
    group.throughput(Throughput::Elements((BLOCK * DEGREE) as u64));
    for (name, x) in [("frozen f32", &floats), ("frozen f16", &halves), ("mutable f32", &floats.to_mutable().unwrap())]
    {
        group.bench_function(name, |b| {
            b.iter(|| {
                let first = firsts.next().unwrap() as i64;
                graph.aggregate_into(None, x, first..first + BLOCK as i64, Aggregate::Mean, black_box(&mut out))
            })
        });
    }
    let mut rows = vec![0f32; BLOCK * DEGREE * WIDTH];
    group.bench_function("pull and add, frozen f32", |b| {
        b.iter(|| {
            floats.pull_into(&sources[firsts.next().unwrap() * DEGREE..][..BLOCK * DEGREE], &mut rows).unwrap();
            for (mean, rows) in black_box(&mut out).chunks_mut(WIDTH).zip(rows.chunks(DEGREE * WIDTH)) {
                mean.fill(0.0);
                rows.chunks(WIDTH).for_each(|row| mean.iter_mut().zip(row).for_each(|(sum, term)| *sum += term));
                mean.iter_mut().for_each(|sum| *sum /= DEGREE as f32);
            }
        })
    });
}

criterion_group!(benches, aggregate);
criterion_main!(benches);
