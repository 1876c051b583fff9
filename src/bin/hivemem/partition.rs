//! `hivemem partition`

use std::fmt::Display;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use hivemem::binding::{self, StagedFile};
use hivemem::{Balance, Error, Method, Partition, PartitionBook, Partitioner, Result};
use npyz::WriterBuilder;
use serde_json::{Value, json};

use crate::bars;
use crate::import::key;
use crate::output::{Output, table};

#[derive(clap::Args)]
pub struct Args {
    /// The dataset's folder
    dir: PathBuf,

    /// The number of parts
    #[arg(long, value_name = "K", allow_negative_numbers = true)]
    parts: usize,

    /// How to choose them: auto is metis for a small graph and clustered for a large one
    #[arg(long, default_value = "auto", value_parser = method())]
    method: Method,

    /// Also balance what this tensor holds: node IDs, or a mask of nodes or edges; may be repeated
    #[arg(long, value_name = "[TYPE/]TENSOR")]
    balance: Vec<String>,

    /// Also balance the number of edges
    #[arg(long)]
    balance_edges: bool,

    /// Also write each node's part to this file, as int64, one node type after another
    #[arg(long, value_name = "FILE.npy")]
    owners: Option<PathBuf>,

    /// The random seed
    #[arg(long, value_name = "S", default_value_t = 0, allow_negative_numbers = true)]
    seed: u64,
}

fn method() -> impl TypedValueParser<Value = Method> {
    PossibleValuesParser::new(["auto", "metis", "clustered", "random", "range"]).try_map(|name| name.parse())
}

pub fn run(args: &Args) -> Result<Output> {
    let start = Instant::now();
    let partitioner = Partitioner::new(args.parts).method(args.method).balance_edges(args.balance_edges);
    let partitioner = args.balance.iter().map(|text| key(text)).fold(partitioner, Partitioner::balance);
    let partitioner = partitioner.random_seed(args.seed).progress(bars::steps());
    // The file is made before the work is done, and written before the dataset changes, so a failure changes neither.
    let owners = args.owners.as_deref().map(OwnersFile::create).transpose()?;
    let write_owners = |partition: &Partition| owners.as_ref().map_or(Ok(()), |file| file.write(&partition.book));
    let partition = binding::partition_folder_and(&partitioner, &args.dir, write_owners)?;
    owners.map(|file| file.staged.replace()).transpose()?;
    Ok(report(args, &partition, start.elapsed().as_secs_f64()))
}

/// A file that appears under its name only once it is whole.
struct OwnersFile<'a> {
    path: &'a Path,
    staged: StagedFile,
}

impl<'a> OwnersFile<'a> {
    fn create(path: &'a Path) -> Result<Self> {
        if path.extension() != Some("npy".as_ref()) || path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(cannot_write(path, "it must be a regular file whose name ends in .npy"));
        }
        Ok(Self { path, staged: StagedFile::new(path)? })
    }

    fn write(&self, book: &PartitionBook) -> Result<()> {
        let policies = || book.policies().take(book.schema().node_types().len());
        let options = npyz::WriteOptions::new().default_dtype();
        let options = options.shape(&[policies().map(|policy| policy.len() as u64).sum()]);
        let write = || {
            let mut writer = options.writer(BufWriter::new(self.staged.file())).begin_nd()?;
            for owner in policies().flat_map(|policy| (0..policy.len() as i64).map(|node| policy.owner(node))) {
                writer.push(&(owner.map_err(io::Error::other)? as i64))?;
            }
            writer.finish()?;
            self.staged.file().sync_all()
        };
        write().map_err(|error| cannot_write(self.path, error))
    }
}

fn cannot_write(path: &Path, reason: impl Display) -> Error {
    Error::invalid(format!("cannot write the owners to {}: {reason}", path.display()))
}

struct BalanceRow<'a> {
    name: String,
    balance: &'a Balance,
    /// Whether it was to be balanced.
    asked: bool,
}

fn report(args: &Args, partition: &Partition, seconds: f64) -> Output {
    let Partition { method, cut, nodes, edges, tensors, .. } = partition;
    let (parts, total) = (args.parts, edges.counts().iter().sum::<usize>());
    let fraction = *cut as f64 / total.max(1) as f64;
    let mut balances = vec![
        BalanceRow { name: "nodes".into(), balance: nodes, asked: true },
        BalanceRow { name: "edges".into(), balance: edges, asked: args.balance_edges },
    ];
    balances.extend(tensors.iter().map(|(key, balance)| BalanceRow { name: key.to_string(), balance, asked: true }));
    let row = |BalanceRow { name, balance, asked }: &BalanceRow| {
        let [least, most] = [Iterator::min, Iterator::max].map(|end| end(balance.counts().iter()).unwrap_or(&0));
        let note = if *asked && !balance.is_balanced() { "could not be brought within 3%" } else { "" };
        [name.clone(), least.to_string(), most.to_string(), format!("{:.3}", balance.imbalance()), note.into()]
    };
    let object = |balance: &Balance| {
        let (counts, imbalance) = (balance.counts(), balance.imbalance());
        json!({ "counts": counts, "imbalance": imbalance, "balanced": balance.is_balanced() })
    };
    let tensors = tensors.iter().map(|(key, balance)| {
        let mut object = object(balance);
        (object["name"], object["group"]) = (key.name().into(), key.group().into());
        object
    });
    Output {
        text: vec![
            format!(
                "{parts} parts by the {method} method in {seconds:.2} s\n\
                 {cut} of {total} edges are cut ({:.1}%)\n",
                100.0 * fraction
            ),
            table(["in a part", "least", "most", "most/mean", ""], balances.iter().map(row)),
        ],
        json: json!({
            "parts": parts, "method": method.to_string(), "seconds": seconds, "cut": cut, "cut_fraction": fraction,
            "node_types": partition.book.schema().node_types(), "nodes": object(nodes), "edges": object(edges),
            "tensors": tensors.collect::<Value>(),
        }),
    }
}
