//! A process's share of the machine's cores, and the ranks that it shares them with.

use std::sync::{Arc, Mutex, OnceLock, Weak};

use super::environment::{self, Found};
use super::shared::control::ControlSegment;
use crate::os::cache_lock::lock_cache;
use crate::os::limits::cgroup;
use crate::os::process::ancestors;
use crate::os::sync::parallel;

/// The group of which this process last became a rank.
static GROUP: Mutex<Weak<ControlSegment>> = Mutex::new(Weak::new());
static COUNT_RANKS: OnceLock<fn() -> usize> = OnceLock::new();

pub(super) fn share_with(control: &Arc<ControlSegment>) {
    if let Some(mut group) = lock_cache(&GROUP) {
        *group = Arc::downgrade(control);
    }
}

/// Has [`cores_per_rank`] ask a binding for the ranks on this machine that only its language knows of, until the
/// process is in a group with others. Only the first function counts.
pub fn count_ranks_with(count: fn() -> usize) {
    COUNT_RANKS.get_or_init(|| count);
}

/// The cores that this process may use for its workers, which is at least 1.
///
/// The ranks of a machine share the cgroup's quota and the cores that their launcher had, whether or not they have
/// joined a group. A rank that is bound to its share already keeps all of it.
pub fn cores_per_rank() -> usize {
    let (own, quota) = (parallel::cores(), cgroup::cpu_quota().unwrap_or(usize::MAX));
    let share_of = |cores: usize, ranks: usize| cores.max(own).min(quota).div_ceil(ranks.max(1)).clamp(1, own);
    let group = lock_cache(&GROUP).and_then(|group| group.upgrade()).filter(|control| control.size > 1);
    let in_group = match &group {
        Some(control) => share_of(control.add_cores(&[]), control.size),
        None => share_of(own, COUNT_RANKS.get().map_or(1, |count| count())),
    };
    match environment::find() {
        // Lightning's count may be that of all machines.
        Ok(Some(Found { launcher, .. })) if launcher.is_lightning() && group.is_some() => in_group,
        Ok(Some(Found { launcher, place })) if place.size > 1 => {
            in_group.min(share_of(cores_of_launcher(launcher.index), place.size))
        }
        _ => in_group,
    }
}

/// The ranks that share this machine's memory, by this process's group, its launcher or its language.
pub(crate) fn ranks_here() -> usize {
    let in_group = lock_cache(&GROUP).and_then(|group| group.upgrade()).map_or(1, |control| control.size);
    if in_group > 1 {
        return in_group;
    }
    let launched = environment::find().ok().flatten().map_or(1, |found| found.place.size);
    launched.max(COUNT_RANKS.get().map_or(1, |count| count())).max(1)
}

/// The number of cores that the launcher which set `variable` had to give to its ranks.
fn cores_of_launcher(variable: &str) -> usize {
    let allowed = cgroup::allowed_cores().unwrap_or(usize::MAX);
    let of_launcher = ancestors::origin_of(variable).map(parallel::affinity).unwrap_or_default();
    // A launcher that is out of sight, or is itself bound elsewhere, has had all that the cgroup allows.
    let has_these = parallel::affinity(0).iter().all(|core| of_launcher.contains(core));
    if has_these { allowed.min(of_launcher.len()) } else { allowed }
}
