//! Whether the other methods' random choices come up as often as they should.

use hivemem::{
    Batch, Dataset, Graph, GraphSaint, Hgt, MetaPath2Vec, NeighborLoader, Node2Vec, SamplingMethod, Shadow, Walks,
};

use crate::chance::{Chances, ROUNDS, are_likely, chances};
use crate::methods::ids;

/// It has a loop, two repeated edges, edges with no reverse, and a dead end.
const EDGES: [[i64; 2]; 13] =
    [[0, 1], [1, 0], [1, 0], [1, 2], [2, 0], [1, 3], [3, 1], [2, 1], [2, 2], [3, 4], [0, 3], [0, 3], [2, 3]];

fn graph(nodes: usize, edges: &[[i64; 2]]) -> Dataset {
    let [sources, destinations] = [0, 1].map(|end| Vec::from_iter(edges.iter().map(|edge| edge[end])));
    Dataset::new(Graph::from_edges(nodes, &sources, &destinations).unwrap())
}

fn degree(end: usize, node: i64) -> f64 {
    EDGES.iter().filter(|edge| edge[end] == node).count() as f64
}

/// From outcomes and their weights, where an outcome may come several times.
fn normalised(weights: impl IntoIterator<Item = (Vec<i64>, f64)>) -> Chances {
    let mut chances = Chances::new();
    weights.into_iter().for_each(|(outcome, weight)| *chances.entry(outcome).or_default() += weight);
    let total: f64 = chances.values().sum();
    chances.into_iter().map(|(outcome, weight)| (outcome, weight / total)).collect()
}

fn as_sets(chances: Chances) -> Chances {
    normalised(chances.into_iter().map(|(mut nodes, chance)| {
        nodes.sort_unstable();
        nodes.dedup();
        (nodes, chance)
    }))
}

/// The nodes of many batches of one seed, or of one draw.
fn nodes_seen(data: &Dataset, method: impl Into<SamplingMethod>, seed: i64) -> Vec<Vec<i64>> {
    let loader = NeighborLoader::builder(data).method(method).batch_size(1).build().unwrap();
    (0..ROUNDS).map(|_| loader.sample([seed]).unwrap().n_id().into()).collect()
}

/// The chance of each walk of so many steps from one node, by node2vec's definition.
fn walks_from(edges: &[[i64; 2]], start: i64, steps: usize, [p, q]: [f64; 2]) -> Chances {
    let mut walks = Chances::from([(vec![start], 1.0)]);
    for _ in 0..steps {
        for (walk, chance) in std::mem::take(&mut walks) {
            let (here, previous) = (walk[walk.len() - 1], walk.iter().rev().nth(1));
            let weight = |next: i64| match previous {
                Some(&previous) if next == previous => 1.0 / p,
                Some(&previous) if !edges.contains(&[next, previous]) => 1.0 / q,
                _ => 1.0,
            };
            let leaving = edges.iter().filter(|edge| edge[0] == here).map(|edge| (vec![edge[1]], weight(edge[1])));
            let nexts = Some(normalised(leaving)).filter(|nexts| !nexts.is_empty());
            for (next, step) in nexts.unwrap_or(Chances::from([(vec![here], 1.0)])) {
                walks.insert([&walk[..], &next].concat(), chance * step);
            }
        }
    }
    walks
}

fn rows(batch: &Batch, name: &str, width: usize) -> Vec<Vec<i64>> {
    ids(batch, name).chunks(width).map(Vec::from).collect()
}

fn many_walks(data: &Dataset, method: impl Into<SamplingMethod>) -> Batch {
    NeighborLoader::builder(data).method(method).build().unwrap().sample([0]).unwrap()
}

#[test]
fn graph_saint_draws_nodes_edges_and_walks_by_their_chances() {
    let data = graph(6, &EDGES);
    let by_out_degree = normalised(EDGES.map(|[source, _]| (vec![source], 1.0)));
    assert!(are_likely(nodes_seen(&data, GraphSaint::nodes(), 0), &by_out_degree));

    let by = |weight: fn(f64, f64) -> f64| {
        as_sets(normalised(EDGES.map(|edge| (edge.into(), weight(degree(0, edge[0]), degree(1, edge[1]))))))
    };
    let drawn = nodes_seen(&data, GraphSaint::edges(), 0);
    assert!(are_likely(drawn.clone(), &by(|leaving, entering| 1.0 / leaving + 1.0 / entering)));
    assert!(!are_likely(drawn, &by(|_, _| 1.0)));

    let walks = as_sets(normalised((0..6).flat_map(|start| walks_from(&EDGES, start, 2, [1.0; 2]))));
    assert!(are_likely(nodes_seen(&data, GraphSaint::walks(2), 0), &walks));
}

#[test]
fn graph_saints_norms_are_one_over_the_chances_of_a_node_and_of_an_edge_given_its_destination() {
    let (data, sets) = (graph(5, &EDGES), normalised((0..5).flat_map(|start| walks_from(&EDGES, start, 2, [1.0; 2]))));
    let chance = |nodes: &[i64]| {
        sets.iter()
            .filter(|(set, _)| nodes.iter().all(|node| set.contains(node)))
            .map(|(_, chance)| chance)
            .sum::<f64>()
    };
    let loader = NeighborLoader::builder(&data).method(GraphSaint::walks(2).coverage(20_000)).batch_size(1);
    // Each seed adds a walk, so this batch has the whole graph.
    let batch = loader.build().unwrap().sample(vec![0; 100]).unwrap();
    let norms = |name| batch.array(name).unwrap().as_slice::<f32>().unwrap().iter().map(|&norm| f64::from(norm));
    assert_eq!((batch.n_id().len(), batch.e_id().len()), (5, EDGES.len()));
    for (&node, norm) in batch.n_id().iter().zip(norms("node_norm")) {
        assert!((norm * 5.0 * chance(&[node]) - 1.0).abs() < 0.04, "node {node}");
    }
    for (edge, norm) in batch.e_id().iter().map(|&edge| EDGES[edge as usize]).zip(norms("edge_norm")) {
        assert!((norm * chance(&edge) / chance(&edge[1..]) - 1.0).abs() < 0.04, "{edge:?}");
    }
}

#[test]
fn shadow_takes_each_set_of_neighbours_equally_often() {
    let data = graph(5, &[[0, 4], [1, 4], [2, 4], [3, 4]]);
    for replace in [false, true] {
        let picked = chances(&[1.0; 4], 2, replace).into_iter().map(|(set, chance)| ([set, vec![4]].concat(), chance));
        assert!(are_likely(nodes_seen(&data, Shadow::new(1, 2).replace(replace), 4), &as_sets(picked.collect())));
    }
}

#[test]
fn hgt_draws_by_the_squares_of_budgets_that_last_from_hop_to_hop() {
    // The seed gives nodes 0, 1 and 2 a half and two quarters. Node 0 then gives 2 and 3 a half each.
    let data = graph(5, &[[0, 4], [0, 4], [1, 4], [2, 4], [2, 0], [3, 0]]);
    let squares = |budgets: [f64; 4]| chances(&budgets.map(|budget| budget * budget), 1, false);
    let mut expected = Chances::new();
    for (first, chance) in squares([0.5, 0.25, 0.25, 0.0]) {
        let left = [[0.0, 0.25, 0.75, 0.5], [0.5, 0.0, 0.25, 0.0], [0.5, 0.25, 0.0, 0.0]][first[0] as usize];
        expected.extend(squares(left).into_iter().map(|(next, then)| (vec![4, first[0], next[0]], chance * then)));
    }
    assert!(are_likely(nodes_seen(&data, Hgt::new([1, 1]), 4), &expected));

    let pairs = nodes_seen(&data, Hgt::new([2]), 4).into_iter().map(|n| vec![n[1].min(n[2]), n[1].max(n[2])]);
    assert!(are_likely(pairs, &chances(&[4.0, 1.0, 1.0], 2, false)));
}

#[test]
fn node2vec_walks_by_its_definition_for_any_p_and_q() {
    // With the second, node 0 is a hub, whose edges are searched and not scanned.
    let with_hub = Vec::from_iter(EDGES.into_iter().chain((5..1200).map(|leaf| [leaf, 0])));
    let biases = [[1.0, 1.0], [0.25, 4.0], [4.0, 0.25], [0.3, 0.5], [3.0, 1.0], [1e9, 1e9], [1e300, 1e-300]];
    for edges in [&EDGES[..], &with_hub] {
        for [p, q] in biases {
            let method = Node2Vec::new(Walks::new(3).walks_per_node(ROUNDS)).bias(p, q);
            let walks = rows(&many_walks(&graph(1200, edges), method), "walks", 4);
            assert!(are_likely(walks.clone(), &walks_from(edges, 0, 3, [p, q])), "{p} and {q}");
            assert!(p > 9.0 || !are_likely(walks, &walks_from(edges, 0, 3, [p * 1.5, q])), "{p} and {q}");
        }
    }
}

#[test]
fn a_metapath_takes_each_edge_equally_often_and_negatives_each_node() {
    let method = MetaPath2Vec::new(["_N:_E:_N"], Walks::new(2).walks_per_node(ROUNDS));
    let batch = many_walks(&graph(5, &EDGES), method);
    assert!(are_likely(rows(&batch, "walks", 3), &walks_from(&EDGES, 0, 2, [1.0; 2])));
    assert!(are_likely(rows(&batch, "negative_walks", 3), &normalised((0..25).map(|n| (vec![0, n / 5, n % 5], 1.0)))));
}
