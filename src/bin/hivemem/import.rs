//! `hivemem import`

use std::path::PathBuf;

use hivemem::{Error, Import, Result};
use serde_json::json;

use crate::bars;
use crate::output::{Output, tensor_json, tensor_table};

#[derive(clap::Args)]
pub struct Args {
    /// A folder of .npy and .npz files, or one .npz file, with the edges in an array named edge_index
    source: PathBuf,

    /// The folder to write the dataset to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,

    /// Add the reverse of each edge that has none, numbered after the source's own and with their attributes
    #[arg(long)]
    undirected: bool,

    /// Replace a dataset that is already in DIR
    #[arg(long)]
    force: bool,
}

pub fn run(args: &Args) -> Result<Output> {
    let import = Import::new(&args.source).undirected(args.undirected).replace(args.force).progress(bars::steps());
    let report = import.run(&args.out).map_err(|error| match error {
        Error::AlreadyExists { .. } => Error::other(format!("{error}; pass --force to replace it")),
        error => error,
    })?;
    let nodes: usize = report.schema.node_types().iter().map(|t| t.count).sum();
    let edges: usize = report.schema.edge_types().iter().map(|t| t.count).sum();
    let added = if args.undirected { format!(" ({} are added reverses)", report.added_edges) } else { String::new() };
    Ok(Output {
        text: vec![
            format!("wrote {nodes} nodes and {edges} edges{added} to {}\n", args.out.display()),
            tensor_table(&report.tensors),
            report.notes.iter().map(|note| format!("note: {note}\n")).collect(),
        ],
        json: json!({
            "nodes": nodes, "edges": edges, "added_edges": report.added_edges,
            "tensors": tensor_json(&report.tensors), "notes": report.notes,
        }),
    })
}
