//! A batch's blocks, and the aggregates that take the place of its last hop.

use hivemem::{Aggregate, Batch, Communities, Dataset, Direction, Domain, Graph, LastHop, NeighborLoader};
use hivemem::{NeighborLoaderBuilder, SampleRequest, SubgraphType, Tensor, f16};

use crate::common::assert_says;
use crate::common::shop::shop;

/// Node 0 has the neighbours 1 and 2. Node 2 has itself, and 3 twice.
fn tree() -> Dataset {
    let mut data = Dataset::new(Graph::from_edges(4, &[1, 2, 2, 3, 3], &[0, 0, 2, 2, 2]).unwrap());
    let x = [1.0, -2.0, -4.0, -7.0].map(f16::from_f32);
    data.insert("x", Domain::Node, Tensor::frozen(&[4, 1], &x).unwrap()).unwrap();
    data
}

fn sample(options: NeighborLoaderBuilder, seeds: &[i64]) -> Batch {
    options.build().unwrap().sample(SampleRequest::new(seeds).random_seed(0)).unwrap()
}

#[test]
fn each_block_gives_the_rows_that_the_next_reads() {
    let data = tree();
    let batch = sample(NeighborLoader::builder(&data).fanout([-1, -1]), &[0]);
    let [first, last] = batch.blocks().unwrap()[..] else { panic!("two hops give two blocks") };
    assert_eq!((first.num_sources(), first.indptr(), first.indices()), (4, &[0, 2, 2, 5][..], &[1, 2, 2, 3, 3][..]));
    assert_eq!((last.num_sources(), last.num_destinations(), last.neighbors(0)), (3, 1, &[1, 2][..]));

    let outwards = sample(NeighborLoader::builder(&data).fanout([-1]).direction(Direction::Out), &[3]);
    assert_eq!(outwards.blocks().unwrap()[0].neighbors(0), [1, 1]);
    let induced = sample(NeighborLoader::builder(&data).fanout([-1]).subgraph_type(SubgraphType::Induced), &[0]);
    assert_says(induced.blocks().unwrap_err(), &["induced", "no blocks"]);
}

#[test]
fn each_edge_type_has_its_blocks() {
    let data = shop();
    let batch = sample(NeighborLoader::builder(&data).fanout([3, 2]).seed_type("item"), &[5, 6, 7]);
    let (block, edges) = (batch.blocks_of("user:buys:item").unwrap()[0], batch.edges("user:buys:item").unwrap());
    let destinations = (0..block.num_destinations()).flat_map(|node| vec![node as i64; block.neighbors(node).len()]);
    assert_eq!([block.indices(), &Vec::from_iter(destinations)], edges.edge_index());
    assert_eq!(block.num_sources(), batch.nodes("user").unwrap().n_id().len());
}

#[test]
fn aggregates_take_the_place_of_the_last_hop() {
    let data = tree();
    let options = NeighborLoader::builder(&data).fanout([-1, -1]);
    let all = options.clone().aggregate("x", Aggregate::Sum).aggregate("x", Aggregate::Mean);
    let batch = sample(all.aggregate("x", Aggregate::Max), &[0]);
    assert_eq!((batch.n_id(), batch.blocks().unwrap().len()), (&[0, 1, 2][..], 1));
    let rows = ["x.sum", "x.mean", "x.max"].map(|name| batch.tensor(name).unwrap().to_f32().unwrap());
    assert_eq!(rows, [[-6.0, 0.0, -18.0], [-3.0, 0.0, -6.0], [-2.0, 0.0, -4.0]]);

    let batch = sample(options.clone().last_hop(LastHop::Places), &[0]);
    let array = |name| batch.array(name).unwrap().to_i64().unwrap();
    assert_eq!([array("neighbor_id"), array("neighbor_place")], [[1, 2, 2, 3, 3], [1, 2, 2, -1, -1]]);
    assert_eq!((array("neighbor_ptr"), array("neighbor_e_id")), (vec![0, 2, 2, 5], vec![0, 1, 2, 3, 4]));

    assert_says(options.clone().aggregate("z", Aggregate::Sum).build().unwrap_err(), &["z"]);
    let induced = options.aggregate("x", Aggregate::Sum).subgraph_type(SubgraphType::Induced);
    assert_says(induced.build().unwrap_err(), &["last hop"]);
}

#[test]
fn aggregates_are_those_of_the_same_draws_in_every_mode() {
    let mut data = Communities::new().nodes(600).degree(12).features(3).generate().unwrap();
    data.insert("mutable", Domain::Node, data.tensor("x").unwrap().to_mutable().unwrap()).unwrap();
    let plain = NeighborLoader::builder(&data).fanout([4, 3]);
    let modes = [plain.clone().replace(true), plain.clone().disjoint(true), plain.clone().labor(true), plain];
    for (options, name) in modes.iter().flat_map(|options| [(options, "x"), (options, "mutable")]) {
        let seeds = Vec::from_iter(0..30);
        let (whole, summed) = (options.clone(), options.clone().aggregate(name, Aggregate::Sum));
        let (whole, summed) = (sample(whole, &seeds), sample(summed, &seeds));
        let (block, x) = (whole.blocks().unwrap()[0], whole.tensor("x").unwrap().to_f32().unwrap());
        let sum = |at: usize| block.neighbors(at / 3).iter().fold(0.0, |sum, &row| sum + x[row as usize * 3 + at % 3]);
        let expected = Vec::from_iter((0..3 * block.num_destinations()).map(sum));
        assert_eq!(summed.tensor(format!("{name}.sum").as_str()).unwrap().to_f32().unwrap(), expected);
        assert_eq!(summed.n_id(), &whole.n_id()[..block.num_destinations()]);
    }
}
