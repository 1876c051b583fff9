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
use fastrand::Rng;
use hivemem::{Batch, Communities, Dataset, Error, Group, NeighborLoader, Rank, Reduce, Result, Seeds};
use ndarray::Array2;
use sage::Sage;
use serde::{Deserialize, Serialize};

/// The seeds of one step, over all ranks.
const BATCH_SIZE: usize = 64;
const FANOUT: [i64; 2] = [10, 10];
const MOST_CLASSES: i64 = 100_000;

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
    let loader = NeighborLoader::builder(data).tensors(["x", "y"]).random_seed(args.seed).shard(rank);
    let tests = loader.clone().seeds(task.test.clone()).fanout([]).tensors(["y"]).build()?;
    let loader = loader.seeds(task.train.clone()).fanout(FANOUT).shuffle(true);
    let loader = loader.batch_size(BATCH_SIZE.div_ceil(rank.size())).build()?;

    // The ranks start from the same weights and take the same steps, so their models stay equal.
    let mut rng = Rng::with_seed(args.seed);
    let mut model = Sage::new(task.features, task.classes, &mut rng);
    let mut dropout = Rng::with_seed(rng.u64(..) ^ rank.index() as u64);
    // The gradient, the loss and the number of labelled seeds, each summed over the ranks.
    let (parameters, mut sums) = (model.parameters(), vec![0.0; model.parameters() + 2]);

    let (start, mut loss) = (Instant::now(), 0.0);
    for epoch in 0..args.epochs {
        let (mut epoch_loss, mut epoch_seeds) = (0.0, 0.0);
        for batch in loader.epoch(epoch) {
            let batch = batch?;
            let (x, labels) = task.inputs(&batch)?;
            sums[parameters] = model.gradient(&batch, &x, &labels, &mut dropout, &mut sums[..parameters]);
            sums[parameters + 1] = labels.iter().filter(|&&label| label >= 0).count() as f32;
            rank.all_reduce(&mut sums, Reduce::Sum)?;
            model.step(&sums[..parameters], 1.0 / sums[parameters + 1].max(1.0));
            epoch_loss += sums[parameters];
            epoch_seeds += sums[parameters + 1];
        }
        loss = epoch_loss / epoch_seeds;
        if !loss.is_finite() {
            return Err(Error::other("the loss is no number: x must be finite, and some training node needs a label"));
        }
        if rank.index() == 0 && !args.json && (epoch == 0 || (epoch + 1) % 5 == 0 || epoch + 1 == args.epochs) {
            println!("epoch {:<8} loss {loss:.4}", epoch + 1);
        }
    }
    let batches_per_s = (loader.len() * rank.size()) as f64 * args.epochs as f64 / start.elapsed().as_secs_f64();
    let pss_bytes = if rank.index() == 0 { rank.group_pss_bytes()? } else { 0 };
    rank.barrier()?;

    let classes = model.predict(rank, data.graph(), |ids| task.features(ids.len(), rows_of_x(data, ids)?))?;
    let mut counts = [0i64; 2];
    for batch in tests.epoch(0) {
        let batch = batch?;
        for (class, label) in classes.pull::<i64>(batch.n_id())?.into_iter().zip(batch.tensor("y")?.to_i64()?) {
            counts = [counts[0] + i64::from(class == label), counts[1] + i64::from(label >= 0)];
        }
    }
    rank.all_reduce(&mut counts, Reduce::Sum)?;
    if counts[1] == 0 {
        return Err(Error::other("no test node has a label"));
    }
    let test_accuracy = counts[0] as f64 / counts[1] as f64;
    Ok(Report { loss, test_accuracy, batches_per_s, pss_bytes, dataset_bytes: data.bytes() as u64 })
}

/// Some nodes' features, from whatever dtype they are stored in.
fn rows_of_x(data: &Dataset, nodes: &[i64]) -> Result<Vec<f32>> {
    let loader = NeighborLoader::builder(data).seeds(nodes).batch_size(usize::MAX).fanout([]).tensors(["x"]);
    let batch = loader.workers(0).build()?.epoch(0).next();
    batch.ok_or_else(|| Error::other("the graph has no nodes"))??.tensor("x")?.to_f32()
}

/// What is to be learnt from a dataset.
struct Task {
    features: usize,
    classes: usize,
    /// Whether the features look like counts of words, whose rows are best scaled to sum to 1.
    normalise: bool,
    train: Seeds,
    test: Seeds,
}

impl Task {
    fn new(data: &Dataset) -> Result<Self> {
        let (x, y) = (data.tensor("x")?, data.tensor("y")?);
        let classes = y.view()?.to_i64()?.into_iter().fold(0, i64::max).saturating_add(1);
        if y.row_len() != 1 || y.rows() != data.graph().num_nodes() || classes > MOST_CLASSES {
            return Err(Error::other(format!("y must hold one class for each node, below {MOST_CLASSES}")));
        }
        let some_nodes = Vec::from_iter(0..y.rows().min(1024) as i64);
        let normalise = rows_of_x(data, &some_nodes)?.iter().all(|&value| value >= 0.0);

        let part = |name: &str| {
            ["idx", "mask"].map(|end| format!("{name}_{end}")).into_iter().find(|key| data.store().contains(key))
        };
        let (train, test) = match (part("train"), part("test")) {
            (Some(train), Some(test)) => (train.into(), test.into()),
            _ => {
                eprintln!("the dataset has no train_idx and test_idx, so a random fifth of the nodes is tested on");
                let mut nodes = Vec::from_iter(0..y.rows() as i64);
                Rng::with_seed(0).shuffle(&mut nodes);
                let (test, train) = nodes.split_at(nodes.len().div_ceil(5));
                (train.into(), test.into())
            }
        };
        Ok(Self { features: x.row_len(), classes: classes as usize, normalise, train, test })
    }

    /// The features of the batch's nodes, and the labels of its seeds.
    fn inputs(&self, batch: &Batch) -> Result<(Array2<f32>, Vec<i64>)> {
        let x = self.features(batch.n_id().len(), batch.tensor("x")?.to_f32()?)?;
        Ok((x, batch.tensor("y")?.to_i64()?[..batch.batch_size()].to_vec()))
    }

    /// Some rows of `x`, as the model takes them.
    fn features(&self, rows: usize, values: Vec<f32>) -> Result<Array2<f32>> {
        let mut x = Array2::from_shape_vec((rows, self.features), values).map_err(Error::other)?;
        for mut row in x.rows_mut().into_iter().filter(|_| self.normalise) {
            row /= row.sum().max(1.0);
        }
        Ok(x)
    }
}
