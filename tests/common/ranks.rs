//! Running a test in several processes: as ranks, or again as one part of itself.

use std::process::Command;

use hivemem::Transport;
use hivemem::testing::Ranks;

/// Runs each function, which takes a transport, as one test for each transport.
#[macro_export]
macro_rules! on_both_transports {
    ($($test:ident,)*) => {
        mod shared {
            $(#[test] fn $test() { super::$test(hivemem::Transport::Shared) })*
        }
        mod channel {
            $(#[test] fn $test() { super::$test(hivemem::Transport::Channel) })*
        }
    };
}

pub fn ranks(size: usize, transport: Transport) -> Ranks {
    Ranks::new(size).transport(transport)
}

/// A name that no other test or run has.
pub fn fresh_name() -> String {
    format!("test-{}-{}", std::process::id(), fastrand::u64(..))
}

/// The current test in a new process, where [`part`] gives `part`.
pub fn this_test_as(part: &str) -> Command {
    // This link also serves a user who cannot reach the binary's folder.
    let mut command = Command::new("/proc/self/exe");
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture", "--quiet"]).env("TEST_PART", part);
    command
}

pub fn part() -> Option<String> {
    std::env::var("TEST_PART").ok()
}

/// Whether the test can start processes as another user. If not, the test is skipped.
pub fn can_change_user() -> bool {
    let is_root = nix::unistd::geteuid().is_root();
    if !is_root {
        super::skip("only root can be another user");
    }
    is_root
}
