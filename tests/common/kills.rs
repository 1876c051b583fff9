//! Groups in which a random rank is killed at a random moment. A test and a benchmark share this.

use std::time::{Duration, Instant};

use hivemem::{DType, Error, Failure, Group, Init, NewTensor, Rank, Reduce, Store, Tensor, Transport, Update};
use procfs::process::{MMapPath, Process};

const RANKS: usize = 4;

type Work = fn(&Rank, &mut Store) -> Result<(), Error>;

const WORK: [(&str, Work); 4] = [
    ("barrier", |rank, _| rank.barrier()),
    ("collectives", |rank, _| {
        rank.all_reduce(&mut [1f32; 30_000], Reduce::Sum)?;
        rank.all_to_all(&[[0u8; 20_000]; RANKS]).map(drop)
    }),
    ("push", |rank, store| store.push_with("x", &[0, 1, 2, 3], &[1f32; 40_000], Update::Add).and(rank.check())),
    ("init_data", |rank, store| {
        store.init_data(rank, "y", NewTensor::new(DType::F32, &[100, 100]).init(Init::uniform(0.0, 1.0, 0)))?;
        store.delete_data(rank, "y")
    }),
];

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
    let (mut rng, before, start) = (fastrand::Rng::with_seed(seed), belongings(), Instant::now());
    let one_run = |run: usize| {
        let ((name, work), transport) = (WORK[run % 4], [Transport::Shared, Transport::Channel][run / 4 % 2]);
        let (victim, delay) = (rng.usize(0..RANKS), Duration::from_micros(rng.u64(0..10_000)));
        let times = Tensor::zeros(DType::I64, &[RANKS]).unwrap();
        let note_time =
            move |times: &Tensor, rank: usize| times.push(&[rank as i64], &[start.elapsed().as_nanos() as i64]);
        let is_the_kill = |error: &Error| matches!(error, Error::RankFailed { rank, cause: Failure::Signal(9), .. } if *rank == victim);

        // With this grace, a survivor that hung would be found out, and not killed.
        let outcome = Group::builder(RANKS).transport(transport).grace(Duration::MAX).fork::<()>(|rank| {
            let mut store = Store::new();
            let made = store.init_data(&rank, "x", NewTensor::new(DType::F32, &[4, 10_000]));
            if rank.index() == victim {
                let times = times.clone();
                std::thread::spawn(move || {
                    std::thread::sleep(delay);
                    note_time(&times, victim).map(|()| hivemem::testing::die())
                });
            }
            let error = made.err().or_else(|| (0..).find_map(|_| work(&rank, &mut store).err())).unwrap();
            // A supervisor that is slow to name the death is overtaken by the row's lock.
            let error = if matches!(error, Error::TornRow { .. }) { rank.barrier().unwrap_err() } else { error };
            assert!(is_the_kill(&error), "{error}");
            note_time(&times, rank.index())
        });
        let times = times.pull::<i64>(&[0, 1, 2, 3]).unwrap();
        assert!(outcome.as_ref().is_err_and(is_the_kill) && !times.contains(&0), "run {run}: {outcome:?}, {times:?}");
        (name, Duration::from_nanos((times.iter().max().unwrap() - times[victim]) as u64))
    };
    let delays = (0..runs).map(one_run).collect();
    assert_eq!(belongings(), before, "descriptors, segments and children");
    delays
}
