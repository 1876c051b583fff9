//! The `hivemem` command, as scripts use it. The tests of the examples share this binary.

#[path = "../common/mod.rs"]
mod common;
#[path = "../examples/mod.rs"]
mod examples;

use std::fs;
use std::path::Path;

use common::{
    after_shell, assert_says, eventually, file_names, folder_with, hivemem, is_running, kill, npy, run, start,
};
use nix::sys::signal::Signal;
use safetensors::SafeTensors;
use serde_json::json;

/// A ring of 100 nodes in one direction. Node `i` has the features `[i, i]`.
fn ring() -> tempfile::TempDir {
    let ends = Vec::from_iter((0..100i64).chain((1..100).chain([0])));
    folder_with(&[
        ("edge_index.npy", npy(&[2, 100], &ends)),
        ("x.npy", npy(&[100, 2], &Vec::from_iter((0..200).map(|i| i / 2)))),
        ("edge_weight.npy", npy(&[100], &[1f32; 100])),
        ("train_idx.npy", npy(&[5], &[10i64, 20, 30, 40, 50])),
    ])
}

fn imported() -> tempfile::TempDir {
    let (source, dataset) = (ring(), tempfile::tempdir().unwrap());
    let report = run(hivemem("import {} --out {} --undirected --json", &[source.path(), dataset.path()])).json();
    assert_eq!((&report["edges"], &report["added_edges"]), (&json!(200), &json!(100)));
    dataset
}

#[test]
fn info_shows_types_tensors_sizes_and_degrees() {
    let dataset = imported();
    let info = run(hivemem("info {} --json", &[dataset.path()])).json();
    assert_eq!((&info["nodes"], &info["edges"]), (&json!(100), &json!(200)));
    assert_eq!(info["edge_types"][0]["in_degree"], json!({"min": 2, "median": 2, "mean": 2.0, "max": 2, "zeros": 0}));
    assert_eq!((&info["tensors"][2]["shape"], &info["tensors"][2]["bytes"]), (&json!([100, 2]), &json!(800)));
    assert_says(run(hivemem("info {}", &[dataset.path()])).text(), &["100 nodes and 200 edges", "edge_weight  edge "]);
}

#[test]
fn sample_writes_each_batch_and_the_same_seed_writes_the_same_bytes() {
    let dataset = imported();
    let sample = |options: &str| {
        let out = tempfile::tempdir().unwrap();
        let line =
            format!("sample {{}} --ranks 2 --fanout -1,1 --batch-size 2 --seeds train_idx --out {{}} --json {options}");
        let report = run(hivemem(&line, &[dataset.path(), out.path()])).json();
        (report, Vec::from_iter(file_names(out.path()).iter().map(|name| fs::read(out.path().join(name)).unwrap())))
    };
    let (report, files) = sample("--epochs 3");
    assert_eq!((&report["batches"], &report["edges_per_batch"], files.len()), (&json!(12), &json!(5.0), 12));
    assert!(["batches_per_s", "nodes_per_batch", "pss_bytes"].iter().all(|key| report[key].as_f64().unwrap() > 0.0));
    for file in &files {
        let batch = SafeTensors::deserialize(file).unwrap();
        let ids = |name| bytemuck::pod_collect_to_vec::<u8, i64>(batch.tensor(name).unwrap().data());
        let (n_id, e_id, edge_index) = (ids("n_id"), ids("e_id"), ids("edge_index"));
        assert_eq!((batch.len(), batch.tensor("edge_index").unwrap().shape()), (7, &[2, e_id.len()][..]));
        for (i, edge) in e_id.iter().enumerate() {
            let ends = [i, i + e_id.len()].map(|at| n_id[edge_index[at] as usize]);
            assert_eq!(ends, if *edge < 100 { [*edge, edge + 1] } else { [edge - 99, edge - 100] });
        }
        assert_eq!(ids("x"), Vec::from_iter(n_id.iter().map(|node| node << 32 | node)));
        assert_eq!(ids("num_sampled_nodes").iter().sum::<i64>(), n_id.len() as i64);
    }
    assert!(sample("--epochs 3 --workers 4").1 == files && sample("--epochs 3 --seed 1").1 != files);
    assert_eq!(SafeTensors::deserialize(&sample("--no-features").1[0]).unwrap().len(), 6);
}

#[test]
fn sample_without_a_dataset_goes_through_all_nodes_of_the_generated_graph() {
    assert_eq!(run(hivemem("sample --ranks 4 --fanout 2 --batch-size 1000 --json", &[])).json()["batches"], 20);
}

#[test]
fn bad_arguments_are_refused_with_their_cause() {
    let dataset = imported();
    let cases = [
        ("sample {} --fanout 15,ten", "\"ten\" is not a number"),
        ("sample {} --fanout 15,,5", "\"\" is not a number"),
        ("sample {} --fanout -2", "\"-2\" is not a number"),
        ("sample {} --ranks 0", "at least 1"),
        ("sample {} --ranks 100000", "from 1 to 256 ranks"),
        ("sample {} --batch-size -1", "at least 1"),
        ("sample {} --seeds test_idx", "\"train_idx\""),
        ("sample {} --seeds edge_weight", "holds f32"),
    ];
    cases.into_iter().for_each(|(line, cause)| run(hivemem(line, &[dataset.path()])).refused(&[cause]));
    run(hivemem("info {}", &[ring().path()])).refused(&["not a dataset", "hivemem import"]);
    run(hivemem("info {}", &[&dataset.path().join("absent")])).refused(&["absent", "No such file"]);
}

#[test]
fn nothing_is_replaced_without_force_or_by_an_import_that_fails() {
    let (source, dataset, out) = (ring(), imported(), tempfile::tempdir().unwrap());
    let (paths, before) = ([source.path(), dataset.path()], file_names(dataset.path()));
    run(hivemem("import {} --out {}", &paths)).refused(&["already exists", "--force"]);
    // The segments fit in this limit, and a file with its header does not.
    run(after_shell("ulimit -f 7", &hivemem("import {} --out {} --force", &paths))).refused(&["ulimit -f"]);
    assert_eq!(file_names(dataset.path()), before);
    assert_eq!(run(hivemem("import {} --out {} --force --json", &paths)).json()["edges"], 100);

    let sample = |options| run(hivemem(&format!("sample {{}} --out {{}} {options}"), &[dataset.path(), out.path()]));
    sample("--epochs 3").text();
    sample("").refused(&["earlier run", "--force"]);
    sample("--force").text();
    assert_eq!(file_names(out.path()), ["epoch0000-step000000-rank000.safetensors"]);
}

#[test]
fn a_memory_cap_is_an_error_and_no_abort() {
    let folder = tempfile::tempdir().unwrap();
    hivemem::Communities::new().nodes(1000).features(25_000).generate().unwrap().save(&folder).unwrap();
    run(after_shell("ulimit -v 80000", &hivemem("sample {}", &[folder.path()])))
        .refused(&["tensor \"x\" needs 95.4 MiB"]);
}

fn endless_sample() -> (common::Running, Vec<u32>) {
    let parent = start(hivemem("sample --ranks 3 --fanout 2 --epochs 100000000", &[]));
    let ranks = parent.children(3);
    (parent, ranks)
}

#[test]
fn killing_a_rank_ends_the_command_with_its_name() {
    let (parent, ranks) = endless_sample();
    kill(ranks[1], Signal::SIGKILL);
    parent.wait().refused(&[&format!("rank 1 (pid {}) was killed by SIGKILL", ranks[1])]);
    assert!(!ranks.into_iter().any(is_running));
}

#[test]
fn killing_the_parent_leaves_no_rank_even_a_stopped_one() {
    for signal in [Signal::SIGKILL, Signal::SIGTERM] {
        let (parent, ranks) = endless_sample();
        // A rank with a worker thread is past asking for its parent's death signal.
        eventually("a worker", || {
            (fs::read_dir(format!("/proc/{}/task", ranks[0])).unwrap().count() > 1).then_some(())
        });
        kill(ranks[0], Signal::SIGSTOP);
        kill(parent.pid(), signal);
        assert!(!parent.wait().status.success());
        // Segments have no name, so their memory goes with the last process that holds them.
        eventually("the ranks to end", || (!ranks.iter().copied().any(is_running)).then_some(()));
    }
}

#[test]
fn a_full_output_is_an_error_and_no_panic() {
    let dataset = imported();
    assert!(Path::new("/dev/full").exists());
    run(after_shell("exec >/dev/full", &hivemem("info {}", &[dataset.path()]))).refused(&["cannot write the output"]);
}

#[test]
fn too_few_descriptors_or_too_little_address_space_is_an_error_and_no_crash() {
    let edges = String::from_iter((0..200_000).map(|edge| format!("{} {}\n", edge % 9973, edge % 7919)));
    let folder = folder_with(&[("edges.txt", edges.into())]);
    let (edges, out) = (folder.path().join("edges.txt"), folder.path().join("out"));
    let commands = [
        hivemem("import {} --out {} --force", &[&edges, &out]),
        hivemem("sample {} --ranks 2 --fanout 2 --batches 1", &[&out]),
        hivemem("launch -n 2 --dataset {} true", &[&out]),
    ];
    const STEP: usize = 2048;
    let can_start = |step: &usize| {
        run(after_shell(&format!("ulimit -v {}", STEP * step), &hivemem("--version", &[]))).status.success()
    };
    let least = 1 + (1..).find(can_start).unwrap();
    for command in &commands {
        let with = |limit: String| run(after_shell(&format!("ulimit {limit}"), command));
        for ended in (4..).map(|count| with(format!("-n {count}"))).take_while(|ended| !ended.status.success()) {
            ended.refused(&["Too many open files"]);
        }
        let runs = (least..).map(|step| with(format!("-v {}", STEP * step)));
        for ended in runs.take_while(|ended| !ended.status.success()) {
            ended.refused(&["memory"]);
        }
    }
}
