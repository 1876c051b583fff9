use std::collections::{HashMap, HashSet};

use proptest::prelude::*;

use super::hops::NeighborScratch;
use super::options::{Mode, SubgraphType, TemporalStrategy};
use super::request::{Ban, Relation, Request};
use super::subgraph::Subgraph;
use crate::graph::index::{Adjacency, Hubs, by_neighbour};
use crate::graph::tests::{edge_lists, seeded};
use crate::graph::{Graph, GraphBuilder};
use crate::random::{Rng, key};
use crate::sample::relabel::Relabeller;
use crate::sample::stop::Stop;

#[derive(Debug, Default, PartialEq)]
struct Sampled {
    n_id: Vec<i64>,
    edge_index: [Vec<i64>; 2],
    e_id: Vec<i64>,
    num_sampled_nodes: Vec<usize>,
    num_sampled_edges: Vec<usize>,
}

fn sample(sampler: &mut NeighborScratch, graph: &Graph, seeds: &[i64], fanout: &[usize], key: u64) -> Sampled {
    let (csc, mut out) = (graph.csc(None).unwrap(), Subgraph::new(1, 1));
    let relations = &[Relation {
        csc,
        ids_are_positions: csc.ids_are_positions(),
        near: 0,
        far: 0,
        fanout,
        ticks: None,
        own_ticks: None,
        weights: None,
        hubs: None,
        reverse: None,
        banned: &[],
    }];
    let (mode, seeds, stop) = (Mode::default(), &[(0, seeds)], &Stop::default());
    sampler
        .sample(&Request { relations, mode, hops: fanout.len(), seeds, limits: &[], too_old: &[], key, stop }, &mut out)
        .unwrap();
    let (nodes, edges) = (out.nodes.remove(0), out.edges.remove(0));
    Sampled {
        n_id: nodes.n_id.to_vec(),
        edge_index: <[_; 2]>::from(edges.edge_index.split_at(edges.len())).map(<[i64]>::to_vec),
        e_id: edges.e_id.to_vec(),
        num_sampled_nodes: nodes.counts,
        num_sampled_edges: edges.counts,
    }
}

/// One edge at a time, straight from the edge list, drawing the same random numbers.
fn reference(sources: &[i64], destinations: &[i64], seeds: &[i64], fanout: &[usize], key: u64) -> Sampled {
    let mut rng = Rng::new(key);
    let mut out = Sampled { n_id: seeds.to_vec(), num_sampled_nodes: vec![seeds.len()], ..Sampled::default() };
    let mut frontier = 0..seeds.len();
    for &most in fanout {
        let edges_before = out.e_id.len();
        for target in frontier.clone() {
            let incoming: Vec<usize> = (0..sources.len()).filter(|&e| destinations[e] == out.n_id[target]).collect();
            let mut chosen = Vec::new();
            if incoming.len() <= most {
                chosen = incoming;
            } else {
                for last in incoming.len() - most..incoming.len() {
                    let draw = incoming[rng.below(last + 1)];
                    chosen.push(if chosen.contains(&draw) { incoming[last] } else { draw });
                }
            }
            for edge in chosen {
                let position = out.n_id.iter().position(|&node| node == sources[edge]).unwrap_or(out.n_id.len());
                if position == out.n_id.len() {
                    out.n_id.push(sources[edge]);
                }
                out.edge_index[0].push(position as i64);
                out.edge_index[1].push(target as i64);
                out.e_id.push(edge as i64);
            }
        }
        frontier = frontier.end..out.n_id.len();
        out.num_sampled_nodes.push(frontier.len());
        out.num_sampled_edges.push(out.e_id.len() - edges_before);
    }
    out
}

fn sampler(graph: &Graph, hashed: bool) -> NeighborScratch {
    let mut scratch = NeighborScratch::new(&[graph.num_nodes()], false);
    scratch.relabellers[0] = Relabeller::new(graph.num_nodes(), if hashed { 0 } else { usize::MAX });
    scratch
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn searching_hubs_gives_what_reading_their_columns_gives(
        (nodes, sources, destinations) in edge_lists(),
        seeds in prop::collection::vec(0..6i64, 1..8), mut banned in prop::collection::vec([0..6i64, 0..6i64], 0..12),
        limits in prop::collection::vec(0..200i128, 8), fanout in prop::collection::vec(0..20usize, 1..3),
        [replace, disjoint, timed, last, induced]: [bool; 5], key: u64,
    ) {
        let graph = Graph::from_edges(nodes, &sources, &destinations).unwrap();
        let index = by_neighbour(&[Adjacency { tensors: graph.tensors()[0].clone(), neighbours: nodes }]).unwrap();
        let (csc, seeds) = (graph.csc(None).unwrap(), Vec::from_iter(seeds.iter().map(|seed| seed % nodes as i64)));
        // Some of the graph's own edges too.
        banned.extend(destinations.iter().zip(&sources).step_by(3).map(|(&near, &far)| [near, far]));
        banned.sort_unstable();
        banned.dedup();
        let banned = Vec::from_iter(banned.into_iter().map(|[near, far]| Ban { near, far, tick: None }));
        let mode = Mode {
            replace,
            disjoint: disjoint || timed,
            temporal_strategy: if last { TemporalStrategy::Last } else { TemporalStrategy::Uniform },
            subgraph_type: if induced { SubgraphType::Induced } else { SubgraphType::Directional },
            ..Mode::default()
        };
        let sample = |hubs| {
            let (ticks, fanout, banned) = (timed.then_some(csc.edge_ids), &fanout[..], &banned[..]);
            let (own_ticks, weights, reverse) = (None, None, None);
            let relation = Relation { csc, ids_are_positions: false, near: 0, far: 0, fanout, ticks, own_ticks, weights, hubs, reverse, banned };
            let (seeds, stop, mut out) = (&[(0, &seeds[..])], &Stop::default(), Subgraph::new(1, 1));
            let relations = &[relation];
            let request = Request { relations, mode, hops: fanout.len(), seeds, limits: &limits, too_old: &[], key, stop };
            NeighborScratch::new(&[nodes], mode.disjoint).sample(&request, &mut out).unwrap();
            [&out.nodes[0].n_id, &out.edges[0].edge_index, &out.edges[0].e_id].map(|ids| ids.to_vec())
        };
        let hubs = index.arrays.first_chunk().map(|arrays| Hubs::new(arrays).unwrap());
        prop_assert_eq!(sample(hubs), sample(None));
    }

    #[test]
    fn every_path_gives_what_the_plain_sampler_gives(
        (nodes, sources, destinations) in edge_lists(),
        batches in prop::collection::vec(prop::collection::vec(0..3000i64, 0..12), 1..4),
        fanout in prop::collection::vec(prop_oneof![0..6usize, 6..40usize, Just(usize::MAX)], 0..4),
        wide: [bool; 2], hashed: bool, key: u64,
        // Near the point where the running count starts again.
        next_base in prop_oneof![Just(1), (1u32 << 31) - 30..(1 << 31) + 2],
    ) {
        let mut builder = GraphBuilder::homogeneous(nodes, &sources, &destinations);
        builder.wide = wide;
        let graph = builder.build().unwrap();
        let mut sampler = sampler(&graph, hashed);
        sampler.relabellers[0].next_base = next_base;
        for seeds in batches {
            let seeds: Vec<i64> = seeds.iter().map(|seed| if seed % 2 == 0 { seed / 2 % 5 } else { *seed } % nodes as i64).collect();
            let sampled = sample(&mut sampler, &graph, &seeds, &fanout, key);
            prop_assert_eq!(sampled, reference(&sources, &destinations, &seeds, &fanout, key));
        }
    }
}

#[test]
fn a_cycle_of_six_is_laid_out_as_in_pyg() {
    let graph =
        Graph::from_edges(6, &[1, 5, 0, 2, 1, 3, 2, 4, 3, 5, 0, 4], &[0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5]).unwrap();
    let expected = Sampled {
        n_id: vec![2, 3, 1, 4, 0, 5],
        edge_index: [vec![2, 1, 0, 3, 4, 0, 1, 5], vec![0, 0, 1, 1, 2, 2, 3, 3]],
        e_id: vec![4, 5, 6, 7, 2, 3, 8, 9],
        num_sampled_nodes: vec![2, 2, 2],
        num_sampled_edges: vec![4, 4],
    };
    assert_eq!(sample(&mut sampler(&graph, false), &graph, &[2, 3], &[usize::MAX; 2], 0), expected);
}

/// The edges that `rounds` samples choose into the centre of a star.
fn choices(degree: usize, fanout: usize, rounds: u64) -> impl Iterator<Item = Vec<i64>> {
    let graph = Graph::from_edges(degree + 1, &Vec::from_iter(1..=degree as i64), &vec![0; degree]).unwrap();
    let mut sampler = sampler(&graph, false);
    (0..rounds).map(move |round| {
        let edges = sample(&mut sampler, &graph, &[0], &[fanout], key([round])).e_id;
        assert_eq!(HashSet::<&i64>::from_iter(&edges).len(), fanout);
        edges
    })
}

/// By how many standard deviations the chi-squared of `counts` is off, in the Wilson-Hilferty
/// approximation. Draws without replacement have only `variance` of the multinomial's.
fn deviation(counts: &[u32], variance: f64) -> f64 {
    let mean = f64::from(counts.iter().sum::<u32>()) / counts.len() as f64;
    let chi_squared: f64 = counts.iter().map(|&count| (f64::from(count) - mean).powi(2) / mean / variance).sum();
    let freedom = (counts.len() - 1) as f64;
    ((chi_squared / freedom).cbrt() - 1.0 + 2.0 / (9.0 * freedom)) / (2.0 / (9.0 * freedom)).sqrt()
}

#[test]
fn every_neighbour_is_equally_likely_even_on_a_hub_of_40000() {
    for (degree, fanout, rounds) in
        [(7, 3, 5000), (50, 15, 5000), (50, 40, 5000), (40_000, 15, 40_000), (40_000, 500, 2000)]
    {
        let mut counts = vec![0; degree];
        choices(degree, fanout, rounds).flatten().for_each(|edge| counts[edge as usize] += 1);
        let deviation = deviation(&counts, (degree - fanout) as f64 / (degree - 1) as f64);
        assert!(deviation.abs() < 3.5, "{fanout} of {degree}: {deviation}");
    }
}

#[test]
fn every_set_of_neighbours_is_equally_likely() {
    for (degree, fanout, sets) in [(4, 2, 6), (7, 3, 35), (19, 17, 171)] {
        let mut counts = HashMap::<_, u32>::new();
        for mut edges in choices(degree, fanout, 10_000) {
            edges.sort_unstable();
            *counts.entry(edges).or_default() += 1;
        }
        let deviation = deviation(&Vec::from_iter(counts.values().copied()), 1.0);
        assert!(counts.len() == sets && deviation.abs() < 3.5, "{fanout} of {degree}: {deviation}");
    }
}

#[test]
fn the_chi_squared_test_notices_a_small_bias() {
    let mut counts = vec![0; 40_000];
    // A generator of 15 bits reaches only the first 32,768 neighbours.
    choices(40_000, 500, 2000).flatten().for_each(|edge| counts[edge as usize % 32_768] += 1);
    assert!(deviation(&counts, 1.0) > 3.5);
}
