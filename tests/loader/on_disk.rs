//! Tensors on disk that keep some of their rows in memory, and loaders that read the others ahead.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;

use hivemem::{
    Aggregate, Batch, DType, Dataset, Domain, Graph, Host, LinkNeighborLoader, NeighborLoader, NeighborLoaderBuilder,
    OpenOptions, SamplerProgram, Tensor, testing,
};

use crate::common::{assert_says, file_names, hivemem, run};

const NODES: usize = 20_000;
const WIDTH: usize = 25;
const BYTES: usize = NODES * WIDTH * size_of::<f32>();

/// Four in five edges start at the tenth of the nodes whose IDs end in 7.
fn saved() -> (Dataset, tempfile::TempDir) {
    let mut rng = fastrand::Rng::with_seed(3);
    let mut node =
        |is_hub: bool| if is_hub { rng.i64(0..NODES as i64 / 10) * 10 + 7 } else { rng.i64(0..NODES as i64) };
    let (sources, destinations): (Vec<_>, Vec<_>) =
        (0..5 * NODES).map(|edge| (node(edge % 5 > 0), node(false))).unzip();
    let mut data = Dataset::new(Graph::from_edges(NODES, &sources, &destinations).unwrap());
    let x = Vec::from_iter((0..NODES * WIDTH).map(|at| at as f32));
    data.insert("x", Domain::Node, Tensor::frozen(&[NODES, WIDTH], &x).unwrap()).unwrap();
    data.insert("w", Domain::Edge, Tensor::frozen(&[sources.len()], &sources).unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    data.save(&folder).unwrap();
    (data, folder)
}

fn open(folder: &Path, budget: impl Into<Option<usize>>) -> Dataset {
    OpenOptions::new().on_disk("x").memory_budget(budget).open(folder).unwrap()
}

fn loader(data: &Dataset) -> NeighborLoaderBuilder<'_> {
    NeighborLoader::builder(data).fanout([3, 3]).seeds(0..2000).batch_size(20).shuffle(true)
}

fn digests(batches: impl Iterator<Item = hivemem::Result<Batch>>) -> Vec<(usize, u32)> {
    let digest = |batch: Batch| {
        let mut hasher = crc32fast::Hasher::new();
        batch.tensors().for_each(|(_, rows)| hasher.update(rows.as_bytes()));
        (batch.step(), hasher.finalize())
    };
    let mut digests = Vec::from_iter(batches.map(|batch| digest(batch.unwrap())));
    digests.sort_unstable();
    digests
}

#[test]
fn batches_are_those_from_memory_with_any_budget_and_any_workers() {
    testing::run(1, |_| {
        let (whole, folder) = saved();
        let epochs = |data: &Dataset| {
            let samplers = SamplerProgram::new(env!("CARGO_BIN_EXE_hivemem"));
            let loaders = [
                loader(data),
                loader(data).workers(0),
                loader(data).in_order(false).dtype("x", DType::F64),
                loader(data).aggregate("x", Aggregate::Mean),
                loader(data).aggregate("x", Aggregate::Sum).processes(samplers),
            ];
            let links = LinkNeighborLoader::builder(data).fanout([2]).seeds(0..500).batch_size(20).build().unwrap();
            (loaders.map(|loader| digests(loader.build().unwrap().epoch_from(1, 40))), digests(links.epoch(0)))
        };
        let expected = epochs(&whole);
        for budget in [0, 20_000, 150_000, BYTES / 2, BYTES, 2 * BYTES] {
            let data = OpenOptions::new().on_disk("x").on_disk("w").memory_budget(budget).open(&folder)?;
            assert!(data.tensor("x")?.resident_bytes() + data.tensor("w")?.resident_bytes() <= budget);
            assert_eq!(epochs(&data), expected, "a budget of {budget}");
        }
        Ok(())
    });
}

#[test]
fn the_most_used_rows_are_kept_and_one_pass_serves_many_batches() {
    let (_, folder) = saved();
    let statistics = |budget: Option<usize>, workers| {
        let loader =
            loader(&open(folder.path(), budget)).tensors(["x"]).batch_size(5).workers(workers).build().unwrap();
        let rows: usize = loader.epoch(0).map(|batch| batch.unwrap().n_id().len()).sum();
        assert_eq!(loader.statistics().rows, rows as u64);
        loader.statistics()
    };
    // A quarter of this budget holds an eighth of the rows.
    let [alone, ahead] = [0, 1].map(|workers| statistics(Some(BYTES / 2), workers));
    assert_eq!((alone.hits, alone.memory_budget), (ahead.hits, BYTES as u64 / 2));
    assert!(ahead.hit_rate() > 0.7 && ahead.hit_rate() < 0.9, "{ahead:?}");
    assert_ne!(alone.bytes_read, ahead.bytes_read);
    assert!(ahead.bytes_read <= 4 * BYTES as u64, "{ahead:?}");

    let [none, default] = [Some(0), None].map(|budget| statistics(budget, 1));
    assert_eq!((none.hits, none.resident_bytes), (0, 0));
    assert_eq!((default.hit_rate(), default.bytes_read), (1.0, 0));
}

#[test]
fn clients_share_the_kept_rows_and_need_the_file_only_for_the_others() {
    let (whole, folder) = saved();
    let host = Host::builder().on_disk("x").memory_budget(BYTES / 2).open(&folder).unwrap();
    let data = Dataset::attach(host.name()).unwrap();
    assert_eq!(data.tensor("x").unwrap().memory_budget(), Some(BYTES / 2));
    let name = file_names(folder.path()).into_iter().find(|name| name.starts_with("x.")).unwrap();
    File::options().write(true).open(folder.path().join(&name)).unwrap().write_all_at(&vec![1; BYTES], 4096).unwrap();

    let hubs = Vec::from_iter((7..NODES as i64).step_by(10));
    assert_eq!(data.store().pull::<f32>("x", &hubs), whole.store().pull::<f32>("x", &hubs));
    let mut epoch = loader(&data).build().unwrap().epoch(0);
    assert_says(epoch.next().unwrap().unwrap_err(), &[&name, "damaged"]);
    assert!(epoch.next().is_none());
    assert_says(OpenOptions::new().on_disk("x").open(&folder).unwrap_err(), &[&name, "damaged"]);
}

#[test]
fn an_epoch_that_reads_ahead_can_be_dropped_at_any_batch() {
    let (whole, folder) = saved();
    let [expected, found] = [&whole, &open(folder.path(), BYTES / 8)].map(|data| loader(data).build().unwrap());
    for count in [0, 1, 17, 60] {
        assert_eq!(digests(found.epoch(0).take(count)), digests(expected.epoch(0).take(count)));
    }
}

#[test]
fn the_command_takes_a_budget_and_reports_it_with_the_hit_rate() {
    let (_, folder) = saved();
    let sample =
        |flags: &str| run(hivemem(&format!("sample {{}} --ranks 2 --fanout 3 --on-disk x {flags}"), &[folder.path()]));
    let on_disk = &sample("--memory-budget 500kB --json").json()["on_disk"];
    assert_eq!(on_disk["memory_budget"], 500_000);
    assert!((0.3..0.9).contains(&on_disk["hit_rate"].as_f64().unwrap()) && on_disk["bytes_read"].as_u64() > Some(0));
    assert_says(sample("").text(), &["of a budget of 1.9 MiB", "100.0% of the rows"]);
    assert_says(sample("--memory-budget lots").stderr, &["1.5GiB", "\"lots\""]);
}
