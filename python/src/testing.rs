//! The faults of a test, and its deadline.

use hivemem::binding::{self, invalid, seconds};
use hivemem::testing::Ranks;
use pyo3::prelude::*;

use crate::call::released;
use crate::convert::count;
use crate::error::Result;
use crate::rank::Rank;

#[pyclass(frozen, module = "hivemem._native")]
pub struct Faults(Ranks);

#[pymethods]
impl Faults {
    #[new]
    fn new(size: i64, seed: Option<i128>, longest_delay: Option<f64>, kills: Vec<(i64, i64)>) -> Result<Self> {
        let mut ranks = Ranks::new(count("the number of ranks", size)?);
        if let Some(seed) = seed {
            let out_of_range = |_| invalid(format!("a seed is from 0 to 2^64 - 1, unlike {seed}"));
            ranks = ranks.random_delays(seed.try_into().map_err(out_of_range)?);
        }
        if let Some(longest) = longest_delay {
            ranks = ranks.longest_delay(seconds(longest, "the longest delay")?);
        }
        for (rank, collective) in kills {
            ranks = ranks.kill_at(count("a rank", rank)?, count("a collective's number", collective)? as u64);
        }
        Ok(binding::check_test(&ranks).map(|()| Self(ranks))?)
    }

    fn inject(&self, py: Python, rank: &Rank) -> Result<()> {
        rank.run(py, |rank| binding::inject_faults(&self.0, rank))
    }

    fn missed_kill(&self) -> Option<String> {
        binding::missed_kill(&self.0).map(|error| error.to_string())
    }

    fn how_to_repeat(&self) -> String {
        binding::how_to_repeat(&self.0)
    }
}

/// The message of the group's error, and the ranks that were waiting for nothing.
#[pyfunction]
pub fn expire_group(py: Python, name: &str, deadline: f64) -> Result<(String, Vec<usize>)> {
    let (error, busy) = released(py, || Ok(binding::expire_group(name, seconds(deadline, "the deadline")?)?))?;
    Ok((error.to_string(), busy))
}
