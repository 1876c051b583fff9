//! Groups in which a random rank is killed at a random moment. A test and a benchmark share this.

use std::time::{Duration, Instant};

use hivemem::{
    DType, Dataset, Domain, Error, Failure, Graph, Group, Host, Init, Live, NeighborLoader, NewTensor, OpenOptions,
    Rank, Reduce, Result, Store, Tensor, Transport, Update,
};
use procfs::process::{MMapPath, Process};

const RANKS: usize = 4;
const NODES: i64 = 4096;
const WIDTH: usize = 64;
const LONG_ROW: usize = 10_000;

/// What the ranks of one run start with.
struct Inputs {
    /// Its `x` is on disk, with a third of the rows in memory. Each row holds its node's ID.
    on_disk: Dataset,
    /// The name under which rank 0 shares a live tensor.
    live: String,
}

/// It goes on until it meets an error.
type Work = fn(&Rank, &Inputs) -> Result<()>;

const WORK: [(&str, Work); 6] = [
    ("barrier", barriers),
    ("collectives", collectives),
    ("push", pushes),
    ("init_data", new_tensors),
    ("on_disk", batches_from_disk),
    ("live", live_pushes),
];

fn barriers(rank: &Rank, _: &Inputs) -> Result<()> {
    loop {
        rank.barrier()?;
    }
}

fn collectives(rank: &Rank, _: &Inputs) -> Result<()> {
    loop {
        let mut values = [1f32; 30_000];
        rank.all_reduce(&mut values, Reduce::Sum)?;
        assert!(values.iter().all(|&sum| sum == RANKS as f32), "a sum is wrong");
        rank.all_to_all(&[[0u8; 20_000]; RANKS])?;
    }
}

/// Each push adds 1 to whole rows, so a row whose elements differ is half written.
fn push_and_pull(rank: &Rank, tensor: &Tensor) -> Result<()> {
    loop {
        tensor.push_with(&[0, 1, 2, 3], &[1f32; 4 * LONG_ROW], Update::Add)?;
        let row = tensor.pull::<f32>(&[rank.index() as i64])?;
        assert!(row[0] >= 1.0 && row.iter().all(|&value| value == row[0]), "a row is half written");
        rank.check()?;
    }
}

fn pushes(rank: &Rank, _: &Inputs) -> Result<()> {
    let mut store = Store::new();
    store.init_data(rank, "x", NewTensor::new(DType::F32, &[4, LONG_ROW]))?;
    push_and_pull(rank, store.tensor("x")?)
}

fn new_tensors(rank: &Rank, _: &Inputs) -> Result<()> {
    let mut store = Store::new();
    loop {
        store.init_data(rank, "y", NewTensor::new(DType::F32, &[100, 100]).init(Init::uniform(0.0, 1.0, 0)))?;
        store.delete_data(rank, "y")?;
    }
}

fn batches_from_disk(rank: &Rank, inputs: &Inputs) -> Result<()> {
    let loader = NeighborLoader::builder(&inputs.on_disk).fanout([3]).batch_size(32).shard(rank).build()?;
    for batch in (0..).flat_map(|epoch| loader.epoch(epoch)) {
        let batch = batch?;
        let rows = batch.n_id().iter().flat_map(|&node| [node; WIDTH]);
        assert!(batch.rows::<i64>("x")?.iter().copied().eq(rows), "a batch has a wrong row");
        rank.check()?;
    }
    Ok(())
}

fn live_pushes(rank: &Rank, inputs: &Inputs) -> Result<()> {
    let mut _host = None;
    if rank.index() == 0 {
        let tensor = Tensor::zeros(DType::F32, &[4, LONG_ROW])?;
        _host = Some(Host::builder().name(&inputs.live).share(&tensor, Live::Writable)?);
    }
    rank.barrier()?;
    let attached = Tensor::attach(&inputs.live);
    // If the host has died, a barrier names that death. It takes two, since the host may have reached the first.
    rank.barrier()?;
    rank.barrier()?;
    push_and_pull(rank, &attached?)
}

fn dataset_on_disk(folder: &std::path::Path) -> Result<Dataset> {
    let edges = 0..4 * NODES;
    let sources = Vec::from_iter(edges.clone().map(|edge| edge * edge / 7 % NODES));
    let destinations = Vec::from_iter(edges.map(|edge| edge % NODES));
    let mut data = Dataset::new(Graph::from_edges(NODES as usize, &sources, &destinations)?);
    let rows = Vec::from_iter((0..NODES).flat_map(|node| [node; WIDTH]));
    data.insert("x", Domain::Node, Tensor::frozen(&[NODES as usize, WIDTH], &rows)?)?;
    data.save(folder)?;
    OpenOptions::new().on_disk("x").memory_budget(size_of_val(&rows[..]) * 2 / 3).open(folder)
}

/// This process's descriptors, its mapped segments, and its children.
fn belongings() -> (usize, usize, usize) {
    let me = Process::myself().unwrap();
    let is_segment =
        |path: &MMapPath| matches!(path, MMapPath::Path(path) if path.to_string_lossy().starts_with("/memfd:"));
    let segments = me.maps().unwrap().iter().filter(|map| is_segment(&map.pathname)).count();
    let stats = procfs::process::all_processes().unwrap().filter_map(|process| process.ok()?.stat().ok());
    let children = stats.filter(|stat| stat.ppid == me.pid).count();
    (me.fd_count().unwrap(), segments, children)
}

/// Checks each run, and gives its kind of work and the time from the kill to the last survivor's error.
pub fn run(runs: usize, seed: u64) -> Vec<(&'static str, Duration)> {
    let folder = tempfile::tempdir().unwrap();
    let inputs =
        Inputs { on_disk: dataset_on_disk(folder.path()).unwrap(), live: format!("kills-{}", std::process::id()) };
    let (mut rng, before, start) = (fastrand::Rng::with_seed(seed), belongings(), Instant::now());
    let one_run = |run: usize| {
        let (name, work) = WORK[run % WORK.len()];
        let transport = [Transport::Shared, Transport::Channel][run / WORK.len() % 2];
        let (victim, delay) = (rng.usize(0..RANKS), Duration::from_micros(rng.u64(0..10_000)));
        let times = Tensor::zeros(DType::I64, &[RANKS]).unwrap();
        let note_time =
            move |times: &Tensor, rank: usize| times.push(&[rank as i64], &[start.elapsed().as_nanos() as i64]);
        let is_the_kill = |error: &Error| matches!(error, Error::RankFailed { rank, cause: Failure::Signal(9), .. } if *rank == victim);

        // With this grace, a survivor that hung would be found out, and not killed.
        let group = Group::builder(RANKS).transport(transport).grace(Duration::MAX).deadline(Duration::from_secs(60));
        let outcome = group.fork::<()>(|rank| {
            if rank.index() == victim {
                let times = times.clone();
                std::thread::spawn(move || {
                    std::thread::sleep(delay);
                    note_time(&times, victim).map(|()| hivemem::testing::die())
                });
            }
            let error = work(&rank, &inputs).unwrap_err();
            // A supervisor that is slow to name the death is overtaken by the row's lock.
            let error = if matches!(error, Error::TornRow { .. }) { rank.barrier().unwrap_err() } else { error };
            assert!(is_the_kill(&error), "{error}");
            note_time(&times, rank.index())
        });
        let times = times.pull::<i64>(&[0, 1, 2, 3]).unwrap();
        let has_passed = outcome.as_ref().is_err_and(is_the_kill) && !times.contains(&0);
        assert!(has_passed, "run {run}, of {name}: {outcome:?}, {times:?}");
        (name, Duration::from_nanos((times.iter().max().unwrap() - times[victim]) as u64))
    };
    let delays = (0..runs).map(one_run).collect();
    assert_eq!(belongings(), before, "descriptors, segments and children");
    delays
}
