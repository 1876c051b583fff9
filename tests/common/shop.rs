//! A generated heterogeneous graph.

use hivemem::{Dataset, Domain, Graph, Tensor};

/// Users and items with four edge types. Each type has a tensor `row`, and each edge type a `v`.
pub fn shop() -> Dataset {
    let (mut rng, sizes) = (fastrand::Rng::with_seed(1), [("user", 600), ("item", 400)]);
    let types = [(0, "buys", 1), (1, "rev_buys", 0), (0, "knows", 0), (1, "resembles", 1)];
    let lists =
        types.map(|(from, _, to)| [from, to].map(|k| Vec::from_iter((0..4000).map(|_| rng.i64(0..sizes[k].1)))));
    let mut graph = sizes.iter().fold(Graph::builder(), |graph, &(name, count)| graph.nodes(name, count as usize));
    for ((from, relation, to), [sources, destinations]) in types.into_iter().zip(&lists) {
        graph = graph.edges((sizes[from].0, relation, sizes[to].0), sources, destinations);
    }
    let mut data = Dataset::new(graph.build().unwrap());
    let mut random = |shape: &[usize]| Tensor::frozen_with(shape, |values: &mut [u8]| rng.fill(values)).unwrap();
    for (name, count) in sizes {
        data.insert((name, "row"), Domain::Node, random(&[count as usize, 33])).unwrap();
    }
    for edge_type in data.graph().schema().edge_types().to_vec() {
        data.insert((edge_type.name(), "row"), Domain::Edge, random(&[4000, 3]).to_mutable().unwrap()).unwrap();
        data.insert((edge_type.name(), "v"), Domain::Edge, random(&[4000])).unwrap();
    }
    data
}
