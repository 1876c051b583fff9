//! `hivemem host`

use std::path::PathBuf;
use std::sync::mpsc;

use hivemem::binding::{self, Context, start_thread};
use hivemem::{Dataset, Host, HostBuilder, Result};
use nix::sys::signal::{SigSet, Signal};
use serde_json::json;

use crate::bars;
use crate::output::{Output, size};

#[derive(clap::Args)]
pub struct Args {
    /// The dataset's folder
    dir: PathBuf,

    /// The name that clients attach to, or with a slash, a socket's path
    #[arg(long)]
    name: String,

    /// Leave the tensors of this name in their files, for those that are larger than memory
    #[arg(long, value_name = "TENSOR", value_delimiter = ',')]
    on_disk: Vec<String>,

    /// The memory that those tensors may take, as in 8GiB [default: half of what is free]
    #[arg(long, value_name = "SIZE", value_parser = binding::size_in_bytes, requires = "on_disk")]
    memory_budget: Option<usize>,

    /// Do not verify the rows that are read from those files
    #[arg(long, requires = "on_disk")]
    no_verify_on_disk: bool,

    /// Let in this user too, by name or ID
    #[arg(long, value_name = "USER")]
    allow_user: Vec<String>,

    /// Let in the members of this group too, by name or ID
    #[arg(long, value_name = "GROUP")]
    allow_group: Vec<String>,
}

/// Prints one line once clients can attach, and serves until SIGINT or SIGTERM.
pub fn run(args: &Args, as_json: bool) -> Result<()> {
    let mut builder = Host::builder().name(&args.name).verify_on_disk(!args.no_verify_on_disk).progress(bars::steps());
    builder =
        args.on_disk.iter().map(String::as_str).fold(builder, HostBuilder::on_disk).memory_budget(args.memory_budget);
    builder = args.allow_user.iter().map(String::as_str).fold(builder, HostBuilder::allow_user);
    builder = args.allow_group.iter().map(String::as_str).fold(builder, HostBuilder::allow_group);

    // A signal also cuts the load short.
    let signals = SigSet::from_iter([Signal::SIGINT, Signal::SIGTERM]);
    signals.thread_block().cannot("wait for signals")?;
    let ((loaded, events), dir) = (mpsc::channel(), args.dir.clone());
    let signalled = loaded.clone();
    start_thread("hivemem-signals", move || signals.wait().map(|_| signalled.send(None)))?;
    start_thread("hivemem-open", move || drop(loaded.send(Some(builder.open(dir)))))?;
    let Ok(Some(host)) = events.recv() else { return Ok(()) };
    let host = host?;

    // Nobody need be reading.
    let _ = announcement(&host)?.print(as_json);
    let _ = events.recv();
    Ok(())
}

/// The dataset is let go again, so that a reload frees this generation.
fn announcement(host: &Host) -> Result<Output> {
    let data = Dataset::attach(host.name())?;
    let (name, nodes, edges, bytes) = (host.name(), data.graph().num_nodes(), data.graph().num_edges(), data.bytes());
    let budgets = data.store().keys().filter_map(|key| data.tensor(key).ok()?.memory_budget());
    let budget = budgets.reduce(usize::saturating_add);
    let on_disk =
        budget.map_or(String::new(), |budget| format!(", whose tensors on disk may take {} of memory", size(budget)));
    Ok(Output {
        text: vec![format!("hosting {name:?}: {nodes} nodes and {edges} edges in {}{on_disk}\n", size(bytes))],
        json: json!({ "name": name, "nodes": nodes, "edges": edges, "bytes": bytes, "memory_budget": budget }),
    })
}
