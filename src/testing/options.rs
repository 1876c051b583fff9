//! A test's options, and the faults that they inject.

use std::time::{Duration, Instant};
use std::{env, thread};

use crate::error::{Error, Result};
use crate::group::{Call, EnclosingTest, Faults, Group, GroupBuilder, RandomDelays, Rank};
use crate::ipc::Transport;
use crate::os::process;
use crate::os::sync::threads;

/// Long enough for the survivors of a failure to give their results on a busy machine.
const GRACE: Duration = Duration::from_secs(10);
const SEED: &str = "HIVEMEM_TEST_SEED";

/// A test's ranks, with options.
#[derive(Clone, Debug)]
#[must_use]
pub struct Ranks {
    size: usize,
    transport: Transport,
    timeout: Duration,
    kills: Vec<(usize, Duration)>,
    kills_at: Vec<(usize, u64)>,
    late_starts: Vec<(usize, Duration)>,
    seed: Option<u64>,
    longest_delay: Duration,
}

impl Ranks {
    /// `size` ranks on the shared transport, which have a minute.
    pub fn new(size: usize) -> Self {
        Self {
            size,
            transport: Transport::Shared,
            timeout: Duration::from_secs(60),
            kills: Vec::new(),
            kills_at: Vec::new(),
            late_starts: Vec::new(),
            seed: None,
            longest_delay: Duration::from_millis(50),
        }
    }

    /// The transport.
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// How long the ranks may take in all.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Kills a rank with SIGKILL, this long after all have started. It is an error if the ranks finish sooner.
    pub fn kill(mut self, rank: usize, after: Duration) -> Self {
        self.kills.push((rank, after));
        self
    }

    /// Kills a rank with SIGKILL as it comes to this collective of its own, counted from 1. It is an error if the ranks
    /// finish sooner.
    pub fn kill_at(mut self, rank: usize, collective: u64) -> Self {
        self.kills_at.push((rank, collective));
        self
    }

    /// Has a rank start its work this long after the others.
    pub fn delay(mut self, rank: usize, by: Duration) -> Self {
        self.late_starts.push((rank, by));
        self
    }

    /// Delays each rank at its start, after each collective, and around each message. The same seed gives the same
    /// delays. A test that sets none takes that in `HIVEMEM_TEST_SEED`, if there is one.
    pub fn random_delays(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// The longest of the [random delays](Self::random_delays). The default is 50 ms.
    pub fn longest_delay(self, longest_delay: Duration) -> Self {
        Self { longest_delay, ..self }
    }

    fn delays(&self) -> Result<Option<RandomDelays>> {
        let parse = |text: String| {
            text.trim()
                .parse()
                .map_err(|_| Error::bad_argument(format!("{SEED} must be a whole number, and is {text:?}")))
        };
        let from_outside = env::var(SEED).ok().filter(|text| !text.is_empty()).map(parse);
        let seed = self.seed.map(Ok).or(from_outside).transpose()?;
        Ok(seed.map(|seed| RandomDelays { seed, longest: self.longest_delay }))
    }

    /// The options of the group, if the test's are sound.
    pub(crate) fn group(&self) -> Result<GroupBuilder> {
        let group = Group::builder(self.size).transport(self.transport).grace(GRACE).deadline(self.timeout);
        group.checked_size()?;
        let timed = self.kills.iter().chain(&self.late_starts).map(|&(rank, _)| rank);
        if let Some(rank) = timed.chain(self.kills_at.iter().map(|&(rank, _)| rank)).find(|&rank| rank >= self.size) {
            return Err(Error::bad_argument(format!("there is no rank {rank} of {} to kill or delay", self.size)));
        }
        if self.kills_at.iter().any(|&(_, collective)| collective == 0) {
            return Err(Error::bad_argument("the collective at which to kill a rank is counted from 1"));
        }
        self.delays().map(|_| group.of_a_test())
    }

    /// Waits for the other ranks, and then starts this one's faults.
    pub(crate) fn disturb(&self, rank: &Rank) -> Result<()> {
        fn least_of<T: Copy + Ord>(rank: &Rank, all: &[(usize, T)]) -> Option<T> {
            all.iter().filter(|(index, _)| *index == rank.index()).map(|&(_, value)| value).min()
        }
        // Unlike a barrier of messages, this lets every rank through, however soon one of them dies.
        rank.meet_in_memory(Call::Other("the test's start"))?;
        if let Some(after) = least_of(rank, &self.kills) {
            threads::start("hivemem-kill", move || {
                thread::sleep(after);
                process::kill_current()
            })?;
        }
        let delays = self.delays()?;
        EnclosingTest { delays, timeout: self.timeout, start: Instant::now() }.make_current();
        thread::sleep(least_of(rank, &self.late_starts).unwrap_or_default());
        rank.state().inject(Faults { delays, kill_at: least_of(rank, &self.kills_at) });
        Ok(())
    }

    pub(super) fn is_to_kill(&self, rank: usize) -> bool {
        self.kills.iter().any(|kill| kill.0 == rank) || self.kills_at.iter().any(|kill| kill.0 == rank)
    }

    pub(super) fn kills_at_a_collective(&self) -> bool {
        !self.kills_at.is_empty()
    }

    /// The error of a group that has not failed, if one of its ranks was to be killed.
    pub(crate) fn missed_kill(&self) -> Option<Error> {
        let timed = self.kills.iter().map(|(rank, after)| format!("rank {rank} was to be killed after {after:?}"));
        let counted = self.kills_at.iter().map(|(rank, at)| format!("rank {rank} was to be killed at collective {at}"));
        let first = timed.chain(counted).next()?;
        Some(Error::bad_argument(format!("{first}, but it finished before that, so the fault went untested")))
    }

    /// A line that tells how to get the same random delays, or nothing.
    pub(crate) fn how_to_repeat(&self) -> String {
        let line = |RandomDelays { seed, .. }| {
            format!("The ranks had random delays from seed {seed}, which {SEED}={seed} repeats.\n")
        };
        self.delays().ok().flatten().map(line).unwrap_or_default()
    }
}
