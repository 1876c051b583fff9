//! `hivemem sample`

use std::cell::RefCell;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use hivemem::{
    Communities, DType, Dataset, Domain, Error, Group, LoaderBuilder, LoaderStatistics, OpenOptions, Rank, Result,
    SamplerProgram, TensorInfo, binding,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::batch_files::BatchFiles;
use crate::output::{Output, size};
use crate::sample_modes::{Modes, is_named};
use crate::{bars, import};

/// Once a rank has failed, the others have nothing to save but the file that they are writing.
const GRACE: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub struct Args {
    /// The dataset's folder [default: a generated graph]
    dir: Option<PathBuf>,

    /// The number of processes that share the seeds
    #[arg(long, value_name = "R", default_value = "1", value_parser = positive, allow_negative_numbers = true)]
    ranks: usize,

    /// The most seeds in a batch
    #[arg(long, value_name = "N", default_value = "1024", value_parser = positive, allow_negative_numbers = true)]
    batch_size: usize,

    /// How often to go through the seeds, each time in a new order
    #[arg(long, value_name = "N", default_value = "1", value_parser = positive, allow_negative_numbers = true)]
    epochs: usize,

    /// End each epoch after so many batches of each rank
    #[arg(long, value_name = "N", value_parser = positive, allow_negative_numbers = true)]
    batches: Option<usize>,

    /// How many batches each rank makes before the clock starts, which takes the memory of its buffers
    #[arg(long, value_name = "N", default_value_t = 0, allow_negative_numbers = true)]
    warm_up: usize,

    /// The random seed
    #[arg(long, value_name = "S", default_value_t = 0, allow_negative_numbers = true)]
    seed: u64,

    /// Sample only, and neither load nor gather the node tensors
    #[arg(long)]
    no_features: bool,

    /// Gather a tensor as floats of another type, as in x=f32
    #[arg(long, value_name = "TENSOR=DTYPE", value_parser = import::dtype, value_delimiter = ',', conflicts_with = "no_features")]
    dtype: Vec<(String, DType)>,

    /// Leave the tensors of this name in their files, for those that are larger than memory
    #[arg(long, value_name = "TENSOR", value_delimiter = ',', requires = "dir")]
    on_disk: Vec<String>,

    /// The memory that those tensors may take, as in 8GiB [default: half of what is free]
    #[arg(long, value_name = "SIZE", value_parser = binding::size_in_bytes, requires = "on_disk")]
    memory_budget: Option<usize>,

    /// Do not verify the rows that are read from those files
    #[arg(long, requires = "on_disk")]
    no_verify_on_disk: bool,

    /// Read the sampled edges' IDs even if no batch is written
    #[arg(long)]
    edge_ids: bool,

    /// Workers that prepare batches in each rank [default: its share of all the cores]
    #[arg(long, value_name = "N", allow_negative_numbers = true)]
    workers: Option<usize>,

    /// Make the workers processes, and not threads
    #[arg(long)]
    processes: bool,

    /// Write each batch to a .safetensors file in this folder
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,

    /// Remove the batches that an earlier run left in FOLDER
    #[arg(long, requires = "out")]
    force: bool,

    #[command(flatten)]
    modes: Modes,
}

fn positive(text: &str) -> Result<usize, &'static str> {
    text.parse().map(NonZeroUsize::get).map_err(|_| "it must be a whole number of at least 1")
}

/// What one rank did.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    batches: usize,
    nodes: usize,
    edges: usize,
    /// The windows of walks.
    walks: usize,
    buffer_bytes: usize,
    seconds: f64,
    /// At the end of the warm-up, and of the run.
    statistics: [LoaderStatistics; 2],
    /// Of its sampler processes and, in rank 0, of the whole group.
    pss_bytes: usize,
}

pub fn run(args: &Args) -> Result<Output> {
    let data = open(args)?;
    if args.modes.links {
        sample(args, &data, args.modes.links(&data)?)
    } else {
        sample(args, &data, args.modes.nodes(&data)?)
    }
}

fn sample<K>(args: &Args, data: &Dataset, loader: LoaderBuilder<K>) -> Result<Output> {
    let cores = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let workers = args.workers.unwrap_or(cores.div_ceil(args.ranks));
    let gathered = data.store().tensors().filter(|info| args.gathers(info)).map(|info| info.key);
    let mut loader = loader.tensors(gathered).batch_size(args.batch_size).shuffle(true);
    for (name, dtype) in &args.dtype {
        let keys = data.store().tensors().map(|info| info.key);
        let mut keys = keys.filter(|key| is_named(key, name)).peekable();
        keys.peek().ok_or_else(|| Error::invalid(format!("there is no node tensor {name:?} to give a dtype")))?;
        loader = keys.fold(loader, |loader, key| loader.dtype(key, *dtype));
    }
    let loader = loader.edge_ids(args.edge_ids || args.out.is_some());
    let parts = data.partition_book()?.map(|book| book.parts());
    let from_nodes = args.modes.methods.starts_from_nodes();
    let loader = loader.random_seed(args.seed).workers(workers).local_seeds(parts.is_some() && from_nodes);
    let loader = if args.processes { loader.processes(SamplerProgram::current()) } else { loader };
    // A bad option is refused here, before a folder is made and a rank can be blamed. The ranks
    // share the indexes that this loader holds.
    let probe = loader.clone().batch_size(if from_nodes { 1 } else { args.batch_size }).workers(0).build()?;
    let example = probe.epoch(0).next().transpose()?;
    let files = args.out.as_ref().map(|folder| BatchFiles::create(folder, example.as_ref(), args.force)).transpose()?;
    drop(example);

    let tallies =
        Group::builder(args.ranks).grace(GRACE).fork(|rank| run_rank(&rank, loader.clone(), args, files.as_ref()))?;
    files.map(BatchFiles::finish).transpose()?;
    let total = |field: fn(&Tally) -> usize| tallies.iter().map(field).sum::<usize>();
    let (batches, buffer_bytes, pss_bytes) = (total(|t| t.batches), total(|t| t.buffer_bytes), total(|t| t.pss_bytes));
    let seconds = tallies[0].seconds;
    let sums = [total(|t| t.nodes), total(|t| t.edges), total(|t| t.walks)];
    let [nodes, edges, walks] = sums.map(|sum| sum as f64 / batches.max(1) as f64);
    let contents = if walks > 0.0 { format!("{walks:.0} windows of walks") } else { format!("{edges:.0} edges") };
    let rate = batches as f64 / seconds;
    let on_disk = (!args.on_disk.is_empty()).then(|| on_disk_statistics(&tallies));
    let mut output = Output {
        text: vec![format!(
            "{batches} batches in {seconds:.2} s: {rate:.1} batches/s (ranks: {}, workers in each: {workers})\n\
             a batch has {nodes:.0} nodes and {contents} on average\n\
             all processes use {} (PSS), for a dataset of {} and batch buffers of {}\n",
            args.ranks,
            size(pss_bytes),
            size(data.bytes()),
            size(buffer_bytes),
        )],
        json: json!({
            "batches": batches, "batches_per_s": rate, "nodes_per_batch": nodes, "edges_per_batch": edges,
            "pss_bytes": pss_bytes, "dataset_bytes": data.bytes(), "batch_buffer_bytes": buffer_bytes,
            "seconds": seconds, "ranks": args.ranks, "workers": workers, "parts": parts,
            "on_disk": on_disk.as_ref().map(LoaderStatistics::to_json),
        }),
    };
    output.text.extend(on_disk.map(|on_disk| {
        format!(
            "the tensors on disk keep {} in memory, of a budget of {}; {:.1}% of the rows were there, and {} was read\n",
            size(on_disk.resident_bytes as usize),
            size(on_disk.memory_budget as usize),
            100.0 * on_disk.hit_rate(),
            size(on_disk.bytes_read as usize),
        )
    }));
    Ok(output)
}

/// Of all ranks, without their warm-up.
fn on_disk_statistics(tallies: &[Tally]) -> LoaderStatistics {
    let total = |count: fn(&LoaderStatistics) -> u64| {
        tallies.iter().map(|Tally { statistics: [before, after], .. }| count(after) - count(before)).sum()
    };
    let mut all = tallies[0].statistics[1];
    (all.rows, all.hits, all.bytes_read) = (total(|s| s.rows), total(|s| s.hits), total(|s| s.bytes_read));
    all
}

impl Args {
    fn gathers(&self, info: &TensorInfo) -> bool {
        info.domain == Domain::Node && !self.no_features
    }
}

/// The graph, with only the tensors that the run needs.
fn open(args: &Args) -> Result<Dataset> {
    let names = RefCell::new(Vec::new());
    let wanted = |info: &TensorInfo| {
        names.borrow_mut().push(info.key.to_string());
        args.gathers(info)
            || args.modes.is_node_time(&info.key)
            || args.modes.tensors().chain([Dataset::OWNERS]).any(|name| is_named(&info.key, name))
    };
    let data = match &args.dir {
        Some(dir) => {
            let options = args.on_disk.iter().map(String::as_str).fold(OpenOptions::new(), OpenOptions::on_disk);
            let options = options.memory_budget(args.memory_budget).verify_on_disk(!args.no_verify_on_disk);
            options.filter(wanted).progress(bars::steps()).open(dir)?
        }
        None => {
            Communities::new().generate().inspect(|data| data.store().tensors().for_each(|info| _ = wanted(&info)))?
        }
    };
    match args.modes.tensors().find(|name| data.store().tensors().all(|info| !is_named(&info.key, name))) {
        Some(name) => Err(Error::invalid(format!("there is no tensor {name:?} among [{}]", names.take().join(", ")))),
        _ => Ok(data),
    }
}

fn run_rank<K>(rank: &Rank, loader: LoaderBuilder<K>, args: &Args, files: Option<&BatchFiles>) -> Result<Tally> {
    let (loader, first) = (loader.shard(rank).build()?, rank.index() == 0);
    let steps = loader.len().min(args.batches.unwrap_or(usize::MAX));
    let total = (steps * rank.size()).saturating_mul(args.epochs) as u64;
    let bar = first.then(|| bars::bar(total, "{pos}/{len} batches").with_message("sampling"));
    let mut tally = Tally::default();

    if args.warm_up > 0 {
        loader.epoch(0).take(args.warm_up).try_for_each(|batch| batch.map(drop))?;
    }
    tally.statistics[0] = loader.statistics();
    rank.barrier()?;
    let start = Instant::now();
    for epoch in 0..args.epochs as u64 {
        for batch in loader.epoch(epoch).take(args.batches.unwrap_or(usize::MAX)) {
            let batch = batch?;
            files.map(|files| files.write(epoch, rank.index(), &batch)).transpose()?;
            tally.batches += 1;
            tally.nodes += batch.all_nodes().map(|nodes| nodes.n_id().len()).sum::<usize>();
            tally.edges += batch.all_edges().map(|edges| edges.edge_index()[0].len()).sum::<usize>();
            if args.modes.methods.is_chosen() {
                tally.walks += batch.array("walks").map_or(0, |walks| walks.shape()[0]);
            }
            bar.iter().for_each(|bar| bar.inc(rank.size() as u64));
        }
    }
    rank.barrier()?;
    tally.seconds = start.elapsed().as_secs_f64();

    // Every rank still has its buffers, and keeps them until the last barrier.
    tally.statistics[1] = loader.statistics();
    tally.buffer_bytes = loader.buffer_bytes();
    tally.pss_bytes = (binding::sampler_pss_bytes(&loader)? + if first { rank.group_pss_bytes()? } else { 0 }) as usize;
    rank.barrier()?;
    Ok(tally)
}
