use super::*;

/// Reads as `srun: 1 of 2, 5 of 7`, with the place on the machine and then that among all ranks.
fn place(environment: &str) -> String {
    let get = |name: &str| {
        let mut pairs = environment.split_whitespace().filter_map(|pair| pair.split_once('='));
        pairs.rfind(|(key, _)| *key == name).map(|(_, value)| value.to_owned())
    };
    match find_in(Variables(&get)) {
        Ok(Some(Found { launcher, place: Place { index, size, global } })) => {
            let global = global.unwrap_or(GlobalPlace { index, size });
            format!("{}: {index} of {size}, {} of {}", launcher.name, global.index, global.size)
        }
        Ok(None) => "alone".into(),
        Err(error) => error.to_string(),
    }
}

const SBATCH: &str =
    "SLURM_JOB_ID=9 SLURM_NTASKS=7 SLURM_TASKS_PER_NODE=2(x3),1 SLURM_PROCID=0 SLURM_LOCALID=0 SLURM_NODEID=0";
const STEP: &str = "SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=7 SLURM_STEP_NUM_NODES=4 SLURM_STEP_TASKS_PER_NODE=2(x3),1";
/// The second of two tasks, each of which has a machine.
const DAEMON: &str = "SLURM_JOB_ID=9 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 SLURM_STEP_TASKS_PER_NODE=1(x2) \
                      SLURM_PROCID=1 SLURM_LOCALID=0 SLURM_NODEID=1";
const TORCHRUN: &str = "LOCAL_RANK=1 LOCAL_WORLD_SIZE=3 RANK=4 WORLD_SIZE=6 GROUP_RANK=1 GROUP_WORLD_SIZE=2";
const OPEN_MPI: &str =
    "OMPI_COMM_WORLD_LOCAL_RANK=1 OMPI_COMM_WORLD_LOCAL_SIZE=3 OMPI_COMM_WORLD_RANK=4 OMPI_COMM_WORLD_SIZE=6";

#[test]
fn every_launcher_gives_a_place_on_the_machine_and_among_all_ranks() {
    for (launcher, environment) in [
        ("torchrun", TORCHRUN),
        ("torchrun", &format!("{TORCHRUN} LOCAL_RANK=0 CUDA_VISIBLE_DEVICES=1")),
        ("torchrun", "LOCAL_RANK=1 NODE_RANK=1 WORLD_SIZE=6 LOCAL_WORLD_SIZE=3"),
        ("DeepSpeed", "LOCAL_RANK=1 LOCAL_SIZE=3 RANK=4 WORLD_SIZE=6 CROSS_RANK=1 CROSS_SIZE=2"),
        ("Open MPI", OPEN_MPI),
        ("MVAPICH", &OPEN_MPI.replace("OMPI", "MV2")),
        ("MPICH or Intel MPI", "MPI_LOCALRANKID=1 MPI_LOCALNRANKS=3 PMI_RANK=4 PMI_SIZE=6"),
    ] {
        assert_eq!(place(environment), format!("{launcher}: 1 of 3, 4 of 6"));
        assert_eq!(place(&format!("{DAEMON} {environment}")), format!("{launcher}: 1 of 3, 4 of 6"));
        assert_eq!(place(&format!("{environment} {RANK}=0 {SIZE}=1")), "HIVEMEM_SIZE: 0 of 1, 0 of 1");
    }
    assert_eq!(place("LOCAL_RANK=1 NODE_RANK=0 WORLD_SIZE=2"), "Lightning: 1 of 2, 1 of 2");
}

#[test]
fn srun_may_give_machines_different_numbers_of_tasks() {
    let task = |more| place(&format!("{SBATCH} {STEP} {more}"));
    assert_eq!(task(""), "srun: 0 of 2, 0 of 7");
    assert_eq!(task("SLURM_NODEID=2 SLURM_PROCID=5 SLURM_LOCALID=1"), "srun: 1 of 2, 5 of 7");
    assert_eq!(task("SLURM_NODEID=3 SLURM_PROCID=6"), "srun: 0 of 1, 6 of 7");
    assert_eq!(task("SLURM_STEP_NUM_TASKS=3 SLURM_STEP_NUM_NODES=1"), "srun: 0 of 3, 0 of 3");
    assert!(task("SLURM_NODEID=4").contains("SLURM_STEP_TASKS_PER_NODE=2(x3),1, but nothing says"));
}

#[test]
fn a_batch_script_a_shell_and_a_world_of_one_are_alone() {
    let salloc = format!("{SBATCH} {STEP} SLURM_STEP_ID=4294967290 PMIX_RANK=0");
    for environment in
        ["", SBATCH, &salloc, "RANK=8", "LOCAL_RANK=-1", "LOCAL_RANK=0 WORLD_SIZE=1", "LOCAL_RANK=0 NODE_RANK=0"]
    {
        assert_eq!(place(environment), "alone", "{environment}");
    }
}

#[test]
fn variables_that_a_wrapper_has_copied_leave_the_launchers_place() {
    for copied in ["LOCAL_RANK=1 RANK=4 WORLD_SIZE=6 NODE_RANK=0", "LOCAL_RANK=1 LOCAL_WORLD_SIZE=3"] {
        assert!(place(&format!("{OPEN_MPI} {copied}")).ends_with(": 1 of 3, 4 of 6"), "{copied}");
    }
}

#[test]
fn a_world_of_one_that_no_launcher_set_does_not_hide_the_launcher() {
    for alone in ["LOCAL_RANK=0 LOCAL_WORLD_SIZE=1", "LOCAL_RANK=0 LOCAL_WORLD_SIZE=1 RANK=0 WORLD_SIZE=1"] {
        assert!(place(&format!("{OPEN_MPI} {alone}")).contains("Open MPI has started 6 ranks"), "{alone}");
        assert_eq!(place(&format!("{OPEN_MPI} {alone} {TORCHRUN_ID}=a")), "torchrun: 0 of 1, 0 of 1");
    }
}

#[test]
fn ranks_that_a_task_has_started_do_not_take_its_place() {
    let task = format!("{SBATCH} SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=1");
    assert_eq!(place(&task), "srun: 0 of 1, 0 of 1");
    assert_eq!(place(&format!("{task} LOCAL_RANK=0 NODE_RANK=0 WORLD_SIZE=2")), "Lightning: 0 of 2, 0 of 2");
    for own in ["RANK=0 WORLD_SIZE=2", "LOCAL_RANK=1"] {
        assert!(place(&format!("{task} {own}")).contains("nothing says which rank"), "{own}");
    }
}

#[test]
fn partial_signs_are_an_error_that_names_them_and_the_cure() {
    for (environment, sign) in [
        ("RANK=1 WORLD_SIZE=2", "WORLD_SIZE=2"),
        ("LOCAL_RANK=0", "LOCAL_RANK=0"),
        ("LOCAL_RANK=0 NODE_RANK=1 WORLD_SIZE=4", "WORLD_SIZE=4"),
        ("LOCAL_RANK=0 LOCAL_WORLD_SIZE=2 WORLD_SIZE=4", "WORLD_SIZE=4"),
        ("MPI_LOCALRANKID=0 MPI_LOCALNRANKS=2 PMI_ID=2", "PMI_ID=2"),
        ("PMI_RANK=0 PMI_SIZE=2", "PMI_SIZE=2"),
        ("PMIX_RANK=0", "PMIX_RANK=0"),
        ("SLURM_PROCID=1 SLURM_NTASKS=2", "SLURM_PROCID=1"),
        ("HIVEMEM_SIZE=2", "HIVEMEM_SIZE=2"),
    ] {
        let error = place(environment);
        assert!(error.contains(sign) && error.contains("LOCAL_WORLD_SIZE, RANK and WORLD_SIZE"), "{error}");
    }
    assert!(place(&format!("{TORCHRUN} RANK=6")).contains("rank 6 of 6 in all"));
}
