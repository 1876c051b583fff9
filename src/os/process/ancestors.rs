//! The processes from which this one descends, for what a launcher's variables leave unsaid.

use std::ffi::OsStr;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::{env, fs, iter};

use nix::libc;
use procfs::process::Process;

fn parent_of(process: &Process) -> Option<Process> {
    Process::new(process.stat().ok()?.ppid).ok()
}

/// This process, and then its ancestors as far as the PID namespace shows them.
fn lineage() -> impl Iterator<Item = Process> {
    iter::successors(Process::myself().ok(), parent_of)
}

/// The process that set an environment variable: the nearest, from this one up, that did not start with the value
/// that it has here. Wrapper scripts are thus passed over. It is `None` if that process is outside the PID namespace.
pub(crate) fn origin_of(variable: &str) -> Option<u32> {
    let value = env::var_os(variable)?;
    let started_with_it = |process: &Process| {
        process.environ().is_ok_and(|variables| variables.get(OsStr::new(variable)) == Some(&value))
    };
    lineage().find(|process| !started_with_it(process)).map(|process| process.pid as u32)
}

/// What tells the process that set `variable` from any other, or its parent if it is this one.
pub(crate) fn identity_of_launcher(variable: &str) -> Option<String> {
    let origin = origin_of(variable)? as i32;
    let myself = Process::myself().ok()?;
    let launcher = if origin == myself.pid { parent_of(&myself)? } else { Process::new(origin).ok()? };
    Some(format!("process:{}:{}", launcher.pid, launcher.stat().ok()?.starttime))
}

/// The inode of a socket that an ancestor with the name `program` hands down as descriptor `number`. A wrapper may
/// have closed the descriptor or hidden the ancestor, so either will do.
pub(crate) fn inherited_socket(program: &str, number: usize) -> Option<u64> {
    let socket_of = |process: &str| {
        let file = fs::metadata(format!("/proc/{process}/fd/{number}")).ok()?;
        file.file_type().is_socket().then(|| file.ino())
    };
    let ancestor = lineage().find(|process| process.stat().is_ok_and(|stat| stat.comm == program));
    if let Some(inode) = ancestor.and_then(|ancestor| socket_of(&ancestor.pid.to_string())) {
        return Some(inode);
    }
    // SAFETY: the call takes no pointers, and only fails for a descriptor that is not open.
    let flags = unsafe { libc::fcntl(number.try_into().ok()?, libc::F_GETFD) };
    // One that closes on `exec` was not inherited, and has just got the number since.
    if flags == 0 { socket_of("self") } else { None }
}

/// Whether a process is a shell that has been given no command or script.
pub(crate) fn is_prompt(pid: usize) -> bool {
    let Ok(words) = Process::new(pid as i32).and_then(|process| process.cmdline()) else { return false };
    let Some((program, arguments)) = words.split_first() else { return false };
    program.ends_with("sh") && arguments.iter().all(|argument| argument.starts_with('-'))
}
