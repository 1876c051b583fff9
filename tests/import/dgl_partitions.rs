//! Folders that DGL's `partition_graph` wrote. `dgl/write.py` tells what they hold.

use std::path::{Path, PathBuf};

use hivemem::{DType, Dataset, Format, Import, Key, NeighborLoader};

use crate::common::imports::{edges, floats, import_in, integers, run_import, tree};
use crate::common::{assert_says, file_names};

fn folder(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/import/dgl").join(name)
}

fn key(data: &Dataset, group: &str, name: &str) -> Key {
    if data.graph().schema().is_homogeneous() { name.into() } else { (group, name).into() }
}

/// The files of a partition, by their paths within its folder.
fn files_of(name: &str) -> Vec<(String, Vec<u8>)> {
    let root = folder(name);
    let of_part = |part: String| file_names(&root.join(&part)).into_iter().map(move |file| format!("{part}/{file}"));
    let paths = file_names(&root).into_iter().filter(|name| name.starts_with("part")).flat_map(of_part);
    paths.chain(["graph.json".into()]).map(|path| (path.clone(), std::fs::read(root.join(path)).unwrap())).collect()
}

fn copy_of(files: &[(String, Vec<u8>)]) -> tempfile::TempDir {
    tree(&Vec::from_iter(files.iter().map(|(path, bytes)| (path.as_str(), bytes.clone()))))
}

#[test]
fn every_edge_joins_the_nodes_that_it_joined_before_and_every_row_is_with_its_member() {
    for (name, parts, edge_counts) in
        [("plain", 3, &[50][..]), ("whole", 1, &[50]), ("typed", 2, &[20, 30, 25]), ("typed-csc", 2, &[20, 30, 25])]
    {
        let (data, report) = run_import(Import::new(folder(name))).unwrap();
        let (schema, book) = (data.graph().schema(), data.partition_book().unwrap().unwrap());
        assert_eq!((report.spec.format, book.parts()), (Format::Dgl, parts));
        assert_eq!(Vec::from_iter(schema.edge_types().iter().map(|of| of.count)), edge_counts);
        let config: serde_json::Value = serde_json::from_slice(&files_of(name).pop().unwrap().1).unwrap();
        for of in schema.node_types() {
            let before = integers(&data, key(&data, &of.name, "before"));
            let rows = before.iter().flat_map(|&id| [id as f32 / 2.0, -id as f32]);
            assert_eq!(floats(&data, key(&data, &of.name, "feat")), Vec::from_iter(rows));
            let mask = data.tensor(key(&data, &of.name, "train_mask")).unwrap().as_slice::<bool>().unwrap();
            assert_eq!(mask, Vec::from_iter(before.iter().map(|id| id % 3 == 0)));
            for (part, range) in config["node_map"][&of.name].as_array().unwrap().iter().enumerate() {
                let size = book.policy(&format!("node~{}", of.name)).unwrap().part_size(part).unwrap();
                assert_eq!(size as u64, range[1].as_u64().unwrap() - range[0].as_u64().unwrap());
            }
        }
        for of in schema.edge_types() {
            let [sources, destinations] =
                [&of.source, &of.destination].map(|end| integers(&data, key(&data, end, "before")));
            let ends = edges(&data, Some(&of.name())).into_iter();
            let ends = ends.flat_map(|(u, v)| [sources[u as usize], destinations[v as usize]]);
            assert_eq!(Vec::from_iter(ends), integers(&data, key(&data, &of.name(), "ends")), "{name}");
            let feat = key(&data, &of.name(), if schema.is_homogeneous() { "edge_feat" } else { "feat" });
            assert_eq!(data.tensor(feat).unwrap().dtype(), DType::F16);
        }
    }
}

#[test]
fn the_json_file_may_be_named_and_a_mask_gives_a_loader_its_seeds() {
    let (data, account) = import_in(&folder("plain"), "graph.json").unwrap();
    assert_says(account, &["a partition of DGL's", "saves no map"]);
    let loader = NeighborLoader::builder(&data).fanout([2]).seeds("train_mask").build().unwrap();
    assert_eq!(loader.epoch(0).next().unwrap().unwrap().batch_size(), 7);
}

#[test]
fn files_that_do_not_fit_together_are_refused_with_the_cause() {
    let refusal = |path: &str, change: &dyn Fn(&[u8]) -> Vec<u8>| {
        let mut files = files_of("typed");
        files.iter_mut().filter(|(other, _)| other == path).for_each(|(_, bytes)| *bytes = change(bytes));
        import_in(copy_of(&files).path(), ".").unwrap_err()
    };
    let edited = |from: &'static str, to: &'static str| {
        move |bytes: &[u8]| String::from_utf8_lossy(bytes).replace(from, to).into_bytes()
    };
    let of_part_0 = |name: &'static str| move |_: &[u8]| std::fs::read(folder("typed/part0").join(name)).unwrap();
    assert_says(refusal("graph.json", &edited("\"part_graph\"", "\"part_graph_graphbolt\"")), &["use_graphbolt=False"]);
    assert_says(refusal("graph.json", &edited("user:buys:item", "buys")), &["\"buys\"", "DGL 1.0"]);
    assert_says(refusal("graph.json", &edited("part1/graph", "part9/graph")), &["part9/graph.dgl", "No such file"]);
    assert_says(refusal("part1/graph.dgl", &of_part_0("graph.dgl")), &["part1/graph.dgl", "edge"]);
    assert_says(refusal("part1/node_feat.dgl", &of_part_0("edge_feat.dgl")), &["part1/node_feat.dgl"]);
    assert_says(refusal("part1/graph.dgl", &|bytes| bytes[..5000].into()), &["part1/graph.dgl", "truncated"]);
    assert_says(refusal("part1/edge_feat.dgl", &|_| b"PK\x03\x04 a pickle".into()), &["not a file of DGL's tensors"]);
}

#[test]
fn no_changed_byte_makes_an_import_panic() {
    let (files, mut rng) = (files_of("typed-csc"), fastrand::Rng::with_seed(0));
    let (copy, mut refused) = (copy_of(&files), 0);
    for _ in 0..150 {
        let (path, bytes) = rng.choice(&files).unwrap();
        let mut changed = bytes.clone();
        changed[rng.usize(if path.ends_with("graph.dgl") { 4096 } else { 0 }..bytes.len())] ^= 1 << rng.u8(0..8);
        std::fs::write(copy.path().join(path), changed).unwrap();
        refused += usize::from(run_import(Import::new(copy.path())).is_err());
        std::fs::write(copy.path().join(path), bytes).unwrap();
    }
    assert!(refused > 30, "{refused}");
}
