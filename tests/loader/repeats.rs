//! Batches of equal seeds draw afresh.

use std::collections::HashSet;

use hivemem::{Batch, Dataset, Graph, LinkNeighborLoader, LoaderBuilder, Negatives, NeighborLoader};

/// Nodes 1 to 999 each have an edge into node 0, and edges 0 to 3 all come from node 1.
fn star() -> Dataset {
    let sources = Vec::from_iter([1; 3].into_iter().chain(1..1000));
    Dataset::new(Graph::from_edges(1000, &sources, &[0; 1002]).unwrap())
}

fn nodes(batch: hivemem::Result<Batch>) -> Vec<i64> {
    batch.unwrap().n_id().to_vec()
}

/// The loader has four batches of equal seeds.
fn assert_all_differ<K>(loader: LoaderBuilder<K>) {
    for loader in [loader.clone(), loader.shuffle(true)] {
        let whole = loader.clone().build().unwrap();
        let batches = Vec::from_iter(whole.epoch(0).map(nodes));
        assert_eq!(HashSet::<_>::from_iter(&batches).len(), 4);
        assert_eq!(Vec::from_iter(whole.epoch_from(0, 2).map(nodes)), batches[2..]);
        let second_rank = loader.shard_of(1, 2).workers(0).build().unwrap();
        assert_eq!(Vec::from_iter(second_rank.epoch(0).map(nodes)), [batches[1].clone(), batches[3].clone()]);
    }
}

#[test]
fn equal_nodes_get_other_neighbours_whatever_the_ranks_and_wherever_an_epoch_resumes() {
    let data = star();
    assert_all_differ(NeighborLoader::builder(&data).fanout([3]).seeds([0; 4]).batch_size(1));
    assert_all_differ(NeighborLoader::builder(&data).fanout([3]).seeds([0; 8]).batch_size(2).labor(true));
}

#[test]
fn equal_links_get_other_negatives() {
    let data = star();
    let links = || LinkNeighborLoader::builder(&data).fanout([0]).negatives(Negatives::triplet(3)).batch_size(1);
    assert_all_differ(links().seeds([7; 4]));
    assert_all_differ(links().pairs(&[5; 4], &[6; 4]));
    assert_all_differ(links().seeds(0..4));
}

#[test]
fn a_batch_with_a_seed_that_comes_once_does_not_depend_on_its_place() {
    let data = star();
    let loader = |seeds: [i64; 4]| NeighborLoader::builder(&data).fanout([3]).seeds(seeds).batch_size(2).build();
    let batches = |seeds| Vec::from_iter(loader(seeds).unwrap().epoch(0).map(nodes));
    assert_eq!(batches([0, 5, 0, 6])[0], batches([0, 6, 0, 5])[1]);
}
