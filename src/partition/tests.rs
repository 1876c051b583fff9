//! The steps against plain versions of them. In unit tests even a tiny graph is shared among threads.

use std::collections::BTreeMap;

use proptest::prelude::*;

use super::components::{MOST_COMPONENTS, first_nodes, joined};
use super::contract::{contract, heaviest_edges};
use super::undirected::{Relation, Undirected};
use super::*;
use crate::dataset::Communities;
use crate::graph::tests::{edge_lists, seeded};
use crate::graph::{Graph, GraphBuilder};

type Pairs = BTreeMap<(usize, usize), u32>;

fn pairs(graph: &Undirected) -> Pairs {
    let mut pairs = Pairs::new();
    for node in 0..graph.nodes() {
        graph.for_each_neighbour(node, |other, weight| *pairs.entry((node, other)).or_default() += weight);
    }
    pairs
}

fn undirected(graph: &Graph, threads: usize) -> Undirected<'_> {
    Undirected::of(&Relation::all(graph).unwrap(), graph.num_nodes(), threads).unwrap()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn clusters_are_joined_by_as_many_edges_as_their_nodes(
        (nodes, sources, destinations) in edge_lists(), clusters in 1..9usize, threads in 1..5usize, wide: bool,
    ) {
        let labels = Vec::from_iter((0..nodes).map(|node| (node * 7 % (clusters + 1)) as u32));
        let mut expected = Pairs::new();
        for (&u, &v) in sources.iter().zip(&destinations) {
            let [u, v] = [u, v].map(|node| labels[node as usize] as usize);
            if u != v && u.max(v) < clusters {
                *expected.entry((u, v)).or_default() += 1;
                *expected.entry((v, u)).or_default() += 1;
            }
        }
        let is_symmetric = {
            let sorted = |a: &[i64], b: &[i64]| {
                let mut list = Vec::from_iter(a.iter().copied().zip(b.iter().copied()));
                list.sort();
                list
            };
            sorted(&sources, &destinations) == sorted(&destinations, &sources)
        };
        let both = [[&sources[..], &destinations].concat(), [&destinations[..], &sources].concat()];
        let lists = [[&sources, &destinations], [&both[0], &both[1]]];
        for [sources, destinations] in lists.into_iter().skip(usize::from(is_symmetric)) {
            let mut builder = GraphBuilder::homogeneous(nodes, sources, destinations);
            builder.wide = [wide; 2];
            let graph = builder.build().unwrap();
            let coarse = contract(&undirected(&graph, threads), &labels, clusters, threads).unwrap();
            prop_assert_eq!((coarse.neighbours.len(), &pairs(&coarse)), (expected.len(), &expected));
        }
    }
}

#[test]
fn a_symmetric_graph_is_not_copied() {
    let is_borrowed = |sources: &[i64], destinations: &[i64]| {
        let graph = Graph::from_edges(3, sources, destinations).unwrap();
        matches!(undirected(&graph, 1).neighbours, std::borrow::Cow::Borrowed(_))
    };
    assert!(is_borrowed(&[0, 1, 2], &[1, 0, 2]));
    assert!(!is_borrowed(&[0, 1, 2], &[1, 2, 0]) && !is_borrowed(&[0, 0, 1], &[1, 1, 0]));
}

#[test]
fn thinning_keeps_the_heaviest_edges_at_both_ends() {
    let data = Communities::new().nodes(3000).generate().unwrap();
    let labels = Vec::from_iter((0..3000).map(|node| node % 200));
    let coarse = contract(&undirected(data.graph(), 1), &labels, 200, 1).unwrap();
    let (all, kept) = (pairs(&coarse), pairs(&heaviest_edges(&coarse, 1800).unwrap().unwrap()));
    assert!(kept.len().abs_diff(1800 + 16 * 200) <= 2, "{}", kept.len());
    assert!(kept.iter().all(|(&(u, v), weight)| kept[&(v, u)] == *weight && all[&(u, v)] == *weight));
    let heaviest_dropped = all.iter().filter(|(pair, _)| !kept.contains_key(pair)).map(|(_, weight)| weight).max();
    assert!(heaviest_dropped <= kept.values().min());
    assert!(heaviest_edges(&coarse, all.len()).unwrap().is_none());
}

#[test]
fn very_many_components_are_joined_by_one_light_path() {
    let of_pairs = |count: usize| {
        let sources = Vec::from_iter((0..count as i64).map(|pair| 2 * pair));
        Graph::from_edges(2 * count, &sources, &Vec::from_iter(sources.iter().map(|node| node + 1))).unwrap()
    };
    assert!(joined(&undirected(&of_pairs(MOST_COMPONENTS), 1)).unwrap().is_none());
    let one = joined(&undirected(&of_pairs(MOST_COMPONENTS + 1), 1)).unwrap().unwrap();
    let edges = pairs(&one);
    assert_eq!((first_nodes(&one).unwrap(), edges.len()), (vec![0], 2 * (2 * MOST_COMPONENTS + 1)));
    assert!(edges.iter().all(|(&(u, v), &weight)| edges[&(v, u)] == weight && (weight == 1) == (u / 2 != v / 2)));
}

#[test]
fn the_seed_decides_the_parts_and_the_number_of_threads_does_not() {
    let mut data = Communities::new().nodes(3000).generate().unwrap();
    for method in [Method::Metis, Method::Clustered, Method::Random] {
        let mut owners = |seed: u64, threads: usize| {
            let partitioner = Partitioner::new(5).method(method).balance_edges(true).random_seed(seed);
            partitioner.threads(threads).partition(&mut data).unwrap().book.policy("node").unwrap().clone()
        };
        assert_eq!(owners(1, 1), owners(1, 4), "{method}");
        assert_ne!(owners(1, 1), owners(2, 1), "{method}");
    }
}
