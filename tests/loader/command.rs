//! The modes of `hivemem sample`, against the library's loaders.

use crate::common;

use std::fs;

use common::shop::shop;
use common::{file_names, hivemem, run};
use hivemem::{
    Dataset, Direction, Domain, Exclude, Graph, LinkNeighborLoader, LoaderBuilder, Negatives, NeighborLoader,
    SubgraphType, TemporalStrategy, Tensor,
};
use safetensors::SafeTensors;

/// Checks that the first file that `flags` give is the first batch of `loader`.
fn assert_writes<K>(dataset: &std::path::Path, flags: &str, loader: LoaderBuilder<K>) {
    let out = tempfile::tempdir().unwrap();
    let line = format!("sample {{}} --out {{}} --fanout 3,2 --batch-size 200 --ranks 2 --seed 5 {flags}");
    run(hivemem(&line, &[dataset, out.path()])).text();
    let file = fs::read(out.path().join(&file_names(out.path())[0])).unwrap();
    let file = SafeTensors::deserialize(&file).unwrap();
    let bytes = |name: &str| file.tensor(name).ok().map(|tensor| tensor.data());
    let ids = |name: &str| bytes(name).map(bytemuck::pod_collect_to_vec::<u8, i64>);

    let loader = loader.fanout([3, 2]).batch_size(200).shard_of(0, 2).random_seed(5).shuffle(true);
    let batch = loader.build().unwrap().epoch(0).next().unwrap().unwrap();
    for nodes in batch.all_nodes() {
        let name = |array| format!("{}/{array}", nodes.name());
        assert_eq!(
            [ids(&name("n_id")).as_deref(), ids(&name("batch")).as_deref()],
            [Some(nodes.n_id()), nodes.batch()]
        );
        assert_eq!(bytes(&name("row")), Some(batch.tensor((nodes.name(), "row")).unwrap().as_bytes()));
    }
    for edges in batch.all_edges() {
        assert_eq!(ids(&format!("{}/e_id", edges.name())).unwrap(), edges.e_id(), "{flags}");
        assert_eq!(ids(&format!("{}/edge_index", edges.name())).unwrap(), edges.flat_edge_index());
        let counts = bytes(&format!("{}/num_sampled_edges", edges.name()));
        assert_eq!(counts, Some(bytemuck::cast_slice(edges.num_sampled_edges())));
    }
    assert_eq!(ids("input_id").unwrap(), batch.input_id());
    assert_eq!(
        ["seed_time", "edge_label"].map(bytes),
        [batch.seed_time(), batch.edge_label()].map(|v| v.map(|v| v.as_bytes()))
    );
    assert_eq!(ids("edge_label_index"), batch.edge_label_index().map(|ends| ends.concat()));
    let triplets = Option::<Vec<_>>::from_iter(["src_index", "dst_pos_index", "dst_neg_index"].map(ids));
    assert_eq!(triplets, batch.triplets().map(|arrays| arrays.map(Vec::from).into()));
}

#[test]
fn every_mode_writes_the_batches_of_the_library() {
    let (mut data, folder) = (shop(), tempfile::tempdir().unwrap());
    data.insert(("item", "some"), Domain::Other, Tensor::frozen(&[4], &[9, 7, 5, 3]).unwrap()).unwrap();
    data.insert(("item", "when"), Domain::Other, Tensor::frozen(&[4], &[90, 200, 10, 150]).unwrap()).unwrap();
    data.insert(("user:buys:item", "pairs"), Domain::Other, Tensor::frozen(&[2, 2], &[1, 2, 3, 4]).unwrap()).unwrap();
    data.insert(("user:buys:item", "pair"), Domain::Other, Tensor::frozen(&[2, 1], &[7, 9]).unwrap()).unwrap();
    data.save(&folder).unwrap();
    let (users, items) =
        (NeighborLoader::builder(&data).seed_type("user"), NeighborLoader::builder(&data).seeds(("item", "some")));
    let timed = items.clone().time("v").seed_times(("item", "when")).temporal_strategy(TemporalStrategy::Last);
    for (flags, loader) in [
        ("--seed-type user --fanout-of user:knows:user=-1,0", users.clone().fanout_of("user:knows:user", [-1, 0])),
        (
            "--seed-type user --weights v --replace --direction out",
            users.clone().weights("v").replace(true).direction(Direction::Out),
        ),
        (
            "--seed-type user --labor --subgraph-type bidirectional",
            users.labor(true).subgraph_type(SubgraphType::Bidirectional),
        ),
        (
            "--processes --seeds some --disjoint --subgraph-type induced",
            items.disjoint(true).subgraph_type(SubgraphType::Induced),
        ),
        ("--seeds item/some --time v --seed-times item/when --temporal-strategy last", timed),
    ] {
        assert_writes(folder.path(), flags, loader);
    }

    let links = LinkNeighborLoader::builder(&data).seed_type("user:buys:item");
    let binary =
        links.clone().negatives(Negatives::binary(0.5).reject_true_edges(true)).exclude(Exclude::SeedsAndReverses);
    for (flags, loader) in [
        ("--seed-type user:buys:item --negatives 0.5 --reject-true-edges --exclude seeds-and-reverses", binary),
        ("--seed-type user:buys:item --time v --strictly-before", links.clone().time("v").strictly_before(true)),
        ("--seed-type user:buys:item --exclude nothing", links.clone().exclude(Exclude::Nothing)),
        ("--seeds pair", links.clone().pairs(&[7], &[9])),
        (
            "--seeds pairs --triplets 3",
            links.edge_label_index(("user:buys:item", "pairs")).negatives(Negatives::triplet(3)),
        ),
    ] {
        assert_writes(folder.path(), &format!("--links {flags}"), loader);
    }
}

#[test]
fn node_times_are_obeyed_though_no_node_tensor_is_gathered() {
    let (folder, out) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let mut data = Dataset::new(Graph::from_edges(3, &[1, 2], &[0, 0]).unwrap());
    data.insert("time", Domain::Edge, Tensor::frozen(&[2], &[1, 2]).unwrap()).unwrap();
    data.insert("node_time", Domain::Node, Tensor::frozen(&[3], &[5, 0, 9]).unwrap()).unwrap();
    data.save(&folder).unwrap();
    let command = "sample {} --time time --no-features --fanout -1 --out {}";
    assert!(hivemem(command, &[folder.path(), out.path()]).output().unwrap().status.success());
    let file = fs::read(out.path().join(&file_names(out.path())[0])).unwrap();
    assert_eq!(SafeTensors::deserialize(&file).unwrap().tensor("e_id").unwrap().data(), 0i64.to_le_bytes());
}

#[test]
fn one_pair_of_nodes_is_not_taken_for_two_edge_ids() {
    let (data, pair) = (shop(), Tensor::frozen(&[2, 1], &[7, 9]).unwrap());
    let links = LinkNeighborLoader::builder(&data).seed_type("user:buys:item").fanout([1]);
    common::assert_says(links.seeds(pair).build().unwrap_err(), &["one pair of nodes", "edge_label_index"]);
}

#[test]
fn bad_modes_are_refused_with_their_cause() {
    let folder = tempfile::tempdir().unwrap();
    shop().save(&folder).unwrap();
    for (flags, cause) in [
        ("", "type must be named; the node types are \"user\" and \"item\""),
        ("--seed-type shop", "no node type \"shop\""),
        ("--seeds row", "choose one with --seed-type"),
        ("--seed-type user --weights w", "no tensor \"w\""),
        ("--seed-type user --fanout-of user:knows:user=1", "has length 3 and the fanout of \"user:knows:user\" has 1"),
        ("--seed-type user --fanout-of 1,2,3", "must look like"),
        ("--seed-type user --reverse-types user:buys:item=user:knows:user", "ends are not swapped"),
        ("--seed-type user --exclude nothing", "--links"),
        ("--seed-type user --negatives 1", "--links"),
        ("--links --seed-type user:buys:item --negatives -1", "not -1"),
    ] {
        run(hivemem(&format!("sample {{}} {flags}"), &[folder.path()])).refused(&[cause]);
    }
}
