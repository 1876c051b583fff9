//! `hivemem launch`

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, io};

use hivemem::binding::{Context, Launched};
use hivemem::{Group, Host, OpenOptions, Result, Transport};
use nix::sys::signal::Signal::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGSTOP, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2};
use nix::sys::signal::{SigSet, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};

use crate::bars;
use crate::relay::Relays;
use crate::sweep::Sweeper;

/// The longest that a signal waits to be forwarded.
const SIGNAL_DELAY: Duration = Duration::from_millis(20);
const FORWARD: &str = "forward signals to the ranks";

#[derive(clap::Args)]
pub struct Args {
    /// The number of ranks
    #[arg(short = 'n', long, value_name = "N", allow_negative_numbers = true)]
    ranks: u16,

    /// Host this dataset for the ranks, under the name in HIVEMEM_DATASET
    #[arg(long, value_name = "DIR")]
    dataset: Option<PathBuf>,

    /// The group's name in `hivemem ls` [default: a generated one]
    #[arg(long)]
    name: Option<String>,

    /// shared or channel [default: what the program asks for, or else shared]
    #[arg(long)]
    transport: Option<Transport>,

    /// How long the other ranks may go on after one has failed
    #[arg(long, value_name = "SECONDS", default_value = "2", value_parser = seconds, allow_negative_numbers = true)]
    grace: Duration,

    /// The program that each rank runs, and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    text.parse()
        .ok()
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .ok_or("it must be a number of seconds")
}

/// After a rank's failure, it sets `status` to that rank's.
pub fn run(args: &Args, status: &mut u8) -> Result<()> {
    let dataset = args.dataset.as_ref().map(|dir| OpenOptions::new().progress(bars::steps()).open(dir)).transpose()?;
    // Threads inherit this, so it comes ahead of them.
    let forwarded = SigSet::from_iter([SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT]);
    forwarded.thread_block().cannot(FORWARD)?;
    let signals = SignalFd::with_flags(&forwarded, SfdFlags::SFD_CLOEXEC | SfdFlags::SFD_NONBLOCK).cannot(FORWARD)?;
    let host = dataset.map(|dataset| Host::start(&dataset)).transpose()?;

    let mut group = Group::builder(args.ranks.into()).grace(args.grace);
    if let Some(name) = &args.name {
        group = group.name(name);
    }
    if let Some(transport) = args.transport {
        group = group.transport(transport);
    }
    let mut relays = Relays::default();
    // It ends ahead of the relays, which would wait for the output of what it kills.
    let sweeper = Sweeper::start()?;
    let mut ranks = group.launch(|rank| {
        let mut command = Command::new(&args.command[0]);
        command.args(&args.command[1..]).envs(host.iter().map(|host| ("HIVEMEM_DATASET", host.name())));
        sweeper.mark(&mut command);
        // Python holds back what it prints to a pipe, and a killed rank would never show that.
        command.env("PYTHONUNBUFFERED", env::var_os("PYTHONUNBUFFERED").unwrap_or("1".into()));
        command.stdin(Stdio::null()).stdout(relays.open(rank, io::stdout())?).stderr(relays.open(rank, io::stderr())?);
        Ok(command)
    })?;
    supervise(&mut ranks, &signals)
        .inspect_err(|_| *status = ranks.failed_status().map_or(*status, |failed| failed as u8))
}

fn supervise(ranks: &mut Launched, signals: &SignalFd) -> Result<()> {
    while !ranks.wait_for(SIGNAL_DELAY)? {
        while let Some(signal) = signals.read_signal().cannot(FORWARD)? {
            ranks.signal(signal.ssi_signo as i32);
            if signal.ssi_signo == SIGTSTP as u32 {
                raise(SIGSTOP).cannot(FORWARD)?;
            }
        }
    }
    Ok(())
}
