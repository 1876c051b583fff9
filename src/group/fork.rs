//! Starting ranks by fork.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::line::Line;
use super::member::Member;
use super::supervisor::{Start, Supervisor, run_rank};
use super::{GroupBuilder, Launched, Rank};
use crate::error::{Context, Result};
use crate::ipc::value;
use crate::os::memory::segment::Shared;
use crate::os::process::child::{Forked, Forker};
use crate::os::socket::connection::Connection;

impl GroupBuilder {
    /// Like [`Group::fork`](super::Group::fork), with these options.
    pub fn fork<T: Serialize + DeserializeOwned>(&self, mut body: impl FnMut(Rank) -> Result<T>) -> Result<Vec<T>> {
        // What the closure owns, such as a temporary folder, outlasts the ranks.
        self.fork_ranks(&mut body)?.finish(Duration::MAX)?.all(value::decode)
    }

    /// Forks ranks that are then supervised as launched ones are.
    pub(crate) fn fork_launched(&self, body: &mut impl FnMut(Rank) -> Result<()>) -> Result<Launched> {
        self.fork_ranks(body).map(Launched::new)
    }

    fn fork_ranks<T: Serialize + DeserializeOwned>(
        &self,
        body: &mut impl FnMut(Rank) -> Result<T>,
    ) -> Result<Supervisor> {
        let mut supervisor = Supervisor::new(self, Start::Fork)?;
        let forker = Forker::new()?;
        let world = supervisor.coordinator.world.clone();
        let (welcome, exchange) = supervisor.coordinator.welcome(None)?;
        let exchange =
            exchange.map(|segment| Shared::map(segment.try_clone_to_owned().cannot("start a group")?)).transpose()?;
        for index in 0..world.size {
            let [near, far] = Connection::pair()?;
            let grants = supervisor.coordinator.endpoints.inherited_grants(index)?;
            match forker.fork()? {
                Forked::Parent(child) => supervisor.adopt(child, Some(near)),
                Forked::Child(child) => child.run(|| {
                    // This closes the child's copies, and harms neither its siblings nor the name.
                    drop((supervisor, near));
                    let line = Line::new(far, Some(grants), welcome.timeout);
                    // By reference: what the closure owns is dropped once, by the supervisor.
                    run_rank(&Arc::new(Member::new(index, world, line, &welcome, exchange)), body);
                }),
            }
        }
        Ok(supervisor)
    }
}
