//! Mixed loading, pushing, attaching, checkpointing and killing, for so many minutes, by default 60.
//!
//! Four jobs run side by side. A host reloads its dataset, part of which is on disk, all the time. A group of
//! 8 ranks on each transport works from start to end. The last job starts such groups, kills a rank of each, and goes
//! on from their checkpoint. It fails on a wrong row, on a hang, and where the memory or the descriptors of a lasting
//! process grow.

mod dataset;
mod usage;
mod work;

use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use hivemem::{Error, Failure, Group, Host, Rank, Reduce, Result, SamplerProgram, Transport};
use usage::Usage;
use work::Worker;

const RANKS: usize = 8;
const TRANSPORTS: [Transport; 2] = [Transport::Shared, Transport::Channel];

/// Ends this process with SIGALRM unless it is called again in time.
fn expect_progress() {
    nix::unistd::alarm::set(120);
}

fn main() -> Result<()> {
    SamplerProgram::enter();
    let minutes = std::env::args().skip(1).find(|word| word != "--bench").map_or(Ok(60.0), |word| word.parse());
    let end =
        Instant::now() + Duration::try_from_secs_f64(60.0 * minutes.map_err(Error::other)?).map_err(Error::other)?;
    let (folder, name) = (tempfile::tempdir()?, format!("soak-{}", std::process::id()));
    let reports = Group::builder(4).timeout(Duration::MAX).fork(|job| {
        let folder = folder.path().join(job.index().to_string());
        if job.index() == 0 {
            return host(&job, &name, &folder, end);
        }
        job.barrier()?;
        let report = match TRANSPORTS.get(job.index() - 1) {
            Some(&transport) => lasting_group(transport, &name, &folder, end),
            None => doomed_groups(&name, &folder, end),
        }?;
        job.barrier().map(|()| report)
    })?;
    reports.iter().for_each(|report| println!("{report}"));
    Ok(())
}

fn host(job: &Rank, name: &str, folder: &Path, end: Instant) -> Result<String> {
    let (mut generation, mut usage) = (1, Usage::new());
    dataset::of_generation(generation)?.save(folder)?;
    let _host = Host::builder().name(name).on_disk(dataset::ON_DISK).memory_budget(dataset::BUDGET).open(folder)?;
    job.barrier()?;
    while Instant::now() < end {
        expect_progress();
        generation += 1;
        dataset::of_generation(generation)?.force_save(folder)?;
        assert_eq!(Host::reload(name)?, generation);
        thread::sleep(Duration::from_secs(1));
        usage.note()?;
        job.check()?;
    }
    job.barrier()?;
    Ok(format!("host: {generation} generations; {}", usage.growth()?))
}

fn lasting_group(transport: Transport, name: &str, folder: &Path, end: Instant) -> Result<String> {
    let results = Group::builder(RANKS).transport(transport).fork(|rank| {
        let (mut worker, mut usage, mut is_over) = (Worker::start(&rank, name, folder)?, Usage::new(), [0u8]);
        while is_over == [0] {
            worker.round()?;
            usage.note()?;
            is_over = [u8::from(Instant::now() >= end)];
            rank.all_reduce(&mut is_over, Reduce::Max)?;
        }
        Ok((worker.rounds, usage.growth()?))
    })?;
    let (rounds, worst) = results.into_iter().max_by_key(|(_, growth)| growth.added_bytes()).unwrap();
    Ok(format!("{RANKS} ranks on the {transport} transport: {rounds} rounds; the rank that grew most: {worst}"))
}

fn doomed_groups(name: &str, folder: &Path, end: Instant) -> Result<String> {
    let (mut rng, mut usage, mut kills) = (fastrand::Rng::with_seed(0), Usage::new(), 0);
    while Instant::now() < end {
        expect_progress();
        let (victim, delay) = (rng.usize(0..RANKS), Duration::from_micros(rng.u64(0..3_000_000)));
        // With this grace, a survivor that hung would be found out, and not killed.
        let outcome = Group::builder(RANKS).transport(TRANSPORTS[kills % 2]).grace(Duration::MAX).fork::<()>(|rank| {
            if rank.index() == victim {
                thread::spawn(move || {
                    thread::sleep(delay);
                    hivemem::testing::die()
                });
            }
            let mut worker = Worker::start(&rank, name, folder)?;
            loop {
                worker.round()?;
            }
        });
        match outcome.unwrap_err() {
            Error::RankFailed { rank, cause: Failure::Signal(9), .. } if rank == victim => kills += 1,
            error => return Err(error),
        }
        usage.note()?;
    }
    Ok(format!(
        "{kills} groups killed, over {} rounds; their supervisor: {}",
        work::saved_rounds(folder),
        usage.growth()?
    ))
}
