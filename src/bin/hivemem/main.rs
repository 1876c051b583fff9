//! The `hivemem` command.
#![forbid(unsafe_code)]

mod bars;
mod batch_files;
mod export;
mod host;
mod import;
mod info;
mod launch;
mod ls;
mod output;
mod partition;
mod relay;
mod reload;
mod sample;
mod sample_methods;
mod sample_modes;
mod sweep;

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};
use hivemem::Error;
use nix::sys::signal::{SigSet, Signal};
use output::Output;

#[global_allocator]
static ALLOCATOR: hivemem::binding::ExitingAllocator = hivemem::binding::ExitingAllocator;

/// Graph learning from one shared copy of a graph
#[derive(Parser)]
#[command(name = "hivemem", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print one JSON object in place of text
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Make a dataset from edge lists, node tables, matrices, arrays, or a folder of OGB or GraphBolt
    Import(Box<import::Args>),
    /// Write a tensor or the edges as .npy, or as CSV under the original IDs
    Export(export::Args),
    /// Verify a dataset, and show its types, tensors, sizes and degrees
    Info(info::Args),
    /// Divide a dataset's nodes into balanced parts with few edges between them
    Partition(partition::Args),
    /// Sample mini-batches in forked ranks, to time them or to write them out
    Sample(Box<sample::Args>),
    /// Keep a dataset in memory, for other processes to attach to
    Host(host::Args),
    /// Have a host read its folder again, and publish that as a new generation
    Reload(reload::Args),
    /// Start and supervise the ranks of a group
    Launch(launch::Args),
    /// Show the live groups and hosts, and what each rank waits at
    Ls(ls::Args),
    #[command(hide = true)]
    Sweep(sweep::Args),
}

fn main() -> ExitCode {
    hivemem::binding::Language::Command.make_current();
    hivemem::SamplerProgram::enter();
    let cli = Cli::parse();
    // A write beyond `ulimit -f` then fails with an error, and can be cleaned up after.
    let _ = SigSet::from(Signal::SIGXFSZ).thread_block();
    let mut status = 1;
    let output = match &cli.command {
        Command::Import(args) => import::run(args),
        Command::Export(args) => export::run(args),
        Command::Info(args) => info::run(args),
        Command::Partition(args) => partition::run(args),
        Command::Sample(args) => sample::run(args),
        Command::Host(args) => host::run(args, cli.json).map(|()| Output::default()),
        Command::Reload(args) => reload::run(args),
        Command::Launch(_) if cli.json => {
            Err(Error::invalid("launch has no --json, since its output is the ranks' own"))
        }
        Command::Launch(args) => launch::run(args, &mut status).map(|()| Output::default()),
        Command::Ls(args) => ls::run(args),
        Command::Sweep(args) => sweep::run(args).map(|()| Output::default()),
    };
    let message = match output.map(|output| output.print(cli.json)) {
        Err(error) => error.to_string(),
        // A reader such as `head` has seen all that it wants.
        Ok(Err(error)) if error.kind() != ErrorKind::BrokenPipe => format!("cannot write the output: {error}"),
        Ok(_) => return ExitCode::SUCCESS,
    };
    let _ = writeln!(io::stderr(), "error: {message}");
    ExitCode::from(status)
}
