//! Limits, memory caps, and imports that fail or are killed.

use std::fs;
use std::path::Path;

use hivemem::{Dataset, OpenOptions};
use nix::sys::signal::Signal;

use crate::common::imports::{Files, gzip, named_edges, refusal, tree};
use crate::common::{Ended, after_shell, assert_says, eventually, file_names, hivemem, kill, npy, npy_raw, run, start};

/// An import with 200 MB of address space, which leaves no room for a heap for each of many threads.
fn capped(root: &Path, arguments: &str) -> Ended {
    let mut command = after_shell("ulimit -v 200000", &hivemem(&format!("import {arguments} --out out"), &[]));
    command.current_dir(root).env("MALLOC_ARENA_MAX", "1").env("RUST_MIN_STACK", "262144");
    run(command)
}

#[test]
fn a_claim_of_a_trillion_nodes_is_refused_under_a_memory_cap() {
    let ogb = [("g/raw/num-node-list.csv.gz", gzip("1000000000000\n"))];
    let cases: [(&Files, &str); 6] = [
        (
            &[("g", "%%MatrixMarket matrix coordinate pattern general\n1000000000000 1000000000000 1\n1 1\n".into())],
            "g",
        ),
        (&[("g.graph", "1000000000000 1\n2\n1\n".into())], "g.graph"),
        (&[("g", "0,999999999999\n".into())], "g --ids keep"),
        (&ogb, "g"),
        (&[("g/metadata.yaml", "graph: {nodes: [{num: 1000000000000}], edges: []}".into())], "g"),
        (&[("edge_index.npy", npy(&[2, 1], &[0i64, 1])), ("num_nodes.npy", npy(&[], &[1_000_000_000_000i64]))], "."),
    ];
    for (files, arguments) in cases {
        capped(tree(files).path(), arguments).refused(&["1000000000000 nodes", "of memory"]);
    }
}

#[test]
fn features_stream_through_and_may_be_larger_than_memory() {
    const WIDTH: usize = 30_000;
    let header = npy_raw("<f4", false, &[2000, WIDTH], &[]);
    let table: String = (0..1000).rev().map(|node| format!("{node}{}\n", ",1".repeat(WIDTH))).collect();
    let root = tree(&[("e.csv", "0,1\n".into()), ("x.npy", header.clone()), ("n.csv", table.into())]);
    let array = fs::OpenOptions::new().write(true).open(root.path().join("x.npy")).unwrap();
    array.set_len((header.len() + 8000 * WIDTH) as u64).unwrap();
    for arguments in ["e.csv x.npy", "e.csv --nodes n.csv --dtype x=f64 --force"] {
        capped(root.path(), arguments).text();
        let tensors = OpenOptions::new().inspect(root.path().join("out")).unwrap().tensors;
        assert_eq!(tensors.last().unwrap().bytes, 240_000_000);
    }
}

#[test]
fn a_line_or_a_row_beyond_the_limits_is_refused() {
    assert_says(
        refusal(&[("e", [&b"1,2\n"[..], &vec![b'7'; 65 << 20]].concat())], "e"),
        &["line 2", "over 64 MiB long"],
    );
    assert_says(
        refusal(&[("e", "1,".repeat(1 << 20).into())], "e --delimiter ,"),
        &["line 1", "at most 1048576 cells"],
    );
    assert_says(refusal(&[("e.xlsx", b"PK\x03\x04".into())], "e.xlsx"), &["spreadsheet", "save it as CSV"]);
}

#[test]
fn a_dataset_survives_an_import_that_fails_or_is_killed() {
    let header = npy_raw("<f4", false, &[2, 1 << 29], &[]);
    let root = tree(&[
        ("old.csv", "5,7\n".into()),
        ("new.csv", "0,1\n".into()),
        ("bad.csv", "0,1\n1\n0,1\n".into()),
        ("x.npy", header.clone()),
    ]);
    let array = fs::OpenOptions::new().write(true).open(root.path().join("x.npy")).unwrap();
    array.set_len(header.len() as u64 + (8 << 29)).unwrap();
    let import = |arguments: &str| {
        let mut command = hivemem(&format!("import {arguments} --out out"), &[]);
        command.current_dir(root.path());
        start(command)
    };
    let out = root.path().join("out");
    import("old.csv").wait().text();
    let before = file_names(&out);
    import("new.csv").wait().refused(&["already exists", "--force"]);
    import("bad.csv --force").wait().refused(&["bad.csv line 2"]);
    assert_eq!(file_names(&out), before);

    let running = import("new.csv x.npy --force");
    eventually("the new tensor's file", || (file_names(&out) != before).then_some(()));
    kill(running.pid(), Signal::SIGKILL);
    assert!(!running.wait().status.success());
    assert_eq!(named_edges(&Dataset::open(&out).unwrap()), "5>7");
    import("new.csv --force").wait().text();
    assert_eq!((&*named_edges(&Dataset::open(&out).unwrap()), file_names(&out).len()), ("0>1", before.len()));
}
