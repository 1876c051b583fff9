//! Starting ranks by fork.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::builder::GroupBuilder;
use super::launch::Launched;
use super::within_test::EnclosingTest;
use crate::error::{Context, Result};
use crate::group::coordinator::supervisor::{Outcome, Start, Supervisor};
use crate::group::rank::{CoordinatorClient, Faults, Rank, RankState, run_rank};
use crate::group::shared::call::Call;
use crate::ipc::value;
use crate::os::memory::segment::Shared;
use crate::os::process::child::{Forked, Forker};
use crate::os::socket::connection::Connection;

impl GroupBuilder {
    /// Like [`Group::fork`](crate::Group::fork), with these options.
    pub fn fork<T: Serialize + DeserializeOwned>(&self, mut body: impl FnMut(Rank) -> Result<T>) -> Result<Vec<T>> {
        // What the closure owns, such as a temporary folder, outlasts the ranks.
        let Some(test) = EnclosingTest::current() else { return self.fork_for_outcome(&mut body)?.all(value::decode) };
        let deadline = self.limits.deadline.unwrap_or(Duration::MAX).min(test.deadline());
        let mut delayed = |rank: Rank| {
            if test.delays.is_some() {
                rank.meet_in_memory(Call::Other("the test's start"))?;
                rank.state().inject(Faults { delays: test.delays, kill_at: None });
            }
            body(rank)
        };
        self.clone().deadline(deadline).of_a_test().fork_for_outcome(&mut delayed)?.all(value::decode)
    }

    pub(crate) fn fork_for_outcome<T: Serialize + DeserializeOwned>(
        &self,
        body: &mut impl FnMut(Rank) -> Result<T>,
    ) -> Result<Outcome> {
        self.fork_ranks(body)?.finish()
    }

    /// Forks ranks that are then supervised as launched ones are.
    pub(crate) fn fork_launched(&self, body: &mut impl FnMut(Rank) -> Result<()>) -> Result<Launched> {
        self.fork_ranks(body).map(Launched::new)
    }

    fn fork_ranks<T: Serialize + DeserializeOwned>(
        &self,
        body: &mut impl FnMut(Rank) -> Result<T>,
    ) -> Result<Supervisor> {
        let mut supervisor = self.supervisor(Start::Fork)?;
        let forker = Forker::new()?;
        let control = supervisor.coordinator.control.clone();
        let (welcome, exchange) = supervisor.coordinator.welcome(None)?;
        let exchange =
            exchange.map(|segment| Shared::map(segment.try_clone_to_owned().cannot("start a group")?)).transpose()?;
        for index in 0..control.size {
            let [near, far] = Connection::pair()?;
            let grants = supervisor.coordinator.endpoints.inherited_grants(index)?;
            match forker.fork()? {
                Forked::Parent(child) => supervisor.adopt(child, Some(near)),
                Forked::Child(child) => child.run(|| {
                    // This closes the child's copies, and harms neither its siblings nor the name.
                    drop((supervisor, near));
                    let client = CoordinatorClient::new(far, Some(grants), welcome.timeout);
                    // By reference: what the closure owns is dropped once, by the supervisor.
                    run_rank(&Arc::new(RankState::new(index, control, client, &welcome, exchange)), body);
                }),
            }
        }
        Ok(supervisor)
    }
}
