//! Damage to a saved folder never passes as data.

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use hivemem::{Dataset, Domain, Export, Graph, Host, OpenOptions, Partitioner, Result, Store, Tensor};
use serde_json::Value;

use crate::common::{self, assert_says, file_names, hivemem, run};
use crate::{contents, file_of_x, firsts, manifest, saved, small_dataset};

#[test]
fn every_kind_of_damage_is_named() {
    type Damage = fn(&mut Vec<u8>);
    let damages: [(Damage, &str); 4] = [
        (|bytes| bytes.truncate(4100), "truncated"),
        (|bytes| bytes.push(0), "damaged"),
        (|bytes| bytes[4100] ^= 1, "checksum"),
        (|bytes| bytes[12] ^= 1, "header"),
    ];
    for (damage, cause) in damages {
        let folder = saved();
        let (path, mut bytes) = (file_of_x(folder.path()), fs::read(file_of_x(folder.path())).unwrap());
        damage(&mut bytes);
        fs::write(&path, bytes).unwrap();
        assert_says(Dataset::open(&folder).unwrap_err(), &[path.to_str().unwrap(), cause]);
        assert_says(OpenOptions::new().inspect(&folder).unwrap_err(), &[cause]);
    }

    // With no checksum, a manifest is still held against itself and its files.
    let edits = [
        ("/version", Value::from(3), "format version is 3"),
        ("/graph/node_types/0/count", 1_000_000_000_000u64.into(), "damaged"),
        ("/graph/edge_types/0/source", "nobody".into(), "no node type \"nobody\""),
        ("/tensors/1/file", "../x".into(), "not a file in this folder"),
        ("/tensors/1/shape/1", u64::MAX.into(), "larger than any memory"),
        ("/tensors/1/dtype", "i32".into(), "header"),
    ];
    for (pointer, value, cause) in edits {
        let folder = saved();
        let mut manifest = common::as_format_1(manifest(folder.path()));
        *manifest.pointer_mut(pointer).unwrap() = value;
        fs::write(folder.path().join("manifest.json"), manifest.to_string()).unwrap();
        assert_says(Dataset::open(&folder).unwrap_err(), &[cause]);
    }
}

fn flip(path: &Path, bit: u64) {
    let (file, mut byte) = (File::options().read(true).write(true).open(path).unwrap(), [0]);
    file.read_exact_at(&mut byte, bit / 8).unwrap();
    file.write_all_at(&[byte[0] ^ 1 << (bit % 8)], bit / 8).unwrap();
}

const ROWS: usize = 2700;
const WIDTH: usize = 100;

/// A graph of two types with IDs and parts, whose `x` is large enough for its blocks' checksums to be stored.
fn saved_with_everything() -> tempfile::TempDir {
    let graph = Graph::builder().nodes("user", ROWS).nodes("item", 2);
    let mut data = Dataset::new(graph.edges(("user", "buys", "item"), &[0, 5], &[1, 0]).build().unwrap());
    let x = Tensor::frozen(&[ROWS, WIDTH], &Vec::from_iter((0..ROWS * WIDTH).map(|at| at as f32))).unwrap();
    data.insert(("user", "x"), Domain::Node, x).unwrap();
    data.insert(("item", "x"), Domain::Node, Tensor::mutable(&[2], &[1f32, 2.0]).unwrap()).unwrap();
    data.insert(("item", "original_id.numbers"), Domain::Other, Tensor::frozen(&[2], &[7i64, 9]).unwrap()).unwrap();
    Partitioner::new(2).method(hivemem::Method::Range).partition(&mut data).unwrap();
    let folder = tempfile::tempdir().unwrap();
    data.save(&folder).unwrap();
    folder
}

/// All that a user can read of a dataset.
fn everything(data: &Dataset) -> Result<(String, Vec<f32>)> {
    let edges = [0, 1].map(|item| data.graph().in_edges("user:buys:item", item).map(Vec::from_iter));
    let (mut text, mut floats) = (format!("{:?} {edges:?}", data.graph().schema()), Vec::new());
    for info in data.store().tensors() {
        let (tensor, rows) = (data.tensor(&info.key)?, Vec::from_iter(0..info.shape[0] as i64));
        text += &format!("{} {} {:?}", info.key, info.domain, info.shape);
        match info.dtype {
            hivemem::DType::F32 => floats.extend(tensor.pull::<f32>(&rows)?),
            _ => text += &format!("{:?}", tensor.view()?.as_bytes()),
        }
    }
    Ok((text, floats))
}

#[test]
fn a_flipped_bit_is_an_error_that_names_its_file_or_changes_nothing() {
    let (folder, mut rng) = (saved_with_everything(), fastrand::Rng::with_seed(14));
    let read = |on_disk: bool| {
        let options = if on_disk { OpenOptions::new().on_disk("x") } else { OpenOptions::new() };
        options.open(&folder).and_then(|data| everything(&data))
    };
    let (whole, mut harmless) = (read(false).unwrap(), Vec::new());
    for name in file_names(folder.path()) {
        let path = folder.path().join(&name);
        let bits = 8 * path.metadata().unwrap().len();
        for turn in 0..if name == "manifest.json" { 1500 } else { 24 } {
            // A small file is nearly all padding, so its header and its data get turns of their own.
            let bit = match turn % 3 {
                0 if name != "manifest.json" => rng.u64(0..8 * 80),
                1 if name != "manifest.json" => rng.u64(8 * 4096..bits),
                _ => rng.u64(0..bits),
            };
            flip(&path, bit);
            for on_disk in [false, true] {
                match read(on_disk) {
                    Ok(found) => {
                        assert!(found == whole, "bit {bit} of {name} changed the data");
                        harmless.push((name.clone(), on_disk));
                    }
                    Err(error) => assert_says(error, &[&name]),
                }
            }
            if name != "manifest.json" {
                assert_says(OpenOptions::new().inspect(&folder).unwrap_err(), &[&name]);
            }
            flip(&path, bit);
        }
    }
    // Only a dataset on disk reads the checksums of blocks.
    assert!(harmless.iter().all(|(name, on_disk)| name == "manifest.json" || name.starts_with("_block") && !on_disk));
    assert!(read(true).unwrap() == whole && file_names(folder.path()).len() == 10);
}

#[test]
fn a_manifest_may_be_laid_out_anew_and_not_changed() {
    let folder = saved();
    let (path, text) = (folder.path().join("manifest.json"), fs::read(folder.path().join("manifest.json")).unwrap());
    let text = String::from_utf8(text).unwrap();
    fs::write(&path, text.replace('\n', "\r\n")).unwrap();
    assert_eq!(firsts(&folder), "w=1 x=1");
    for (old, new) in [("\"frozen\": true", "\"frozen\": false"), ("\"version\": 2", "\"version\": 1")] {
        fs::write(&path, text.replace(old, new)).unwrap();
        assert_says(Dataset::open(&folder).unwrap_err(), &["manifest.json", "damaged", "checksum"]);
    }
}

fn largest_file(folder: &Path) -> PathBuf {
    let paths = file_names(folder).into_iter().map(|name| folder.join(name));
    paths.max_by_key(|path| path.metadata().unwrap().len()).unwrap()
}

/// With no row kept in memory.
fn left_on_disk() -> OpenOptions<'static> {
    OpenOptions::new().on_disk("x").memory_budget(0)
}

fn rewrite_as_format_1(folder: &Path) {
    fs::write(folder.join("manifest.json"), common::as_format_1(manifest(folder)).to_string()).unwrap();
}

#[test]
fn rows_on_disk_are_verified_each_time_in_every_process_that_gets_them() {
    for is_format_1 in [false, true] {
        let folder = saved_with_everything();
        if is_format_1 {
            rewrite_as_format_1(folder.path());
        }
        let (data, file) = (left_on_disk().open(&folder).unwrap(), largest_file(folder.path()));
        let host = Host::start(&data).unwrap();
        let handles = [data, Dataset::attach(host.name()).unwrap()];
        let pull = |data: &Dataset, row: i64| data.tensor(("user", "x")).unwrap().pull_as::<f64>(&[row]);
        assert!(handles.iter().all(|data| pull(data, 2000).unwrap()[0] == 200_000.0));

        flip(&file, 8 * (4096 + 2000 * 4 * WIDTH as u64));
        for data in &handles {
            assert_says(pull(data, 2000).unwrap_err(), &[file.to_str().unwrap(), "damaged", "rows 1999 to 2001"]);
            assert_eq!(pull(data, ROWS as i64 - 1).unwrap()[WIDTH - 1], (ROWS * WIDTH - 1) as f64);
        }
        // Opening reads no block of a file whose checksums are stored.
        assert_eq!(left_on_disk().open(&folder).is_err(), is_format_1);
    }
}

#[test]
fn a_copy_of_a_tensor_on_disk_is_verified_even_where_its_rows_are_not() {
    let (folder, out) = (saved_with_everything(), tempfile::tempdir().unwrap());
    let file = largest_file(folder.path());
    flip(&file, 8 * 5000);
    let before = contents(folder.path());
    for verify in [true, false] {
        let data = left_on_disk().verify_on_disk(verify).open(&folder).unwrap();
        let x = data.tensor(("user", "x")).unwrap();
        assert_eq!(x.pull::<f32>(&[2]).is_err(), verify);
        let copies = [
            data.save(&folder),
            data.save(out.path().join("copy")),
            x.to_frozen().map(drop),
            x.to_mutable().map(drop),
            Export::new("x", x).run(out.path().join("x.npy")),
        ];
        copies.into_iter().for_each(|copy| assert_says(copy.unwrap_err(), &[file.to_str().unwrap(), "damaged"]));
    }
    assert!(contents(folder.path()) == before && file_names(out.path()).is_empty());

    let sample = |flag| run(hivemem(&format!("sample {{}} --seed-type user --on-disk x {flag}"), &[folder.path()]));
    sample("--processes").refused(&["damaged", "rows 0 to 2"]);
    sample("--no-verify-on-disk").text();
}

#[test]
fn ids_of_a_type_that_does_not_exist_are_damage_in_format_1() {
    let folder = saved_with_everything();
    let mut manifest = common::as_format_1(manifest(folder.path()));
    let tensors = manifest["tensors"].as_array_mut().unwrap();
    tensors.iter_mut().find(|tensor| tensor["name"] == "original_id.numbers").unwrap()["group"] = "htem".into();
    fs::write(folder.path().join("manifest.json"), manifest.to_string()).unwrap();
    assert_says(Dataset::open(&folder).unwrap_err(), &["manifest.json", "damaged", "htem"]);

    // A program could choose any group, and what it saved keeps opening.
    fs::write(folder.path().join("manifest.json"), manifest.to_string().replace("htem", "run1")).unwrap();
    assert!(Dataset::open(&folder).unwrap().store().contains(("run1", "original_id.numbers")));
}

#[test]
fn only_force_replaces_a_folder_whose_manifest_is_damaged_or_missing() {
    type Damage = fn(&Path);
    let damages: [Damage; 4] = [
        |folder| fs::write(folder.join("manifest.json"), "").unwrap(),
        |folder| fs::remove_file(folder.join("manifest.json")).unwrap(),
        |folder| flip(&folder.join("manifest.json"), 8 * 60),
        |folder| {
            // Nothing in format 1 shows that the name is wrong, and the file that it meant is the only copy.
            let mut manifest = common::as_format_1(manifest(folder));
            manifest["tensors"][1]["file"] = "x.hm-0000000000000000-4.safetensors".into();
            fs::write(folder.join("manifest.json"), manifest.to_string()).unwrap();
        },
    ];
    let source = common::folder_with(&[("good.csv", "0,1\n".into()), ("bad.csv", "0,1\n1\n0,1\n".into())]);
    for damage in damages {
        let folder = saved();
        let opened = Dataset::open(&folder).unwrap();
        damage(folder.path());
        let before = contents(folder.path());
        assert!(opened.save(&folder).is_err() && small_dataset(2.0).save(&folder).is_err());
        assert!(Store::new().save(&folder).is_err() && Partitioner::new(2).partition_folder(&folder).is_err());
        assert_says(Store::new().force_save(&folder).unwrap_err(), &["holds a graph"]);
        let import = |file: &str, flag: &str| {
            run(hivemem(&format!("import {{}} --out {{}} {flag}"), &[&source.path().join(file), folder.path()]))
        };
        import("good.csv", "").refused(&["force"]);
        import("bad.csv", "--force").refused(&["bad.csv line 2"]);
        assert!(contents(folder.path()) == before);

        import("good.csv", "--force").text();
        assert_eq!(Dataset::open(&folder).unwrap().graph().num_edges(), 1);
        assert!(before.iter().all(|(name, _)| name == "manifest.json" || !folder.path().join(name).exists()));
    }

    let website = common::folder_with(&[("manifest.json", "{\"name\": \"my site\"}".into())]);
    assert_says(small_dataset(1.0).force_save(&website).unwrap_err(), &["not a hivemem manifest"]);
    assert_eq!(manifest(website.path())["name"], "my site");
}
