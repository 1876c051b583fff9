//! Slurm's variables. Only `srun` starts ranks: a batch script or a shell is one process, whatever `SLURM_NTASKS` is.

use super::place::Place;
use super::variables::{Variables, unsettled};
use crate::error::Result;
use crate::group::shared::global_place::GlobalPlace;
use crate::os::process::ancestors;

/// The IDs above this are those of the batch script, of `salloc`'s shell and of logins to the machine.
const LAST_STEP: usize = 0xffff_fff0;

pub(super) fn job(variables: Variables) -> String {
    variables.list(&["SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_STEPID", "SLURM_NODEID"])
}

pub(super) fn place(variables: Variables) -> Result<Option<Place>> {
    let first_set = |names: [&'static str; 2]| if variables.has(names[0]) { names[0] } else { names[1] };
    let step = variables.if_number(first_set(["SLURM_STEP_ID", "SLURM_STEPID"]));
    if step.is_none_or(|step| step > LAST_STEP) || is_under_a_prompt(variables) {
        return Ok(None);
    }
    let tasks = first_set(["SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"]);
    let layout = first_set(["SLURM_STEP_TASKS_PER_NODE", "SLURM_TASKS_PER_NODE"]);
    let incomplete = || unsettled(&variables.list(&["SLURM_STEP_ID", "SLURM_PROCID", "SLURM_LOCALID", tasks, layout]));
    let number = |name| variables.number(name)?.ok_or_else(incomplete);

    let global = GlobalPlace { index: number("SLURM_PROCID")?, size: number(tasks)? };
    let size =
        if global.size == 1 || variables.if_number(first_set(["SLURM_STEP_NUM_NODES", "SLURM_NNODES"])) == Some(1) {
            global.size
        } else {
            let machine = number("SLURM_NODEID")?;
            variables.text(layout).and_then(|layout| tasks_on(machine, &layout)).ok_or_else(incomplete)?
        };
    Ok(Some(Place { index: number("SLURM_LOCALID")?, size, global: Some(global) }))
}

/// After `srun -n 4 --pty bash` only the first task has a terminal, and the other shells have ended at once.
fn is_under_a_prompt(variables: Variables) -> bool {
    variables.has("SLURM_PTY_PORT") && variables.if_number("SLURM_TASK_PID").is_some_and(ancestors::is_prompt)
}

/// A layout such as `2(x3),1` has two tasks on each of three machines, and one on the fourth.
fn tasks_on(mut machine: usize, layout: &str) -> Option<usize> {
    for run in layout.split(',') {
        let (tasks, machines) = run.strip_suffix(')').map_or(Some((run, "1")), |run| run.split_once("(x"))?;
        match machine.checked_sub(machines.parse().ok()?) {
            Some(later) => machine = later,
            None => return tasks.parse().ok(),
        }
    }
    None
}
