//! `hivemem partition`

use std::fmt::Display;
use std::fs::Permissions;
use std::io::{self, BufWriter};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use hivemem::{Balance, Error, Method, Partition, PartitionBook, Partitioner, Result};
use npyz::WriterBuilder;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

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
    // A file that cannot be written is refused before the work is done. The draft goes again, so that
    // an interrupted run leaves none.
    let owners = || args.owners.as_deref().map(OwnersFile::create).transpose();
    owners()?;
    let partition = partitioner.random_seed(args.seed).progress(bars::steps()).partition_folder(&args.dir)?;
    owners()?.map(|file| file.write(&partition.book)).transpose()?;
    Ok(report(args, &partition, start.elapsed().as_secs_f64()))
}

/// A file that appears under its name only once it is whole.
struct OwnersFile<'a> {
    path: &'a Path,
    draft: NamedTempFile,
}

impl<'a> OwnersFile<'a> {
    fn create(path: &'a Path) -> Result<Self> {
        if path.extension() != Some("npy".as_ref()) || path.metadata().is_ok_and(|metadata| !metadata.is_file()) {
            return Err(cannot_write(path, "it must be a regular file whose name ends in .npy"));
        }
        let folder = path.parent().unwrap_or(path);
        let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(folder);
        Ok(Self { path, draft: draft.map_err(|error| cannot_write(path, error.kind()))? })
    }

    fn write(self, book: &PartitionBook) -> Result<()> {
        let Self { path, draft } = self;
        let policies = || book.policies().take(book.schema().node_types().len());
        let options = npyz::WriteOptions::new().default_dtype();
        let options = options.shape(&[policies().map(|policy| policy.len() as u64).sum()]);
        let write = || {
            let mut writer = options.writer(BufWriter::new(draft.as_file())).begin_nd()?;
            for owner in policies().flat_map(|policy| (0..policy.len() as i64).map(|node| policy.owner(node))) {
                writer.push(&(owner.map_err(io::Error::other)? as i64))?;
            }
            writer.finish()
        };
        let written = write().and_then(|()| Ok(draft.persist(path).map(drop)?));
        written.map_err(|error| cannot_write(path, format!("{error}; the dataset has them all the same")))
    }
}

fn cannot_write(path: &Path, reason: impl Display) -> Error {
    Error::invalid(format!("cannot write the owners to {}: {reason}", path.display()))
}

fn report(args: &Args, partition: &Partition, seconds: f64) -> Output {
    let Partition { method, cut, nodes, edges, tensors, .. } = partition;
    let (parts, total) = (args.parts, edges.counts().iter().sum::<usize>());
    let fraction = *cut as f64 / total.max(1) as f64;
    let mut balances = vec![("nodes".to_owned(), nodes, true), ("edges".to_owned(), edges, args.balance_edges)];
    balances.extend(tensors.iter().map(|(key, balance)| (key.to_string(), balance, true)));
    let row = |(name, balance, asked): &(String, &Balance, bool)| {
        let [least, most] = [Iterator::min, Iterator::max].map(|end| end(balance.counts().iter()).unwrap_or(&0));
        let note = if *asked && !balance.is_balanced() { "could not be brought within 3%" } else { "" };
        [name.clone(), least.to_string(), most.to_string(), format!("{:.3}", balance.imbalance()), note.into()]
    };
    let object = |balance: &Balance| json!({ "counts": balance.counts(), "imbalance": balance.imbalance(), "balanced": balance.is_balanced() });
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
            "node_types": partition.book.schema().node_types(), "nodes": object(nodes), "edges": object(edges), "tensors": tensors.collect::<Value>(),
        }),
    }
}
