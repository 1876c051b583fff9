//! Times of what ranks do together, as one JSON object for each of `collectives`, `crowd` and `rows` that is
//! named, or for all of them.

use std::collections::BTreeMap;
use std::time::Instant;

use hivemem::{DType, Group, Init, NewTensor, Rank, Reduce, Result, Store, Transport};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;

type Figures = BTreeMap<String, f64>;

fn main() -> Result<()> {
    let all = [("collectives", collectives as fn() -> Result<Figures>), ("crowd", crowd), ("rows", rows)];
    let named = Vec::from_iter(std::env::args().skip(1).filter(|word| word != "--bench"));
    for (_, bench) in all.into_iter().filter(|(name, _)| named.is_empty() || named.iter().any(|word| word == name)) {
        println!("{}", serde_json::json!(bench()?));
    }
    Ok(())
}

fn quantile(values: &mut [f64], share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

/// Microseconds a call, as the median of 7 runs after one to warm up.
fn latency(calls: usize, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let run = |_| {
        let start = Instant::now();
        (0..calls).try_for_each(|_| call()).map(|()| start.elapsed().as_secs_f64() * 1e6 / calls as f64)
    };
    Ok(quantile(&mut (0..8).map(run).collect::<Result<Vec<_>>>()?[1..], 0.5))
}

/// As `mpirun --bind-to core` does.
fn bind_to_core(rank: &Rank) -> nix::Result<()> {
    let (allowed, mut own) = (sched_getaffinity(Pid::from_raw(0))?, CpuSet::new());
    let cores = Vec::from_iter((0..CpuSet::count()).filter(|&core| allowed.is_set(core) == Ok(true)));
    own.set(cores[rank.index() % cores.len()])?;
    sched_setaffinity(Pid::from_raw(0), &own)
}

fn collectives() -> Result<Figures> {
    let time = |rank: Rank| {
        bind_to_core(&rank).map_err(hivemem::Error::other)?;
        let mut figures = Figures::from([("barrier_us".into(), latency(50_000, || rank.barrier())?)]);
        for (name, floats, calls) in [("all_reduce_4kb_us", 1 << 10, 5000), ("all_reduce_4mb_us", 1 << 20, 250)] {
            let mut values = vec![0f32; floats];
            figures.insert(name.into(), latency(calls, || rank.all_reduce(&mut values, Reduce::Sum))?);
        }
        Ok(figures)
    };
    Ok(Group::fork(2, time)?.remove(0))
}

/// Barriers of more ranks than cores.
fn crowd() -> Result<Figures> {
    let time =
        |size| Ok((format!("barrier_of_{size}_us"), Group::fork(size, |rank| latency(2000, || rank.barrier()))?[0]));
    [4, 16].into_iter().map(time).collect()
}

/// Rank 0 pulls and pushes 1,024 random rows at a time, of a tensor of the reference workload's shape:
/// its own on the shared transport, and the other rank's on the channel transport.
fn rows() -> Result<Figures> {
    const ROWS: i64 = 2_449_029;
    let time = |rank: Rank| {
        let (mut store, mut figures) = (Store::new(), Figures::new());
        store.init_data(&rank, "x", NewTensor::new(DType::F32, &[ROWS as usize, 100]).init(Init::constant(1.0)))?;
        let (place, range) =
            if rank.transport() == Transport::Shared { ("local", 0..ROWS / 2) } else { ("remote", ROWS / 2 + 1..ROWS) };
        let (mut rng, mut pulls, mut pushes) = (fastrand::Rng::with_seed(0), Vec::new(), Vec::new());
        for _ in (0..200).filter(|_| rank.index() == 0) {
            let (ids, start) = (Vec::from_iter((0..1024).map(|_| rng.i64(range.clone()))), Instant::now());
            let rows = store.pull::<f32>("x", &ids)?;
            pulls.push(1024.0 / start.elapsed().as_secs_f64());
            // Like the peer's, a push follows the pull of its rows, and ends with a pull of one of them.
            let start = Instant::now();
            store.push("x", &ids, &rows).and_then(|()| store.pull::<f32>("x", &ids[1023..]))?;
            pushes.push(1024.0 / start.elapsed().as_secs_f64());
        }
        for (call, mut rates) in [("pull", pulls), ("push", pushes)].into_iter().filter(|_| rank.index() == 0) {
            figures.insert(format!("{call}_{place}_rows_per_s"), quantile(&mut rates, 0.5));
        }
        rank.barrier().map(|()| figures)
    };
    let run = |transport| Ok(Group::builder(2).transport(transport).fork(time)?.remove(0));
    Ok([Transport::Shared, Transport::Channel]
        .into_iter()
        .map(run)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .flatten()
        .collect())
}
