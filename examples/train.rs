//! Trains GraphSAGE in forked ranks, which read one shared copy of the data and all-reduce their
//! gradients. They then evaluate it on the whole graph, layer by layer.
//!
//! ```text
//! cargo run --release --example train              # a generated graph with communities
//! cargo run --release --example train -- DATASET   # a folder from `hivemem import`
//! ```

mod sage;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use bytesize::ByteSize;
use clap::Parser;
use hivemem::{Communities, Dataset, Error, Group, Rank, Result};
use sage::Task;
use serde::{Deserialize, Serialize};

/// Train GraphSAGE in forked ranks
#[derive(Parser)]
struct Args {
    /// A dataset with features x, integer labels y, and optionally train_idx and test_idx or masks
    /// [default: a generated graph]
    dataset: Option<PathBuf>,
    /// The number of processes
    #[arg(long, default_value_t = 2)]
    ranks: usize,
    /// How often to go through the training nodes
    #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..))]
    epochs: u64,
    /// The random seed
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Print one JSON object in place of text
    #[arg(long)]
    json: bool,
}

#[derive(Serialize, Deserialize)]
struct Report {
    loss: f32,
    test_accuracy: f64,
    batches_per_s: f64,
    pss_bytes: u64,
    dataset_bytes: u64,
}

fn main() -> ExitCode {
    run(&Args::parse()).map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(args: &Args) -> Result<()> {
    let data = args.dataset.as_ref().map_or_else(|| Communities::new().generate(), Dataset::open)?;
    let task = Task::new(&data)?;
    // Each rank inherits the dataset's memory, and none copies it.
    let report = Group::fork(args.ranks, |rank| train(&rank, &data, &task, args))?.remove(0);
    if args.json {
        println!("{}", serde_json::to_string(&report).map_err(Error::other)?);
    } else {
        let (memory, dataset) = (ByteSize(report.pss_bytes), ByteSize(report.dataset_bytes));
        println!("test accuracy  {:.1}%", 100.0 * report.test_accuracy);
        println!("batches/s      {:.0} over {} ranks", report.batches_per_s, args.ranks);
        println!("memory         {memory} in all processes (PSS), with one copy of the {dataset} dataset");
    }
    Ok(())
}

fn train(rank: &Rank, data: &Dataset, task: &Task, args: &Args) -> Result<Report> {
    let (start, mut loss, mut batches) = (Instant::now(), 0.0, 0);
    let model = task.fit(rank, data, args.epochs, args.seed, |epoch| {
        (loss, batches) = (epoch.loss, batches + epoch.batches);
        let number = epoch.number;
        if rank.index() == 0 && !args.json && (number == 1 || number % 5 == 0 || number == args.epochs) {
            println!("epoch {number:<8} loss {loss:.4}");
        }
    })?;
    let batches_per_s = batches as f64 / start.elapsed().as_secs_f64();
    let pss_bytes = if rank.index() == 0 { rank.group_pss_bytes()? } else { 0 };
    rank.barrier()?;

    let test_accuracy = task.accuracy(rank, data, &task.predict(rank, data, &model)?)?;
    Ok(Report { loss, test_accuracy, batches_per_s, pss_bytes, dataset_bytes: data.bytes() as u64 })
}
