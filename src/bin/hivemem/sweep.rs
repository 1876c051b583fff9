//! `hivemem sweep`, a hidden process that ends what a launch has left running.
//!
//! A rank's process group ends with its launcher. A program that a wrapper runs under `timeout` or `setsid` has left
//! that group, so it is found by a variable that it has inherited.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{self, Child, Command, Stdio};
use std::time::SystemTime;

use hivemem::Result;
use hivemem::binding::Context;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getsid};
use procfs::process::{Process, all_processes};

const VARIABLE: &str = "HIVEMEM_LAUNCH";
/// Each round also finds the children that were forked during the one before.
const MOST_ROUNDS: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// What the variable is in the launch's processes
    mark: String,
}

/// The launcher's side. Dropping it has the sweep done, and waits for that.
pub struct Sweeper {
    process: Child,
    mark: String,
}

impl Sweeper {
    pub fn start() -> Result<Self> {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        let mark = format!("{}-{}", process::id(), now.as_nanos());
        let mut command = Command::new("/proc/self/exe");
        // It must outlast a signal to the launcher's process group, and the sweep of a launch around this one.
        command.arg0("hivemem").args(["sweep", &mark]).process_group(0).env_remove(VARIABLE);
        let process = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Ok(Self { process: process.cannot("start the process that cleans up after the ranks")?, mark })
    }

    pub fn mark(&self, rank: &mut Command) {
        rank.env(VARIABLE, &self.mark);
    }
}

impl Drop for Sweeper {
    fn drop(&mut self) {
        if let Some(mut input) = self.process.stdin.take() {
            let _ = input.write_all(b"ended");
        }
        let _ = self.process.wait();
    }
}

/// Waits for the launcher to end. Unless that was killed, a daemon with a session of its own is left to run.
pub fn run(args: &Args) -> Result<()> {
    let was_killed = io::stdin().read_to_end(&mut Vec::new())? == 0;
    let session = getsid(None).cannot("find this session")?;
    let is_left_over = |process: &Process| {
        let mark = process.environ().ok().and_then(|mut variables| variables.remove(OsStr::new(VARIABLE)));
        mark.is_some_and(|mark| mark == *args.mark)
            && (was_killed || getsid(Some(Pid::from_raw(process.pid))) == Ok(session))
    };
    for _ in 0..MOST_ROUNDS {
        let left_over = all_processes().into_iter().flatten().flatten().filter(is_left_over);
        if left_over.filter(|process| kill(Pid::from_raw(process.pid), Signal::SIGKILL).is_ok()).count() == 0 {
            break;
        }
    }
    Ok(())
}
