//! The loaders' options on graphs small enough to check by eye, and what is refused.

use crate::common;

use common::assert_says;
use hivemem::{
    Batch, Dataset, Direction, Domain, Element, Error, Exclude, Graph, LinkNeighborLoader, LoaderBuilder, Negatives,
    NeighborLoader, SubgraphType, TemporalStrategy, Tensor,
};

const WRITES: &str = "author:writes:paper";
const WRITTEN_BY: &str = "paper:written_by:author";
const CITES: &str = "paper:cites:paper";

fn list<T: Element>(values: &[T]) -> Tensor {
    Tensor::frozen(&[values.len()], values).unwrap()
}

/// Three papers, two authors and no venues.
fn library() -> Dataset {
    let graph = Graph::builder().nodes("paper", 3).nodes("author", 2).nodes("venue", 0);
    let graph = graph.edges(("author", "writes", "paper"), &[0, 1, 1], &[2, 0, 2]);
    let graph = graph.edges(("paper", "written_by", "author"), &[2, 2, 0], &[1, 0, 1]);
    let graph = graph.edges(("paper", "cites", "paper"), &[0, 1], &[2, 2]).edges(("venue", "has", "paper"), &[], &[]);
    let mut data = Dataset::new(graph.build().unwrap());
    data.insert(("paper", "year"), Domain::Node, list(&[2001i16, 2005, 2003])).unwrap();
    data.insert(("paper", "train_idx"), Domain::Other, list(&[2i32])).unwrap();
    data.insert(("author", "active"), Domain::Node, list(&[false, true])).unwrap();
    data.insert((WRITES, "share"), Domain::Edge, list(&[0.25f32, 1.0, 0.75])).unwrap();
    data
}

/// Edges 0 to 3 enter node 0 from nodes 1 to 4, and edge 4 leaves it for node 1. Node 5 has none.
fn star<T: Element>(values: [T; 5]) -> Dataset {
    let mut data = Dataset::new(Graph::from_edges(6, &[1, 2, 3, 4, 0], &[0, 0, 0, 0, 1]).unwrap());
    data.insert("v", Domain::Edge, list(&values)).unwrap();
    data
}

fn first<K>(loader: LoaderBuilder<K>) -> Batch {
    loader.workers(0).build().unwrap().epoch(0).next().unwrap().unwrap()
}

#[track_caller]
fn refused<K>(loader: LoaderBuilder<K>, cause: &str) {
    assert_says(loader.build().unwrap_err(), &[cause]);
}

#[test]
fn a_heterogeneous_batch_has_every_type_with_its_rows() {
    let data = library();
    let batch = first(NeighborLoader::builder(&data).seeds(("paper", "train_idx")).fanout([-1]).fanout_of(CITES, [0]));
    assert_eq!(Vec::from_iter(batch.all_nodes().map(|nodes| nodes.n_id())), [&[2][..], &[0, 1], &[]]);
    assert_eq!(Vec::from_iter(batch.all_edges().map(|edges| edges.num_sampled_edges()[0])), [2, 0, 0, 0]);
    assert_eq!(batch.edges(WRITES).unwrap().edge_index(), [[0, 1], [0, 0]]);
    assert_eq!(batch.rows::<f32>((WRITES, "share")).unwrap(), [0.25, 0.75]);
    assert_eq!(batch.rows::<bool>(("author", "active")).unwrap(), [false, true]);
    assert_eq!((batch.n_id(), batch.batch(), batch.edge_label_index()), (&[2][..], None, None));
    assert_says(batch.nodes("journal").unwrap_err(), &["no node type \"journal\"", "\"venue\""]);

    let by_mask = NeighborLoader::builder(&data).seeds(("author", "active")).fanout([-1]).tensors([("paper", "year")]);
    let batch = first(by_mask.direction(Direction::Out));
    assert_eq!((batch.input_id(), batch.edges(WRITES).unwrap().edge_index()), (&[1][..], [&[0, 0][..], &[0, 1]]));
    assert_eq!((batch.tensors().count(), batch.rows::<i16>(("paper", "year")).unwrap()), (1, &[2001, 2003][..]));
    assert!(NeighborLoader::builder(&data).seed_type("venue").fanout([2]).build().unwrap().is_empty());
}

#[test]
fn a_seed_with_no_neighbours_has_no_edges_with_replacement() {
    let data = star([1.0; 5]);
    let loader = NeighborLoader::builder(&data).seeds([5]).fanout([3, 3]).replace(true);
    for loader in [loader.clone(), loader.clone().weights("v"), loader.time("v").seed_times([1])] {
        let batch = first(loader);
        assert_eq!((batch.n_id(), batch.e_id(), batch.num_sampled_nodes()), (&[5][..], &[][..], &[1, 0, 0][..]));
    }
}

#[test]
fn an_edge_of_weight_zero_is_taken_only_where_all_are() {
    let data = star([0u8, 1, 0, 1, 0]);
    let edges = |fanout| {
        let mut edges =
            first(NeighborLoader::builder(&data).seeds([0, 1]).fanout([fanout]).weights("v")).e_id().to_vec();
        edges.sort_unstable();
        edges
    };
    assert_eq!([edges(3), edges(9), edges(-1)], [&[1, 3][..], &[1, 3], &[0, 1, 2, 3, 4]]);
}

#[test]
fn times_keep_their_fractions_and_all_their_digits() {
    let data = star([1289241911.75, 1289241911.25, -0.0, 1289241911.5, 0.0]);
    let loader = NeighborLoader::builder(&data).seeds([0]).fanout([-1]).time("v");
    assert_eq!(first(loader.clone().seed_times([1289241911.5])).e_id(), [2, 1, 3]);
    assert_eq!(first(loader.clone().seed_times([1289241911.5]).strictly_before(true)).e_id(), [2, 1]);
    assert_eq!(first(loader.clone().seed_times([0]).strictly_before(true)).e_id(), [0; 0]);
    assert_eq!(
        first(loader.seed_times([f32::INFINITY]).fanout([1]).temporal_strategy(TemporalStrategy::Last)).e_id(),
        [0]
    );

    const NANOSECONDS: i64 = 1_700_000_000_000_000_000;
    let data = star([NANOSECONDS + 1, NANOSECONDS, i64::MIN, i64::MAX, 0]);
    assert_eq!(
        first(NeighborLoader::builder(&data).seeds([0]).fanout([9]).time("v").seed_times([NANOSECONDS])).e_id(),
        [2, 1]
    );
}

#[test]
fn a_node_tensor_gives_each_seed_the_time_of_its_node() {
    let mut data = star([1, 2, 3, 4, 5]);
    data.insert("now", Domain::Node, Tensor::mutable(&[6], &[2, 9, 0, 0, 0, 0]).unwrap()).unwrap();
    let batch = first(NeighborLoader::builder(&data).seeds([1, 0]).fanout([-1]).time("v").seed_times("now"));
    assert_eq!((batch.e_id(), batch.batch()), (&[4, 0, 1][..], Some(&[0, 1, 0, 1, 1][..])));
    assert_eq!(batch.seed_time().unwrap().as_slice::<i32>().unwrap(), [9, 2]);
}

#[test]
fn labels_come_from_an_edge_tensor_and_leave_zero_to_the_negatives() {
    let labels = |data: &Dataset, negatives: bool| {
        let loader = LinkNeighborLoader::builder(data).seeds([4, 1]).fanout([]).labels("v");
        let batch = first(if negatives { loader.negatives(Negatives::binary(0.5)) } else { loader });
        batch.edge_label().unwrap().to_f32().unwrap()
    };
    assert_eq!(labels(&star([0, 1, 2, 3, 4]), false), [4.0, 1.0]);
    assert_eq!(labels(&star([0, 1, 2, 3, 4]), true), [5.0, 2.0, 0.0]);
    assert_eq!(labels(&star([-1.0, 1.0, 0.0, 3.0, 4.5]), true), [4.5, 1.0, 0.0]);
    assert_eq!(labels(&star([true, false, true, true, true]), true), [2.0, 1.0, 0.0]);
    refused(
        LinkNeighborLoader::builder(&star([0u8, 0, 0, 0, 255]))
            .fanout([])
            .labels("v")
            .negatives(Negatives::binary(1.0)),
        "none is left",
    );
}

#[test]
fn seed_links_and_their_reverses_stay_out_across_types() {
    let mut data = library();
    data.insert((WRITES, "pairs"), Domain::Other, Tensor::frozen(&[2, 1], &[1i32, 2]).unwrap()).unwrap();
    let loader = LinkNeighborLoader::builder(&data).edge_label_index((WRITES, "pairs")).fanout([-1]);
    let kept = |loader| {
        [WRITES, WRITTEN_BY].map(|name| first(LoaderBuilder::clone(&loader)).edges(name).unwrap().e_id().to_vec())
    };
    assert_eq!(kept(loader.clone()), [&[0][..], &[2]]);
    assert_eq!(kept(loader.clone().exclude(Exclude::Nothing)), [&[0, 2][..], &[0, 2]]);
    assert_eq!(kept(loader.clone().exclude(Exclude::Seeds)), [&[0][..], &[0, 2]]);
    assert_eq!(kept(loader.clone().exclude(Exclude::SeedsAndReverses)), [&[0][..], &[2]]);
    assert_eq!(kept(loader.exclude(Exclude::Seeds).subgraph_type(SubgraphType::Bidirectional)), [[0, 1], [2, 1]]);
}

#[test]
fn a_reverse_type_that_is_in_doubt_must_be_declared() {
    let graph = Graph::builder().nodes("a", 1).nodes("b", 1).edges(("a", "r", "b"), &[0], &[0]);
    let data =
        Dataset::new(graph.edges(("b", "s", "a"), &[0], &[0]).edges(("b", "t", "a"), &[0], &[0]).build().unwrap());
    let loader = LinkNeighborLoader::builder(&data).seed_type("a:r:b").fanout([1]).exclude(Exclude::SeedsAndReverses);
    refused(loader.clone(), "declare the reverse types");
    refused(loader.clone().reverse_types("b:s:a", "b:t:a"), "ends are not swapped");
    let loader = loader.reverse_types("a:r:b", "b:t:a");
    refused(loader.clone().reverse_types("a:r:b", "b:s:a"), "two reverse types");
    assert_eq!(Vec::from_iter(first(loader).all_edges().map(|edges| edges.e_id().len())), [0, 1, 0]);
}

#[test]
fn an_empty_share_of_links_is_an_empty_batch() {
    let data = star([1; 5]);
    let loader = LinkNeighborLoader::builder(&data).seeds([0]).fanout([2]).time("v").shard_of(1, 2);
    assert_eq!(first(loader.clone().negatives(Negatives::binary(2.0))).edge_label_index(), Some([&[][..]; 2]));
    assert_eq!(first(loader.negatives(Negatives::triplet(2))).triplets(), Some([&[][..]; 3]));
}

#[test]
fn bad_weights_and_times_name_their_row() {
    for (value, cause) in [(-1.0, "row 2 of tensor \"v\" is -1"), (f64::NAN, "is NaN"), (f64::INFINITY, "is inf")] {
        let data = star([1.0, 1.0, value, 1.0, 1.0]);
        refused(NeighborLoader::builder(&data).fanout([2]).weights("v"), cause);
        let negatives = Negatives::binary(1.0).destination_weights([1.0, value, 1.0, 1.0, 1.0, 1.0]);
        refused(
            LinkNeighborLoader::builder(&data).fanout([2]).negatives(negatives),
            "row 1 of the list of destination",
        );
    }
    refused(
        NeighborLoader::builder(&star([0.0, f32::NAN, 0.0, 0.0, 0.0])).fanout([2]).time("v"),
        "row 1 of tensor \"v\" is NaN",
    );
    let mut data = star([1; 5]);
    data.insert("wide", Domain::Edge, Tensor::frozen(&[5, 2], &[1; 10]).unwrap()).unwrap();
    let loader = || NeighborLoader::builder(&data).seeds([0, 1]).fanout([2]);
    refused(loader().weights("wide"), "expected one number in each row, found shape [5, 2]");
    refused(loader().weights("w"), "no edge tensor \"w\" of weights; there are \"v\" and \"wide\"");
    refused(loader().time("t"), "no node or edge tensor \"t\" of times");
    refused(loader().time("v"), "need seed times");
    refused(loader().time("v").seed_times([1]), "expected 2 rows, one for each seed");
    refused(loader().time("v").seed_times([1.0, f64::NAN]), "row 1 of the list of seed times is NaN");
    refused(loader().time("v").seed_times("v"), "does not have a row for each node");
    refused(loader().seed_times([1, 2]), "without the name of the graph's times");
    refused(loader().temporal_strategy(TemporalStrategy::Last), "needs the name of their times");
    refused(loader().time("v").weights("v"), "weights or time, not both");
    refused(loader().labor(true).replace(true), "without replacement");
}

#[test]
fn bad_types_and_fanouts_name_their_cause() {
    let data = library();
    let untyped = || NeighborLoader::builder(&data).fanout([2, 2]);
    let loader = || untyped().seed_type("author");
    refused(untyped(), "the seeds' type must be named; the node types are \"paper\", \"author\" and \"venue\"");
    refused(untyped().seed_type("autor"), "no node type \"autor\"");
    refused(untyped().seeds(("paper", "test_idx")), "no tensor (\"paper\", \"test_idx\")");
    refused(loader().seeds(("paper", "train_idx")), "are not of type \"author\"");
    refused(loader().seeds([0, 2]), "seed 1: ID 2 is out of range, since type \"author\" has 2 nodes");
    refused(loader().fanout_of("author:reads:paper", [1, 1]), "no edge type \"author:reads:paper\"");
    refused(loader().fanout_of(CITES, [1]), "has length 2 and the fanout of \"paper:cites:paper\" has 1");
    refused(loader().fanout_of(CITES, [1, -3]), "not -3");
    refused(
        NeighborLoader::builder(&data).seed_type("paper").fanout_of(WRITES, [1]),
        "written_by:author\" has no fanout",
    );
}

#[test]
fn bad_links_name_their_cause() {
    let data = library();
    let loader = || LinkNeighborLoader::builder(&data).fanout([2]).seed_type(WRITES);
    refused(loader().seed_type("paper"), "no edge type \"paper\"");
    refused(loader().seeds([3]), "ID 3 is out of range, since type \"author:writes:paper\" has 3 edges");
    refused(loader().pairs(&[0, 2], &[0, 0]), "the source of seed 1 in the list of pairs: ID 2 is out of range");
    refused(loader().pairs(&[0], &[-1]), "the destination of seed 0");
    refused(loader().pairs(&[0, 1], &[0]), "a destination for each of 2 sources");
    refused(loader().pairs(&[0], &[0]).seeds([0]), "not both");
    refused(loader().edge_label_index([0, 1]), "expected shape [2, N]");
    refused(loader().edge_label_index(Tensor::frozen(&[2, 1], &[0f32; 2]).unwrap()), "holds f32");
    refused(loader().labels([1, 2]), "expected 3 rows, one for each seed");
    refused(loader().labels(("paper", "year")), "a row for each edge of type");
    refused(loader().labels([1, 2, 3]).negatives(Negatives::triplet(1)), "triplets have no labels");
    refused(loader().negatives(Negatives::triplet(0)), "at least 1 negative");
    refused(loader().negatives(Negatives::triplet(1).source_weights([1, 1])), "no weights for sources");
    refused(loader().negatives(Negatives::binary(f64::NAN)), "not NaN");
    refused(loader().negatives(Negatives::binary(1.0).source_weights([0, 0])), "no weight above 0");
    refused(loader().negatives(Negatives::binary(1.0).source_weights([1, 1, 1])), "expected 2 rows");
}

#[test]
fn a_batch_that_cannot_be_made_is_an_error_that_ends_the_epoch() {
    let data = Dataset::new(Graph::from_edges(2, &[0, 0], &[0, 1]).unwrap());
    let loader = LinkNeighborLoader::builder(&data).fanout([1]).batch_size(1);
    let errors = |loader: LoaderBuilder<_>| Vec::from_iter(loader.build().unwrap().epoch(0).map(Result::unwrap_err));
    let [error] = &errors(loader.clone().negatives(Negatives::triplet(1).reject_true_edges(true)))[..] else {
        panic!()
    };
    assert_says(error, &["negatives drawn from node 0 were true edges"]);
    for loader in [loader.clone().negatives(Negatives::binary(1e300)), loader.replace(true).fanout([i64::MAX])] {
        assert!(matches!(errors(loader)[..], [Error::OutOfMemory { .. }]));
    }
}
