//! The METIS library, behind a safe interface.
//!
//! `metis.c` keeps it from the process's signal handlers and `rand`, so any threads may run it at once.

use std::ffi::c_int;

use metis_sys::{
    METIS_NOPTIONS, moptions_et_METIS_OPTION_SEED as SEED, moptions_et_METIS_OPTION_UFACTOR as UFACTOR,
    rstatus_et_METIS_ERROR_MEMORY as ERROR_MEMORY, rstatus_et_METIS_OK as OK,
};

use crate::error::{Error, Result};
use crate::os::memory::budget;

/// What METIS takes at its peak for each node and each entry of the lists, on a graph that coarsens badly.
pub(crate) const BYTES_PER_ENTRY: usize = 56;

unsafe extern "C" {
    fn hivemem_metis_partition(
        nodes: i32,
        kinds: i32,
        parts: i32,
        offsets: *const i32,
        neighbours: *const i32,
        node_weights: *const i32,
        edge_weights: *const i32,
        targets: *const f32,
        options: *const i32,
        owners: *mut i32,
    ) -> c_int;
}

/// A graph to cut. Each edge is listed at both of its ends, and none is a loop or is repeated.
pub(crate) struct Problem<'a> {
    pub offsets: &'a [i32],
    pub neighbours: &'a [i32],
    pub edge_weights: &'a [i32],
    /// How many kinds of weight each node has.
    pub kinds: usize,
    pub node_weights: &'a [i32],
    /// For each of two or more parts, its fraction of each kind.
    pub targets: &'a [f32],
    /// How far a part may be above its target, in thousandths.
    pub tolerance: i32,
    pub seed: i32,
}

impl Problem<'_> {
    /// Writes the part of each node.
    pub fn solve(&self, owners: &mut [i32]) -> Result<()> {
        let Self { offsets, neighbours, edge_weights, kinds, node_weights, targets, .. } = *self;
        let (nodes, parts) = (owners.len(), targets.len() / kinds);
        let count = |count: usize| i32::try_from(count).expect("METIS counts in 32 bits");
        assert!(parts >= 2 && node_weights.len() == nodes * kinds && edge_weights.len() == neighbours.len());
        assert!(offsets.len() == nodes + 1 && offsets.is_sorted());
        assert!(offsets[0] == 0 && offsets[nodes] == count(neighbours.len()));
        assert!(neighbours.iter().all(|&neighbour| (neighbour as usize) < nodes));

        let mut options = [-1; METIS_NOPTIONS as usize];
        (options[SEED as usize], options[UFACTOR as usize]) = (self.seed, self.tolerance);
        // SAFETY: each array has the length that the counts imply, and every offset and neighbour is in range. With
        // nodes numbered from 0, METIS writes only `owners`. Its jumps cross no Rust frame.
        let status = unsafe {
            hivemem_metis_partition(
                count(nodes),
                count(kinds),
                count(parts),
                offsets.as_ptr(),
                neighbours.as_ptr(),
                node_weights.as_ptr(),
                edge_weights.as_ptr(),
                targets.as_ptr(),
                options.as_ptr(),
                owners.as_mut_ptr(),
            )
        };
        match status {
            OK => Ok(()),
            ERROR_MEMORY => {
                let available = budget::available();
                // METIS does not say how much it wanted, only that it was more than there was.
                let needed = (((nodes + neighbours.len()) * BYTES_PER_ENTRY) as u64).max(available + 1);
                let cure = Some("the clustered method needs less".into());
                Err(Error::OutOfMemory { what: "METIS".into(), needed, available, cure })
            }
            status => {
                Err(Error::bad_argument(format!("METIS refused the graph with status {status}; use another method")))
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use nix::sys::resource::{RLIM_INFINITY, Resource, setrlimit};

    use super::*;

    fn halve_isolated_nodes(nodes: usize, limit: impl FnOnce()) -> Result<()> {
        let (zeros, ones, mut owners) = (vec![0; nodes + 1], vec![1; nodes], vec![0; nodes]);
        let (neighbours, edge_weights, targets) = (&[], &[], &[0.5; 2]);
        let node_weights = &ones;
        limit();
        Problem { offsets: &zeros, neighbours, edge_weights, kinds: 1, node_weights, targets, tolerance: 30, seed: 0 }
            .solve(&mut owners)
    }

    #[test]
    fn running_out_of_memory_is_an_error_of_that_kind_and_the_next_call_works() {
        crate::testing::run(1, |_| {
            let limit = |bytes| setrlimit(Resource::RLIMIT_AS, bytes, RLIM_INFINITY).unwrap();
            let used = || procfs::process::Process::myself().unwrap().stat().unwrap().vsize;
            let outcome = halve_isolated_nodes(8 << 20, || limit(used() + (16 << 20)));
            limit(RLIM_INFINITY);
            assert!(matches!(outcome, Err(Error::OutOfMemory { .. })), "{outcome:?}");
            halve_isolated_nodes(10, || ())
        });
    }
}
