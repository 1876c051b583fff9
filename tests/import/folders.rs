//! OGB's four layouts, TU's and GraphBolt's.

use hivemem::DType;

use crate::common::imports::{contents, edges, floats, gzip, import_in, imported, integers, refusal, tree};
use crate::common::{assert_says, npy, npz};

fn gzipped<const N: usize>(files: [(&'static str, &str); N]) -> Vec<(&'static str, Vec<u8>)> {
    files.map(|(name, text)| (name, gzip(text))).into()
}

#[test]
fn ogb_gives_the_same_graph_and_splits_as_csv_and_as_arrays() {
    let splits = gzipped([
        ("g/split/time/train.csv.gz", "2\n0\n"),
        ("g/split/time/valid.csv.gz", "1\n"),
        ("g/split/time/test.csv.gz", "3\n"),
    ]);
    let csv = gzipped([
        ("g/raw/edge.csv.gz", "0,1\n2,1\n"),
        ("g/raw/num-node-list.csv.gz", "4\n"),
        ("g/raw/num-edge-list.csv.gz", "2\n"),
        ("g/raw/node-feat.csv.gz", "1,2\n3,4\n5,6\n7,0.5\n"),
        ("g/raw/node-label.csv.gz", "0\n1\n1\n0\n"),
        ("g/raw/edge_year.csv.gz", "2001\n2002\n"),
    ]);
    let arrays = [
        ("edge_index", npy(&[2, 2], &[0i64, 2, 1, 1])),
        ("num_nodes_list", npy(&[1], &[4i64])),
        ("num_edges_list", npy(&[1], &[2i64])),
        ("node_feat", npy(&[4, 2], &[1f32, 2., 3., 4., 5., 6., 7., 0.5])),
        ("edge_year", npy(&[2], &[2001i64, 2002])),
    ];
    let binary = vec![
        ("g/raw/data.npz", npz(&arrays)),
        ("g/raw/node-label.npz", npz(&[("node_label", npy(&[4], &[0i64, 1, 1, 0]))])),
    ];
    let mut csv = [csv, splits.clone()].concat();
    let data = imported(&csv, "g --directed").0;
    assert_eq!((edges(&data, None), data.tensor("x").unwrap().dtype()), (vec![(0, 1), (2, 1)], DType::F32));
    assert_eq!(["train_idx", "val_idx", "test_idx"].map(|name| integers(&data, name)), [vec![2, 0], vec![1], vec![3]]);
    assert_eq!(contents(&imported(&[binary, splits].concat(), "g").0), contents(&data));
    assert_says(refusal(&csv, "g"), &["which OGB dataset", "--directed or --undirected"]);

    csv.push(("g/RELEASE_v1.txt", "# Release note for ogbn-products\n".into()));
    for arguments in ["g", "g --undirected"] {
        let (data, account) = imported(&csv, arguments);
        assert_eq!(integers(&data, "edge_year"), [2001, 2002, 2001, 2002]);
        assert_says(account, &["OGB's loader adds the reverses for ogbn-products", "raw/edge_year.csv.gz"]);
    }
    assert_eq!(contents(&imported(&csv, "g --directed").0), contents(&data));

    let with = |name, text| refusal(&[&csv[..], &gzipped([(name, text)])].concat(), "g");
    assert_says(with("g/raw/edge.csv.gz", "0,1\n2,4\n"), &["edge.csv.gz line 2, column 2: node 4 is out of range"]);
    assert_says(with("g/raw/edge.csv.gz", "0,1\n"), &["it has 1 edges", "2 edges"]);
    assert_says(with("g/raw/node-label.csv.gz", "0\n"), &["node-label.csv.gz: it has 1 rows, and 4 are needed"]);
}

#[test]
fn heterogeneous_ogb_gives_the_same_as_csv_and_as_arrays() {
    let split = gzipped([("split/time/paper/train.csv.gz", "1\n")]);
    let csv = gzipped([
        ("raw/num-node-dict.csv.gz", "paper,author\n2,3\n"),
        ("raw/triplet-type-list.csv.gz", "author,writes,paper\n"),
        ("raw/relations/author___writes___paper/edge.csv.gz", "2,0\n0,1\n1,1\n"),
        ("raw/relations/author___writes___paper/num-edge-list.csv.gz", "3\n"),
        ("raw/relations/author___writes___paper/edge_rank.csv.gz", "1\n1\n2\n"),
        ("raw/node-feat/paper/node-feat.csv.gz", "0.5\n1.5\n"),
        ("raw/node-label/paper/node-label.csv.gz", "7\n8\n"),
    ]);
    let writes = |array| npz(&[("author___writes___paper", array)]);
    let binary = vec![
        ("raw/num_nodes_dict.npz", npz(&[("paper", npy(&[1], &[2i64])), ("author", npy(&[1], &[3i64]))])),
        ("raw/num_edges_dict.npz", writes(npy(&[1], &[3i64]))),
        ("raw/edge_index_dict.npz", writes(npy(&[2, 3], &[2i64, 0, 1, 0, 1, 1]))),
        ("raw/edge_rank.npz", writes(npy(&[3], &[1i64, 1, 2]))),
        ("raw/node_feat_dict.npz", npz(&[("paper", npy(&[2, 1], &[0.5f32, 1.5]))])),
        ("raw/node-label.npz", npz(&[("paper", npy(&[2], &[7i64, 8]))])),
    ];
    let data = imported(&[csv, split.clone()].concat(), ".").0;
    assert_eq!(edges(&data, Some("author:writes:paper")), [(2, 0), (0, 1), (1, 1)]);
    assert_eq!([integers(&data, ("paper", "y")), integers(&data, ("paper", "train_idx"))], [vec![7, 8], vec![1]]);
    assert_eq!(contents(&imported(&[binary, split].concat(), ".").0), contents(&data));
}

#[test]
fn several_ogb_graphs_are_joined_and_pickled_splits_are_pointed_out() {
    let files = gzipped([
        ("raw/edge.csv.gz", "0,1\n0,2\n1,0\n"),
        ("raw/num-node-list.csv.gz", "2\n3\n"),
        ("raw/num-edge-list.csv.gz", "1\n2\n"),
        ("raw/graph-label.csv.gz", "1\n0\n"),
        ("split/scaffold/train.csv.gz", "1\n"),
        ("split/scaffold/test.pt", ""),
    ]);
    let (data, account) = imported(&files, ". --directed");
    assert_eq!((edges(&data, None), integers(&data, "graph")), (vec![(0, 1), (2, 4), (3, 2)], vec![0, 0, 1, 1, 1]));
    assert_eq!([integers(&data, "graph_label"), integers(&data, "train_graph_idx")], [vec![1, 0], vec![1]]);
    assert_says(account, &["nothing was read from split/scaffold/test.pt"]);
}

/// A folder of two graphs that have two nodes each, in which further files take the place of those of their names.
fn two_graphs(folder: &str, further: &[(&str, &str)]) -> tempfile::TempDir {
    let usual = [("edge", "0,1\n1,0\n1,1\n"), ("num-node-list", "2\n2\n"), ("num-edge-list", "2\n1\n")];
    let files =
        Vec::from_iter(usual.iter().chain(further).map(|(name, text)| (format!("{folder}/raw/{name}.csv"), text)));
    tree(&Vec::from_iter(files.iter().map(|(name, text)| (name.as_str(), text.as_bytes().to_vec()))))
}

#[test]
fn each_ogb_dataset_has_the_reverses_that_its_loader_adds() {
    let listed = [(0, 1), (1, 0), (3, 3)];
    let edges_of = |folder: &str, flag: &str| {
        edges(&import_in(two_graphs(folder, &[]).path(), &format!("{folder}{flag}")).unwrap().0, None)
    };
    for folder in ["ogbg_molhiv", "ogbg_ppa_pyg", "ogbl-collab", "ppassoc", "tox21"] {
        assert_eq!(edges_of(folder, ""), [listed, [(1, 0), (0, 1), (3, 3)]].concat(), "{folder}");
    }
    for folder in ["ogbg_code2", "ogbn_arxiv", "citation-v2", "ogbl_ddingo", "mine"] {
        assert_eq!(edges_of(folder, ""), listed, "{folder}");
    }
    assert_eq!(edges_of("ogbl_ddi", " --drop-duplicates"), listed);
    // The two edges would be each other's reverses if they were in one graph.
    let apart = two_graphs("mine", &[("num-edge-list", "1\n2\n")]);
    assert_says(import_in(apart.path(), "mine").unwrap_err(), &["--directed or --undirected"]);
    let timed = two_graphs("mine", &[("edge_year", "2001\n2002\n2003\n")]);
    let data = import_in(timed.path(), "mine --undirected").unwrap().0;
    assert_eq!(integers(&data, "edge_year"), [2001, 2002, 2003, 2001, 2002]);
}

#[test]
fn ogb_labels_may_be_missing_or_words_and_no_number_is_rounded() {
    let with = |folder, name, text| import_in(two_graphs(folder, &[(name, text)]).path(), folder).map(|(data, _)| data);
    let labels = |text| format!("{:?}", floats(&with("g", "graph-label", text).unwrap(), "graph_label"));
    assert_eq!(labels(",\n1,\n"), "[NaN, NaN, 1.0, NaN]");
    assert_eq!([labels("\n1\n"), labels("\"\"\n1\n\n"), labels("1\n\n")], ["[NaN, 1.0]", "[NaN, 1.0]", "[1.0, NaN]"]);
    assert_eq!(labels("0\n\n1\n\n"), "[0.0, 1.0]");

    let account = import_in(two_graphs("g", &[("graph-label", "0,\n1,\n")]).path(), "g").unwrap().1;
    assert_says(account, &["the last column of g/raw/graph-label.csv is empty"]);

    let data = with("ogbg_code2", "graph-label", "null\n404\n").unwrap();
    let names = data.class_names("graph_label").unwrap().unwrap();
    let words = integers(&data, "graph_label").into_iter().map(|class| names.get(class).unwrap().to_string());
    assert_eq!(Vec::from_iter(words), ["null", "404"]);

    let data = with("g", "node-feat", "0.5\n16777217\n1\n2\n").unwrap();
    assert_eq!(data.tensor("x").unwrap().as_slice::<f64>().unwrap(), [0.5, 16_777_217.0, 1.0, 2.0]);
    assert_says(with("g", "node-feat", "0.5\n9007199254740993\n1\n2\n").unwrap_err(), &["would be rounded"]);
}

#[test]
fn a_tu_folder_that_contradicts_itself_is_refused() {
    let with = |name, text: &str| {
        let files = [("T_A.txt", "1, 2\n3, 4\n"), ("T_graph_indicator.txt", "1\n1\n2\n2\n"), (name, text)];
        refusal(&files.map(|(name, text)| (name, text.into())), ".")
    };
    assert_says(with("T_A.txt", "1, 2\n2, 3\n"), &["T_A.txt line 2", "from graph 1 to graph 2"]);
    assert_says(with("T_A.txt", "0, 1\n"), &["T_A.txt line 1", "IDs start at 1"]);
    assert_says(with("T_A.txt", "4, 5\n"), &["node 5 is out of range"]);
    assert_says(with("T_node_labels.txt", "1\n2\n0.5\n1\n"), &["T_node_labels.txt line 3", "whole number"]);
    assert_says(with("T_edge_attributes.txt", "0.5\n"), &["it has 1 rows, and 2 are needed"]);
    assert_says(with("T_graph_labels.txt", "1\n1\n1\n"), &["it has 3 rows, and 2 are needed"]);
    assert_says(with("U_A.txt", "1, 2\n"), &["\"T_A.txt\" and \"U_A.txt\"", "--format tu"]);
}

#[test]
fn graphbolt_gives_its_types_features_and_sets() {
    let metadata = "dataset_name: shop
graph:
  nodes: [{type: user, num: 3}, {type: item, num: 2}]
  edges:
    - {type: 'user:likes:item', format: csv, path: edges/likes.csv}
    - {type: 'user:follows:user', format: numpy, path: edges/follows.npy}
feature_data:
  - {domain: node, type: item, name: feat, format: numpy, in_memory: false, path: item.npy}
  - {domain: edge, type: 'user:likes:item', name: feat, format: numpy, path: two.npy}
tasks:
  - name: classify
    num_classes: 2
    train_set:
      - type: user
        data: [{name: seeds, format: numpy, path: two.npy}, {name: labels, format: numpy, path: two.npy}]
    validation_set:
      - type: 'user:likes:item'
        data: [{name: seeds, format: numpy, path: pairs.npy}]
";
    let files = |metadata: &str| {
        [
            ("metadata.yaml", metadata.into()),
            ("edges/likes.csv", "2,1\n0,0\n".into()),
            ("edges/follows.npy", npy(&[2, 1], &[1i32, 2])),
            ("item.npy", npy(&[2, 1], &[0.5f32, 1.5])),
            ("two.npy", npy(&[2], &[1i64, 0])),
            ("pairs.npy", npy(&[1, 2], &[2i64, 0])),
        ]
    };
    let data = imported(&files(metadata), ".").0;
    assert_eq!(
        [edges(&data, Some("user:likes:item")), edges(&data, Some("user:follows:user"))],
        [vec![(2, 1), (0, 0)], vec![(1, 2)]]
    );
    assert_eq!(
        (floats(&data, ("item", "feat")), integers(&data, ("user:likes:item", "val_seeds"))),
        (vec![0.5, 1.5], vec![2, 0])
    );
    for key in [("user", "train_idx"), ("user", "train_labels"), ("user:likes:item", "feat")] {
        assert_eq!(integers(&data, key), [1, 0]);
    }
    let changed = |from, to| refusal(&files(&metadata.replacen(from, to, 1)), ".");
    assert_says(changed("format: numpy", "format: torch"), &["\"torch\"", "save it with NumPy"]);
    assert_says(changed("num: 2", "num: 5"), &["item.npy", "5 nodes", "2 rows"]);
    assert_says(changed("num: 3", "num: many"), &["metadata.yaml", "line 3"]);

    let plain = "graph:\n  nodes: [{num: 3}]\n  edges: [{type: null, format: csv, path: edges/likes.csv}]\n";
    assert_eq!(edges(&imported(&files(plain), ".").0, None), [(2, 1), (0, 0)]);
}
