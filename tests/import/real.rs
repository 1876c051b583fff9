//! Real graphs, with the counts that their publishers give.

use crate::common::imports::{floats, import_in};
use crate::common::{assert_says, example, hivemem, real_data, run};

#[test]
fn every_real_graph_has_its_counts() {
    let sets = [
        ("cora", ".", 2708, 10_556),
        ("citeseer", ".", 3327, 9104),
        ("cora-linqs", "cora.cites --nodes cora.content", 2708, 5429),
        ("acm", ".", 4019 + 7167 + 60, 13_407 + 4019),
        ("wn18rr", "train.txt", 40_559, 86_835),
        ("wn18rr", "train.txt valid.txt test.txt", 40_943, 93_003),
        ("bitcoin-otc", "soc-sign-bitcoinotc.csv --ids renumber", 5881, 35_592),
        // These two have nearly dense IDs from 1, which are kept unless that is asked.
        ("bitcoin-otc", "soc-sign-bitcoinotc.csv", 6006, 35_592),
        ("uci-messages", "uci", 1900, 59_835),
        ("uci-messages", "uci --ids renumber --drop-duplicates", 1899, 59_835 - 39_539),
        ("snap-wiki-vote", "wiki-Vote.txt", 7115, 103_689),
        ("ogbl-ddi", ".", 4267, 2 * 1_067_911),
        ("ogbl-ddi", ". --directed", 4267, 1_067_911),
        ("metis", "4elt.graph", 15_606, 2 * 45_878),
        ("metis", "wing.graph", 62_032, 2 * 121_544),
        ("metis", "PGPgiantcompo.graph", 10_680, 2 * 24_316),
        ("metis", "hep-th.graph", 8361, 2 * 15_751),
        ("metis", "lesmis.graph", 77, 2 * 254),
        ("mtx", "karate.mtx", 34, 2 * 78),
        ("mtx", "Ragusa16.mtx", 24, 81),
        ("mtx", "Ragusa16.mtx --drop-loops", 24, 81 - 10),
    ];
    for (name, arguments, nodes, edges) in sets {
        let Some(folder) = real_data(name) else { continue };
        let (data, account) = import_in(&folder, arguments).unwrap();
        let graph = data.graph();
        assert_eq!((graph.num_nodes(), graph.num_edges()), (nodes, edges), "{name} {arguments}");
        match (name, arguments) {
            ("wn18rr", _) => assert_eq!(graph.schema().edge_types().len(), 11),
            ("bitcoin-otc", _) => {
                assert_eq!(floats(&data, "column_3").iter().filter(|&&rating| rating < 0.0).count(), 3563)
            }
            (_, "hep-th.graph") => {
                assert_eq!(hivemem::binding::Degrees::of(graph.in_degrees(None).unwrap()).zeros, 751)
            }
            ("ogbl-ddi", ".") => assert_says(account, &["OGB's loader adds the reverses for ogbl-ddi"]),
            _ => {}
        }
    }
}

#[test]
fn cora_from_its_edge_list_and_node_table_trains() {
    let (Some(cora), dataset) = (real_data("cora-linqs"), tempfile::tempdir().unwrap()) else { return };
    let paths = [&cora.join("cora.cites"), &cora.join("cora.content"), dataset.path()];
    run(hivemem("import {} --nodes {} --undirected --out {}", &paths)).text();
    let report = run(example("train", "{} --epochs 5 --json", &[dataset.path()])).json();
    assert!(report["test_accuracy"].as_f64().unwrap() > 0.8, "{report}");
}
