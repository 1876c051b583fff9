//! Tensors, the store, and their folder on disk.
//!
//! The tests of tensors, graphs, embeddings and datasets share this binary.

#[path = "../common/mod.rs"]
mod common;
#[path = "../dataset/mod.rs"]
mod dataset;
#[path = "../embedding/mod.rs"]
mod embedding;
#[path = "../graph/mod.rs"]
mod graph;
#[path = "../tensor/mod.rs"]
mod tensor;

mod damage;
mod files;
mod format;
mod rank_errors;
mod ranks;
mod replacing;
mod restoring;

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};

use common::{assert_says, file_names};
use hivemem::{DType, Dataset, Domain, Element, Error, Graph, OpenOptions, Store, Tensor, Update, bf16, f16};
use serde_json::Value;

fn round_trip<T: Element>(a: T, b: T) {
    let shapes: [&[usize]; 7] = [&[], &[0], &[0, 3], &[3, 0], &[5], &[4, 3], &[2, 3, 1, 2, 2]];
    let values =
        |shape: &[usize]| Vec::from_iter((0..shape.iter().product()).map(|i: usize| if i % 5 < 2 { a } else { b }));
    let (mut store, folder) = (Store::new(), tempfile::tempdir().unwrap());
    for shape in shapes {
        store.insert(("frozen", format!("{shape:?}")), Tensor::frozen(shape, &values(shape)).unwrap()).unwrap();
        store.insert(("mutable", format!("{shape:?}")), Tensor::mutable(shape, &values(shape)).unwrap()).unwrap();
    }
    store.save(&folder).unwrap();
    let opened = Store::open(&folder).unwrap();
    assert!(opened.tensors().eq(store.tensors()) && opened.tensors().count() == 14);
    for info in opened.tensors() {
        let (tensor, expected) = (opened.tensor(&info.key).unwrap(), values(&info.shape));
        let backwards = Vec::from_iter((0..tensor.rows() as i64).rev());
        let rows: Vec<T> = expected.chunks(tensor.row_len().max(1)).rev().flatten().copied().collect();
        assert_eq!((tensor.dtype(), tensor.pull::<T>(&backwards).unwrap()), (T::DTYPE, rows));
        assert_eq!(tensor.to_frozen().unwrap().as_slice::<T>().unwrap(), expected);
    }
}

#[test]
fn every_dtype_and_shape_is_saved_opened_and_pulled() {
    round_trip(true, false);
    round_trip(u8::MAX, 1);
    round_trip(i8::MIN, 1);
    round_trip(i16::MIN, 1);
    round_trip(i32::MIN, 1);
    round_trip(i64::MIN, 1);
    round_trip(f16::PI, f16::MIN);
    round_trip(bf16::PI, bf16::MIN);
    round_trip(f32::MAX, -1.5);
    round_trip(f64::MAX, -1.5);
}

#[test]
fn pushes_assign_add_and_keep_extremes() {
    let expected = [(Update::Assign, [7, -2]), (Update::Add, [13, 12]), (Update::Min, [1, -2]), (Update::Max, [7, 9])];
    for (update, row) in expected {
        let tensor = Tensor::mutable(&[2, 2], &[5i16; 4]).unwrap();
        tensor.push_with(&[1, 1], &[1i16, 9, 7, -2], update).unwrap();
        assert_eq!(tensor.pull::<i16>(&[0, 1]).unwrap(), [[5, 5], row].concat(), "{update:?}");
    }
}

#[test]
fn a_refused_call_names_its_cause_and_writes_nothing() {
    let mut store = Store::new();
    store.insert("m", Tensor::zeros(DType::F32, &[3, 2]).unwrap()).unwrap();
    store.insert("f", Tensor::frozen(&[1], &[1f32]).unwrap()).unwrap();
    assert_says(store.push("m", &[0, 3], &[1f32; 4]).unwrap_err(), &["position 1: ID 3", "tensor \"m\" has 3 rows"]);
    assert_says(store.push("m", &[0, -1], &[1f32; 4]).unwrap_err(), &["ID -1", "start at 0"]);
    assert_says(store.push("m", &[0], &[1f64; 2]).unwrap_err(), &["holds f32", "f64"]);
    assert_says(store.push("m", &[0], &[1f32; 3]).unwrap_err(), &["1 rows of 2 values", "3 values"]);
    assert_eq!(store.pull::<f32>("m", &[0, 1, 2]).unwrap(), [0.0; 6]);

    assert_says(store.push("f", &[0], &[2f32]).unwrap_err(), &["\"f\" is frozen"]);
    assert_says(store.tensor("m").unwrap().as_slice::<f32>().unwrap_err(), &["\"m\" is mutable"]);
    assert_says(store.pull::<f32>("z", &[]).unwrap_err(), &["no tensor \"z\"", "\"f\" and \"m\""]);
    let tensor = store.tensor("f").unwrap().clone();
    assert_says(store.insert("m", tensor.clone()).unwrap_err(), &["\"m\" already exists"]);
    assert_says(store.insert("", tensor).unwrap_err(), &["name", "not 0"]);
}

#[test]
fn a_tensor_larger_than_memory_is_refused() {
    let error = Tensor::zeros(DType::F32, &[1 << 40, 100]).unwrap_err();
    assert!(matches!(error, Error::OutOfMemory { .. }));
    assert_says(error, &["needs 400.0 TiB", "is available"]);
    assert_says(Tensor::zeros(DType::F32, &[usize::MAX, 2]).unwrap_err(), &["larger than any memory"]);
}

fn small_dataset(fill: f32) -> Dataset {
    let mut data = Dataset::new(Graph::from_edges(3, &[0, 1], &[1, 2]).unwrap());
    data.insert("x", Domain::Node, Tensor::frozen(&[3, 2], &[fill; 6]).unwrap()).unwrap();
    data.insert("w", Domain::Edge, Tensor::mutable(&[2], &[fill; 2]).unwrap()).unwrap();
    data
}

fn saved() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    small_dataset(1.0).save(&folder).unwrap();
    folder
}

fn manifest(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("manifest.json")).unwrap()).unwrap()
}

/// Every file in a folder, with its bytes.
fn contents(folder: &Path) -> Vec<(String, Vec<u8>)> {
    file_names(folder).into_iter().map(|name| (name.clone(), fs::read(folder.join(name)).unwrap())).collect()
}

/// A store of one mutable `f32` for each key.
fn store_of(values: &[(&str, f32)]) -> Store {
    let mut store = Store::new();
    values.iter().for_each(|&(key, value)| store.insert(key, Tensor::mutable(&[1], &[value]).unwrap()).unwrap());
    store
}

/// The name and the first element of each tensor in a folder, as in `w=1 x=2`.
fn firsts(folder: impl AsRef<Path>) -> String {
    let store = Store::open(folder).unwrap();
    let first = |key: &hivemem::Key| format!("{}={}", key.name(), store.pull::<f32>(key, &[0]).unwrap()[0]);
    Vec::from_iter(store.keys().filter(|key| key.name() != Dataset::OWNERS).map(first)).join(" ")
}

/// A group of this process alone.
fn alone() -> hivemem::Rank {
    let name = format!("store-test-{:x}", fastrand::u64(..));
    hivemem::Group::builder(1).rank(0).join(&name).unwrap()
}

fn file_of_x(folder: &Path) -> PathBuf {
    folder.join(manifest(folder)["tensors"][1]["file"].as_str().unwrap())
}

#[test]
fn a_tensor_file_is_plain_safetensors_with_its_data_on_a_page() {
    let folder = saved();
    let bytes = fs::read(file_of_x(folder.path())).unwrap();
    let x = safetensors::SafeTensors::deserialize(&bytes).unwrap().tensor("x").unwrap();
    assert_eq!((x.shape(), x.data(), bytes.len()), (&[3, 2][..], bytemuck::cast_slice(&[1f32; 6]), 4096 + 24));
    assert_eq!(manifest(folder.path())["tensors"][1]["crc32"], crc32fast::hash(&bytes));
}

#[test]
fn a_heterogeneous_graph_of_237_edge_types_opens_in_one_segment() {
    let names = Vec::from_iter((0..237).map(|i| format!("r{i}")));
    let builder = Graph::builder().nodes("a", 2).nodes("b", 3);
    let graph =
        names.iter().fold(builder, |builder, name| builder.edges(("a", name, "b"), &[1], &[2])).build().unwrap();
    let (mut data, folder) = (Dataset::new(graph), tempfile::tempdir().unwrap());
    let rows = Tensor::frozen(&[3], &[1u8, 2, 3]).unwrap();
    assert_says(data.insert(("a", "x"), Domain::Node, rows.clone()).unwrap_err(), &["2 rows, one for each node"]);
    data.insert(("b", "x"), Domain::Node, rows).unwrap();
    data.save(&folder).unwrap();

    let opened = Dataset::open(&folder).unwrap();
    assert_eq!(opened.graph().schema(), data.graph().schema());
    assert_eq!(Vec::from_iter(opened.graph().in_edges("a:r236:b", 2).unwrap()), [(1, 0)]);
    let info = common::hivemem("info {} --json", &[folder.path()]);
    assert_eq!(common::run(common::after_shell("ulimit -n 20", &info)).json()["edges"], 237);
}

#[test]
fn a_save_replaces_only_its_own_files() {
    let folder = saved();
    fs::write(folder.path().join("notes.txt"), "mine").unwrap();
    let before = file_names(folder.path());
    small_dataset(2.0).force_save(&folder).unwrap();
    let after = file_names(folder.path());
    assert_eq!(after.len(), before.len());
    assert_eq!(Vec::from_iter(after.iter().filter(|name| before.contains(name))), ["manifest.json", "notes.txt"]);
    assert_says(Store::new().save(&folder).unwrap_err(), &["holds a graph"]);

    let foreign = common::folder_with(&[("thesis.tex", Vec::new())]);
    assert_says(small_dataset(1.0).save(&foreign).unwrap_err(), &["thesis.tex", "new or empty folder"]);
    assert_eq!(file_names(foreign.path()), ["thesis.tex"]);
}

#[test]
fn a_reader_never_sees_a_mixture_of_two_saves() {
    let folder = saved();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| (2..20).for_each(|fill| small_dataset(fill as f32).force_save(&folder).unwrap()));
        while !writer.is_finished() {
            let store = Store::open(&folder).unwrap();
            assert_eq!(store.pull::<f32>("x", &[0]).unwrap(), store.pull::<f32>("w", &[0, 1]).unwrap());
        }
    });
}

#[test]
fn only_the_wanted_tensors_are_loaded() {
    let data = OpenOptions::new().filter(|info| info.domain == Domain::Edge).open(saved()).unwrap();
    assert_eq!(Vec::from_iter(data.store().tensors().map(|info| info.key)), ["w".into()]);

    let folder = saved();
    hivemem::Partitioner::new(2).method(hivemem::Method::Range).partition_folder(&folder).unwrap();
    let data = OpenOptions::new().tensors(["x"]).open(&folder).unwrap();
    assert_eq!(Vec::from_iter(data.store().tensors().map(|info| info.key)), [Dataset::OWNERS.into(), "x".into()]);
    assert_says(OpenOptions::new().tensors(["z"]).open(&folder).unwrap_err(), &["no tensor \"z\"", "x"]);
}

/// Whether this process has a `/dev/shm` of its own. If not, it runs the test again in one that has.
fn has_own_dev_shm(size: &str) -> bool {
    if std::env::var_os("TEST_OWN_SHM").is_some() {
        return true;
    }
    let mounted = |then: &str| {
        let mut command = std::process::Command::new("unshare");
        command.args(["-rm", "sh", "-c", &format!("mount -t tmpfs -o size={size} tmpfs /dev/shm && {then}")]);
        command
    };
    if !mounted("true").output().is_ok_and(|output| output.status.success()) {
        common::skip("no tmpfs can be mounted");
        return false;
    }
    let mut test = mounted("exec \"$0\" --exact \"$1\"");
    test.arg(std::env::current_exe().unwrap()).arg(std::thread::current().name().unwrap()).env("TEST_OWN_SHM", "1");
    assert_says(common::run(test).text(), &["1 passed"]);
    false
}

#[test]
fn a_disk_that_fills_at_any_write_loses_nothing_and_keeps_no_part() {
    if !has_own_dev_shm("4m") {
        return;
    }
    let [disk, old, new] = ["/dev/shm", "/dev/shm/old", "/dev/shm/new"].map(Path::new);
    small_dataset(1.0).save(old).unwrap();
    let mut filler = fs::File::create(disk.join("filler")).unwrap();
    while filler.write_all(&[1; 4096]).is_ok() {}
    let (before, full, mut freed) = ([disk, old].map(file_names), filler.metadata().unwrap().len(), 0);
    let x = || Dataset::open(old).unwrap().store().pull::<f32>("x", &[0]).unwrap();
    while let Err(error) = small_dataset(2.0).force_save(old) {
        assert!(["No space left", "on disk"].iter().any(|cause| error.to_string().contains(cause)), "{error}");
        assert!(small_dataset(2.0).save(new).is_err());
        assert_eq!(([disk, old].map(file_names), x()), (before.clone(), vec![1.0; 2]));
        freed += 1;
        filler.set_len(full - 4096 * freed).unwrap();
    }
    assert!(freed > 5 && x() == [2.0; 2]);
}

#[test]
fn a_tensor_of_1_gib_and_a_message_of_70_mib_need_no_room_in_dev_shm() {
    if !has_own_dev_shm("64m") {
        return;
    }
    hivemem::testing::run(2, |rank| {
        let (mut store, ends) = (Store::new(), [0, (1 << 20) - 1]);
        store.init_data(&rank, "x", hivemem::NewTensor::new(DType::U8, &[1 << 20, 1024]))?;
        store.push("x", &[ends[rank.index()]], &[7u8; 1024])?;
        match rank.index() {
            0 => rank.send(1, &"a".repeat(70 << 20))?,
            _ => assert_eq!(rank.receive::<String>(0)?.len(), 70 << 20),
        }
        rank.barrier()?;
        assert!(store.pull::<u8>("x", &ends)? == [7; 2048] && file_names(Path::new("/dev/shm")).is_empty());
        Ok(())
    });
}
