//! How much memory may still be taken. Linux grants any request and kills a process later, so a
//! request is measured against the machine, the cgroups and the address-space limit first.

use std::fmt::Display;
use std::path::Path;
use std::{fs, io};

use nix::sys::resource::{Resource, getrlimit, setrlimit};
use procfs::{Current, Meminfo};

use crate::error::Result;
use crate::os::limits::{address_space, cgroup, reclaim};

/// Below this a request is granted unseen, since looking costs more than the memory does.
const UNCHECKED: usize = 1 << 20;

/// Whether a request for `bytes` can be met as things are.
pub(crate) fn allows(bytes: usize) -> bool {
    bytes < UNCHECKED || bytes as u64 <= available()
}

/// Refuses a request for `bytes` that cannot be met now.
pub(crate) fn require(bytes: usize, what: impl Display) -> Result<()> {
    if bytes < UNCHECKED {
        return Ok(());
    }
    // Reading the other limits takes some of the heap.
    address_space::require(bytes, &what)?;
    reclaim::require_room(|| Some(available()), bytes, &what)
}

/// Refuses a passing request that would make the heap fail. Only `ulimit -v` does that, so it is quick.
pub(crate) fn require_for_heap(bytes: usize, what: impl Display) -> Result<()> {
    if bytes < UNCHECKED { Ok(()) } else { address_space::require(bytes, what) }
}

/// Refuses a file, or a memfd, over the limit on file size, which the kernel enforces with a signal.
pub(crate) fn require_file(bytes: usize) -> io::Result<()> {
    if bytes as u64 > getrlimit(Resource::RLIMIT_FSIZE)?.0 {
        return Err(io::Error::other("it is over the limit on file size (ulimit -f)"));
    }
    Ok(())
}

/// Raises the soft limit on open descriptors to `count`, as far as the hard one lets it, and gives the limit.
pub(crate) fn allow_descriptors(count: u64) -> u64 {
    let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE).unwrap_or((count, count));
    let wanted = count.min(hard);
    if soft < wanted && setrlimit(Resource::RLIMIT_NOFILE, wanted, hard).is_ok() { wanted } else { soft }
}

/// The tightest of the limits that can be read.
pub(crate) fn available() -> u64 {
    let machine = Meminfo::current().ok().and_then(|info| info.mem_available);
    let cgroups = cgroup::folders("memory").into_iter().filter_map(|folder| cgroup_room(&folder));
    // The last bound keeps callers' rounding from overflowing where no limit can be read.
    cgroups.chain(machine).chain(address_space::room()).fold(1 << 60, u64::min)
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
