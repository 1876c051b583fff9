//! How much memory may still be taken. Linux grants any request and kills a process later, so a
//! request is measured against the machine, the cgroups and the address-space limit first.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{fs, io};

use nix::sys::resource::{RLIM_INFINITY, Resource, getrlimit, setrlimit};
use procfs::process::Process;
use procfs::{Current, Meminfo};

use crate::error::{Error, Result};

/// Below this a request is granted unseen, since looking costs more than the memory does.
const UNCHECKED: usize = 1 << 20;

/// Refuses a request for `bytes` that cannot be met now.
pub(crate) fn require(bytes: usize, what: impl Display) -> Result<()> {
    if bytes < UNCHECKED {
        return Ok(());
    }
    let available = available();
    if bytes as u64 > available {
        return Err(Error::OutOfMemory { what: what.to_string(), needed: bytes as u64, available, cure: None });
    }
    Ok(())
}

/// Refuses a file, or a memfd, over the limit on file size, which the kernel enforces with a signal.
pub(crate) fn require_file(bytes: usize) -> io::Result<()> {
    if bytes as u64 > getrlimit(Resource::RLIMIT_FSIZE)?.0 {
        return Err(io::Error::other("it is over the limit on file size (ulimit -f)"));
    }
    Ok(())
}

/// Raises the soft limit on open descriptors to `count`, as far as the hard one lets it.
pub(crate) fn allow_descriptors(count: u64) {
    if let Some((_, hard)) = getrlimit(Resource::RLIMIT_NOFILE).ok().filter(|&(soft, _)| soft < count) {
        let _ = setrlimit(Resource::RLIMIT_NOFILE, count.min(hard), hard);
    }
}

/// The tightest of the limits that can be read.
pub(super) fn available() -> u64 {
    let machine = Meminfo::current().ok().and_then(|info| info.mem_available);
    let me = Process::myself().ok();
    let cgroups = me.iter().flat_map(cgroup_folders).filter_map(|folder| cgroup_room(&folder));
    let address_space = me.as_ref().and_then(address_space_room);
    // The last bound keeps callers' rounding from overflowing where no limit can be read.
    cgroups.chain(machine).chain(address_space).fold(1 << 60, u64::min)
}

fn address_space_room(me: &Process) -> Option<u64> {
    let (limit, _) = getrlimit(Resource::RLIMIT_AS).ok().filter(|&(soft, _)| soft != RLIM_INFINITY)?;
    Some(limit.saturating_sub(me.stat().ok()?.vsize))
}

/// The folders of this process's memory cgroups and their visible ancestors, in versions 1 and 2.
fn cgroup_folders(me: &Process) -> Vec<PathBuf> {
    let (Ok(cgroups), Ok(mounts)) = (me.cgroups(), me.mountinfo()) else { return Vec::new() };
    let mut folders = Vec::new();
    for cgroup in cgroups {
        for mount in &mounts {
            let limits_memory = match mount.fs_type.as_str() {
                "cgroup2" => cgroup.hierarchy == 0,
                "cgroup" => {
                    mount.super_options.contains_key("memory") && cgroup.controllers.iter().any(|c| c == "memory")
                }
                _ => false,
            };
            if limits_memory && let Ok(inside) = Path::new(&cgroup.pathname).strip_prefix(&mount.root) {
                folders.extend(inside.ancestors().map(|path| mount.mount_point.join(path)));
            }
        }
    }
    folders
}

/// A cgroup's limit, less what it uses and cannot drop. Cached files can be dropped.
fn cgroup_room(folder: &Path) -> Option<u64> {
    const VERSIONS: [(&str, &str, [&str; 2]); 2] = [
        ("memory.max", "memory.current", ["active_file", "inactive_file"]),
        ("memory.limit_in_bytes", "memory.usage_in_bytes", ["total_active_file", "total_inactive_file"]),
    ];
    let read = |name| fs::read_to_string(folder.join(name)).ok();
    let number = |name| read(name)?.trim().parse::<u64>().ok();
    VERSIONS.into_iter().find_map(|(limit, usage, cache)| {
        let (limit, usage, stat) = (number(limit)?, number(usage)?, read("memory.stat")?);
        let cached: u64 = stat
            .lines()
            .filter_map(|line| line.split_once(' '))
            .filter(|(key, _)| cache.contains(key))
            .filter_map(|(_, value)| value.parse::<u64>().ok())
            .sum();
        Some(limit.saturating_sub(usage.saturating_sub(cached)))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn room(files: [(&str, &str); 3]) -> Option<u64> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        cgroup_room(folder.path())
    }

    #[test]
    fn a_cgroup_can_drop_cached_files_but_not_shared_memory() {
        let stat = "anon 100\nfile 600\nshmem 300\nactive_file 100\ninactive_file 200\n";
        assert_eq!(room([("memory.max", "1000\n"), ("memory.current", "700\n"), ("memory.stat", stat)]), Some(600));
        let stat = "inactive_file 1\ntotal_active_file 50\ntotal_inactive_file 150\n";
        let files = [("memory.limit_in_bytes", "1000\n"), ("memory.usage_in_bytes", "700\n"), ("memory.stat", stat)];
        assert_eq!(room(files), Some(500));
    }

    #[test]
    fn a_cgroup_without_a_limit_sets_none() {
        assert_eq!(room([("memory.max", "max\n"), ("memory.current", "700\n"), ("memory.stat", "")]), None);
    }
}
