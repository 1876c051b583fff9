//! The table of launchers: the variables by which each gives a process its place, and tells its jobs apart.

use super::place::Place;
use super::slurm;
use super::variables::{RANK, SIZE, Variables};
use crate::error::Result;
use crate::group::shared::global_place::GlobalPlace;
use crate::os::process::ancestors;

#[derive(Debug)]
pub(in crate::group) struct Launcher {
    pub name: &'static str,
    /// The variable that it sets to a rank's number on the machine.
    pub index: &'static str,
    /// Gives `None` unless this launcher is at work.
    pub(super) read: fn(Variables) -> Result<Option<Place>>,
    /// What the ranks of one job on one machine have in common.
    pub(super) job: fn(Variables) -> String,
    /// Whether two jobs that run at once may have the same in common.
    pub(super) jobs_look_alike: bool,
}

/// A launcher that may run within another comes ahead of it. Lightning is last, since within another it starts nothing.
pub(super) static LAUNCHERS: [Launcher; 8] = [
    Launcher {
        name: OURS,
        index: RANK,
        read: |variables| Place::local(variables, RANK, SIZE),
        job: |_| String::new(),
        jobs_look_alike: false,
    },
    Launcher {
        name: "torchrun",
        index: "LOCAL_RANK",
        read: torchrun,
        // Static jobs all have the run ID "none", and c10d jobs may share a port. Two agents may share a machine.
        job: |variables| {
            let run = ["TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT"];
            variables.list(&[&run[..], &["MASTER_ADDR", "MASTER_PORT", "GROUP_RANK", "NODE_RANK"]].concat())
        },
        jobs_look_alike: false,
    },
    Launcher {
        name: "DeepSpeed",
        index: "LOCAL_RANK",
        read: |variables| Place::read(variables, ["LOCAL_RANK", "LOCAL_SIZE"], ["RANK", "WORLD_SIZE"]),
        job: |variables| variables.list(&["MASTER_ADDR", "MASTER_PORT", "CROSS_RANK"]),
        // The port has a default, and the launcher does not hold it.
        jobs_look_alike: true,
    },
    Launcher {
        name: "Open MPI",
        index: "OMPI_COMM_WORLD_LOCAL_RANK",
        read: |variables| {
            let local = ["OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_LOCAL_SIZE"];
            Place::read(variables, local, ["OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"])
        },
        // Before version 5 the namespace is a short hash, and the other variable is a random key.
        job: |variables| variables.list(&["PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"]),
        jobs_look_alike: false,
    },
    Launcher {
        name: "MVAPICH",
        index: "MV2_COMM_WORLD_LOCAL_RANK",
        read: |variables| {
            let local = ["MV2_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_SIZE"];
            Place::read(variables, local, ["MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"])
        },
        job: |variables| variables.list(&["MPIRUN_ID", "PMI_PORT"]) + &hydra_job(variables),
        jobs_look_alike: false,
    },
    Launcher {
        name: "MPICH or Intel MPI",
        index: "MPI_LOCALRANKID",
        read: |variables| {
            // Under `-pmi-port` the rank has another variable, and the size has none.
            let rank = if variables.has("PMI_ID") { "PMI_ID" } else { "PMI_RANK" };
            Place::read(variables, ["MPI_LOCALRANKID", "MPI_LOCALNRANKS"], [rank, "PMI_SIZE"])
        },
        job: hydra_job,
        jobs_look_alike: false,
    },
    Launcher { name: "srun", index: "SLURM_LOCALID", read: slurm::place, job: slurm::job, jobs_look_alike: false },
    Launcher {
        name: LIGHTNING,
        index: "LOCAL_RANK",
        read: lightning,
        job: |variables| variables.list(&["MASTER_ADDR", "MASTER_PORT"]),
        jobs_look_alike: false,
    },
];

const OURS: &str = "HIVEMEM_SIZE";
const LIGHTNING: &str = "Lightning";

impl Launcher {
    pub fn is_ours(&self) -> bool {
        self.name == OURS
    }

    pub fn is_lightning(&self) -> bool {
        self.name == LIGHTNING
    }
}

fn torchrun(variables: Variables) -> Result<Option<Place>> {
    let Some(local) = Place::local(variables, "LOCAL_RANK", "LOCAL_WORLD_SIZE")? else { return Ok(None) };
    // Lightning numbers the machines and not the ranks, and a user may have added the local size.
    if !variables.has("RANK")
        && let (Some(machine), Some(size)) = (variables.number("NODE_RANK")?, variables.number("WORLD_SIZE")?)
    {
        let index = machine.saturating_mul(local.size).saturating_add(local.index);
        return Ok(Some(Place { global: Some(GlobalPlace { index, size }), ..local }));
    }
    let place = Place::read(variables, ["LOCAL_RANK", "LOCAL_WORLD_SIZE"], ["RANK", "WORLD_SIZE"])?;
    // Under `--virtual-local-rank`, every rank has LOCAL_RANK=0 and sees one device.
    let sees_one_device = variables.text("CUDA_VISIBLE_DEVICES").is_some_and(|devices| !devices.contains(','));
    if let Some(Place { index: 0, size, global: Some(global) }) = place
        && sees_one_device
        && let Some(index) = global.index.checked_rem(size)
        && variables.if_number("GROUP_WORLD_SIZE").and_then(|agents| agents.checked_mul(size)) == Some(global.size)
    {
        return Ok(Some(Place { index, size, global: Some(global) }));
    }
    Ok(place)
}

/// Lightning does not say how many machines there are, so the first is taken for the only one. If it is not, the
/// others stop with an error, and its own group never fills.
fn lightning(variables: Variables) -> Result<Option<Place>> {
    if variables.if_number("NODE_RANK") != Some(0) || variables.if_number("WORLD_SIZE") == Some(1) {
        return Ok(None);
    }
    Place::local(variables, "LOCAL_RANK", "WORLD_SIZE")
}

/// MPICH's launcher, Hydra, has no variable for the job. But it starts one proxy for each job on each machine, and
/// the ranks inherit that proxy's control socket, in a container too.
fn hydra_job(variables: Variables) -> String {
    if variables.has("I_MPI_HYDRA_UUID") {
        return variables.list(&["I_MPI_HYDRA_UUID"]);
    }
    let socket =
        variables.if_number("HYDI_CONTROL_FD").and_then(|fd| ancestors::inherited_socket("hydra_pmi_proxy", fd));
    socket.map(|inode| format!("socket:{inode}")).unwrap_or_default()
}
