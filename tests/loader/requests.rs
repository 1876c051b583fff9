//! Batches of seeds that the caller gives.

use std::collections::HashSet;

use hivemem::{
    Batch, Communities, Dataset, Domain, Graph, LinkNeighborLoader, Negatives, NeighborLoader, SampleRequest, Tensor,
};

use crate::common::assert_says;
use crate::common::shop::shop;

/// Edges 0 to 3 enter node 0 from nodes 1 to 4, at the times 10 to 40.
fn star() -> Dataset {
    let mut data = Dataset::new(Graph::from_edges(5, &[1, 2, 3, 4], &[0; 4]).unwrap());
    data.insert("time", Domain::Edge, Tensor::frozen(&[4], &[10i64, 20, 30, 40]).unwrap()).unwrap();
    data.insert("born", Domain::Node, Tensor::frozen(&[5], &[2i32, 1, 2, 3, 4]).unwrap()).unwrap();
    data
}

fn contents(batch: &Batch) -> Vec<(String, Vec<usize>, Vec<u8>)> {
    let all = batch.arrays().chain(batch.tensors());
    all.map(|(key, view)| (key.to_string(), view.shape().into(), view.as_bytes().into())).collect()
}

#[test]
fn a_request_with_a_random_seed_gives_the_batch_of_that_epoch() {
    let (mut data, seeds) = (shop(), [7, 9, 300]);
    data.insert(("user:buys:item", "y"), Domain::Edge, Tensor::frozen(&[4000], &Vec::from_iter(0..4000)).unwrap())
        .unwrap();
    let nodes = NeighborLoader::builder(&data).fanout([3, 2]).seed_type("user").random_seed(4);
    let scheduled = nodes.clone().seeds(seeds).build().unwrap().epoch(6).next().unwrap().unwrap();
    let requested = nodes.build().unwrap().sample(SampleRequest::new(&seeds).random_seed(6)).unwrap();
    assert_eq!(contents(&requested), contents(&scheduled));

    let links = LinkNeighborLoader::builder(&data).fanout([2]).seed_type("user:buys:item").time("v");
    let links = links.labels(("user:buys:item", "y")).negatives(Negatives::binary(1.5));
    let scheduled = links.clone().seeds(seeds).build().unwrap().epoch(6).next().unwrap().unwrap();
    let requested = links.build().unwrap().sample(SampleRequest::new(&seeds).random_seed(6)).unwrap();
    assert_eq!(contents(&requested), contents(&scheduled));
    assert_eq!(requested.edge_label().unwrap().to_i64().unwrap(), [8, 10, 301, 0, 0, 0, 0, 0]);
}

#[test]
fn requests_draw_afresh_and_in_the_same_way_in_each_run() {
    let data = Communities::new().nodes(500).degree(40).generate().unwrap();
    let run = || {
        let loader = NeighborLoader::builder(&data).fanout([5]).build().unwrap();
        Vec::from_iter((0..20).map(|_| loader.sample([7]).unwrap().n_id().to_vec()))
    };
    assert_eq!(HashSet::<_>::from_iter(run()).len(), 20);
    assert_eq!(run(), run());
}

#[test]
fn a_request_has_its_own_times_or_those_of_its_seeds() {
    let data = star();
    let by_edges = NeighborLoader::builder(&data).fanout([-1]).time("time").build().unwrap();
    let batch = by_edges.sample(SampleRequest::new(&[0, 0]).times(&[20.5f32, 10.0])).unwrap();
    assert_eq!((batch.n_id(), batch.batch()), (&[0, 0, 1, 2, 1][..], Some(&[0, 1, 0, 0, 1][..])));
    assert_eq!(batch.seed_time().unwrap().as_slice::<f32>().unwrap(), [20.5, 10.0]);
    assert_says(by_edges.sample([0]).unwrap_err(), &["need seed times"]);
    assert_says(by_edges.epoch(0).next().unwrap().unwrap_err(), &["need seed times"]);

    let by_nodes = NeighborLoader::builder(&data).fanout([-1]).time("born");
    assert_eq!(by_nodes.clone().build().unwrap().sample([0]).unwrap().n_id(), [0, 1, 2]);
    // The time of the loader's first seed is not that of a request's.
    let listed = by_nodes.seeds([0]).seed_times([4]).build().unwrap();
    assert_says(listed.sample([0]).unwrap_err(), &["knows no time for these seeds"]);
}

#[test]
fn a_link_loader_takes_pairs_and_keeps_them_out_of_their_batch() {
    let data = star();
    let loader = LinkNeighborLoader::builder(&data).fanout([-1]).labels([5, 6, 7, 8]).build().unwrap();
    let batch = loader.sample(SampleRequest::pairs(&[2, 4], &[0, 3])).unwrap();
    assert_eq!((batch.n_id(), batch.e_id()), (&[0, 2, 3, 4, 1][..], &[0, 2, 3][..]));
    assert_eq!(batch.edge_label_index(), Some([&[1, 3][..], &[0, 2]]));
    // The labels of the loader's own seeds say nothing of these.
    assert!(batch.edge_label().is_none());
    assert!(loader.epoch(0).next().unwrap().unwrap().edge_label().is_some());
}

#[test]
fn a_request_reads_mutable_rows_as_they_are_and_may_be_empty() {
    let mut data = star();
    data.insert("h", Domain::Node, Tensor::frozen(&[5], &[0i64; 5]).unwrap().to_mutable().unwrap()).unwrap();
    let loader = NeighborLoader::builder(&data).fanout([0]).build().unwrap();
    data.tensor("h").unwrap().push(&[3], &[9i64]).unwrap();
    assert_eq!(loader.sample([3, 1]).unwrap().rows::<i64>("h").unwrap(), [9, 0]);
    let empty = loader.sample([]).unwrap();
    assert_eq!((empty.batch_size(), empty.rows::<i64>("h").unwrap()), (0, &[][..]));
}

#[test]
fn many_threads_request_at_once_beside_an_epoch() {
    let data = Communities::new().nodes(2000).generate().unwrap();
    let loader = NeighborLoader::builder(&data).fanout([4, 4]).batch_size(50).build().unwrap();
    let request = |node: i64| contents(&loader.sample(SampleRequest::new(&[node]).random_seed(1)).unwrap());
    let expected = Vec::from_iter((0..200).map(request));
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(Vec::from_iter((0..200).map(request)), expected));
        }
        assert_eq!(loader.epoch(0).map(|batch| batch.unwrap().batch_size()).sum::<usize>(), 2000);
    });
}

#[test]
fn bad_requests_name_their_cause() {
    let data = star();
    let nodes = NeighborLoader::builder(&data).fanout([1]);
    let (plain, timed) = (nodes.clone().build().unwrap(), nodes.time("time").build().unwrap());
    let links = LinkNeighborLoader::builder(&data).fanout([1]);
    let (edges, pairs) = (links.clone().build().unwrap(), links.pairs(&[1], &[0]).build().unwrap());
    let at = |times: &[f64]| SampleRequest::new(&[0]).times(times);
    for (result, cause) in [
        (plain.sample([0, 5]), "seed 1: ID 5 is out of range"),
        (plain.sample([-1]), "seed 0: ID -1"),
        (plain.sample(at(&[1.0])), "no effect without the name of the graph's times"),
        (plain.sample(SampleRequest::pairs(&[0], &[1])), "need a link loader"),
        (timed.sample(at(&[1.0, 2.0])), "a time for each of 1 seeds, found 2"),
        (timed.sample(at(&[f64::NAN])), "row 0 of the list of seed times is NaN"),
        (edges.sample([4]), "the graph has 4 edges"),
        (edges.sample(SampleRequest::pairs(&[0], &[5])), "the destination of seed 0"),
        (edges.sample(SampleRequest::pairs(&[0, 1], &[0])), "a destination for each of 2 sources"),
        (pairs.sample([0]), "takes pairs, and no edge IDs"),
    ] {
        assert_says(result.unwrap_err(), &[cause]);
    }
}

#[test]
fn every_array_is_found_by_its_key() {
    let (plain, typed) = (star(), shop());
    let batch = NeighborLoader::builder(&plain).fanout([-1]).build().unwrap().sample([0]).unwrap();
    let names = Vec::from_iter(batch.arrays().map(|(key, _)| key.name()));
    assert_eq!(names, ["n_id", "num_sampled_nodes", "edge_index", "e_id", "num_sampled_edges", "input_id"]);
    assert_eq!(batch.array("edge_index").unwrap().shape(), [2, 4]);
    assert_says(batch.array("time").unwrap_err(), &["no array \"time\"", "\"n_id\""]);

    let loader = LinkNeighborLoader::builder(&typed).fanout([2]).seed_type("user:buys:item");
    let typed = loader.negatives(Negatives::triplet(3)).build().unwrap().sample([1, 2]).unwrap();
    assert_eq!(typed.array(("item", "n_id")).unwrap().as_slice::<i64>().unwrap(), typed.nodes("item").unwrap().n_id());
    assert_eq!(typed.array("dst_neg_index").unwrap().shape(), [2, 3]);
    assert!(typed.array("n_id").is_err());
    for batch in [batch, typed] {
        assert!(batch.arrays().all(|(key, view)| batch.array(key).unwrap().as_bytes() == view.as_bytes()));
    }
}
