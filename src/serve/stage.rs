//! A rank of a servable.

use std::cell::{Cell, Ref, RefCell};
use std::time::Duration;
use std::{env, fmt, slice};

use super::arrays::{Arrays, Kind};
use super::blocks::{Inbox, Outbox, tell};
use super::protocol::{self, Greeting, Order, Report};
use super::servable::{LONGEST_WAIT, Servable};
use super::signature::Signature;
use super::text;
use crate::dataset::{Client, Dataset};
use crate::error::{Error, Result};
use crate::group::{Group, Rank};
use crate::kernel::{DType, Element};
use crate::os::process::signals;
use crate::os::socket::address::Address;
use crate::os::socket::connection::Connection;

/// Tells a launched rank the number of its start, and after a space its server's address.
pub(super) const VARIABLE: &str = "HIVEMEM_SERVABLE";

/// A pipeline stage, as one of its ranks sees it.
pub struct Stage<'a> {
    group: &'a Rank,
    rank: Rank,
    index: usize,
    stages: usize,
    connection: Connection,
    client: RefCell<Option<Client>>,
    has_served: Cell<bool>,
}

/// Where a stage puts what the next one gets, or in the last stage, the answer.
pub struct Outputs(Option<Outbox>);

impl Outputs {
    /// Copies `values`, which are in row-major order, into shared memory. Only a stage's last rank is
    /// heard, and in the others this does nothing.
    pub fn put<T: Element>(&mut self, name: &str, shape: &[usize], values: &[T]) -> Result<()> {
        self.put_bytes(name, T::DTYPE, shape, bytemuck::cast_slice(values))
    }

    /// Like [`put`](Self::put), for elements as little-endian bytes.
    pub fn put_bytes(&mut self, name: &str, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<()> {
        self.0.as_mut().map_or(Ok(()), |outbox| outbox.put(name, Kind::Numbers(dtype), shape, &[bytes]))
    }

    /// Like [`put`](Self::put), for text.
    pub fn put_texts(&mut self, name: &str, shape: &[usize], texts: impl IntoIterator<Item: AsRef<str>>) -> Result<()> {
        self.0.as_mut().map_or(Ok(()), |outbox| outbox.put(name, Kind::Text, shape, &[&text::encode(texts)?]))
    }
}

impl Servable {
    /// Whether a server has [launched](Self::launch) this process, or one that started it, as a rank.
    pub fn is_rank() -> bool {
        env::var_os(VARIABLE).is_some()
    }

    /// Runs `body` as a rank of the server that [launched](Self::launch) this process, until that stops.
    /// The two must declare the same name, version, inputs, outputs, sizes and batch dimensions. The
    /// server's options are the ones that count.
    ///
    /// From here on `SIGTERM` and `SIGINT` do not end this process, so that its server can drain.
    pub fn join(&self, body: impl FnOnce(&Stage<'_>) -> Result<()>) -> Result<()> {
        let text = env::var(VARIABLE).unwrap_or_default();
        let (start, address) = text
            .split_once(' ')
            .and_then(|(start, address)| Some((start.parse().ok()?, address)))
            .ok_or_else(|| Error::bad_argument("no server has launched this process as a rank"))?;
        signals::ignore_termination();
        let group = Group::from_env()?.join_timeout(LONGEST_WAIT).join(&self.signature.name)?;
        let served = Address::parse(address).and_then(|address| run(&group, &self.signature, &address, start, body));
        served.map_err(|error| group.state().fail(error))?;
        group.leave()
    }
}

pub(super) fn run(
    group: &Rank,
    signature: &Signature,
    address: &Address,
    start: u64,
    body: impl FnOnce(&Stage<'_>) -> Result<()>,
) -> Result<()> {
    let greeting = Greeting::Rank { start, index: group.index(), signature: signature.clone() };
    let (connection, host): (_, Option<String>) = protocol::greet(address, &greeting)?;
    let index = group.index() / signature.ranks_per_stage();
    let rank = group.role(&format!("stage {index}"))?;
    let client = host.map(|host| agree_on_a_generation(group, Client::attach(&host))).transpose()?.into();
    let stage =
        Stage { group, rank, index, stages: signature.stage_size, connection, client, has_served: false.into() };
    body(&stage)?;
    if stage.has_served.get() { Ok(()) } else { Err(Error::bad_argument("its function returned without serving")) }
}

/// A collective. A reload may come between two ranks' calls to the host, and they then call again.
fn agree_on_a_generation(group: &Rank, mut client: Result<Client>) -> Result<Client> {
    loop {
        let ids = group.share("the choice of a generation", client.as_ref().map(Client::id).map_err(Error::clone))?;
        if ids.iter().all(|&id| id == ids[0]) {
            return client;
        }
        client = client.and_then(refreshed);
    }
}

fn refreshed(mut client: Client) -> Result<Client> {
    client.refresh().map(|_| client)
}

impl Stage<'_> {
    /// The stage's number, from 0.
    pub fn index(&self) -> usize {
        self.index
    }

    /// This process among the stage's ranks, whose collectives wait for no other stage.
    pub fn rank(&self) -> &Rank {
        &self.rank
    }

    /// This process among all ranks. Its collectives are for loading, since stages serve different
    /// batches at a time.
    pub fn group(&self) -> &Rank {
        self.group
    }

    /// The dataset of the host that the servable [follows](Servable::follow). One batch finds the same
    /// generation in every rank of every stage.
    pub fn dataset(&self) -> Result<Dataset> {
        self.followed().map(|client| client.dataset().clone())
    }

    /// The number of that generation.
    pub fn generation(&self) -> Result<u64> {
        self.followed().map(|client| client.generation())
    }

    pub(crate) fn client(&self) -> Option<Ref<'_, Client>> {
        Ref::filter_map(self.client.borrow(), Option::as_ref).ok()
    }

    fn followed(&self) -> Result<Ref<'_, Client>> {
        self.client().ok_or_else(|| Error::bad_argument("the servable follows no host"))
    }

    /// Says that this rank is ready, and runs `function` on each batch until the server stops.
    ///
    /// Every rank of the first stage gets the requests' inputs, and every rank of a later one what the
    /// last rank of the stage before has put. If any rank gives an error, the batch is run again in
    /// halves, until the requests that cause it fail alone. A rank that gives an error while others of
    /// its stage go on to a collective fails the group, which is then restarted.
    ///
    /// [`Error::invalid`] blames the request, and so does an ID of the request's own that is out of range or
    /// [unknown](crate::Names::numbers). Any other mistake is the model's, and an HTTP status of 500.
    pub fn serve(&self, mut function: impl FnMut(&Arrays, &mut Outputs) -> Result<()>) -> Result<()> {
        self.group.state().check_process()?;
        if self.has_served.replace(true) {
            return Err(Error::bad_argument("a rank serves only once"));
        }
        let (server, size) = (slice::from_ref(&self.connection), self.rank.size());
        let readers = if self.index + 1 == self.stages { 1 } else { size };
        let mut outputs = Outputs((self.rank.index() + 1 == size).then(|| Outbox::new(readers)));
        let mut inbox = Inbox::default();
        tell(server, Report::Ready)?;
        loop {
            match inbox.hear(&self.connection, Duration::MAX)? {
                Order::Run(number, placed) => {
                    let mut outcome = function(&inbox.take(placed)?, &mut outputs);
                    if size > 1 {
                        // Once the group has failed, an error only echoes that.
                        if let (Err(error), Ok(())) = (&outcome, self.group.check()) {
                            tell(server, Report::Failing(number, error.clone()))?;
                        }
                        outcome = self.rank.agree("the end of a batch", outcome);
                    }
                    self.group.check()?;
                    match (&mut outputs.0, outcome) {
                        (None, _) => {}
                        (Some(outbox), Ok(())) => outbox.send(server, |placed| Report::Done(Ok(placed)))?,
                        (Some(outbox), Err(error)) => {
                            outbox.withdraw();
                            tell(server, Report::Done(Err(error)))?;
                        }
                    }
                }
                Order::Refresh => {
                    let current = self.followed().map(|client| client.clone());
                    match agree_on_a_generation(self.group, current.and_then(refreshed)) {
                        Ok(client) => drop(self.client.replace(Some(client))),
                        Err(error) => tracing::warn!(%error, "a servable stays on the generation that it has"),
                    }
                    self.group.check()?;
                    tell(server, Report::Ready)?;
                }
                Order::Stop => return Ok(()),
            }
        }
    }
}

impl fmt::Debug for Stage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stage({} of {}, rank {} of {})", self.index, self.stages, self.rank.index(), self.rank.size())
    }
}

impl fmt::Debug for Outputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Outputs").finish_non_exhaustive()
    }
}
