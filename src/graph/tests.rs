use std::collections::HashMap;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::progress::Progress;

/// A node count, and the sources and destinations of edges that repeat and loop.
pub(crate) fn edge_lists() -> impl Strategy<Value = (usize, Vec<i64>, Vec<i64>)> {
    prop_oneof![1..8usize, 1..60usize, 500..3000usize].prop_flat_map(|nodes| {
        let node = prop_oneof![0..nodes.min(5) as i64, 0..nodes as i64];
        prop::collection::vec((node.clone(), node), 0..400).prop_map(move |edges| {
            let (sources, destinations) = edges.into_iter().unzip();
            (nodes, sources, destinations)
        })
    })
}

pub(crate) fn seeded() -> Config {
    Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn each_node_has_its_edges_in_id_order_at_any_width_and_thread_count(
        (nodes, sources, destinations) in edge_lists(), wide: [bool; 2], threads in 1..6usize,
    ) {
        let mut builder = GraphBuilder::homogeneous(nodes, &sources, &destinations).threads(threads);
        builder.wide = wide;
        let graph = builder.build().unwrap();
        let mut expected = vec![Vec::new(); nodes];
        for (id, (&source, &destination)) in (0..).zip(sources.iter().zip(&destinations)) {
            expected[destination as usize].push((source, id));
        }
        let found: Vec<Vec<_>> = (0..nodes as i64).map(|node| graph.in_edges(None, node).unwrap().collect()).collect();
        prop_assert_eq!(found, expected);
        let [node, edge] = wide.map(|wide| if wide { 8 } else { 4 });
        prop_assert_eq!(graph.bytes(), (nodes + 1) * edge + sources.len() * (node + edge));
    }

    #[test]
    fn the_kth_edge_is_unpaired_where_there_is_no_kth_reverse((nodes, sources, destinations) in edge_lists()) {
        let pairs = Vec::from_iter(sources.iter().copied().zip(destinations.iter().copied()));
        let mut seen = HashMap::<_, usize>::new();
        let expected = (0..).zip(&pairs).filter(|&(_, &(u, v))| {
            let k = seen.entry((u, v)).or_default();
            *k += 1;
            *k > pairs.iter().filter(|&&pair| pair == (v, u)).count()
        });
        let ends = [Ids::Wide(&sources), Ids::Wide(&destinations)];
        let found = unpaired_edges(nodes, ends, |_, _| std::cmp::Ordering::Equal, &Progress::default()).unwrap();
        prop_assert_eq!(Vec::from_iter(found.iter()), Vec::from_iter(expected.map(|(id, _)| id)));
    }

    #[test]
    fn an_edge_is_repeated_where_an_earlier_one_has_its_ends((nodes, sources, destinations) in edge_lists()) {
        let pairs = Vec::from_iter(sources.iter().zip(&destinations));
        let expected = (0..pairs.len()).filter(|&edge| pairs[..edge].contains(&pairs[edge]));
        let list = [Ids::Wide(&sources), Ids::Wide(&destinations)];
        let found = repeated_edges([nodes; 2], list, &Progress::default()).unwrap();
        prop_assert_eq!(Vec::from_iter(found.iter()), Vec::from_iter(expected));
    }
}

#[test]
fn a_graph_too_large_for_16_bit_buckets_to_be_few_is_sorted() {
    let nodes = (1 << 25) + 3;
    let last = nodes as i64 - 1;
    let graph = Graph::from_edges(nodes, &[1, 2, 3, 4], &[last, 65_536, last, 65_535]).unwrap();
    let edges = |node| Vec::from_iter(graph.in_edges(None, node).unwrap());
    assert_eq!(
        [edges(last), edges(65_536), edges(65_535), edges(0)],
        [vec![(1, 0), (3, 2)], vec![(2, 1)], vec![(4, 3)], vec![]]
    );
}

#[test]
fn the_first_bad_edge_is_named() {
    let error =
        |sources: &[i64], destinations: &[i64]| Graph::from_edges(3, sources, destinations).unwrap_err().to_string();
    assert_eq!(
        error(&[0, 1, 9], &[0, 3, 1]),
        "the destination of edge 1: ID 3 is out of range, since the graph has 3 nodes"
    );
    assert_eq!(error(&[-1], &[0]), "the source of edge 0: ID -1 is out of range, since IDs start at 0");
    assert_eq!(error(&[0, 1], &[0]), "the edges: expected a destination for each of 2 sources, found 1");
}

#[test]
fn types_with_no_members_are_empty() {
    let graph =
        Graph::builder().nodes("a", 2).nodes("b", 0).edges(("a", "r", "b"), &[], &[]).edges(("b", "r", "a"), &[], &[]);
    let graph = graph.build().unwrap();
    assert_eq!((graph.num_nodes(), graph.num_edges(), graph.in_edges("b:r:a", 1).unwrap().len()), (2, 0, 0));
    assert_eq!(Degrees::of(graph.in_degrees("a:r:b").unwrap()), Degrees::default());
    assert_eq!(Degrees::of(graph.out_degrees("a:r:b").unwrap()).zeros, 2);
}

#[test]
fn degrees_are_counted_in_both_directions() {
    let graph = Graph::from_edges(4, &[0, 0, 0, 1], &[1, 2, 2, 2]).unwrap();
    assert_eq!(
        Degrees::of(graph.in_degrees(None).unwrap()),
        Degrees { min: 0, median: 0, mean: 1.0, max: 3, zeros: 2 }
    );
    let graph = Graph::from_edges(3, &[0, 0, 1, 2, 2, 2], &[0; 6]).unwrap();
    assert_eq!(
        Degrees::of(graph.out_degrees(None).unwrap()),
        Degrees { min: 1, median: 2, mean: 2.0, max: 3, zeros: 0 }
    );
}

#[test]
fn arrays_from_outside_that_point_astray_are_refused() {
    let schema = Graph::from_edges(2, &[0, 1], &[0, 1]).unwrap().schema().clone();
    let load = |arrays: [&[i32]; 3]| {
        let csc = arrays.map(|values| Tensor::frozen(&[values.len()], values).unwrap());
        Graph::from_csc(schema.clone(), vec![csc]).map(drop).map_err(|error| error.to_string())
    };
    assert_eq!(load([&[0, 1, 2], &[0, 1], &[0, 1]]), Ok(()));
    for indptr in [[0, 3, 2], [1, 1, 2], [0, 1, 1], [0, -1, 2]] {
        assert!(load([&indptr, &[0, 1], &[0, 1]]).unwrap_err().contains("does not rise"));
    }
    assert!(load([&[0, 1, 2], &[0, 2], &[0, 1]]).unwrap_err().contains("a source of 2"));
    assert!(load([&[0, 1, 2], &[0, 1], &[-1, 1]]).unwrap_err().contains("an edge ID of -1"));
    assert!(load([&[0, 2], &[0, 1], &[0, 1]]).unwrap_err().contains("expected [3]"));
}
