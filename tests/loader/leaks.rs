//! Neither the answer nor the future reaches a batch, and each seed has its own time and label.

use crate::common;

use common::assert_says;
use hivemem::{
    Batch, Dataset, Domain, Element, Exclude, Graph, LinkNeighborLoader, LoaderBuilder, NeighborLoader, SubgraphType,
    TemporalStrategy, Tensor,
};

const BUYS: &str = "user:buys:item";

fn list<T: Element>(values: &[T]) -> Tensor {
    Tensor::frozen(&[values.len()], values).unwrap()
}

fn first<K>(loader: LoaderBuilder<K>) -> Batch {
    loader.workers(0).build().unwrap().epoch(0).next().unwrap().unwrap()
}

/// The IDs of each type's edges in the first batch, sorted and each once.
fn edges<K>(loader: LoaderBuilder<K>) -> Vec<Vec<i64>> {
    let batch = first(loader);
    let ids = batch.all_edges().map(|edges| std::collections::BTreeSet::from_iter(edges.e_id().iter().copied()));
    ids.map(Vec::from_iter).collect()
}

#[track_caller]
fn refused<K>(loader: LoaderBuilder<K>, causes: &[&str]) {
    assert_says(loader.build().unwrap_err(), causes);
}

/// A graph of two users and two items, with edges of these types.
fn shop(types: &[(&str, &[i64], &[i64])]) -> Dataset {
    let mut graph = Graph::builder().nodes("user", 2).nodes("item", 2);
    for (name, sources, destinations) in types {
        let parts = Vec::from_iter(name.split(':'));
        graph = graph.edges((parts[0], parts[1], parts[2]), sources, destinations);
    }
    Dataset::new(graph.build().unwrap())
}

/// Edge `i` runs from node `i + 1` to node 0 at `times[i]`.
fn star<T: Element>(times: &[T]) -> Dataset {
    let sources = Vec::from_iter(1..=times.len() as i64);
    let mut data = Dataset::new(Graph::from_edges(times.len() + 1, &sources, &vec![0; times.len()]).unwrap());
    data.insert("time", Domain::Edge, list(times)).unwrap();
    data
}

#[test]
fn with_time_a_seed_loses_its_own_event_and_keeps_its_history() {
    // Nodes 0 and 1 meet at times 1, 2 and 3, and edge 6 repeats the second meeting.
    let mut data = Dataset::new(Graph::from_edges(2, &[0, 0, 0, 1, 1, 1, 0], &[1, 1, 1, 0, 0, 0, 1]).unwrap());
    data.insert("time", Domain::Edge, list(&[1, 2, 3, 1, 2, 3, 2])).unwrap();
    let untimed = LinkNeighborLoader::builder(&data).fanout([-1, -1]);
    let timed = || untimed.clone().time("time");
    assert_eq!(edges(untimed.clone().seeds([1])), [[0; 0]]);
    assert_eq!(edges(timed().seeds([1])), [[0, 3]]);
    assert_eq!(edges(timed().seeds([1]).seed_times([9])), [[0, 2, 3, 5]]);
    assert_eq!(edges(timed().pairs(&[1], &[0]).seed_times([2.0])), [[0, 3]]);
    assert_eq!(edges(timed().pairs(&[1], &[0]).seed_times([2.5])), [[0, 1, 3, 4, 6]]);
    assert_eq!(edges(timed().seeds([2]).fanout([1]).temporal_strategy(TemporalStrategy::Last)), [[4, 6]]);
    assert_eq!(edges(timed().seeds([1]).exclude(Exclude::SeedsAndReverses)), [[0; 0]]);
    assert_eq!(edges(timed().seeds([1]).exclude(Exclude::Nothing)), [[0, 1, 3, 4, 6]]);
}

#[test]
fn a_reverse_that_is_added_does_not_take_the_rows_of_a_seed() {
    let mut data = shop(&[(BUYS, &[0, 0], &[0, 0]), ("item:rev_buys:user", &[0], &[0])]);
    data.insert((BUYS, "time"), Domain::Edge, list(&[1, 2])).unwrap();
    data.insert(("item:rev_buys:user", "time"), Domain::Edge, list(&[2])).unwrap();
    let loader = LinkNeighborLoader::builder(&data).seed_type(BUYS).seeds([1]).fanout([-1]).time("time");
    assert_eq!(edges(loader.subgraph_type(SubgraphType::Bidirectional)), [[0], [-1]]);
}

#[test]
fn a_reverse_type_of_any_name_is_known_by_its_edges() {
    let data = shop(&[
        (BUYS, &[0, 1], &[1, 1]),
        ("item:shown_to:user", &[1, 0], &[0, 0]),
        ("item:bought_by:user", &[1, 1], &[1, 0]),
    ]);
    assert_eq!(
        edges(LinkNeighborLoader::builder(&data).seed_type(BUYS).seeds([0]).fanout([-1])),
        [&[1][..], &[0, 1], &[]]
    );

    let data = shop(&[("user:follows:user", &[0], &[1]), ("user:followed_by:user", &[1], &[0])]);
    assert_eq!(edges(LinkNeighborLoader::builder(&data).seed_type("user:follows:user").fanout([-1])), [[0; 0]; 2]);
}

#[test]
fn a_reverse_type_is_in_doubt_only_among_types_that_have_none() {
    let data = shop(&[(BUYS, &[0], &[0]), ("user:views:item", &[0], &[0]), ("item:rev_views:user", &[0], &[0])]);
    assert_eq!(edges(LinkNeighborLoader::builder(&data).seed_type(BUYS).fanout([-1])), [&[][..], &[0], &[0]]);

    let data = shop(&[(BUYS, &[0], &[0]), ("user:views:item", &[0], &[0]), ("item:met:user", &[0, 1], &[0, 0])]);
    let loader = LinkNeighborLoader::builder(&data).seed_type(BUYS).fanout([-1]);
    refused(loader.clone(), &[BUYS, "item:met:user", "declare the reverse types"]);
    assert_eq!(edges(loader.clone().reverse_types(BUYS, "item:met:user")), [&[][..], &[0], &[1]]);
    assert_eq!(edges(loader.exclude(Exclude::Seeds)), [&[][..], &[0], &[0, 1]]);
}

#[test]
fn within_one_node_type_only_a_relation_that_mostly_runs_back_is_in_doubt() {
    const FOLLOWS: &str = "user:follows:user";
    let data = shop(&[(FOLLOWS, &[0], &[1]), ("user:followed_by:user", &[1, 1], &[0, 1])]);
    let loader = LinkNeighborLoader::builder(&data).seed_type(FOLLOWS).fanout([-1]);
    refused(loader.clone(), &[FOLLOWS, "user:followed_by:user", "declare the reverse types"]);
    assert_eq!(edges(loader.reverse_types(FOLLOWS, "user:followed_by:user")), [&[][..], &[1]]);

    let data = shop(&[(FOLLOWS, &[0], &[1]), ("user:knows:user", &[1, 0], &[0, 1])]);
    assert_eq!(edges(LinkNeighborLoader::builder(&data).seed_type(FOLLOWS).fanout([-1])), [&[][..], &[0, 1]]);
}

#[test]
fn an_edge_type_needs_times_if_its_reverse_has_them() {
    let with = |other: &str, items: &[i64], timed: &str| {
        let mut data = shop(&[(BUYS, &[0, 0], &[0, 1]), (other, items, &[0, 0])]);
        data.insert((timed, "time"), Domain::Edge, list(&[5, 100])).unwrap();
        data
    };
    let loader = |data| NeighborLoader::builder(data).seed_type("user").fanout([-1]).time("time").seed_times([9, 9]);
    let named = with("item:rev_buys:user", &[0, 0], BUYS);
    refused(loader(&named), &["type \"item:rev_buys:user\" has no \"time\"", "give each of its edges the time"]);
    let backwards = with("item:rev_buys:user", &[0, 1], "item:rev_buys:user");
    refused(loader(&backwards), &["type \"user:buys:item\" has no \"time\""]);
    let mirrored = with("item:bought_by:user", &[1, 0], BUYS);
    refused(loader(&mirrored), &["type \"item:bought_by:user\" has no \"time\""]);

    let unrelated = with("item:made_by:user", &[1, 1], BUYS);
    assert_eq!(edges(loader(&unrelated)), [&[][..], &[0, 1]]);
    refused(loader(&unrelated).reverse_types(BUYS, "item:made_by:user"), &["\"item:made_by:user\" has no \"time\""]);
}

#[test]
fn node_times_and_edge_times_both_count() {
    let mut data = star(&[1, 2, 3, 9]);
    data.insert("node_time", Domain::Node, list(&[5.0, 4.5, 0.0, 7.0, 0.0])).unwrap();
    let loader = || NeighborLoader::builder(&data).seeds([0]).fanout([-1]).time("time");
    assert_eq!(edges(loader()), [[0, 1]]);
    assert_eq!(edges(loader().seed_times([7])), [[0, 1, 2]]);
    assert_eq!(edges(loader().seed_times([7]).strictly_before(true)), [[0, 1]]);
    assert_eq!(edges(loader().fanout([1]).temporal_strategy(TemporalStrategy::Last)), [[1]]);
    assert_eq!(edges(LinkNeighborLoader::builder(&data).seeds([3]).fanout([-1]).time("time")), [[0, 1, 2]]);
}

#[test]
fn limits_of_time_are_exact_at_the_ends_of_every_type() {
    fn allowed<T: Element>(data: &Dataset, time: T) -> [usize; 2] {
        let loader = NeighborLoader::builder(data).seeds([0]).fanout([-1]).time("time").seed_times([time]);
        [false, true].map(|strictly| first(loader.clone().strictly_before(strictly)).e_id().len())
    }
    let whole = star(&[i64::MIN, -1, i64::MAX]);
    assert_eq!([i64::MIN, -1, i64::MAX].map(|time| allowed(&whole, time)), [[1, 0], [2, 1], [3, 2]]);
    let floats = [f64::NEG_INFINITY, -1e19, -1.0, -0.5, 1e19, f64::INFINITY];
    assert_eq!(floats.map(|time| allowed(&whole, time)), [[0, 0], [0, 0], [2, 1], [2, 2], [3, 3], [3, 3]]);

    const LARGE: i64 = 1 << 60;
    let fractional = star(&[LARGE as f64]);
    assert_eq!([LARGE - 1, LARGE, LARGE + 1].map(|time| allowed(&fractional, time)), [[0, 0], [1, 0], [1, 1]]);

    let mut mixed = star(&[LARGE + 1]);
    mixed.insert("node_time", Domain::Node, list(&[0.5; 2])).unwrap();
    refused(NeighborLoader::builder(&mixed).fanout([1]).time("time"), &["row 0 of tensor \"time\"", "as integers"]);
}

#[test]
fn each_kind_of_seed_gets_its_own_row_of_a_named_tensor() {
    let mut data = star(&[10, 20, 30]);
    data.insert("age", Domain::Node, list(&[1, 2, 3, 4])).unwrap();
    let links = || LinkNeighborLoader::builder(&data).fanout([1]).time("time").seed_times("time").labels("time");
    for (loader, expected) in [
        (links().seeds([2, 0, 1]), &[30, 10, 20][..]),
        (links().seeds(list(&[false, true, true])), &[20, 30]),
        (links().pairs(&[3, 1, 2], &[0; 3]), &[30, 10, 20]),
        (links().pairs(&[2, 3, 2, 2], &[0; 4]), &[20, 30, 20, 20]),
    ] {
        let batch = first(loader);
        for rows in [batch.seed_time(), batch.edge_label()] {
            assert_eq!(rows.unwrap().as_slice::<i32>().unwrap(), expected);
        }
    }
    refused(links().pairs(&[1, 2, 0], &[0, 0, 3]), &["seed 2 has no edge from node 0 to node 3", "edge IDs"]);
    refused(links().pairs(&[1; 4], &[0; 4]).labels("age"), &["does not have a row for each edge"]);
}

#[test]
fn pairs_with_parallel_edges_have_rows_only_in_the_order_of_all_edges() {
    let mut data = Dataset::new(Graph::from_edges(2, &[0, 0, 1], &[1, 1, 0]).unwrap());
    data.insert("rating", Domain::Edge, list(&[1, 2, 3])).unwrap();
    let links = || LinkNeighborLoader::builder(&data).fanout([1]).labels("rating");
    assert_eq!(first(links().pairs(&[0, 0, 1], &[1, 1, 0])).edge_label().unwrap().to_f32().unwrap(), [1.0, 2.0, 3.0]);
    refused(links().pairs(&[1, 0, 0], &[0, 1, 1]), &["seed 1 has several edges"]);
}
