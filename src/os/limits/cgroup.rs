//! This process's cgroups, in versions 1 and 2, and their limits on cores.

use std::fs;
use std::path::{Path, PathBuf};

use procfs::process::Process;

/// The folders of this process's cgroups that may have `controller`, and of their visible ancestors.
pub(in crate::os) fn folders(controller: &str) -> Vec<PathBuf> {
    let Ok(me) = Process::myself() else { return Vec::new() };
    let (Ok(cgroups), Ok(mounts)) = (me.cgroups(), me.mountinfo()) else { return Vec::new() };
    let mut folders = Vec::new();
    for cgroup in cgroups {
        for mount in &mounts {
            let has_controller = match mount.fs_type.as_str() {
                "cgroup2" => cgroup.hierarchy == 0,
                "cgroup" => {
                    mount.super_options.contains_key(controller) && cgroup.controllers.iter().any(|c| c == controller)
                }
                _ => false,
            };
            if has_controller && let Ok(inside) = Path::new(&cgroup.pathname).strip_prefix(&mount.root) {
                folders.extend(inside.ancestors().map(|path| mount.mount_point.join(path)));
            }
        }
    }
    folders
}

/// The whole cores' worth of time that the tightest quota grants. The standard library gives it only where it is less
/// than the affinity mask, but ranks that are bound to cores of their own still share it.
pub(crate) fn cpu_quota() -> Option<usize> {
    folders("cpu").iter().filter_map(|folder| quota_in(folder)).min()
}

/// The number of cores that are online, or of those to which the cgroups confine this process.
pub(crate) fn allowed_cores() -> Option<usize> {
    let online = fs::read_to_string("/sys/devices/system/cpu/online").ok().and_then(|list| count_cores(&list));
    folders("cpuset").iter().filter_map(|folder| cpuset_size_in(folder)).chain(online).min()
}

fn quota_in(folder: &Path) -> Option<usize> {
    let read = |name| fs::read_to_string(folder.join(name)).ok();
    let text = read("cpu.max").or_else(|| Some(read("cpu.cfs_quota_us")? + " " + &read("cpu.cfs_period_us")?))?;
    // No quota is written as `max` or as -1.
    let mut numbers = text.split_whitespace().map(|word| word.parse::<usize>().ok());
    let (quota, period) = (numbers.next()??, numbers.next()??);
    Some(quota.checked_div(period)?.max(1))
}

fn cpuset_size_in(folder: &Path) -> Option<usize> {
    let read = |name| fs::read_to_string(folder.join(name)).ok();
    count_cores(&read("cpuset.cpus.effective").or_else(|| read("cpuset.effective_cpus"))?)
}

/// A list reads as `0-3,8`.
fn count_cores(list: &str) -> Option<usize> {
    let size_of_range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        (last.parse::<usize>().ok()? + 1).checked_sub(first.parse().ok()?)
    };
    list.trim().split(',').map(size_of_range).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(limit: fn(&Path) -> Option<usize>, files: &[(&str, &str)]) -> Option<usize> {
        let folder = tempfile::tempdir().unwrap();
        for (name, text) in files {
            fs::write(folder.path().join(name), text).unwrap();
        }
        limit(folder.path())
    }

    #[test]
    fn a_quota_is_read_in_both_versions() {
        assert_eq!(read(quota_in, &[("cpu.max", "250000 100000\n")]), Some(2));
        assert_eq!(read(quota_in, &[("cpu.max", "5000 100000\n")]), Some(1));
        assert_eq!(read(quota_in, &[("cpu.max", "max 100000\n")]), None);
        assert_eq!(read(quota_in, &[("cpu.cfs_quota_us", "400000\n"), ("cpu.cfs_period_us", "100000\n")]), Some(4));
        assert_eq!(read(quota_in, &[("cpu.cfs_quota_us", "-1\n"), ("cpu.cfs_period_us", "100000\n")]), None);
    }

    #[test]
    fn a_cpuset_is_counted_in_both_versions() {
        assert_eq!(read(cpuset_size_in, &[("cpuset.cpus.effective", "0-3,8,10-11\n")]), Some(7));
        assert_eq!(read(cpuset_size_in, &[("cpuset.effective_cpus", "5\n")]), Some(1));
        assert_eq!(read(cpuset_size_in, &[("cpuset.effective_cpus", "\n")]), None);
    }
}
