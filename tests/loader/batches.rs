//! The neighbour loader, on generated and real graphs.

use crate::common;

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use common::{assert_says, real_data};
use hivemem::{
    Batch, Communities, DType, Dataset, Domain, Graph, Import, NeighborLoader, NeighborLoaderBuilder, Tensor,
};

/// A dataset's input as plain arrays, to check batches against.
struct Input {
    ends: [Vec<i64>; 2],
    /// The bytes of `x`.
    x: Vec<u8>,
    nodes: usize,
}

impl Input {
    fn check(&self, batch: &Batch, fanout: &[i64]) {
        let (n_id, e_id, edge_index) = (batch.n_id(), batch.e_id(), batch.edge_index());
        assert_eq!(HashSet::<&i64>::from_iter(n_id).len(), n_id.len());
        assert_eq!(HashSet::<&i64>::from_iter(e_id).len(), e_id.len());
        for (local, global) in edge_index.iter().zip(&self.ends) {
            assert!(local.iter().map(|&at| n_id[at as usize]).eq(e_id.iter().map(|&edge| global[edge as usize])));
        }
        let width = self.x.len() / self.nodes;
        let rows = n_id.iter().map(|&node| &self.x[node as usize * width..][..width]);
        assert!(batch.tensor("x").unwrap().as_bytes().chunks(width).eq(rows));

        let (mut degrees, mut sampled) = (vec![0; self.nodes], vec![0; n_id.len()]);
        self.ends[1].iter().for_each(|&node| degrees[node as usize] += 1);
        edge_index[1].iter().for_each(|&at| sampled[at as usize] += 1);
        let hops = batch.num_sampled_nodes().iter().zip(fanout.iter().chain([&0]));
        let limits = hops.flat_map(|(&count, &most)| vec![most as usize; count]);
        assert_eq!(sampled, Vec::from_iter(limits.zip(n_id).map(|(most, &node)| most.min(degrees[node as usize]))));
        assert_eq!(batch.num_sampled_edges().iter().sum::<usize>(), e_id.len());
    }
}

fn random_input(nodes: usize, edges: usize) -> (Input, Dataset) {
    let mut rng = fastrand::Rng::with_seed(3);
    let ends = [(); 2].map(|()| Vec::from_iter((0..edges).map(|_| (rng.f64().powi(3) * nodes as f64) as i64)));
    let x = Vec::from_iter((0..nodes * 77).map(|_| rng.u8(..)));
    let mut data = Dataset::new(Graph::from_edges(nodes, &ends[0], &ends[1]).unwrap());
    data.insert("x", Domain::Node, Tensor::frozen(&[nodes, 7, 11], &x).unwrap()).unwrap();
    data.insert("w", Domain::Edge, Tensor::frozen(&[edges], &Vec::from_iter(0..edges as i64)).unwrap()).unwrap();
    (Input { ends, x, nodes }, data)
}

fn epoch(loader: NeighborLoaderBuilder, number: u64) -> Vec<Batch> {
    loader.build().unwrap().epoch(number).collect::<Result<_, _>>().unwrap()
}

fn contents(batches: &[Batch]) -> Vec<[Vec<i64>; 3]> {
    batches.iter().map(|batch| [batch.n_id().into(), batch.e_id().into(), batch.edge_index().concat()]).collect()
}

fn read_npy<T: npyz::Deserialize>(reader: impl Read) -> Vec<T> {
    npyz::NpyFile::new(BufReader::new(reader)).unwrap().into_vec().unwrap()
}

fn check_real_graph(source: &Path, x: Vec<u8>, nodes: usize) {
    let ends: Vec<i64> = read_npy(File::open(source.join("edge_index.npy")).unwrap());
    let input = Input { ends: <[_; 2]>::from(ends.split_at(ends.len() / 2)).map(Vec::from), x, nodes };
    let folder = tempfile::tempdir().unwrap();
    Import::new(source).run(&folder).unwrap();
    let data = Dataset::open(&folder).unwrap();
    for fanout in [&[15, 10, 5][..], &[2, 1], &[-1, -1]] {
        let batches = epoch(NeighborLoader::builder(&data).fanout(fanout.to_vec()).batch_size(128).shuffle(true), 0);
        assert_eq!(batches.iter().map(Batch::batch_size).sum::<usize>(), nodes);
        batches.iter().for_each(|batch| input.check(batch, fanout));
    }
}

#[test]
fn every_batch_of_cora_agrees_with_its_files() {
    let Some(cora) = real_data("cora") else { return };
    check_real_graph(&cora, read_npy(File::open(cora.join("x.npy")).unwrap()), 2708);
}

#[test]
fn every_batch_of_citeseer_agrees_with_its_files() {
    let Some(citeseer) = real_data("citeseer") else { return };
    let mut archive = zip::ZipArchive::new(File::open(citeseer.join("x.npz")).unwrap()).unwrap();
    check_real_graph(&citeseer, read_npy(archive.by_index(0).unwrap()), 3327);
}

#[test]
fn held_batches_stay_whole_through_later_epochs_and_outlive_the_loader() {
    let (input, data) = random_input(3000, 20_000);
    let loader = NeighborLoader::builder(&data).fanout([4, 20]).batch_size(50).shuffle(true).workers(2).prefetch(1);
    let loader = loader.build().unwrap();
    let held: Vec<Batch> = loader.epoch(0).map(Result::unwrap).collect();
    loader.epoch(1).for_each(|batch| input.check(&batch.unwrap(), &[4, 20]));
    drop((loader, data));
    assert_eq!(held.len(), 60);
    for batch in &held {
        input.check(batch, &[4, 20]);
        assert_eq!(batch.rows::<i64>("w").unwrap(), batch.e_id());
    }
}

#[test]
fn the_same_seed_gives_the_same_batches_for_any_number_of_threads_or_ranks() {
    let (_, data) = random_input(1200, 20_000);
    let loader = NeighborLoader::builder(&data).fanout([5, 3]).batch_size(100).shuffle(true).random_seed(9);
    let expected = contents(&epoch(loader.clone().workers(0), 4));
    for (workers, prefetch) in [(1, 1), (2, 3), (7, 2), (16, 100)] {
        assert!(contents(&epoch(loader.clone().workers(workers).prefetch(prefetch), 4)) == expected);
    }
    for rank in 0..3 {
        assert!(contents(&epoch(loader.clone().shard_of(rank, 3), 4)).iter().eq(expected.iter().skip(rank).step_by(3)));
    }
    assert!(contents(&epoch(loader.clone(), 5))[0] != expected[0]);
    assert!(contents(&epoch(loader.random_seed(10), 4))[0] != expected[0]);
}

#[test]
fn seeds_keep_their_order_and_may_be_ids_or_a_mask() {
    let (_, mut data) = random_input(6, 10);
    data.insert("ids", Domain::Other, Tensor::frozen(&[3], &[4i32, 1, 4]).unwrap()).unwrap();
    data.insert("mask", Domain::Node, Tensor::frozen(&[6], &[false, true, false, true, true, false]).unwrap()).unwrap();
    let loader = NeighborLoader::builder(&data).fanout([]).batch_size(2);
    let seen =
        |loader| Vec::from_iter(epoch(loader, 0).iter().map(|b| format!("{:?} at {:?}", b.n_id(), b.input_id())));
    assert_eq!(seen(loader.clone().seeds("ids")), ["[4, 1] at [0, 1]", "[4] at [2]"]);
    assert_eq!(seen(loader.clone().seeds("mask")), ["[1, 3] at [1, 3]", "[4] at [4]"]);
    assert_eq!(seen(loader.clone().seeds(3..6).drop_last(true)), ["[3, 4] at [0, 1]"]);
    assert_eq!(seen(loader.clone().seeds([5]).shard_of(1, 2)), ["[] at []"]);
    assert!(seen(loader.seeds([])).is_empty());
}

#[test]
fn prefetching_never_gives_stale_rows_of_a_mutable_tensor() {
    let (_, mut data) = random_input(40, 100);
    data.insert("clock", Domain::Node, Tensor::zeros(DType::I32, &[40]).unwrap()).unwrap();
    let loader = NeighborLoader::builder(&data).fanout([2]).batch_size(4).workers(2).prefetch(8).build().unwrap();
    for (step, batch) in (0..).zip(loader.epoch(0)) {
        assert!(batch.unwrap().rows::<i32>("clock").unwrap().iter().all(|&time| time == step));
        data.store().push("clock", &Vec::from_iter(0..40), &[step + 1; 40]).unwrap();
    }
}

#[test]
fn buffers_are_reused_after_an_epoch_is_dropped_midway() {
    let (input, data) = random_input(500, 5000);
    let loader = NeighborLoader::builder(&data).fanout([3]).batch_size(10).workers(0).build().unwrap();
    let address = || loader.epoch(0).next().unwrap().unwrap().tensor("x").unwrap().as_bytes().as_ptr();
    assert_eq!(address(), address());
    assert!(loader.buffer_bytes() >= 10 * 77);

    let loader = NeighborLoader::builder(&data).fanout([3]).batch_size(10).workers(3).build().unwrap();
    (0..20).for_each(|taken| loader.epoch(0).take(taken).for_each(|batch| input.check(&batch.unwrap(), &[3])));
}

#[test]
fn bad_options_name_their_cause() {
    let mut data = Communities::new().nodes(100).generate().unwrap();
    data.insert("floats", Domain::Other, Tensor::frozen(&[1], &[1f32]).unwrap()).unwrap();
    data.insert("far", Domain::Other, Tensor::frozen(&[2], &[1i64, 100]).unwrap()).unwrap();
    data.insert("bytes", Domain::Node, Tensor::frozen(&[100], &[1u8; 100]).unwrap()).unwrap();
    let loader = || NeighborLoader::builder(&data).fanout([2]);
    let cases = [
        (NeighborLoader::builder(&data), "needs a fanout"),
        (loader().fanout([5, -2]), "not -2"),
        (loader().batch_size(0), "batch size must be at least 1"),
        (loader().seeds("floats"), "\"floats\" holds f32"),
        (loader().seeds("far"), "seed 1 of tensor \"far\": ID 100 is out of range, since the graph has 100 nodes"),
        (loader().seeds([-1]), "ID -1"),
        (loader().seeds(90..101), "ID 100"),
        (loader().seeds("bytes"), "looks like a mask"),
        (loader().seeds("nothing"), "no tensor \"nothing\""),
        (loader().tensors(["train_idx"]), "no node or edge tensor"),
        (loader().shard_of(2, 2), "no shard 2 of 2"),
    ];
    cases.into_iter().for_each(|(loader, cause)| assert_says(loader.build().unwrap_err(), &[cause]));
}

#[test]
fn edges_that_come_sorted_by_destination_keep_their_ids_in_every_order_of_reading() {
    let graph = hivemem::Graph::from_edges(4, &[3, 1, 2, 1, 0], &[0, 0, 0, 2, 2]).unwrap();
    let mut data = hivemem::Dataset::new(graph);
    data.insert("time", hivemem::Domain::Edge, hivemem::Tensor::frozen(&[5], &[9i64, 8, 7, 6, 5]).unwrap()).unwrap();
    let loader = |seed: i64| NeighborLoader::builder(&data).fanout([-1]).seeds([seed]);
    let ids = |loader: hivemem::NeighborLoaderBuilder| {
        loader.build().unwrap().epoch(0).next().unwrap().unwrap().e_id().to_vec()
    };
    assert_eq!(ids(loader(2)), [3, 4]);
    assert_eq!(ids(loader(1).direction(hivemem::Direction::Out)), [1, 3]);
    assert_eq!(ids(loader(0).time("time").seed_times(hivemem::Tensor::frozen(&[1], &[8i64]).unwrap())), [2, 1]);
}
