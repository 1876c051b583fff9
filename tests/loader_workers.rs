//! How batches are made and handed over: workers, order, resuming, stopping and memory.

mod common;

use std::time::Duration;

use common::shop::shop;
use common::{TIMEOUT, assert_says};
use hivemem::{
    Batch, Dataset, Epoch, Error, Exclude, Graph, Key, LinkNeighborLoader, LoaderBuilder, Negatives, NeighborLoader,
    SubgraphType,
};

/// Everything in a batch.
fn contents(batch: Result<Batch, Error>) -> (usize, String, Vec<(Key, Vec<u8>)>) {
    let batch = batch.unwrap();
    let of_seeds = [batch.seed_time(), batch.edge_label()].map(|view| view.map(|view| (view, view.as_bytes())));
    let graph = (Vec::from_iter(batch.all_nodes()), Vec::from_iter(batch.all_edges()));
    let ids = format!("{:?}", (batch.input_id(), graph, batch.edge_label_index(), batch.triplets(), of_seeds));
    (batch.step(), ids, batch.tensors().map(|(key, view)| (key.clone(), view.as_bytes().into())).collect())
}

fn assert_workers_agree<K>(loader: LoaderBuilder<K>) {
    let loader = loader.fanout([3, 2]).batch_size(50).shuffle(true).random_seed(7);
    let epoch =
        |loader: LoaderBuilder<K>, first| Vec::from_iter(loader.build().unwrap().epoch_from(3, first).map(contents));
    let expected = epoch(loader.clone().workers(0), 0);
    assert!(expected.iter().map(|batch| batch.0).eq(0..12));
    for workers in [loader.clone().workers(1), loader.clone().workers(4)] {
        assert!(epoch(workers.clone(), 0) == expected);
        assert!(epoch(workers.clone(), 7) == expected[7..]);
        let mut as_ready = epoch(workers.in_order(false), 2);
        as_ready.sort();
        assert!(as_ready == expected[2..]);
    }
    assert!(epoch(loader.workers(0), 11) == expected[11..]);
}

#[test]
fn batches_are_the_same_from_any_workers_in_any_order_and_from_any_step() {
    let data = shop();
    let nodes = NeighborLoader::builder(&data).seed_type("user");
    assert_workers_agree(nodes.clone());
    assert_workers_agree(nodes.weights("v").subgraph_type(SubgraphType::Bidirectional));
    let links = LinkNeighborLoader::builder(&data).seed_type("user:buys:item").seeds(0..600);
    assert_workers_agree(links.clone().negatives(Negatives::binary(1.5)).time("v").exclude(Exclude::SeedsAndReverses));
    assert_workers_agree(links.negatives(Negatives::triplet(2).reject_true_edges(true)).labor(true));
}

#[test]
fn an_epoch_resumes_at_its_end_and_no_later() {
    let loader = NeighborLoader::builder(&shop()).seed_type("item").fanout([1]).batch_size(100).build().unwrap();
    assert_eq!(loader.epoch_from(0, 4).count(), 0);
    let errors = Vec::from_iter(loader.epoch_from(0, 5).map(|batch| batch.unwrap_err().to_string()));
    assert_eq!(errors, ["an epoch of 4 batches cannot resume at batch 5"]);
}

/// An epoch whose first batch would take hours and whose second takes no time. Node 0 has an edge
/// to every node, so each of its negatives is drawn over and over, each time through a long column.
fn stuck(options: impl Fn(LoaderBuilder<hivemem::FromLinks>) -> LoaderBuilder<hivemem::FromLinks>) -> Epoch {
    const NODES: usize = 200_000;
    let mut sources = vec![2; 20 * NODES];
    sources.push(0);
    let data = Dataset::new(Graph::from_edges(NODES, &sources, &vec![0; sources.len()]).unwrap());
    let only_node_0 = Vec::from_iter((0..NODES).map(|node| node == 0));
    let negatives = Negatives::triplet(1).destination_weights(only_node_0).reject_true_edges(true);
    let loader =
        LinkNeighborLoader::builder(&data).pairs(&[0, 1], &[0, 0]).negatives(negatives).fanout([]).batch_size(1);
    options(loader.workers(2)).build().unwrap().epoch(0)
}

/// Runs `test` and fails if it does not end.
fn within_the_timeout(test: impl FnOnce() + Send + 'static) {
    let thread = std::thread::spawn(test);
    common::eventually("the test to end", || thread.is_finished().then_some(()));
    thread.join().unwrap();
}

#[test]
fn a_ready_batch_overtakes_a_slow_one_and_dropping_the_epoch_stops_that() {
    within_the_timeout(|| {
        let mut epoch = stuck(|loader| loader.in_order(false));
        assert!(epoch.wait(TIMEOUT));
        assert_eq!(epoch.next().unwrap().unwrap().step(), 1);
        assert!(!epoch.wait(Duration::from_millis(20)));
    });
}

#[test]
fn a_batch_that_does_not_come_in_time_is_an_error() {
    within_the_timeout(|| {
        let mut epoch = stuck(|loader| loader.timeout(Duration::from_millis(100)));
        assert_says(epoch.next().unwrap().unwrap_err(), &["gave up after 100ms", "a loader's workers"]);
        assert!(epoch.next().is_none());
    });
}
