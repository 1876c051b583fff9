//! A dataset in which every edge and every row follows from its ID.

use hivemem::{Batch, Dataset, Domain, Graph, Result, Tensor};

const NODES: i64 = 20_000;
const EDGES: i64 = 10 * NODES;
const WIDTH: usize = 16;

/// The host leaves this tensor on disk, with a budget of two thirds of its size.
pub const ON_DISK: &str = "stored";
pub const BUDGET: usize = NODES as usize * WIDTH * size_of::<i64>() * 2 / 3;
const TENSORS: [&str; 2] = ["x", ON_DISK];

fn ends(edge: i64) -> [i64; 2] {
    [edge * edge / 7 % NODES, edge % NODES]
}

fn row(generation: u64, node: i64) -> [i64; WIDTH] {
    [generation as i64 * NODES + node; WIDTH]
}

pub fn of_generation(generation: u64) -> Result<Dataset> {
    let [sources, destinations] = [0, 1].map(|end| Vec::from_iter((0..EDGES).map(|edge| ends(edge)[end])));
    let mut data = Dataset::new(Graph::from_edges(NODES as usize, &sources, &destinations)?);
    let rows = Vec::from_iter((0..NODES).flat_map(|node| row(generation, node)));
    for name in TENSORS {
        data.insert(name, Domain::Node, Tensor::frozen(&[NODES as usize, WIDTH], &rows)?)?;
    }
    Ok(data)
}

pub fn check(batch: &Batch, generation: u64) -> Result<()> {
    let (nodes, [sources, destinations]) = (batch.n_id(), batch.edge_index());
    for name in TENSORS {
        let rows = nodes.iter().flat_map(|&node| row(generation, node));
        assert!(batch.rows::<i64>(name)?.iter().copied().eq(rows), "a batch has a wrong row of {name}");
    }
    let edges = sources.iter().zip(destinations).map(|(&from, &to)| [nodes[from as usize], nodes[to as usize]]);
    assert!(!sources.is_empty() && batch.e_id().iter().map(|&edge| ends(edge)).eq(edges), "a batch has a wrong edge");
    Ok(())
}
