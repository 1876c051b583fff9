//! Declaring a servable.

#[cfg(feature = "http")]
use std::net::IpAddr;
#[cfg(feature = "http")]
use std::net::Ipv4Addr;
use std::time::Duration;

use super::arrays::Kind;
use super::signature::{Field, Signature};
use crate::error::{Error, Result};
use crate::ipc::Transport;
use crate::kernel::DType;
use crate::os::socket::address::Address;

/// No wait is longer, so that adding one to the time cannot overflow.
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(365 * 24 * 3600);

/// A model's declaration, and the options of its server. Its rules are checked at the start.
#[derive(Clone, Debug)]
#[must_use]
pub struct Servable {
    pub(super) signature: Signature,
    pub(super) address: Option<String>,
    pub(super) host: Option<String>,
    pub(super) transport: Transport,
    pub(super) max_batch_size: usize,
    pub(super) max_wait: Duration,
    pub(super) max_queue: usize,
    pub(super) max_queue_bytes: usize,
    pub(super) timeout: Duration,
    pub(super) batch_timeout: Duration,
    pub(super) start_timeout: Duration,
    pub(super) max_restarts: usize,
    pub(super) max_backoff: Duration,
    #[cfg(feature = "http")]
    pub(super) http: HttpOptions,
}

#[cfg(feature = "http")]
#[derive(Clone, Copy, Debug)]
pub(super) struct HttpOptions {
    pub port: Option<u16>,
    pub ip: IpAddr,
    pub max_body: usize,
    pub timeout: Duration,
}

impl Servable {
    /// A servable of one rank and one stage. Its name has up to 80 ASCII letters, digits, and any of `_-.`.
    pub fn new(name: &str) -> Self {
        Self {
            signature: Signature {
                name: name.into(),
                version: 1,
                inputs: Vec::new(),
                outputs: Vec::new(),
                rank_size: 1,
                stage_size: 1,
                with_batch_dim: true,
                without_batch_dim_inputs: Vec::new(),
            },
            address: None,
            host: None,
            transport: Transport::Shared,
            max_batch_size: 256,
            max_wait: Duration::ZERO,
            max_queue: 1024,
            max_queue_bytes: 1 << 30,
            timeout: Duration::from_secs(60),
            batch_timeout: Duration::from_secs(5 * 60),
            start_timeout: Duration::from_secs(30 * 60),
            max_restarts: 10,
            max_backoff: Duration::from_secs(5),
            #[cfg(feature = "http")]
            http: HttpOptions {
                port: None,
                ip: Ipv4Addr::LOCALHOST.into(),
                max_body: 64 << 20,
                timeout: Duration::from_secs(30),
            },
        }
    }

    /// The version, from 1, which is the default.
    pub fn version(mut self, version: u64) -> Self {
        self.signature.version = version;
        self
    }

    /// Adds an input. Its shape leaves out the batch dimension, and has -1 for an axis of any length.
    pub fn input(mut self, name: &str, dtype: DType, shape: impl IntoIterator<Item = i64>) -> Self {
        self.signature.inputs.push(Field::new(name, Kind::Numbers(dtype), shape));
        self
    }

    /// Adds an output, whose shape is written as an [input's](Self::input).
    pub fn output(mut self, name: &str, dtype: DType, shape: impl IntoIterator<Item = i64>) -> Self {
        self.signature.outputs.push(Field::new(name, Kind::Numbers(dtype), shape));
        self
    }

    /// Adds an [input](Self::input) whose elements are text, which HTTP has as `BYTES`.
    pub fn text_input(mut self, name: &str, shape: impl IntoIterator<Item = i64>) -> Self {
        self.signature.inputs.push(Field::new(name, Kind::Text, shape));
        self
    }

    /// Adds an [output](Self::output) whose elements are text.
    pub fn text_output(mut self, name: &str, shape: impl IntoIterator<Item = i64>) -> Self {
        self.signature.outputs.push(Field::new(name, Kind::Text, shape));
        self
    }

    /// The number of ranks in all, which is a multiple of the number of stages.
    pub fn rank_size(mut self, ranks: usize) -> Self {
        self.signature.rank_size = ranks;
        self
    }

    /// The number of stages. Each is a contiguous block of ranks.
    pub fn stage_size(mut self, stages: usize) -> Self {
        self.signature.stage_size = stages;
        self
    }

    /// Whether inputs and outputs have a first axis along which requests are joined into batches, as
    /// they do by default. If not, each request is a batch.
    pub fn with_batch_dim(mut self, with_batch_dim: bool) -> Self {
        self.signature.with_batch_dim = with_batch_dim;
        self
    }

    /// The positions of the inputs that have no batch dimension. Requests share a batch only if these
    /// are the same in them, bit for bit.
    pub fn without_batch_dim_inputs(mut self, positions: impl IntoIterator<Item = usize>) -> Self {
        self.signature.without_batch_dim_inputs =
            std::collections::BTreeSet::from_iter(positions).into_iter().collect();
        self
    }

    /// The name that [callers](super::Caller::connect) give, or with a slash, a socket's path. The default
    /// is the servable's name.
    pub fn address(self, address: &str) -> Self {
        Self { address: Some(address.into()), ..self }
    }

    /// Has every rank attach to this [host](crate::Host), as [`Stage::dataset`](super::Stage::dataset),
    /// and follow its reloads between batches.
    pub fn follow(self, host: &str) -> Self {
        Self { host: Some(host.into()), ..self }
    }

    /// The transport of the ranks' group.
    pub fn transport(self, transport: Transport) -> Self {
        Self { transport, ..self }
    }

    /// The most rows in a batch, and so in a request. The default is 256.
    pub fn max_batch_size(self, rows: usize) -> Self {
        Self { max_batch_size: rows, ..self }
    }

    /// How long a request may wait for others to fill its batch. By default it does not, and a batch
    /// is what came while the first stage was busy.
    pub fn max_wait(self, wait: Duration) -> Self {
        Self { max_wait: wait.min(LONGEST_WAIT), ..self }
    }

    /// How many requests may wait. Further ones are refused at once. The default is 1,024.
    pub fn max_queue(self, requests: usize) -> Self {
        Self { max_queue: requests, ..self }
    }

    /// How many bytes the requests that wait may have, unless there is only one. The default is 1 GiB.
    ///
    /// HTTP's bodies and unread answers may have as many again, or the bytes of the largest body if that is more.
    pub fn max_queue_bytes(self, bytes: usize) -> Self {
        Self { max_queue_bytes: bytes, ..self }
    }

    /// How long a request may take, unless it has a timeout of its own. The default is a minute.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: timeout.min(LONGEST_WAIT), ..self }
    }

    /// How long a stage may take over one batch, before the ranks are restarted. The default is 5 minutes.
    pub fn batch_timeout(self, batch_timeout: Duration) -> Self {
        Self { batch_timeout, ..self }
    }

    /// How long the ranks may take to load the model. The default is 30 minutes.
    pub fn start_timeout(self, start_timeout: Duration) -> Self {
        Self { start_timeout, ..self }
    }

    /// How often in a row the ranks are restarted, before the server gives up. The count starts again
    /// once they have got a batch, or have been ready for a minute. So only with 0 can requests that kill a
    /// rank end the server. The default is 10.
    pub fn max_restarts(self, restarts: usize) -> Self {
        Self { max_restarts: restarts, ..self }
    }

    /// The longest pause before a restart. Pauses start at 50 ms and double. The default is 5 seconds.
    pub fn max_backoff(self, pause: Duration) -> Self {
        Self { max_backoff: pause, ..self }
    }

    pub(super) fn check(&self) -> Result<Address> {
        self.signature.check()?;
        let sizes = [("max_batch_size", self.max_batch_size == 0), ("max_queue", self.max_queue == 0)];
        let times =
            [("timeout", self.timeout), ("batch_timeout", self.batch_timeout), ("start_timeout", self.start_timeout)];
        let mut options = sizes.into_iter().chain(times.map(|(option, time)| (option, time.is_zero())));
        if let Some((option, _)) = options.find(|(_, is_zero)| *is_zero) {
            return Err(Error::bad_argument(format!("servable {:?}: {option} must be above 0", self.signature.name)));
        }
        Address::parse(self.address.as_deref().unwrap_or(&self.signature.name))
    }
}

#[cfg(feature = "http")]
impl Servable {
    /// Also serves the Open Inference Protocol and metrics over HTTP, on this port. With 0, the system
    /// [picks one](super::Server::http_address).
    pub fn http_port(mut self, port: u16) -> Self {
        self.http.port = Some(port);
        self
    }

    /// The address to listen at. The default is 127.0.0.1. There is no TLS and no authentication.
    pub fn http_ip(mut self, ip: IpAddr) -> Self {
        self.http.ip = ip;
        self
    }

    /// The most bytes in a request's body. The default is 64 MiB.
    pub fn http_max_body(mut self, bytes: usize) -> Self {
        self.http.max_body = bytes;
        self
    }

    /// How long a client may take to send its headers, and then its body, and how long it may leave
    /// its answer unread or its connection idle. While memory is short, it has this long for its whole answer.
    /// The default is 30 seconds.
    pub fn http_timeout(mut self, timeout: Duration) -> Self {
        self.http.timeout = timeout.min(LONGEST_WAIT);
        self
    }
}
