//! Node tables, joined on an edge list's IDs.

use hivemem::{ColumnRole, Dataset, Import, TableOptions};

use crate::common::assert_says;
use crate::common::imports::{Files, contents, floats, gzip, imported, integers, refusal, run_import, tree};

fn files(nodes: &str) -> Box<Files<'static>> {
    [("e.csv", "30,10\n10,200\n".into()), ("n.csv", gzip(nodes))].into()
}

#[test]
fn rows_find_their_nodes_however_the_table_was_saved() {
    let read = |nodes| imported(&files(nodes), "e.csv --nodes n.csv").0;
    let data = read("id,a,b,label\n200,0.5,1,dog\n10,2,0,cat\n77,3,1,\n30,4,0,dog\n");
    assert_eq!(data.tensor("x").unwrap().as_slice::<f32>().unwrap(), [2.0, 0.0, 4.0, 0.0, 3.0, 1.0, 0.5, 1.0]);
    assert_eq!(integers(&data, "y"), [0, 1, -1, 1]);
    assert_eq!(data.class_names("y").unwrap().unwrap().get(1).unwrap().to_string(), "dog");
    for nodes in [
        "10\t2\t0\tcat\n30\t4\t0\tdog\n77\t3\t1\tN/A\n200\t0.5\t1\tdog\n",
        "\u{feff}Pets;;;\r\n;;;\r\nCLASS;A;Node ID;B\r\ndog;0,5;200.0;TRUE\r\ncat;2;10;FALSE\r\n;3;77;TRUE\r\ndog;4;30;FALSE\r\n",
        ",0,1,label\n200,0.5,1,dog\n10,2,0,cat\n77,3,1,\n30,4,0,dog\n",
    ] {
        assert_eq!(contents(&read(nodes)), contents(&data), "{nodes}");
    }
}

#[test]
fn a_missing_label_is_not_taken_for_a_negative_one() {
    let data = imported(&files("id,label\n10,1\n30,\n200,-1\n"), "e.csv --nodes n.csv").0;
    assert_eq!(format!("{:?}", floats(&data, "y")), "[1.0, NaN, -1.0]");
}

#[test]
fn labels_may_be_numbers_and_other_text_keeps_its_own_tensor() {
    let data = imported(&files("10 5 2\n30 6 NA\n200 7 0\n"), "e.csv --nodes n.csv --label -1 --dtype x=f16").0;
    assert_eq!((integers(&data, "y"), floats(&data, "x")), (vec![2, -1, 0], vec![5.0, 6.0, 7.0]));
    assert_eq!(data.tensor("x").unwrap().dtype(), hivemem::DType::F16);

    let nodes = "id,target,split,zip\n10,0.25,train,02139\n30,1.5,test,10001\n200,2,train,02139\n";
    let data = imported(&files(nodes), "e.csv --nodes n.csv --node-classes zip").0;
    assert_eq!((floats(&data, "y"), integers(&data, "split")), (vec![0.25, 1.5, 2.0], vec![1, 0, 1]));
    assert_eq!((data.class_names("zip").unwrap().unwrap().find("02139"), data.store().contains("x")), (Some(0), false));
}

#[test]
fn a_row_too_many_or_too_few_is_named() {
    let error = refusal(&files("id,a\n10,1\n30,2\n\n200,3\n10.0,4\n"), "e.csv --nodes n.csv");
    assert_says(error, &["n.csv line 6, column 1: ID \"10\" has a row further up"]);
    let short = files("id,a,label\n10,1,cat\n200,3,dog\n");
    assert_says(refusal(&short, "e.csv --nodes n.csv"), &["such as \"30\"", "--allow-missing-nodes"]);
    let (data, account) = imported(&short, "e.csv --nodes n.csv --allow-missing-nodes");
    assert_eq!((floats(&data, "x"), integers(&data, "y")), (vec![1.0, 0.0, 3.0], vec![0, -1, 1]));
    assert_says(account, &["1 nodes have no row"]);
}

#[test]
fn the_account_points_out_labels_that_look_mistaken() {
    let account = imported(&files("id,label\n10,cat\n30,Cat.\n200,dog\n"), "e.csv --nodes n.csv").1;
    assert_says(account, &["3 classes, of which \"Cat.\" and \"cat\" look alike"]);
}

#[test]
fn the_librarys_messages_name_rusts_methods() {
    let rows = String::from_iter((0..12).map(|row| format!("{row},{row}.5,0.25,{}\n", row % 2)));
    let folder = tree(&[("e.csv", "src,dst\n0,1\n".into()), ("n.csv", rows.into())]);
    let [edges, nodes, out] = ["e.csv", "n.csv", "out"].map(|name| folder.path().join(name));
    let import = Import::new(&edges).nodes(None, nodes);
    let advice = r#"pass node_options(TableOptions::new().column(ColumnRole::Label, "-1")) or"#;
    assert_says(run_import(import.clone()).unwrap_err(), &[advice]);

    let import = import.node_options(TableOptions::new().column(ColumnRole::Label, "-1"));
    let report = import.run(&out).unwrap();
    assert_eq!(report.files[1].columns[0].to_change, "node_options.column(ColumnRole::Id, ..), ids(..)");
    assert_says(import.run(&out).unwrap_err(), &["already exists; pass force(true) to replace it"]);
    assert_says(Dataset::open(edges).unwrap_err(), &["`Import::run` makes one"]);
}
