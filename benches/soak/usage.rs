//! Whether a process's memory, mappings and descriptors stay flat.

use std::fmt;
use std::time::{Duration, Instant};

use hivemem::{Error, Result};
use procfs::ProcResult;
use procfs::process::Process;
use serde::{Deserialize, Serialize};

/// Resident bytes, mappings and descriptors.
type Reading = [i64; 3];

/// What the allocator's and the threads' caches may add.
const ALLOWED: Reading = [4 << 20, 16, 0];

pub struct Usage {
    readings: Vec<Reading>,
    due: Instant,
}

/// The medians of the second and of the last tenth of the readings. The first tenth warms up.
#[derive(Serialize, Deserialize)]
pub struct Growth([Reading; 2]);

fn read() -> ProcResult<Reading> {
    let me = Process::myself()?;
    Ok([me.status()?.vmrss.unwrap_or(0) as i64 * 1024, me.maps()?.len() as i64, me.fd_count()? as i64])
}

impl Usage {
    pub fn new() -> Self {
        Self { readings: Vec::new(), due: Instant::now() }
    }

    /// Takes a reading, though at most one a second.
    pub fn note(&mut self) -> Result<()> {
        if Instant::now() >= self.due {
            self.readings.push(read().map_err(Error::other)?);
            self.due = Instant::now() + Duration::from_secs(1);
        }
        Ok(())
    }

    /// It fails if there is more than is allowed.
    pub fn growth(&self) -> Result<Growth> {
        let (count, tenth) = (self.readings.len(), self.readings.len() / 10);
        if tenth == 0 {
            return Err(Error::other("the run is too short to tell whether memory grows"));
        }
        let medians = |readings: &[Reading]| {
            [0, 1, 2].map(|kind| *Vec::from_iter(readings.iter().map(|all| all[kind])).select_nth_unstable(tenth / 2).1)
        };
        let [early, late] = [&self.readings[tenth..2 * tenth], &self.readings[count - tenth..]].map(medians);
        if (0..3).any(|kind| late[kind] - early[kind] > ALLOWED[kind]) {
            return Err(Error::other(format!("it has grown: {}", Growth([early, late]))));
        }
        Ok(Growth([early, late]))
    }
}

impl Growth {
    pub fn added_bytes(&self) -> i64 {
        self.0[1][0] - self.0[0][0]
    }
}

impl fmt::Display for Growth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([early, late], mib) = (self.0, |bytes: i64| bytes as f64 / f64::from(1 << 20));
        write!(f, "{:.1} to {:.1} MiB, ", mib(early[0]), mib(late[0]))?;
        write!(f, "{} to {} mappings, {} to {} descriptors", early[1], late[1], early[2], late[2])
    }
}
