//! What the environment says of this process's place. Signs of a launcher that do not settle it are an error.

mod launchers;
mod place;
mod slurm;
#[cfg(test)]
mod tests;
mod variables;

use self::launchers::{LAUNCHERS, Launcher};
use self::place::Place;
pub(super) use self::variables::{GROUP, IF_ALONE, MACHINE, MACHINES, RANK, SIZE};
use self::variables::{TORCHRUN_ID, Variables, unsettled};
use super::shared::global_place::GlobalPlace;
use crate::error::{Error, Result};
use crate::os::process::ancestors;

/// Variables that show a process to be one of several, unless they are 1.
const SIZES: [&str; 6] =
    [SIZE, "WORLD_SIZE", "LOCAL_WORLD_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE", "MPI_LOCALNRANKS"];

/// A process's place, and what its launcher says of the job.
#[derive(Clone, Debug, Default)]
pub(super) struct Placement {
    pub index: usize,
    /// `None` where all ranks are on this machine.
    pub global: Option<GlobalPlace>,
    /// `None` for a place that the program chose.
    pub launcher: Option<&'static Launcher>,
    /// What tells the job's ranks on this machine from those of any other. It may be empty.
    pub job: String,
    /// The group of a launcher that coordinates.
    pub group: Option<String>,
}

/// The launcher that started a process, and the place that it gave.
#[derive(Debug)]
pub(super) struct Found {
    pub launcher: &'static Launcher,
    pub place: Place,
}

/// This process's launcher, or `None` if nothing suggests that there are other ranks.
pub(super) fn find() -> Result<Option<Found>> {
    find_in(Variables::OWN)
}

fn find_in(variables: Variables) -> Result<Option<Found>> {
    for (at, launcher) in LAUNCHERS.iter().enumerate() {
        let Some(mut place) = (launcher.read)(variables)? else { continue };
        if launcher.is_ours() {
            place.global = among_launches(variables, place)?;
            return place.checked(launcher.name).map(|place| Some(Found { launcher, place }));
        }
        if place.global.is_none() {
            // A wrapper script may have copied just the local numbers from the true launcher's variables.
            let outer = LAUNCHERS[at + 1..].iter().filter_map(|outer| (outer.read)(variables).ok().flatten());
            let mut alike = outer.filter(|outer| (outer.index, outer.size) == (place.index, place.size));
            place.global = alike.find_map(|outer| outer.global);
        }
        if !has_started_more_ranks(variables, place) {
            refuse_left_over(variables, place, &LAUNCHERS[at..])?;
            return place.checked(launcher.name).map(|place| Some(Found { launcher, place }));
        }
    }
    match signs_of_other_ranks(variables) {
        signs if signs.is_empty() => Ok(None),
        signs => Err(unsettled(&variables.list(&signs))),
    }
}

/// Which task this process is of another launcher's job. The ranks of all that those tasks launch are one job too.
pub(super) fn own_task() -> GlobalPlace {
    let alone = GlobalPlace { index: 0, size: 1 };
    if Variables::OWN.has(RANK) && Variables::OWN.has(SIZE) {
        return alone;
    }
    LAUNCHERS.iter().find_map(|launcher| (launcher.read)(Variables::OWN).ok()??.global).unwrap_or(alone)
}

/// The place of a rank of `hivemem launch` among those of all tasks, each of which is taken to launch as many.
fn among_launches(variables: Variables, place: Place) -> Result<Option<GlobalPlace>> {
    if !variables.has(GROUP) {
        return Ok(None);
    }
    let Some((machine, machines)) = variables.number(MACHINE)?.zip(variables.number(MACHINES)?) else {
        return Ok(None);
    };
    let index = machine.saturating_mul(place.size).saturating_add(place.index);
    Ok((machines > 1).then_some(GlobalPlace { index, size: machines.saturating_mul(place.size) }))
}

/// Refuses torch's variables for a world of one that no launcher set, as an image or a pod may have them, where they
/// would hide a launcher of several ranks. `launchers` begins with the one that gave `place`.
fn refuse_left_over(variables: Variables, place: Place, launchers: &[Launcher]) -> Result<()> {
    if place.global_size() > 1 || launchers[0].index != "LOCAL_RANK" || variables.has(TORCHRUN_ID) {
        return Ok(());
    }
    for outer in &launchers[1..] {
        if let Ok(Some(other)) = (outer.read)(variables)
            && other.global_size() > 1
        {
            return Err(Error::bad_argument(format!(
                "{} has started {} ranks, and this one has {} as if it were alone; unset those to join the others, or \
                 {IF_ALONE}",
                outer.name,
                other.global_size(),
                variables.list(&["LOCAL_RANK", "LOCAL_WORLD_SIZE", "LOCAL_SIZE", "RANK", "WORLD_SIZE"])
            )));
        }
    }
    Ok(())
}

/// Whether torch's variables count more ranks than `place` does. The process that had that place has then started
/// ranks of its own, which have only inherited it.
fn has_started_more_ranks(variables: Variables, place: Place) -> bool {
    let has_more_in_all = variables.if_number("WORLD_SIZE").is_some_and(|size| size > place.global_size());
    has_more_in_all || place.size == 1 && variables.if_number("LOCAL_RANK").is_some_and(|index| index > 0)
}

fn signs_of_other_ranks(variables: Variables) -> Vec<&'static str> {
    let is_above = |name, most| variables.if_number(name).is_some_and(|number| number > most);
    let mut signs = Vec::from_iter(SIZES.into_iter().filter(|name| is_above(name, 1)));
    signs.extend(["SLURM_PROCID", "SLURM_LOCALID"].into_iter().filter(|name| is_above(name, 0)));
    let mut indices = vec![RANK];
    // Lightning leaves LOCAL_RANK and NODE_RANK behind when it is done, and takes WORLD_SIZE away.
    let is_left_over = variables.if_number("NODE_RANK") == Some(0) && !is_above("LOCAL_RANK", 0);
    if variables.if_number("WORLD_SIZE") != Some(1) && !is_left_over {
        indices.push("LOCAL_RANK");
    }
    // Slurm gives these to an interactive shell too.
    if !variables.has("SLURM_JOB_ID") {
        signs.extend(is_above("PMI_SIZE", 1).then_some("PMI_SIZE"));
        indices.extend(["PMIX_RANK", "PALS_RANKID"]);
    }
    signs.extend(indices.into_iter().filter(|name| variables.if_number(name).is_some()));
    signs
}

/// This process's place, and the group's size.
pub(super) fn read() -> Result<(Placement, usize)> {
    let Some(Found { launcher, place }) = find()? else {
        return Err(Error::bad_argument(format!(
            "nothing says which rank this is; start it with `hivemem launch`, torchrun, srun or mpirun, \
             or set {RANK} and {SIZE}"
        )));
    };
    let placement = Placement {
        index: place.index,
        global: place.global,
        launcher: Some(launcher),
        job: (launcher.job)(Variables::OWN),
        group: if launcher.is_ours() { Variables::OWN.text(GROUP) } else { None },
    };
    Ok((placement, place.size))
}

impl Placement {
    /// What tells this job from any other where the program gives no name. It may rest on who the launcher's process
    /// is, which a rank in a container can mistake, so a group with a name does without that.
    pub fn unnamed_job(&self) -> Result<String> {
        let no_name =
            |cause: &str| Error::bad_argument(format!("{cause}; give the group a name that no other job has"));
        let launcher = self.launcher.ok_or_else(|| no_name("no launcher chose this rank"))?;
        let mut jobs = vec![self.job.clone()];
        let may_be_copied = launcher.index == "LOCAL_RANK" && !Variables::OWN.has(TORCHRUN_ID);
        if self.job.is_empty() || may_be_copied {
            // The variables may be a wrapper script's, with one address for every job, under a launcher that does say
            // which job it is.
            let at_work = LAUNCHERS.iter().filter(|other| matches!((other.read)(Variables::OWN), Ok(Some(_))));
            jobs.extend(at_work.map(|other| (other.job)(Variables::OWN)));
        }
        jobs.retain(|job| !job.is_empty());
        if jobs.is_empty() || launcher.jobs_look_alike {
            let hidden = || no_name(&format!("{} does not say which job this is, and is out of sight", launcher.name));
            jobs.push(ancestors::identity_of_launcher(launcher.index).ok_or_else(hidden)?);
        }
        Ok(jobs.join(" "))
    }
}
