//! Starting a servable, and the handle of one that runs.

use std::fmt;
use std::os::fd::AsFd;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use super::caller::Caller;
#[cfg(feature = "http")]
use super::http::Http;
use super::servable::{LONGEST_WAIT, Servable};
use super::stage::Stage;
use super::state::{Event, Phase, ServerState};
use super::supervisor::Supervisor;
use super::{engine, listener};
use crate::dataset::Client;
use crate::error::{Error, Result};
use crate::os::memory::budget;
use crate::os::process::signals::Termination;
use crate::os::ready::{self, Stop};
use crate::os::socket::address::Address;
use crate::os::socket::background::Background;
use crate::os::socket::connection::Listener;
use crate::os::sync::futex::Stopwatch;
use crate::os::sync::interrupt::Interrupts;

/// How often a followed host is asked for its generation, and a signal looked for.
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A servable that runs, on threads of this process. Dropping it [stops](Self::stop) it.
pub struct Server {
    state: Arc<ServerState>,
    // They end in this order, so that every answer still finds its way out.
    engine: Background,
    #[cfg(feature = "http")]
    http: Option<Http>,
    _listener: Background,
    _follower: Option<Background>,
}

impl Servable {
    /// Starts the server, with ranks that are forked, and waits until it is ready. Each rank runs `body`,
    /// which loads its part of the model and then calls [`Stage::serve`].
    ///
    /// Ranks share the tensors and datasets that exist now, after a restart too. The calling process must
    /// have one thread, and has more from then on.
    pub fn fork(&self, body: impl FnMut(&Stage<'_>) -> Result<()>) -> Result<Server> {
        let address = self.check()?;
        self.start(Supervisor::fork(self, &address, body)?, address)
    }

    /// Like [`fork`](Self::fork), for a program that has threads, or ranks that are other programs. Each
    /// rank runs the command that `command` gives for its index, and that calls [`join`](Self::join).
    pub fn launch(&self, command: impl FnMut(usize) -> Result<Command> + Send + 'static) -> Result<Server> {
        if Self::is_rank() {
            return Err(Error::bad_argument("a servable's rank went on to launch in its turn; have it join instead"));
        }
        let address = self.check()?;
        self.start(Supervisor::launch(self, &address, command)?, address)
    }

    fn start(&self, supervisor: Supervisor, address: Address) -> Result<Server> {
        // Callers, HTTP connections, and what a launcher holds for each rank.
        budget::allow_descriptors(4096 + 12 * self.signature.rank_size as u64);
        let socket = Listener::bind(&address)?;
        let state = Arc::new(ServerState::new(self, address)?);
        #[cfg(feature = "http")]
        let http = self.http.port.map(|port| Http::start(state.clone(), port)).transpose()?;
        let [for_listener, for_follower, for_engine] = [(); 3].map(|()| state.clone());
        let start_following = |host| Background::start("hivemem-follow", move |stop| follow(&for_follower, host, stop));
        let server = Server {
            _listener: Background::start("hivemem-calls", move |stop| listener::listen(&for_listener, socket, stop))?,
            _follower: self.host.clone().map(start_following).transpose()?,
            engine: Background::start("hivemem-serve", move |stop| engine::run(&for_engine, supervisor, stop))?,
            #[cfg(feature = "http")]
            http,
            state,
        };
        let (mut stopwatch, mut interrupts) = (Stopwatch::start(), Interrupts::default());
        loop {
            match server.state.phase_after(POLL_INTERVAL, |phase| matches!(phase, Phase::Starting)) {
                Phase::Starting => interrupts.check(stopwatch.read())?,
                Phase::Ended(Err(error)) => return Err(error),
                _ => return Ok(server),
            }
        }
    }
}

/// Tells the engine of each generation. While the host is away, the ranks keep what they have.
fn follow(state: &ServerState, host: String, stop: &Stop) {
    let mut known = None;
    while ready::wait(&[stop.as_fd()], POLL_INTERVAL).is_ok_and(|ready| ready.is_empty()) {
        if Client::current_id(&host).is_ok_and(|id| known.replace(id) != Some(id)) {
            state.notify_engine(Event::Reloaded);
        }
    }
}

impl Server {
    /// The way to call it from this process.
    pub fn caller(&self) -> Caller {
        Caller::new(self.state.address.clone())
    }

    /// Where it serves HTTP, if it does.
    #[cfg(feature = "http")]
    pub fn http_address(&self) -> Option<std::net::SocketAddr> {
        self.http.as_ref().map(|http| http.address)
    }

    /// Waits for `timeout`, unless the server gives up restarting its ranks, and then fails with why.
    pub fn wait_for(&self, timeout: Duration) -> Result<()> {
        self.check_process()?;
        match self.state.phase_after(timeout.min(LONGEST_WAIT), |phase| !matches!(phase, Phase::Ended(_))) {
            Phase::Ended(outcome) => outcome,
            _ => Ok(()),
        }
    }

    /// Serves until `SIGTERM` or `SIGINT`, and then [stops](Self::stop). The same signal again ends the process.
    pub fn run(self) -> Result<()> {
        let termination = Termination::catch();
        while !termination.has_come() {
            self.wait_for(POLL_INTERVAL)?;
        }
        self.stop()
    }

    /// Drains: it refuses new requests, answers those that it has, and then ends the ranks. It fails if
    /// the server had given up.
    pub fn stop(self) -> Result<()> {
        self.check_process()?;
        drop(self.engine);
        match self.state.phase_after(Duration::ZERO, |_| false) {
            Phase::Ended(outcome) => outcome,
            _ => Ok(()),
        }
    }

    fn check_process(&self) -> Result<()> {
        let is_own = self.engine.runs_here();
        is_own
            .then_some(())
            .ok_or_else(|| Error::bad_argument("only the process that started a server can run or stop it"))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Server").field(&self.state.address.text()).finish()
    }
}
