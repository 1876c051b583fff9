//! Moving fewer bytes: half floats, batches without edge IDs, tensors that stay on disk, and bounded scratch.

use crate::common;

use std::fs::{self, File};
use std::path::Path;

use common::{after_shell, assert_says, file_names, hivemem, run};
use half::{bf16, f16};
use hivemem::{
    Batch, DType, Dataset, Domain, Graph, Host, Key, NeighborLoader, NeighborLoaderBuilder, OpenOptions,
    SamplerProgram, SubgraphType, Tensor, testing,
};

const NODES: usize = 20_000;
const WIDTH: usize = 70;

/// Every float type holds it exactly.
fn element(node: usize, column: usize) -> f32 {
    ((node * 7 + column) % 251) as f32 - 100.0
}

/// Its node tensors all have the same values.
fn dataset() -> Dataset {
    let mut rng = fastrand::Rng::with_seed(9);
    let [sources, destinations] = [(); 2].map(|()| Vec::from_iter((0..5 * NODES).map(|_| rng.i64(0..NODES as i64))));
    let mut data = Dataset::new(Graph::from_edges(NODES, &sources, &destinations).unwrap());
    let values = || (0..NODES * WIDTH).map(|at| element(at / WIDTH, at % WIDTH));
    let halves = Tensor::frozen(&[NODES, WIDTH], &Vec::from_iter(values().map(f16::from_f32))).unwrap();
    for (name, tensor) in [
        ("mutable", halves.to_mutable()),
        ("f16", Ok(halves)),
        ("bf16", Tensor::frozen(&[NODES, WIDTH], &Vec::from_iter(values().map(bf16::from_f32)))),
        ("f64", Tensor::frozen(&[NODES, WIDTH], &Vec::from_iter(values().map(f64::from)))),
    ] {
        data.insert(name, Domain::Node, tensor.unwrap()).unwrap();
    }
    data.insert("id", Domain::Edge, Tensor::frozen(&[5 * NODES], &Vec::from_iter(0..5 * NODES as i64)).unwrap())
        .unwrap();
    data
}

fn first(loader: NeighborLoaderBuilder) -> Batch {
    loader.fanout([4, 4]).build().unwrap().epoch(0).next().unwrap().unwrap()
}

/// Small batches are written through the cache, and large ones past it.
fn assert_gathers_f32(data: &Dataset) {
    let names = ["f16", "bf16", "f64", "mutable"];
    let loader =
        names.iter().fold(NeighborLoader::builder(data).workers(1), |loader, name| loader.dtype(*name, DType::F32));
    let samplers = loader.clone().processes(SamplerProgram::new(env!("CARGO_BIN_EXE_hivemem")));
    for batch in [loader.clone().batch_size(3), loader.batch_size(NODES), samplers].map(first) {
        let rows = batch.n_id().iter().flat_map(|&node| (0..WIDTH).map(move |column| element(node as usize, column)));
        let rows = Vec::from_iter(rows);
        names.iter().for_each(|name| assert!(batch.rows::<f32>(*name).unwrap() == rows, "{name}"));
        assert_eq!(batch.rows::<i64>("id").unwrap(), batch.e_id());
    }
}

fn on_disk(folder: &Path) -> Dataset {
    let options = ["f16", "bf16", "f64", "mutable", "id"].into_iter().fold(OpenOptions::new(), OpenOptions::on_disk);
    options.memory_budget(4 << 20).open(folder).unwrap()
}

#[test]
fn floats_are_gathered_as_they_are_or_as_another_type() {
    testing::run(1, |_| {
        let data = dataset();
        assert_gathers_f32(&data);
        let loader = NeighborLoader::builder(&data).fanout([1]);
        let batch = first(loader.clone().dtype("f64", DType::F16));
        assert_eq!(batch.rows::<f16>("f64")?, batch.rows::<f16>("f16")?);
        assert_says(loader.clone().dtype("id", DType::I32).build().unwrap_err(), &["\"id\"", "i64", "i32"]);
        assert_says(loader.no_tensors().dtype("f16", DType::F32).build().unwrap_err(), &["\"f16\" among the gathered"]);
        Ok(())
    });
}

#[test]
fn without_edge_ids_a_batch_is_the_same_and_has_them_only_where_it_needs_them() {
    let data = dataset();
    let loader = NeighborLoader::builder(&data).tensors(["f16"]);
    let [with, without] = [true, false].map(|edge_ids| first(loader.clone().edge_ids(edge_ids)));
    assert_eq!((with.n_id(), with.edge_index()), (without.n_id(), without.edge_index()));
    assert_eq!((with.num_sampled_edges(), without.e_id()), (without.num_sampled_edges(), &[][..]));
    assert_eq!(first(loader.clone().tensors(["id"]).edge_ids(false)).rows::<i64>("id").unwrap(), with.e_id());
    for subgraph in [SubgraphType::Bidirectional, SubgraphType::Induced].map(|kind| loader.clone().subgraph_type(kind))
    {
        assert_eq!(first(subgraph.clone().edge_ids(false)).e_id(), first(subgraph).e_id());
    }
}

#[test]
fn tensors_on_disk_are_gathered_hosted_and_saved_like_those_in_memory() {
    testing::run(1, |_| {
        let folder = tempfile::tempdir()?;
        dataset().save(folder.path())?;
        let data = on_disk(folder.path());
        // This removes the files that it reads from.
        data.save(folder.path())?;
        let host = Host::builder().on_disk("f16").open(folder.path())?;
        Host::reload(host.name())?;
        let hosted = Dataset::attach(host.name())?;
        assert_eq!([hosted.tensor("f16")?.is_on_disk(), hosted.tensor("f64")?.is_on_disk()], [true, false]);
        [&data, &hosted].into_iter().for_each(assert_gathers_f32);

        let tensor = data.tensor("mutable")?;
        assert_eq!(tensor.pull::<f16>(&[5, 2])?[WIDTH], f16::from_f32(element(2, 0)));
        assert_says(tensor.push(&[0], &[f16::ONE; WIDTH]).unwrap_err(), &["frozen"]);
        assert_says(tensor.view().unwrap_err(), &["\"mutable\" is on disk"]);
        assert_says(OpenOptions::new().on_disk("x").open(folder.path()).unwrap_err(), &["no tensor \"x\"", "bf16"]);
        Ok(())
    });
}

#[test]
fn a_file_that_is_truncated_under_its_tensor_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    dataset().save(folder.path()).unwrap();
    let data = on_disk(folder.path());
    let name = file_names(folder.path()).into_iter().find(|name| name.starts_with("f64")).unwrap();
    File::options().write(true).open(folder.path().join(name)).unwrap().set_len(5000).unwrap();
    let error = NeighborLoader::builder(&data).fanout([1]).build().unwrap().epoch(0).next().unwrap().unwrap_err();
    assert_says(error, &["f64.hm-", "has been truncated"]);
}

#[test]
fn features_larger_than_memory_are_refused_with_the_cure_and_load_from_disk() {
    // A gigabyte of zeros that takes no room on the disk, since only its header is ever written.
    let (nodes, folder) = (1 << 18, tempfile::tempdir().unwrap());
    let mut data = Dataset::new(Graph::from_edges(nodes, &[1], &[0]).unwrap());
    data.insert("x", Domain::Node, Tensor::frozen_with::<u8>(&[nodes, 1], |_| ()).unwrap()).unwrap();
    data.insert("seeds", Domain::Other, Tensor::frozen(&[2], &[0, nodes as i64 - 1]).unwrap()).unwrap();
    data.save(folder.path()).unwrap();
    let path = folder.path().join("manifest.json");
    let mut manifest = common::as_format_1(serde_json::from_slice(&fs::read(&path).unwrap()).unwrap());
    let record = manifest["tensors"].as_array_mut().unwrap().iter_mut().find(|record| record["name"] == "x").unwrap();
    (record["shape"][1], record["file_bytes"]) = (4096.into(), (4096 + 4096 * nodes).into());
    let header = format!(r#"{{"x":{{"dtype":"U8","shape":[{nodes},4096],"data_offsets":[0,{}]}}}}"#, 4096 * nodes);
    let file = folder.path().join(record["file"].as_str().unwrap());
    let header = [&4088u64.to_le_bytes(), format!("{header:4088}").as_bytes()].concat();
    let mut sum = crc32fast::Hasher::new_with_initial(crc32fast::hash(&header));
    (0..nodes).for_each(|_| sum.update(&[0; 4096]));
    record["crc32"] = sum.finalize().into();
    fs::write(&file, header).unwrap();
    File::options().write(true).open(file).unwrap().set_len(4096 + 4096 * nodes as u64).unwrap();
    fs::write(path, manifest.to_string()).unwrap();

    let capped = |flags| {
        let line = format!("sample {{}} --seeds seeds --fanout 1 --workers 0 --json {flags}");
        run(after_shell("ulimit -v 1000000", &hivemem(&line, &[folder.path()])))
    };
    capped("").refused(&["needs 1.0 GiB", "--on-disk"]);
    assert_eq!(capped("--on-disk x").json()["nodes_per_batch"], 3.0);
}

#[test]
fn a_billion_nodes_cost_a_worker_no_more_than_a_few() {
    let folder = tempfile::tempdir().unwrap();
    let sources = Vec::from_iter((0..1000).map(|edge| edge * 1_000_000));
    let graph = Graph::builder().nodes("many", 1_000_000_000).nodes("few", 1);
    let mut data = Dataset::new(graph.edges(("many", "to", "few"), &sources, &[0; 1000]).build().unwrap());
    data.insert(Key::from(("few", "x")), Domain::Node, Tensor::frozen(&[1], &[f16::ONE]).unwrap()).unwrap();
    data.save(folder.path()).unwrap();
    let sampled = run(hivemem("sample {} --seed-type few --fanout -1 --dtype x=f32 --json", &[folder.path()])).json();
    assert_eq!(sampled["nodes_per_batch"], 1001.0);
    assert!(sampled["pss_bytes"].as_u64().unwrap() < 200 << 20, "{sampled}");
}
