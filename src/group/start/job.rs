//! Joining the other ranks of a launcher's job, with no name.

use std::env;

use super::builder::GroupBuilder;
use crate::error::{Error, Result};
use crate::group::environment::{self, Found, IF_ALONE, Placement};
use crate::group::rank::Rank;
use crate::group::shared::global_place::GlobalPlace;
use crate::os::socket::address::Address;

impl GroupBuilder {
    /// Like [`Group::join_job`](crate::Group::join_job), with these options.
    pub fn join_job(&self) -> Result<Rank> {
        let place = self.place()?;
        let is_alone = self.size == 1 && place.global.is_none_or(|global| global.size == 1);
        if is_alone || place.group.is_some() {
            // A job of one task may run several programs at once, and each is then a group.
            return self.join(Address::fresh("alone").text());
        }
        let job = place.unnamed_job()?;
        // The coordinator compares the whole text, so two jobs with one checksum do not mix.
        let name = format!("job-{:08x}", crc32fast::hash(job.as_bytes()));
        let mut options = self.clone();
        options.placement = Some(Placement { job, ..place.clone() });
        options.join(&name).map_err(|error| match error {
            Error::AlreadyExists { what, .. } => Error::AlreadyExists {
                what,
                cure: Some(format!("this may be a child of its rank 0, which inherits the variables; {IF_ALONE}")),
            },
            error => error,
        })
    }
}

/// What a launcher says of the job that this process is in.
#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// The number of ranks on all machines.
    pub global_size: usize,
    /// Lightning's first rank runs the program up to `Trainer.fit` before it starts the others, or knows of them.
    pub is_lightning: bool,
    /// The user has set the variables that keep the process out of any job.
    pub is_alone_by_choice: bool,
}

/// This process's job, or `None` if nothing suggests that there is one. Signs that do not settle it are an error.
pub fn launched_job() -> Result<Option<Job>> {
    Ok(environment::find()?.map(|Found { launcher, place }| Job {
        global_size: place.global_size(),
        is_lightning: launcher.is_lightning(),
        is_alone_by_choice: launcher.is_ours() && place.size == 1 && env::var_os(environment::GROUP).is_none(),
    }))
}

/// Gives a rank that the program has chosen its place among the ranks of all machines.
pub fn place_among_machines(mut options: GroupBuilder, index: usize, size: usize) -> GroupBuilder {
    if let Some(place) = &mut options.placement {
        place.global = Some(GlobalPlace { index, size });
    }
    options
}
